"""Distances that no screen serves, summed a column at a time over a tile of rows."""

from nearkin._kernels.neighborhoods import Neighborhoods
from nearkin._kernels.picking import Piles, has_room, keep_candidates
from nearkin._kernels.rank import Reach
from nearkin._runtime.arrays import Floats
from nearkin._runtime.jit import helper, kernel

CANBERRA, BRAY_CURTIS, HAMMING = range(3)
TILE = 512


@helper
def _ratio(gap: float, size: float) -> float:
    return gap / (size if size > 0.0 else 1.0)


@helper
def _measure_tile(
    formula: int, columns: Floats, query: Floats, first: int, sizes: Floats, out: Floats
) -> None:
    for i in range(len(out)):
        out[i] = sizes[i] = 0.0
    for column in range(len(query)):
        theirs, ours = columns[column, first:], query[column]
        if formula == HAMMING:
            for i in range(len(out)):
                out[i] += 1.0 if theirs[i] != ours else 0.0
        elif formula == CANBERRA:
            for i in range(len(out)):
                out[i] += _ratio(abs(theirs[i] - ours), abs(theirs[i]) + abs(ours))
        else:
            for i in range(len(out)):
                out[i] += abs(theirs[i] - ours)
                sizes[i] += abs(theirs[i]) + abs(ours)
    for i in range(0 if formula == CANBERRA else len(out)):
        out[i] = _ratio(out[i], len(query) if formula == HAMMING else sizes[i])


@kernel
def search_columns(
    formula: int,
    columns: Floats,
    queries: Floats,
    reach: Reach,
    piles: Piles,
    sizes: Floats,
    distance: Floats,
    found: Neighborhoods,
) -> int:
    """`columns` is the points transposed. `sizes` is scratch for a tile, `distance` for all."""
    for query in range(len(queries)):
        if not has_room(found, query, len(distance)):
            return query
        for first in range(0, len(distance), TILE):
            out = distance[first : first + TILE]
            _measure_tile(formula, columns, queries[query], first, sizes, out)
        keep_candidates(distance, reach, piles, found, query)
    return len(queries)
