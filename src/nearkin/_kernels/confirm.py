"""The reference distance for a screen's candidates."""

from collections.abc import Callable
from functools import cache
from typing import Any

from nearkin._kernels import simd
from nearkin._kernels.casts import uint32
from nearkin._kernels.distance import Terms, measure_rows
from nearkin._kernels.neighborhoods import Neighborhoods
from nearkin._runtime.arrays import Floats
from nearkin._runtime.jit import kernel

# The processor fetches the rest of a longer row by itself.
_CELLS_FETCHED, _CELLS_PER_LINE = 64, 8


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
            measure_rows(norm, weighted, terms, points, queries[query], rows, out)

    return confirm
