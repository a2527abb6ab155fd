"""The skim's screen: a strip of rows turned into float32 columns, and its keys for two queries.

The coordinates and keys are those of the tree, so the error is the one proved in `tree_keys.py`.
"""

import math
from typing import NamedTuple

from nearkin._kernels import simd
from nearkin._kernels.casts import float32, uint64
from nearkin._kernels.distance import CHEBYSHEV, EUCLIDEAN, MANHATTAN
from nearkin._kernels.squares import SIDE, transpose
from nearkin._kernels.tree_build import Frame
from nearkin._kernels.vector import Vector, greater, lesser
from nearkin._runtime.arrays import Array
from nearkin._runtime.jit import helper

# Two queries by this many rows keep eight sums in flight, which hides their latency.
BLOCK = 32
# The columns between two tests of whether a block is too far already.
_STAGE = 24


class Strip(NamedTuple):
    points: Array
    center: Array  # the frame's, in the points' own type, with room for a square's spare columns
    factor: Array
    values: Array  # float32: blocks of rows, each column by column
    keys: Array  # float32: one query's
    others: Array  # the next one's


class Query(NamedTuple):
    placed: Array  # float32, in the frame
    limit: float


class Ahead(NamedTuple):
    """The cells of the next strip that two queries fetch from memory while they screen this one."""

    first: int
    each_block: int


@helper
def center_frame(strip: Strip, frame: Frame) -> None:
    """The centre is the median of three rows, which one outlier cannot move."""
    points, last = strip.points, len(strip.points) - 1
    for column in range(points.shape[1]):
        a, b, c = points[0, column], points[last >> 1, column], points[last, column]
        frame.center[column] = strip.center[column] = max(min(a, b), min(max(a, b), c))
        strip.factor[column] = frame.factor[column]


@helper
def _fetch(points: Array, at: int, cells: int) -> None:
    end, step = at + cells, 16 if points.itemsize == 4 else 8
    while at < end:
        simd.prefetch(points, at)
        at += step


@helper
def _line(points: Array, at: int, center: Vector, factor: Vector) -> Vector:
    return simd.convert((simd.load(points, at, SIDE) - center) * factor, float32)


@helper
def pack_strip(strip: Strip, first: int, rows: int) -> None:
    """A square's spare columns run into the next row when read, and the next block when written."""
    points, columns = strip.points, strip.points.shape[1]
    squared = max(0, min(rows, len(points) - first - (SIDE + columns - 2) // columns) & -SIDE)
    for row in range(0, squared, SIDE):
        block = (row & -BLOCK) * columns + (row & (BLOCK - 1))
        for column in range(0, columns, SIDE):
            at = (first + row) * columns + column
            center = simd.load(strip.center, column, SIDE)
            factor = simd.load(strip.factor, column, SIDE)
            lines = transpose((
                _line(points, at, center, factor),
                _line(points, at + columns, center, factor),
                _line(points, at + 2 * columns, center, factor),
                _line(points, at + 3 * columns, center, factor),
                _line(points, at + 4 * columns, center, factor),
                _line(points, at + 5 * columns, center, factor),
                _line(points, at + 6 * columns, center, factor),
                _line(points, at + 7 * columns, center, factor),
            ))  # fmt: skip
            for i in range(SIDE):
                simd.store(strip.values, block + (column + i) * BLOCK, lines[i])
    for row in range(squared, rows):
        values = points[first + row]
        block = (row & -BLOCK) * columns + (row & (BLOCK - 1))
        for column in range(columns):
            value = (values[column] - strip.center[column]) * strip.factor[column]
            strip.values[uint64(block + column * BLOCK)] = value


@helper
def _add_gaps(norm: int, capped: bool, total: Vector, gaps: Vector, cap: float) -> Vector:
    gaps = simd.magnitude(gaps) if capped or norm != EUCLIDEAN else gaps
    gaps = lesser(cap, gaps) if capped else gaps
    if norm == MANHATTAN:
        return total + gaps
    return greater(gaps, total) if norm == CHEBYSHEV else simd.add_product(total, gaps, gaps)


@helper
def fold(keys: Vector, least: Vector) -> Vector:
    """The least of every eighth lane, and of `least`. NaN is passed over."""
    first, second = simd.halves(keys)
    a, b = simd.halves(first)
    c, d = simd.halves(second)
    return lesser(d, lesser(c, lesser(b, lesser(a, least))))


@helper
def screen_strip(
    norm: int,
    capped: bool,
    strip: Strip,
    rows: int,
    cap: Array,
    mine: Query,
    theirs: Query,
    ahead: Ahead,
) -> tuple[Vector, Vector]:
    """Write both queries' keys, then a block of NaN. Returns lanes that hold each one's least.

    A key only grows, so a block is left unfinished once all its keys are over their limits.
    """
    least = other_least = far = simd.splat(float32(math.inf), SIDE)
    for row in range(0, rows, BLOCK):
        _fetch(strip.points, ahead.first + row // BLOCK * ahead.each_block, ahead.each_block)
        keys = others = simd.splat(float32(0.0), BLOCK)
        done = 0
        while True:
            end = done + _STAGE if done + _STAGE + _STAGE // 2 <= len(cap) else len(cap)
            for column in range(done, end):
                values = simd.load(strip.values, row * len(cap) + column * BLOCK, BLOCK)
                keys = _add_gaps(norm, capped, keys, values - mine.placed[column], cap[column])
                others = _add_gaps(
                    norm, capped, others, values - theirs.placed[column], cap[column]
                )
            done = end
            if done == len(cap):
                break
            if not simd.count_lanes(
                (fold(keys, far) <= mine.limit) | (fold(others, far) <= theirs.limit)
            ):
                break
        simd.store(strip.keys, row, keys)
        simd.store(strip.others, row, others)
        least, other_least = fold(keys, least), fold(others, other_least)
    simd.store(strip.keys, rows, simd.splat(float32(math.nan), BLOCK))
    simd.store(strip.others, rows, simd.splat(float32(math.nan), BLOCK))
    return least, other_least
