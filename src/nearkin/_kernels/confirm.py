"""The reference distance for a screen's candidates."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from nearkin._kernels import simd
from nearkin._kernels.casts import uint32
from nearkin._kernels.distance import EUCLIDEAN, MANHATTAN, Terms, finish_rows, measure_rows
from nearkin._kernels.neighborhoods import Neighborhoods
from nearkin._kernels.squares import load_rows, row_starts, transpose
from nearkin._kernels.vector import Vector, lesser
from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._runtime.jit import helper, kernel

# The processor fetches the rest of a longer row by itself.
_CELLS_FETCHED, _CELLS_PER_LINE = 64, 8
_FEWEST_COLUMNS = 12


@helper
def _add_column(
    norm: int, weighted: bool, terms: Terms, query: Floats, column: int, sums: Vector, line: Vector
) -> Vector:
    gaps = simd.convert(line, np.float64) - query[uint32(column)]
    gaps = simd.magnitude(gaps) if weighted or norm == MANHATTAN else gaps
    if weighted:
        gaps = lesser(terms.cap[uint32(column)], gaps) * terms.weight[uint32(column)]
    return sums + (gaps if norm == MANHATTAN else gaps * gaps)


@helper
def measure_candidates(
    norm: int, weighted: bool, terms: Terms, points: Array, query: Floats, rows: Ints, out: Floats
) -> None:
    """`measure_rows`, to the bit. Long rows go eight at a time, each summed in its own lane."""
    columns = len(query)
    if columns < _FEWEST_COLUMNS or (norm != EUCLIDEAN and norm != MANHATTAN):
        measure_rows(norm, weighted, terms, points, query, rows, out)
        return
    whole = columns & -8
    for first in range(0, len(rows), 8):
        starts, sums = row_starts(rows, first, columns), simd.splat(0.0, 8)
        for column in range(0, whole, 8):
            lines = transpose(load_rows(points, starts, column))
            for i in range(8):
                sums = _add_column(norm, weighted, terms, query, column + i, sums, lines[i])
        lines = transpose(load_rows(points, starts, columns - 8))
        for i in range(8):
            if columns - 8 + i >= whole:
                sums = _add_column(norm, weighted, terms, query, columns - 8 + i, sums, lines[i])
        for i in range(min(8, len(rows) - first)):
            out[first + i] = simd.lane(sums, i)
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

    return confirm
