"""The tie rule: where a neighbourhood ends, and which tied rows are in it."""

from typing import NamedTuple

from nearkin._kernels.neighborhoods import Groups, group_row, group_size, rows_up_to
from nearkin._kernels.rank import is_tied
from nearkin._runtime.arrays import Floats, Ints
from nearkin._runtime.jit import helper

SHARE, ALL, FIRST, ERROR = range(4)


class Own(NamedTuple):
    """The training row that a query leaves out, and its point; -1 for none."""

    row: int
    point: int


class Boundary(NamedTuple):
    """Entries before `inside` are nearer than the k-th row; those from there to `end` tie with it."""

    inside: int
    kth: int
    end: int


@helper
def own_of(left_out: Ints, query: int) -> Own:
    """`left_out` holds a (row, point) for each query, or nothing."""
    return Own(left_out[query, 0], left_out[query, 1]) if len(left_out) else Own(-1, -1)


@helper
def count_rows(groups: Groups, point: Ints, own: Own, before: Ints) -> None:
    """Set `before[i]` to the number of rows in the entries before i, for i up to the list's length."""
    before[0] = rows = 0
    for entry in range(len(point)):
        rows += group_size(groups, point[entry]) - (point[entry] == own.point)
        before[entry + 1] = rows


@helper
def find_boundary(
    distance: Floats, before: Ints, k: int, tolerance: float, earlier: Boundary
) -> Boundary:
    """The boundary at k, going on from the one at a smaller k. With fewer rows, all are inside."""
    inside, kth, end = earlier
    size = len(distance)
    while kth < size and before[kth + 1] < k:
        kth += 1
    if kth == size:
        return Boundary(size, size, size)
    while inside < kth and not is_tied(distance[inside], distance[kth], tolerance):
        inside += 1
    end = max(end, kth + 1)
    while end < size and is_tied(distance[end], distance[kth], tolerance):
        end += 1
    return Boundary(inside, kth, end)


@helper
def _rows_taken(groups: Groups, point: int, own: Own, last_row: int) -> int:
    return rows_up_to(groups, point, last_row) - (point == own.point and own.row <= last_row)


@helper
def take_earliest(groups: Groups, point: Ints, own: Own, wanted: int, taken: Ints) -> None:
    """How many rows each point gives to the `wanted` earliest of all their rows."""
    if len(point) == 1:
        taken[0] = wanted
        return
    low, high = 0, 0
    for entry in range(len(point)):
        high = max(
            high, group_row(groups, point[entry], min(wanted, group_size(groups, point[entry]) - 1))
        )
    while low < high:
        middle, rows = (low + high) >> 1, 0
        for entry in range(len(point)):
            rows += _rows_taken(groups, point[entry], own, middle)
        if rows < wanted:
            low = middle + 1
        elif rows > wanted:
            high = middle
        else:
            low = high = middle
    for entry in range(len(point)):
        taken[entry] = _rows_taken(groups, point[entry], own, low)


@helper
def taken_row(groups: Groups, point: int, own: Own, number: int) -> int:
    """The point's row at this number, not counting the row that is left out."""
    row = group_row(groups, point, number)
    return group_row(groups, point, number + 1) if point == own.point and row >= own.row else row
