"""The plain data that passes from the search to the rule."""

from typing import NamedTuple

from nearkin._runtime.arrays import Floats, Ints
from nearkin._runtime.jit import helper

# What an engine writes to `stop` for a query that it could not answer.
NO_ROOM, TOO_COARSE = -1, -2


class Neighborhoods(NamedTuple):
    """Ragged lists: query i owns the entries from `start[i]` up to `stop[i]`.

    Once ranked, a list is ordered by (distance, point) and holds every point that is no farther
    than the k-th row or tied with it.
    """

    start: Ints  # int64
    stop: Ints  # int64
    point: Ints  # int32
    distance: Floats


class Part(NamedTuple):
    """One of several equal shares of the training rows, when threads share a query."""

    number: int
    of: int


class Groups(NamedTuple):
    """The identical training rows behind each point, in ascending order.

    Points are numbered in order of their first rows. Both arrays are empty when each row is a point.
    """

    start: Ints  # int32, one more than there are points
    row: Ints  # int32


@helper
def group_size(groups: Groups, point: int) -> int:
    return groups.start[point + 1] - groups.start[point] if len(groups.row) else 1


@helper
def group_row(groups: Groups, point: int, position: int) -> int:
    return groups.row[groups.start[point] + position] if len(groups.row) else point


@helper
def rows_up_to(groups: Groups, point: int, row: int) -> int:
    """How many of the point's rows are numbered `row` or less."""
    low, high = 0, group_size(groups, point)
    while low < high:
        middle = (low + high) >> 1
        if group_row(groups, point, middle) <= row:
            low = middle + 1
        else:
            high = middle
    return low
