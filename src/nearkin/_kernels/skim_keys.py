"""The skim's screen: a strip of rows turned into float32 columns, and its keys for two queries.

The coordinates and keys are those of the tree, so the error is the one proved in `tree_keys.py`.
"""

import math
from typing import Any, NamedTuple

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
_CELLS_AHEAD = 2048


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
    end = at + cells
    while at < end:
        simd.prefetch(points, at)
        at += 64 // simd.item_bytes(points)


@helper
def _line(points: Array, at: int, center: Vector, factor: Vector) -> Vector:
    return simd.convert((simd.load(points, at, SIDE) - center) * factor, float32)


@helper
def pack_strip(strip: Strip, first: int, rows: int, fetched: int) -> None:
    """A square's spare columns run into the next row when read, and the next block when written.

    Each square also fetches so many cells of the next strip.
    """
    points, columns = strip.points, strip.points.shape[1]
    squared = max(0, min(rows, len(points) - first - (SIDE + columns - 2) // columns) & -SIDE)
    for row in range(0, squared, SIDE):
        block = (row & -BLOCK) * columns + (row & (BLOCK - 1))
        for column in range(0, columns, SIDE):
            at = (first + row) * columns + column
            _fetch(points, (first + rows + row) * columns + column * SIDE, fetched)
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
    stage = _STAGE if max(mine.limit, theirs.limit) < math.inf else len(cap)
    for row in range(0, rows, BLOCK):
        _fetch(strip.points, ahead.first + row // BLOCK * ahead.each_block, ahead.each_block)
        keys = others = simd.splat(float32(0.0), BLOCK)
        done = 0
        while True:
            end = done + stage if done + stage + _STAGE // 2 <= len(cap) else len(cap)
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


@helper
def _add_columns(
    norm: int,
    capped: bool,
    strip: Strip,
    cap: Array,
    query: Array,
    starts: Any,
    column: int,
    is_new: Vector,
    sums: Any,
) -> tuple[Vector, ...]:
    center, factor = simd.load(strip.center, column, SIDE), simd.load(strip.factor, column, SIDE)
    mine, caps = simd.load(query, column, SIDE), simd.load(cap, column, SIDE)
    zero = simd.splat(float32(0.0), SIDE)
    a = simd.where(is_new, _line(strip.points, starts[0] + column, center, factor) - mine, zero)
    b = simd.where(is_new, _line(strip.points, starts[1] + column, center, factor) - mine, zero)
    c = simd.where(is_new, _line(strip.points, starts[2] + column, center, factor) - mine, zero)
    d = simd.where(is_new, _line(strip.points, starts[3] + column, center, factor) - mine, zero)
    return (
        _add_gaps(norm, capped, sums[0], a, caps),
        _add_gaps(norm, capped, sums[1], b, caps),
        _add_gaps(norm, capped, sums[2], c, caps),
        _add_gaps(norm, capped, sums[3], d, caps),
    )


@helper
def screen_unpacked(
    norm: int, capped: bool, strip: Strip, first: int, rows: int, cap: Array, query: Array
) -> Vector:
    """`screen_strip` for one query that cannot repay packing: a sum along each of four long rows."""
    columns, last, lanes = len(cap), strip.points.size - len(cap), simd.lane_numbers(SIDE)
    whole, least = columns & -SIDE, float32(math.inf)
    for row in range(0, rows, 4):
        at, zero = (first + row) * columns, simd.splat(float32(0.0), SIDE)
        starts = (
            at,
            min(at + columns, last),
            min(at + 2 * columns, last),
            min(at + 3 * columns, last),
        )
        sums = zero, zero, zero, zero
        for column in range(0, whole, SIDE):
            _fetch(strip.points, at + _CELLS_AHEAD + 4 * column, 4 * SIDE)
            sums = _add_columns(norm, capped, strip, cap, query, starts, column, lanes >= 0, sums)
        is_new = lanes >= whole + SIDE - columns
        sums = _add_columns(norm, capped, strip, cap, query, starts, columns - SIDE, is_new, sums)
        for i in range(4):
            strip.keys[row + i] = key = simd.real_sum(sums[i])
            least = key if key < least else least
    simd.store(strip.keys, rows, simd.splat(float32(math.nan), BLOCK))
    return simd.splat(least, SIDE)
