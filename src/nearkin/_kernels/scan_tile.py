"""The scan's screen: rows rounded to 16-bit integers, and their exact distances a tile at a time.

The error. Between rounded rows the arithmetic is exact, but for one dropped bit that moves a
distance by at most 1. By the triangle inequality, the true distance differs from theirs by at most
the lengths of the two rounding residuals, which are measured.

Both norms have the form size(x) + size(q) - 2 * sum(f(x, q)): for squared Euclidean distance f is
the product and size the sum of squares; for Manhattan, f is the minimum and size the plain sum.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from nearkin._kernels import simd
from nearkin._kernels.casts import float32
from nearkin._kernels.distance import MANHATTAN
from nearkin._kernels.pool import LANES
from nearkin._kernels.vector import Vector, greater, lesser
from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._runtime.jit import helper, kernel

# Six rows by sixteen fill twelve of AVX2's sixteen registers.
TILE = 6
# Twice this length, squared, still fits an int32.
LONGEST = 23_000.0
MAX_CELLS = 4096
# Lower than any real score, which is at least -2 * LONGEST^2, yet safe to subtract a floor from.
EMPTY_LANE = -1_600_000_000

Tile = tuple[Ints, ...]


class Grid(NamedTuple):
    """Rounding is of `(value - center) * factor`. A category has a place for each of its levels."""

    center: Floats
    factor: Floats
    place: Ints  # int64: each column's first place, and the end; empty where all are numbers


class Rounded(NamedTuple):
    pairs: Ints  # int32 (rows, pairs): two int16 coordinates each
    size: Ints  # int32
    length: Array  # float32, in the scan's norm
    residual: Array  # float32; infinite for a row too long to round, which is stored as zeros


@helper
def _round_numbers(norm: int, row: Floats, grid: Grid, places: Ints) -> tuple[float, float]:
    """Returns the squared length, and the residual's length to the norm's power."""
    lengths = residuals = simd.splat(0.0, 8)
    whole = len(row) - len(row) % 8
    for i in range(0, whole, 8):
        exact = (simd.load(row, i, 8) - simd.load(grid.center, i, 8)) * simd.load(grid.factor, i, 8)
        nearest = simd.nearest_whole(lesser(greater(exact, -LONGEST - 1.0), LONGEST + 1.0))
        simd.store(places, i, simd.convert(nearest, np.int16))
        rest = simd.magnitude(exact - nearest)
        lengths, residuals = (
            lengths + nearest * nearest,
            residuals + (rest if norm == MANHATTAN else rest * rest),
        )
    length, residual = simd.real_sum(lengths), simd.real_sum(residuals)
    for i in range(whole, len(row)):
        length, residual = _round_one(
            norm, (row[i] - grid.center[i]) * grid.factor[i], places, i, length, residual
        )
    return length, residual


@helper
def _round_one(
    norm: int, exact: float, places: Ints, place: int, length: float, residual: float
) -> tuple[float, float]:
    nearest = np.rint(min(max(exact, -LONGEST - 1.0), LONGEST + 1.0))
    places[place] = nearest
    rest = abs(exact - nearest)
    return length + nearest * nearest, residual + (rest if norm == MANHATTAN else rest * rest)


@helper
def _round_mixed(norm: int, row: Floats, grid: Grid, places: Ints) -> tuple[float, float]:
    length = residual = 0.0
    for place in range(len(places)):
        places[place] = 0
    for column in range(len(row)):
        place, spare = grid.place[column], grid.place[column + 1] - grid.place[column] - 1
        value = row[column] - grid.center[column]
        if spare:
            # Levels that training never saw share the last place.
            place, value = place + int(value if 0 <= value < spare else spare), 1.0
        length, residual = _round_one(
            norm, value * grid.factor[column], places, place, length, residual
        )
    return length, residual


@cache
def round_for(norm: int) -> Callable[..., Any]:
    @kernel
    def round_rows(points: Floats, grid: Grid, places: Ints, rounded: Rounded) -> None:
        """Fill `rounded`, whose pairs are `places` seen as int32, and zero at first."""
        for row in range(len(points)):
            mine = places[row]
            if len(grid.place):
                squares, rest = _round_mixed(norm, points[row], grid, mine)
            else:
                squares, rest = _round_numbers(norm, points[row], grid, mine)
            if squares > LONGEST * LONGEST:
                squares, rest = 0.0, math.inf
                for place in range(len(mine)):
                    mine[place] = 0
            if norm == MANHATTAN:
                total = length = 0
                for place in range(len(mine)):
                    total, length = total + mine[place], length + abs(mine[place])
                rounded.size[row], rounded.length[row], rounded.residual[row] = total, length, rest
            else:
                rounded.size[row], rounded.length[row] = squares, math.sqrt(squares)
                rounded.residual[row] = math.sqrt(rest)

    return round_rows


@kernel
def pack_blocks(rounded: Rounded, members: Ints, blocks: Ints) -> None:
    """Lay rows side by side, sixteen to a block, under a line of minus half their sizes.

    A member of -1 is an empty lane.
    """
    for slot in range(len(members)):
        row, block, lane = members[slot], blocks[slot // LANES], slot % LANES
        simd.prefetch(
            rounded.pairs, max(0, members[min(slot + 8, len(members) - 1)]) * rounded.pairs.shape[1]
        )
        block[0, lane] = -(rounded.size[row] >> 1) if row >= 0 else EMPTY_LANE
        pairs = rounded.pairs[max(row, 0)]
        for pair in range(len(pairs)):
            block[pair + 1, lane] = pairs[pair] if row >= 0 else 0


@helper
def _meet(norm: int, across: Vector, pair: int) -> Vector:
    down = simd.reinterpret(simd.splat(pair, LANES), np.int16)
    if norm == MANHATTAN:
        return simd.multiply_pairs(lesser(across, down), (down & 0) + 1)
    return simd.multiply_pairs(across, down)


@helper
def score_tile(norm: int, block: Ints, rows: Tile) -> tuple[Vector, ...]:
    """Each of the six rows' scores against the block: half of its size less the distance."""
    a = b = c = d = e = f = simd.load(block, 0, LANES)
    for pair in range(len(block) - 1):
        across = simd.reinterpret(simd.load(block, (pair + 1) * LANES, LANES), np.int16)
        a = a + _meet(norm, across, rows[0][pair])
        b = b + _meet(norm, across, rows[1][pair])
        c = c + _meet(norm, across, rows[2][pair])
        d = d + _meet(norm, across, rows[3][pair])
        e = e + _meet(norm, across, rows[4][pair])
        f = f + _meet(norm, across, rows[5][pair])
    return a, b, c, d, e, f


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
