"""The reference distance for a screen's candidates."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from nearkin._kernels import simd
from nearkin._kernels.casts import uint32
from nearkin._kernels.distance import (
    EUCLIDEAN,
    MANHATTAN,
    SKIPPING_BLANKS,
    Terms,
    finish_rows,
    measure_rows,
)
from nearkin._kernels.neighborhoods import Neighborhoods
from nearkin._kernels.presort import presort
from nearkin._kernels.vector import Vector, greater, lesser
from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._runtime.jit import helper, kernel

# The processor fetches the rest of a longer row by itself.
_CELLS_FETCHED, _CELLS_PER_LINE = 64, 8
_SUMS = 4


@helper
def _add_gaps(norm: int, weighted: bool, sums: Vector, theirs: Vector, column: Any) -> Vector:
    mine, cap, weight = column
    gaps = simd.convert(theirs, np.float64) - mine
    gaps = simd.magnitude(gaps) if weighted or norm == MANHATTAN else gaps
    gaps = lesser(cap, gaps) * weight if weighted else gaps
    terms = gaps if norm == MANHATTAN else gaps * gaps
    return sums + (greater(terms, 0.0) if norm == SKIPPING_BLANKS else terms)


@helper
def measure_candidates(
    norm: int, weighted: bool, terms: Terms, points: Array, query: Floats, rows: Ints, out: Floats
) -> None:
    """`measure_rows`, to the bit: four rows at a time, with each one's partial sums in a vector."""
    if norm not in (EUCLIDEAN, MANHATTAN, SKIPPING_BLANKS):
        measure_rows(norm, weighted, terms, points, query, rows, out)
        return
    columns, last = len(query), len(rows) - 1
    end = (columns - 1) & -_SUMS
    is_left = simd.lane_numbers(_SUMS) < columns - end
    rest = (
        simd.load_chosen(query, end, is_left),
        simd.load_chosen(terms.cap, end, is_left),
        simd.load_chosen(terms.weight, end, is_left),
    )
    for i in range(0, len(rows), 4):
        second, third, fourth = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        at = (
            rows[i] * columns,
            rows[second] * columns,
            rows[third] * columns,
            rows[fourth] * columns,
        )
        a = b = c = d = simd.splat(0.0, _SUMS)
        for j in range(0, end, _SUMS):
            own = simd.load(query, j, a), simd.load(terms.cap, j, a), simd.load(terms.weight, j, a)
            a = _add_gaps(norm, weighted, a, simd.load(points, at[0] + j, a), own)
            b = _add_gaps(norm, weighted, b, simd.load(points, at[1] + j, a), own)
            c = _add_gaps(norm, weighted, c, simd.load(points, at[2] + j, a), own)
            d = _add_gaps(norm, weighted, d, simd.load(points, at[3] + j, a), own)
        a = _add_gaps(norm, weighted, a, simd.load_chosen(points, at[0] + end, is_left), rest)
        b = _add_gaps(norm, weighted, b, simd.load_chosen(points, at[1] + end, is_left), rest)
        c = _add_gaps(norm, weighted, c, simd.load_chosen(points, at[2] + end, is_left), rest)
        d = _add_gaps(norm, weighted, d, simd.load_chosen(points, at[3] + end, is_left), rest)
        out[i], out[second] = simd.real_sum(a), simd.real_sum(b)
        out[third], out[fourth] = simd.real_sum(c), simd.real_sum(d)
    finish_rows(norm, terms, points, query, rows, out)


@cache
def confirm_for(norm: int, weighted: bool) -> Callable[..., Any]:
    @kernel
    def confirm(terms: Terms, points: Floats, queries: Floats, found: Neighborhoods) -> None:
        """Fill in the distance of each query's candidates, while fetching the next one's."""
        columns = points.shape[1]
        for query in range(len(queries)):
            following = min(query + 1, len(queries) - 1)
            for point in found.point[found.start[following] : max(found.stop[following], 0)]:
                simd.prefetch(points, uint32(point) * columns + columns - 1)
                for column in range(0, min(columns - 1, _CELLS_FETCHED), _CELLS_PER_LINE):
                    simd.prefetch(points, uint32(point) * columns + column)
            start, stop = found.start[query], max(found.stop[query], 0)
            rows, out = found.point[start:stop], found.distance[start:stop]
            measure_candidates(norm, weighted, terms, points, queries[query], rows, out)
            presort(out, rows)

    return confirm
