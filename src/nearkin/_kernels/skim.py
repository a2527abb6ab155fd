"""The screened search with no index: a group of queries meets the rows a strip at a time."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from nearkin._kernels import simd
from nearkin._kernels.arena import LINE, carve
from nearkin._kernels.casts import float32, int32, int64, uint32
from nearkin._kernels.distance import CHEBYSHEV, EUCLIDEAN
from nearkin._kernels.neighborhoods import NO_ROOM, TOO_COARSE, Neighborhoods, Part
from nearkin._kernels.pool import (
    LANES,
    Pool,
    Quota,
    Slack,
    cut,
    is_too_coarse,
    limit_for,
    lower_limit,
    next_cut,
)
from nearkin._kernels.skim_keys import (
    BLOCK,
    Ahead,
    Query,
    Strip,
    center_frame,
    fold,
    pack_strip,
    screen_strip,
    screen_unpacked,
)
from nearkin._kernels.squares import SIDE
from nearkin._kernels.tree_build import Frame
from nearkin._kernels.tree_keys import place_query, place_wide_query
from nearkin._kernels.vector import lesser
from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._runtime.jit import helper, kernel

# A pool keeps this much free: for a block, and for the vector that may be written past it.
_SPARE = BLOCK + LANES
_FEW_QUERIES = 32
# Fewer queries than this take less time than packing, so it is packing that fetches the next strip.
_FEWEST_FETCHING = 7
# One query on rows this long does not repay packing; nor do two on rows four times as long.
_LONG_ROW = 24
_MOST_ROWS = 1024


class Group(NamedTuple):
    """Queries that are skimmed together. Each has an equal share of `placed` and of `pools`."""

    placed: Array  # float32: the queries in the frame
    margin: Floats
    limit: Array  # float32; negative once a query is given up
    size: Ints
    cut_at: Ints
    pools: Pool
    room: int
    scratch: Pool


@helper
def _strip_rows(queries: int, columns: int) -> int:
    """For a few queries a strip fits the first-level cache; for more, the second."""
    cells = 4096 if queries <= _FEW_QUERIES else 24_576
    return min(_MOST_ROWS, (1 + cells // (BLOCK * columns)) * BLOCK)


@helper
def skim_bytes(queries: int, columns: int, room: int) -> int:
    """The arena that `skim` needs, to keep `room` candidates for each query: all of `_lay_out`."""
    strip = 4 * _strip_rows(queries, columns) * columns + 16 * (columns + SIDE)
    fixed = 4 * (SIDE * BLOCK + 3 * (_MOST_ROWS + BLOCK)) + 13 * LINE
    return strip + fixed + queries * (4 * columns + 8 * (room + _SPARE) + 28)


@helper
def _lay_out(arena: Array, points: Array, queries: int, room: int) -> tuple[Strip, Group]:
    columns = points.shape[1]
    center, arena = carve(arena, columns + SIDE, points)
    factor, arena = carve(arena, columns + SIDE, points)
    values, arena = carve(arena, _strip_rows(queries, columns) * columns + SIDE * BLOCK, float32)
    keys, arena = carve(arena, _MOST_ROWS + BLOCK, float32)
    others, arena = carve(arena, _MOST_ROWS + BLOCK, float32)
    least, arena = carve(arena, _MOST_ROWS + BLOCK, float32)
    placed, arena = carve(arena, queries * columns, float32)
    margin, arena = carve(arena, queries, np.float64)
    limit, arena = carve(arena, queries, float32)
    size, arena = carve(arena, queries, int64)
    cut_at, arena = carve(arena, queries, int64)
    key, arena = carve(arena, queries * (room + _SPARE), float32)
    slot, arena = carve(arena, len(key), int32)
    group = Group(placed, margin, limit, size, cut_at, Pool(key, slot), room, Pool(least, slot[:0]))
    return Strip(points, center, factor, values, keys, others), group


@helper
def _pool(group: Group, query: int) -> Pool:
    start = query * (group.room + _SPARE)
    return Pool(group.pools.key[start:], group.pools.slot[start:])


@helper
def _slack(norm: int, group: Group, quota: Quota, query: int) -> Slack:
    return Slack(norm == EUCLIDEAN, quota.stretch, group.margin[query])


@helper
def _first_limit(
    keys: Array, rows: int, limit: float, scratch: Pool, quota: Quota, slack: Slack
) -> float:
    """Deal the keys into a few more heaps than k. The heaps' least keys bound the k-th closely."""
    heaps = (3 * quota.k // 2 + BLOCK - 1) & -BLOCK
    if 2 * heaps > rows:
        return limit
    for heap in range(0, heaps, BLOCK):
        least = simd.splat(float32(math.inf), BLOCK)
        for row in range(heap, rows, heaps):
            least = lesser(simd.load(keys, row, BLOCK), least)
        simd.store(scratch.key, heap, least)
    each_once = Quota(quota.k, quota.radius, quota.stretch, quota.k, quota.rows[:0], quota.work)
    return lower_limit(scratch, heaps, limit, each_once, slack)


@helper
def _take_keys(
    norm: int,
    keys: Array,
    first: int,
    rows: int,
    is_last: bool,
    group: Group,
    quota: Quota,
    query: int,
) -> None:
    """Offer a strip's keys to the query's pool, cutting it whenever it has grown enough."""
    pool, size, limit = _pool(group, query), group.size[query], group.limit[query]
    cut_at, row, far = group.cut_at[query], 0, simd.splat(float32(math.inf), SIDE)
    slack = _slack(norm, group, quota, query)
    if size < 0:
        return
    if size == 0:
        limit = _first_limit(keys, rows, limit, group.scratch, quota, slack)
    # Where most blocks hold a candidate, testing them would only mispredict.
    is_dense = BLOCK * quota.k * 3 > first + rows
    while True:
        earlier = size
        while row < rows and size < cut_at:
            block = simd.load(keys, row, BLOCK)
            if is_dense or simd.count_lanes(fold(block, far) <= limit):
                slots = simd.lane_numbers(BLOCK) + (first + row)
                size += simd.store_chosen(pool.slot, size, slots, block <= limit)
            row += BLOCK
        while earlier < size:
            pool.key[earlier] = keys[uint32(pool.slot[earlier] - first)]
            earlier = simd.opaque(earlier + 1)  # or the compiler would use a slow gather
        if size < cut_at and not (is_last and size > quota.first_cut + 2 + (quota.k >> 3)):
            break
        size, limit = cut(pool, size, limit, quota, slack)
        cut_at = min(next_cut(size) + 8, group.room)
        if size >= group.room - (group.room >> 3):
            size, limit = TOO_COARSE if is_too_coarse(size, limit, quota, slack) else NO_ROOM, -1.0
        if size < 0 or row >= rows:
            break
    group.size[query], group.limit[query], group.cut_at[query] = size, limit, cut_at


@helper
def _are_all_given_up(group: Group) -> bool:
    query = 0
    while query < len(group.size) and group.size[query] < 0:
        query += 1
    return query == len(group.size)


@helper
def _meet_rows(
    norm: int,
    capped: bool,
    strip: Strip,
    cap: Array,
    group: Group,
    quota: Quota,
    start: int,
    stop: int,
) -> None:
    queries, columns = len(group.size), len(cap)
    is_packed = columns < _LONG_ROW * queries * queries or norm == CHEBYSHEV
    most, together = _strip_rows(queries, columns), 2 if is_packed else 1
    each_block = BLOCK * columns // ((queries + 1) >> 1) if queries >= _FEWEST_FETCHING else 0
    for first in range(start, stop, most):
        if _are_all_given_up(group):
            break
        rows, is_last = min(most, stop - first), first + most >= stop
        if is_packed:
            pack_strip(
                strip, first, rows, 0 if each_block or is_last else SIDE * min(columns, SIDE)
            )
        for query in range(0, queries, together):
            other = min(query + together, queries) - 1
            mine = Query(group.placed[query * columns :], group.limit[query])
            if is_packed:
                share = (first + most) * columns + (query >> 1) * (most // BLOCK) * each_block
                ahead = Ahead(share, 0 if is_last else each_block)
                theirs = Query(group.placed[other * columns :], group.limit[other])
                least, next_least = screen_strip(
                    norm, capped, strip, rows, cap, mine, theirs, ahead
                )
            else:
                least = next_least = screen_unpacked(
                    norm, capped, strip, first, rows, cap, mine.placed
                )
            keys = strip.keys
            for each in range(query, other + 1):
                if is_last or simd.count_lanes(least <= group.limit[each]):
                    _take_keys(norm, keys, first, rows, is_last, group, quota, each)
                keys, least = strip.others, next_least


@helper
def skim(
    norm: int,
    capped: bool,
    points: Array,
    frame: Frame,
    queries: Floats,
    quota: Quota,
    room: int,
    part: Part,
    arena: Array,
) -> Group:
    """Fill each query's pool. Sets the frame's centre."""
    strip, group = _lay_out(arena, points, len(queries), room)
    center_frame(strip, frame)
    for query in range(len(queries)):
        placed = group.placed[query * points.shape[1] :]
        if capped or points.shape[1] < SIDE:
            group.margin[query] = place_query(norm, queries[query], frame, placed)
        else:
            group.margin[query] = place_wide_query(queries[query], frame, placed)
        group.limit[query] = limit_for(quota.radius, _slack(norm, group, quota, query))
        group.size[query] = 0 if group.margin[query] < math.inf else TOO_COARSE
        group.cut_at[query] = min(2 * quota.first_cut + 8, room)
    start, stop = len(points) * part.number // part.of, len(points) * (part.number + 1) // part.of
    _meet_rows(norm, capped, strip, frame.cap, group, quota, start, stop)
    return group


@helper
def candidates_of(group: Group, query: int) -> tuple[int, Ints]:
    """How many the query has, or why it failed, and an array that starts with them."""
    return group.size[query], _pool(group, query).slot


@cache
def skim_for(norm: int, capped: bool) -> Callable[..., Any]:
    @kernel
    def skim_rows(
        points: Array,
        frame: Frame,
        queries: Floats,
        quota: Quota,
        room: int,
        together: int,
        found: Neighborhoods,
        part: Part,
        arena: Array,
    ) -> None:
        """Write the queries' candidates end to end in `found`."""
        filled = 0
        for first in range(0, len(queries), together):
            some = queries[first : first + together]
            group = skim(norm, capped, points, frame, some, quota, room, part, arena)
            for query in range(len(some)):
                size, candidates = candidates_of(group, query)
                size = NO_ROOM if filled + size > len(found.point) else size
                for i in range(size):
                    found.point[filled + i] = candidates[i]
                found.start[first + query] = filled
                found.stop[first + query] = size if size < 0 else filled + size
                filled += max(size, 0)

    return skim_rows
