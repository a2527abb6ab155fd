"""The scan's screen: rows rounded to 16-bit integers, and their exact distances a tile at a time.

The error. Between rounded rows the arithmetic is exact, but for one dropped bit that moves a
distance by at most 1. By the triangle inequality, the true distance differs from theirs by at most
the lengths of the two rounding residuals, which are measured. Rotating the rows beforehand
changes no distance, but for float64 rounding that the margin's slack far exceeds.

Both norms have the form size(x) + size(q) - 2 * sum(f(x, q)): for squared Euclidean distance f is
the product and size the sum of squares; for Manhattan, f is the minimum and size the plain sum.
"""

from typing import Any

import numpy as np

from nearkin._kernels import simd
from nearkin._kernels.casts import float32, int32
from nearkin._kernels.distance import MANHATTAN
from nearkin._kernels.pool import LANES
from nearkin._kernels.scan_round import Rounded
from nearkin._kernels.squares import SIDE, load_rows, row_starts, transpose
from nearkin._kernels.vector import Vector, greater, lesser
from nearkin._runtime.arrays import Ints
from nearkin._runtime.jit import helper, kernel

# Six rows by sixteen fill twelve of AVX2's sixteen registers.
TILE = 6
MAX_CELLS = 4096
# Lower than any real score, which is at least -2 * LONGEST^2, yet safe to subtract a floor from.
EMPTY_LANE = -1_600_000_000

Tile = tuple[Ints, ...]
Scores = tuple[Vector, ...]


@kernel
def pack_blocks(rounded: Rounded, members: Ints, blocks: Ints) -> None:
    """Lay rows side by side, sixteen to a block, under a line of minus half their sizes.

    A member of -1 is an empty lane.
    """
    pairs, count = rounded.pairs, rounded.pairs.shape[1]
    for first in range(0, len(members), SIDE):
        block, lane = blocks[first // LANES], first % LANES
        for i in range(SIDE):
            row = members[first + i]
            block[0, lane + i] = -(rounded.size[row] >> 1) if row >= 0 else EMPTY_LANE
            following = members[min(first + i + LANES, len(members) - 1)]
            for pair in range(0, count, LANES):
                simd.prefetch(pairs, following * count + pair)
            for pair in range(count if count < SIDE else 0):
                block[pair + 1, lane + i] = pairs[row, pair] if row >= 0 else 0
        starts, is_row = row_starts(members, first, count), simd.load(members, first, SIDE) >= 0
        for step in range(0, count if count >= SIDE else 0, SIDE):
            pair = min(step, count - SIDE)
            lines = transpose(load_rows(pairs, starts, pair))
            for i in range(SIDE):
                line = simd.where(is_row, lines[i], lines[i] & 0)
                simd.store(block, (pair + i + 1) * LANES + lane, line)


@helper
def _sum_pairs(norm: int, first: Vector, second: Vector) -> Vector:
    """f of both coordinates in each lane, added."""
    first, second = simd.reinterpret(first, np.int16), simd.reinterpret(second, np.int16)
    if norm == MANHATTAN:
        return simd.multiply_pairs(lesser(first, second), (second & 0) + 1)
    return simd.multiply_pairs(first, second)


@helper
def begin_scores(block: Ints) -> Scores:
    bias = simd.load(block, 0, LANES)
    return bias, bias, bias, bias, bias, bias


@helper
def add_scores(norm: int, scores: Scores, block: Ints, rows: Tile, first: int, last: int) -> Scores:
    """Add these pairs. Once all are in, a row's score is half of its size less the distance."""
    a, b, c, d, e, f = scores
    pair, line = first, (first + 1) * LANES
    while pair < last:
        across = simd.load(block, line, LANES)
        a = a + _sum_pairs(norm, across, simd.splat(rows[0][pair], LANES))
        b = b + _sum_pairs(norm, across, simd.splat(rows[1][pair], LANES))
        c = c + _sum_pairs(norm, across, simd.splat(rows[2][pair], LANES))
        d = d + _sum_pairs(norm, across, simd.splat(rows[3][pair], LANES))
        e = e + _sum_pairs(norm, across, simd.splat(rows[4][pair], LANES))
        f = f + _sum_pairs(norm, across, simd.splat(rows[5][pair], LANES))
        pair, line = simd.opaque(pair + 1), line + LANES
    return a, b, c, d, e, f


@helper
def score_tile(norm: int, block: Ints, rows: Tile) -> Scores:
    return add_scores(norm, begin_scores(block), block, rows, 0, len(block) - 1)


@kernel
def measure_tails(norm: int, blocks: Ints, stage_end: Ints, tails: Ints) -> None:
    """Half the size of what each row has left after each stage, and a little more for rounding.

    Adding a row's and a query's to an unfinished score gives the score of the pairs so far.
    """
    for block in range(len(blocks)):
        total, end = simd.splat(int32(0), LANES), blocks.shape[1] - 1
        for stage in range(len(stage_end) - 1, -1, -1):
            for pair in range(stage_end[stage], end):
                line = simd.load(blocks[block], (pair + 1) * LANES, LANES)
                total = total + _sum_pairs(norm, line, line)
            simd.store(tails[block], stage * LANES, (total >> 1) + 2)
            end = stage_end[stage]


@helper
def tile_of(pairs: Ints, rows: Any) -> Tile:
    return (
        pairs[rows[0]],
        pairs[rows[1]],
        pairs[rows[2]],
        pairs[rows[3]],
        pairs[rows[4]],
        pairs[rows[5]],
    )


@helper
def tile_from(pairs: Ints, first: int) -> Tile:
    """Consecutive rows; the last is repeated where they run out."""
    last = len(pairs) - 1
    rows = (
        first,
        min(first + 1, last),
        min(first + 2, last),
        min(first + 3, last),
        min(first + 4, last),
        min(first + 5, last),
    )
    return tile_of(pairs, rows)


@helper
def keys_of(scores: Vector, size: int) -> Vector:
    return simd.convert(greater(size - scores - scores, 0), float32)
