"""Sorting rounded rows into the scan's cells."""

import math

from nearkin._kernels import simd
from nearkin._kernels.casts import int32, uint32
from nearkin._kernels.distance import EUCLIDEAN, MANHATTAN
from nearkin._kernels.pool import LANES
from nearkin._kernels.scan_tile import EMPTY_LANE, MAX_CELLS, TILE, score_tile, tile_from
from nearkin._kernels.vector import greater
from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._runtime.jit import kernel


@kernel
def nearest_centers(pairs: Ints, centers: Ints, cell: Ints, best: Ints) -> None:
    """Each row's nearest centre, or one nearly as near, by Euclidean distance. `best` is scratch."""
    for first in range(0, len(pairs), TILE):
        rows = tile_from(pairs, first)
        for i in range(TILE):
            simd.store(best, i * LANES, simd.splat(int32(EMPTY_LANE), LANES))
        for block in range(len(centers)):
            scores = score_tile(EUCLIDEAN, centers[block], rows)
            numbers = simd.lane_numbers(LANES) + block * LANES
            for i in range(TILE):
                # The centre's number replaces the score's lowest bits, so one maximum finds both.
                marked = (scores[i] & -MAX_CELLS) | numbers
                simd.store(best, i * LANES, greater(simd.load(best, i * LANES, LANES), marked))
        for i in range(min(TILE, len(pairs) - first)):
            cell[first + i] = simd.largest_integer(simd.load(best, i * LANES, LANES)) & (
                MAX_CELLS - 1
            )


@kernel
def measure_radii(norm: int, places: Ints, centers: Ints, cell: Ints, radius: Array) -> None:
    """Each row's distance from the centre of its cell."""
    for row in range(len(places)):
        mine, center, total = places[row], centers[cell[row]], 0
        for place in range(len(mine)):
            gap = int32(mine[place] - center[place])
            total += abs(gap) if norm == MANHATTAN else gap * gap
        radius[row] = total if norm == MANHATTAN else math.sqrt(total)


@kernel
def sum_cells(places: Ints, cell: Ints, sums: Floats) -> None:
    for row in range(len(places)):
        mine, total = places[row], sums[cell[row]]
        for place in range(len(mine)):
            total[place] += mine[place]


@kernel
def deal_rows(order: Ints, cell: Ints, next_slot: Ints, point: Ints) -> None:
    """Give each row, taken from the end of `order`, the next slot of its cell."""
    for i in range(len(order) - 1, -1, -1):
        mine = uint32(cell[uint32(order[i])])
        point[next_slot[mine]] = order[i]
        next_slot[mine] += 1
