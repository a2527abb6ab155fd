"""The reference distance: float64, from coordinate differences, summed in one fixed order.

Every fourth column is added to the same partial sum, so that a vector can hold the four.
Every reported distance comes from here. The screens only decide which rows are measured.
"""

import math
from typing import NamedTuple

from nearkin._kernels.sphere import measure_arcs
from nearkin._runtime.arrays import Floats, Ints
from nearkin._runtime.jit import helper

# SKIPPING_BLANKS is Euclidean over the columns that both rows have, scaled up to all columns.
EUCLIDEAN, MANHATTAN, CHEBYSHEV, MINKOWSKI, SKIPPING_BLANKS, HAVERSINE = range(6)

# A sum outside this range may have lost terms to underflow or overflow.
SAFE_LOW, SAFE_HIGH = 1e-270, 1e300


class Terms(NamedTuple):
    """A column's gap is `min(abs(difference), cap) * weight`: a cap of 1 makes it a category."""

    weight: Floats
    cap: Floats
    power: float


@helper
def column_gap(weighted: bool, terms: Terms, column: int, difference: float) -> float:
    if not weighted:
        return abs(difference)
    gap, cap = abs(difference), terms.cap[column]
    return (cap if cap < gap else gap) * terms.weight[column]


@helper
def _add_gap(norm: int, power: float, total: float, gap: float) -> float:
    if norm == MANHATTAN:
        return total + gap
    if norm == CHEBYSHEV:
        return gap if gap > total else total
    if norm == MINKOWSKI:
        return total + gap**power
    if norm == SKIPPING_BLANKS:
        return total + (gap * gap if gap == gap else 0.0)
    return total + gap * gap


@helper
def _root(norm: int, power: float, total: float) -> float:
    return total ** (1.0 / power) if norm == MINKOWSKI else math.sqrt(total)


@helper
def join_sums(a: float, b: float, c: float, d: float) -> float:
    """The same bits whichever of the four comes first, so long as they keep their cyclic order."""
    return (a + c) + (b + d)


@helper
def _sum_gaps(
    norm: int, weighted: bool, terms: Terms, row: Floats, query: Floats, unit: float
) -> float:
    a = b = c = d = 0.0
    for column in range(len(query)):
        gap = column_gap(weighted, terms, column, row[column] - query[column])
        a, b, c, d = b, c, d, _add_gap(norm, terms.power, a, gap / unit)
    return max(a, b, c, d) if norm == CHEBYSHEV else join_sums(a, b, c, d)


@helper
def _finish(norm: int, terms: Terms, total: float, row: Floats, query: Floats) -> float:
    unit = 1.0
    if not SAFE_LOW < total < SAFE_HIGH:
        # Sum again in units of the largest gap, as hypot does.
        unit = _sum_gaps(CHEBYSHEV, True, terms, row, query, 1.0)
        if unit == math.inf:
            return unit
        total = _sum_gaps(norm, True, terms, row, query, unit) if unit > 0.0 else 0.0
    if norm == SKIPPING_BLANKS:
        shared = 0
        for column in range(len(query)):
            shared += not math.isnan(row[column] - query[column])
        total = total / shared * len(query) if shared else math.inf
        unit = unit if shared else 1.0
    return unit * _root(norm, terms.power, total)


@helper
def measure_rows(
    norm: int, weighted: bool, terms: Terms, points: Floats, query: Floats, rows: Ints, out: Floats
) -> None:
    """The distances from `query` to `points[rows]`."""
    if norm == HAVERSINE:
        measure_arcs(points, query, rows, out)
        return
    for i in range(len(rows)):
        out[i] = _sum_gaps(norm, weighted, terms, points[rows[i]], query, 1.0)
    finish_rows(norm, terms, points, query, rows, out)


@helper
def finish_rows(
    norm: int, terms: Terms, points: Floats, query: Floats, rows: Ints, out: Floats
) -> None:
    """Turn the sums in `out` into distances."""
    if norm in (MANHATTAN, CHEBYSHEV):
        return
    is_plain = norm != SKIPPING_BLANKS
    for i in range(len(rows)):
        is_plain &= (out[i] > SAFE_LOW) & (out[i] < SAFE_HIGH)
    # Two loops, so that the usual one can run on vectors.
    for i in range(len(rows) if is_plain else 0):
        out[i] = _root(norm, terms.power, out[i])
    for i in range(0 if is_plain else len(rows)):
        out[i] = _finish(norm, terms, out[i], points[rows[i]], query)
