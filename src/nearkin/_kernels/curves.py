"""Piecewise-linear functions of a column: where a value lies among the knots."""

from typing import NamedTuple

from nearkin._runtime.arrays import Floats, Ints
from nearkin._runtime.jit import helper, kernel

MOST_KNOTS, MOST_AXES, AXES_TOGETHER = 12, 48, 4


class Curves(NamedTuple):
    """A row goes to the sum of its curves' points on so many `axes`, then to its `categories`."""

    column: Ints
    knots: Floats  # (curves, MOST_KNOTS), filled out with infinity
    last: Ints  # each curve's last knot
    blank: Floats  # where a blank lies among the slots
    level_start: Ints  # of each curve's `level_values`, and their end
    level_values: Floats
    table: Floats  # (curves, slots, axes in whole vectors)
    moved: Ints  # (curves, 2): from and up to which axis, in whole vectors
    axes: int
    categories: Ints


@helper
def value_of(code: float, level_values: Floats, start: int, stop: int) -> float:
    """A number is itself. The last of a category's values stands for any unseen level."""
    if start == stop:
        return code
    return level_values[start + int(code) if 0 <= code < stop - start else stop - 1]


@helper
def locate(value: float, knots: Floats, passed: int, last: int, blank: float) -> tuple[int, float]:
    """The slot of a value that has `passed` so many knots, and its share of the next slot."""
    if value != value or not last:
        slot = int(min(blank, last))
        return slot, blank - slot if value != value else 0.0
    slot = min(max(passed - 1, 0), last - 1)
    share = (value - knots[slot]) / (knots[slot + 1] - knots[slot])
    # Beyond the end knots nothing changes.
    share = share if share > 0.0 else 0.0
    return slot, share if share < 1.0 else 1.0


@kernel
def locate_rows(
    codes: Floats,
    column: int,
    knots: Floats,
    blank: float,
    level_values: Floats,
    slots: Ints,
    shares: Floats,
) -> None:
    """Share each row between the two slots around it."""
    for row in range(len(codes)):
        value, passed = value_of(codes[row, column], level_values, 0, len(level_values)), 0
        for knot in range(len(knots)):
            passed += knots[knot] <= value
        slot, share = locate(value, knots, passed, len(knots) - 1, blank)
        slots[row, 0], slots[row, 1] = slot, slot + 1
        shares[row, 0], shares[row, 1] = 1.0 - share, share
