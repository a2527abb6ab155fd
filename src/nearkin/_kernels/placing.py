"""Placing a row in the space where it is searched, cheaply enough that only the row need be kept."""

import math
from typing import NamedTuple

from nearkin._runtime.arrays import Floats
from nearkin._runtime.jit import helper, kernel

# Counted back from the last axis: where the penalty for a row's blanks goes.
QUERY_AXIS, TRAINING_AXIS = 1, 2
_WORTH_VECTORS = 8


class Placing(NamedTuple):
    """With a `factor`, a row goes to `(row - center) @ factor`.

    With an empty one, each blank becomes its column's `center`, and the `power`-norm of the blanks'
    penalties goes on one of two more axes.
    """

    center: Floats
    factor: Floats
    penalty: Floats
    power: float


@helper
def count_axes(placing: Placing) -> int:
    return placing.factor.shape[1] or len(placing.center) + 2


@helper
def map_difference(row: Floats, origin: Floats, factor: Floats, out: Floats) -> None:
    """`(row - origin) @ factor`, summed in column order."""
    if len(out) >= _WORTH_VECTORS:
        _map_wide_difference(row, origin, factor, out)
        return
    for axis in range(len(out)):
        total = 0.0
        for column in range(len(row)):
            total += (row[column] - origin[column]) * factor[column, axis]
        out[axis] = total


@helper
def _map_wide_difference(row: Floats, origin: Floats, factor: Floats, out: Floats) -> None:
    """Four columns a pass, which saves on stores."""
    for axis in range(len(out)):
        out[axis] = 0.0
    in_fours = len(row) & -4
    for j in range(0, in_fours, 4):
        a, b = row[j] - origin[j], row[j + 1] - origin[j + 1]
        c, d = row[j + 2] - origin[j + 2], row[j + 3] - origin[j + 3]
        of_a, of_b, of_c, of_d = factor[j], factor[j + 1], factor[j + 2], factor[j + 3]
        for i in range(len(out)):
            out[i] = out[i] + a * of_a[i] + b * of_b[i] + c * of_c[i] + d * of_d[i]
    for j in range(in_fours, len(row)):
        a, of_a = row[j] - origin[j], factor[j]
        for i in range(len(out)):
            out[i] += a * of_a[i]


@helper
def _penalty(placing: Placing, row: Floats) -> float:
    """Summed in units of the largest, so that no power overflows."""
    unit = total = 0.0
    for column in range(len(row)):
        unit = max(unit, placing.penalty[column] * math.isnan(row[column]))
    for column in range(len(row) if unit else 0):
        if math.isnan(row[column]):
            total += _raised(placing.penalty[column] / unit, placing.power)
    return _raised(total, 1.0 / placing.power) * unit


@helper
def _raised(value: float, power: float) -> float:
    """The usual powers need no call."""
    if power == 1.0:
        return value
    return value * value if power == 2.0 else math.sqrt(value) if power == 0.5 else value**power


@helper
def place_row(placing: Placing, row: Floats, axis: int, out: Floats) -> None:
    if placing.factor.size:
        map_difference(row, placing.center, placing.factor, out)
        return
    has_blank = False
    for column in range(len(row)):
        value, typical = row[column], placing.center[column]
        out[column] = value if value == value else typical
        has_blank |= value != value
    out[len(row)] = out[len(row) + 1] = 0.0
    if has_blank:
        out[len(out) - axis] = _penalty(placing, row)


@kernel
def place_rows(placing: Placing, rows: Floats, axis: int, out: Floats) -> None:
    for row in range(len(rows)):
        place_row(placing, rows[row], axis, out[row])
