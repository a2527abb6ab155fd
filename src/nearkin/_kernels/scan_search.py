"""Scanning cells of rows for a group of queries, skipping what the triangle inequality rules out.

A row at `radius` from its cell's centre is at least `distance(query, centre) - radius` from the
query. A cell's rows are stored outermost first, so its scan stops at the first block too deep.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from nearkin._kernels import simd
from nearkin._kernels.arena import on_stack
from nearkin._kernels.casts import float32, int32, int64, uint32, uint64
from nearkin._kernels.distance import EUCLIDEAN
from nearkin._kernels.neighborhoods import NO_ROOM, TOO_COARSE, Neighborhoods, Part
from nearkin._kernels.pool import (
    LANES,
    Pool,
    Quota,
    Slack,
    cut,
    is_too_coarse,
    key_distance,
    limit_for,
    name_points,
    next_cut,
    offer,
)
from nearkin._kernels.scan_round import Rounded
from nearkin._kernels.scan_tile import (
    MAX_CELLS,
    TILE,
    Scores,
    Tile,
    add_scores,
    begin_scores,
    keys_of,
    score_tile,
    tile_from,
    tile_of,
)
from nearkin._kernels.vector import Vector, greater, lesser
from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._runtime.jit import helper, kernel

# Above any score, so nothing passes.
_CLOSED = 400_000_000
_LARGEST_KEY = 2.13e9
# The bytes of rows that stay in the second-level cache while every tile of queries meets them.
_STRIP_BYTES = 160_000
# Stopping early needs all of a tile's rows to be far, so it is tried later than for a typical one.
_CAUTION = 1.3
_LANE_BITS, _TILE_CELLS = 4, TILE * LANES
MOST_STAGES = 8
# The lines of a group's `counts`, and of its `limits`.
_SIZE, _CUT_AT = range(2)
_AS_KEY, _AS_DISTANCE = range(2)


class Stages(NamedTuple):
    """Where a tile may stop early. Places come most varied first, so far rows show it soon."""

    end: Ints  # int64: in pairs
    share: Floats  # of a typical key that the pairs up to there make up


class Cells(NamedTuple):
    centers: Ints  # int32 (cells, pairs)
    center_size: Ints
    start: Ints  # int64: each cell's first block, and the end
    blocks: Ints  # int32 (blocks, 1 + pairs, LANES)
    stages: Stages
    tails: Ints  # int32 (blocks, stages, LANES)
    radius: Array  # float32: each block's largest
    point: Ints  # int32: the point in each slot
    residual: float  # the largest of any row
    outlier: Ints  # int32: points too long to round, shortest first
    outlier_length: Floats


class Group(NamedTuple):
    """Queries scanned together, and their state. The last is a dummy that fills out tiles."""

    rounded: Rounded
    blocks: Ints  # the same rows, packed
    tails: Ints
    home: Ints  # int32: each query's nearest cell
    to_center: Array  # float32 (cells, padded queries)
    counts: Ints  # int32 (2, padded queries): pool size, and the size at which to cut
    floor: Ints  # int32: the score that a row must beat
    stage_floor: Ints  # int32, MOST_STAGES a query: the same for a score with the row's tail added
    limits: Array  # float32 (2, padded queries): the limit as a key, and as a distance
    active: Ints  # uint32: the queries that need the current cell
    first_stage: Ints  # int32, beside `active`: where stopping is first worth trying
    key: Array  # float32 (queries, room): each one's pool
    slot: Ints  # the points of the lists to be filled, in the same shape


@helper
def _slack(norm: int, cells: Cells, group: Group, quota: Quota, query: int) -> Slack:
    # One for the dropped bit, and a little for the residuals' own rounding.
    return Slack(
        norm == EUCLIDEAN,
        quota.stretch,
        (cells.residual + group.rounded.residual[query]) * 1.001 + 1.0,
    )


@helper
def _pool(group: Group, query: int) -> Pool:
    return Pool(group.key[query], group.slot[query])


@helper
def _set_floor(group: Group, query: int, floor: int) -> None:
    group.floor[query] = floor
    for stage in range(group.tails.shape[1]):
        tail = group.tails[query >> _LANE_BITS, stage, query & (LANES - 1)]
        group.stage_floor[query * MOST_STAGES + stage] = floor - tail


@helper
def _set_limit(group: Group, query: int, limit: float, slack: Slack) -> None:
    # The two added cover the dropped bits in the distances to the centre and to the row.
    group.limits[_AS_KEY, query] = limit
    group.limits[_AS_DISTANCE, query] = key_distance(limit, slack) * 1.00001 + 2.0
    _set_floor(
        group, query, math.floor((group.rounded.size[query] - min(limit, _LARGEST_KEY)) / 2.0) - 1
    )


@helper
def _give_up(group: Group, query: int, reason: int) -> None:
    group.counts[_SIZE, query] = reason
    _set_floor(group, query, _CLOSED)
    group.limits[_AS_DISTANCE, query] = math.nan  # within reach of no cell


@helper
def _cut_pool(norm: int, cells: Cells, group: Group, quota: Quota, query: int) -> None:
    pool, slack = _pool(group, query), _slack(norm, cells, group, quota, query)
    size, limit = int64(group.counts[_SIZE, query]), group.limits[_AS_KEY, query]
    size, limit = cut(pool, size, limit, quota, slack)
    room = len(pool.key) - 3 * LANES
    group.counts[_SIZE, query], group.counts[_CUT_AT, query] = size, min(next_cut(size), room)
    _set_limit(group, query, limit, slack)
    if is_too_coarse(size, limit, quota, slack):
        _give_up(group, query, TOO_COARSE)
    elif size >= room - (room >> 3):
        _give_up(group, query, NO_ROOM)


@helper
def _best_lead(scores: Vector, floor: int) -> Vector:
    first, second = simd.halves(scores)
    return greater(first, second) - floor


@helper
def _score_block(
    norm: int, cells: Cells, group: Group, block: int, queries: Ints, rows: Tile, first_stage: int
) -> tuple[bool, Scores]:
    """Whether any row of the block passes for any of the queries, and if so the scores."""
    lines = cells.blocks[uint64(block)]
    scores, done = begin_scores(lines), 0
    for stage in range(first_stage, len(cells.stages.end)):
        scores = add_scores(norm, scores, lines, rows, done, cells.stages.end[stage])
        done = cells.stages.end[stage]
        tail = simd.load(cells.tails[uint64(block)], stage * LANES, LANES)
        best = _best_lead(tail & 0, 0)
        for i in range(TILE):
            floor = group.stage_floor[queries[i] * MOST_STAGES + stage]
            best = greater(best, _best_lead(scores[i] + tail, floor))
        if not simd.count_lanes(best > 0):
            return False, scores
    scores = add_scores(norm, scores, lines, rows, done, len(lines) - 1)
    best = _best_lead(scores[0], group.floor[queries[0]])
    for i in range(1, TILE):
        best = greater(best, _best_lead(scores[i], group.floor[queries[i]]))
    return simd.count_lanes(best > 0) > 0, scores


@helper
def _offer_block(
    norm: int, cells: Cells, group: Group, quota: Quota, block: int, queries: Ints, scores: Scores
) -> None:
    passed, stored = 0, on_stack(_TILE_CELLS, int32)
    for i in range(TILE):
        simd.store(stored, i * LANES, scores[i])
        passed |= (simd.count_lanes(_best_lead(scores[i], group.floor[queries[i]]) > 0) > 0) << i
    while passed:
        member = simd.lowest_bit(passed)
        passed &= passed - 1
        query, run = queries[member], simd.load(stored, member * LANES, LANES)
        keys = keys_of(run, group.rounded.size[query])
        slots = simd.lane_numbers(LANES) + block * LANES
        pool, size = _pool(group, query), int64(group.counts[_SIZE, query])
        group.counts[_SIZE, query] = offer(pool, size, keys, slots, run > group.floor[query])
        if group.counts[_SIZE, query] >= group.counts[_CUT_AT, query]:
            _cut_pool(norm, cells, group, quota, query)


@helper
def _scan_blocks(
    norm: int, cells: Cells, group: Group, quota: Quota, cell: int, tile: int, first: int, last: int
) -> int:
    """Meet one tile of the active queries with the blocks from `first`; returns how many it took."""
    queries, depth = group.active[tile : tile + TILE], float32(math.inf)
    for query in queries:
        needed = group.to_center[cell, query] - group.limits[_AS_DISTANCE, query]
        depth = needed if needed < depth else depth
    block, rows = first, tile_of(group.rounded.pairs, queries)
    stage = max(group.first_stage[tile], group.first_stage[tile + TILE - 1])
    while block < last and cells.radius[uint64(block)] >= depth:
        passes, scores = _score_block(norm, cells, group, block, queries, rows, stage)
        if passes:
            _offer_block(norm, cells, group, quota, block, queries, scores)
        block += 1
    return block - first


@helper
def _measure_centers(norm: int, cells: Cells, group: Group) -> None:
    for block in range(len(group.blocks)):
        nearest = simd.splat(int32(0x7FFFFFFF), LANES)
        for first in range(0, len(cells.centers), TILE):
            scores = score_tile(norm, group.blocks[block], tile_from(cells.centers, first))
            for i in range(TILE):
                cell = uint32(min(first + i, len(cells.centers) - 1))
                keys = keys_of(scores[i], cells.center_size[cell])
                distances = simd.square_root(keys) if norm == EUCLIDEAN else keys
                simd.store(group.to_center[cell], block * LANES, distances)
                nearest = lesser(nearest, (simd.reinterpret(keys, int32) & -MAX_CELLS) | cell)
        simd.store(group.home, block * LANES, nearest & (MAX_CELLS - 1))


@helper
def _choose_active(norm: int, cells: Cells, group: Group, cell: int, at_home: bool) -> int:
    """List the queries that must scan the cell in this round, then dummies; returns their count.

    They are listed by the stage at which each may stop, so that a tile's queries stop together.
    """
    if cells.start[cell] == cells.start[cell + 1]:
        return 0
    count, radius, shares = 0, cells.radius[cells.start[cell]], cells.stages.share
    middle = cells.radius[(cells.start[cell] + cells.start[cell + 1]) >> 1]
    for stage in range(len(shares) + 1):
        low = shares[stage - 1] if stage else -1.0
        high = shares[stage] if stage < len(shares) else math.inf
        for first in range(0, group.to_center.shape[1], LANES):
            center = simd.load(group.to_center[cell], first, LANES)
            is_home = simd.load(group.home, first, LANES) == cell
            chosen = center - radius <= simd.load(group.limits[_AS_DISTANCE], first, LANES)
            chosen = chosen & (is_home if at_home else is_home ^ True)
            if len(shares):
                typical = (
                    center * center + middle * middle
                    if norm == EUCLIDEAN
                    else center + 0.5 * middle
                )
                share = simd.load(group.limits[_AS_KEY], first, LANES) * _CAUTION / (typical + 1.0)
                chosen = chosen & (share > low) & (share <= high)
            queries = simd.reinterpret(simd.lane_numbers(LANES) + first, uint32)
            simd.store(group.first_stage, count, simd.splat(int32(stage), LANES))
            count += simd.store_chosen(group.active, count, queries, chosen)
    simd.store(group.active, count, simd.splat(uint32(len(group.rounded.size) - 1), LANES))
    simd.store(group.first_stage, count, simd.splat(int32(0), LANES))
    return count


@helper
def _start_query(norm: int, cells: Cells, group: Group, quota: Quota, query: int) -> None:
    if query < len(group.key) and group.rounded.residual[query] < math.inf:
        slack = _slack(norm, cells, group, quota, query)
        room = group.key.shape[1] - 3 * LANES
        group.counts[_SIZE, query], group.counts[_CUT_AT, query] = 0, min(quota.first_cut, room)
        _set_limit(group, query, limit_for(quota.radius, slack), slack)
    else:
        _give_up(group, query, TOO_COARSE)


@helper
def _finish_query(
    cells: Cells, group: Group, found: Neighborhoods, query: int, outliers: int
) -> None:
    """Turn slots into points, and add the outliers that might be near enough."""
    pool, size = _pool(group, query), int64(group.counts[_SIZE, query])
    name_points(pool, size, cells.point)
    reach = (
        group.rounded.length[query]
        + group.rounded.residual[query]
        + group.limits[_AS_DISTANCE, query]
    )
    for i in range(outliers if size >= 0 else 0):
        if cells.outlier_length[i] > reach * 1.00001:
            break
        if size == len(pool.slot):
            size = TOO_COARSE
            break
        pool.slot[size] = cells.outlier[i]
        size += 1
    found.start[query] = query * len(pool.slot)
    found.stop[query] = size if size < 0 else found.start[query] + size


@cache
def scan_for(norm: int) -> Callable[..., Any]:
    @kernel
    def scan_cells(
        cells: Cells, group: Group, quota: Quota, found: Neighborhoods, part: Part
    ) -> None:
        """Write each query's candidates to its equal share of `found`."""
        _measure_centers(norm, cells, group)
        for query in range(len(group.floor)):
            _start_query(norm, cells, group, quota, query)
        strip, tiles = 1 + _STRIP_BYTES // (cells.blocks.shape[1] * LANES * 4), 0
        # The home cells come first, to bring the limits down before anything else is decided.
        homes = group.home[: len(found.start)]
        first_home, last_home = len(cells.centers), 0
        for home in homes:
            first_home, last_home = min(first_home, home), max(last_home, home)
        for step in range(first_home, last_home + 1 + len(cells.centers)):
            at_home = step <= last_home
            cell = step if at_home else step - last_home - 1
            count, end = _choose_active(norm, cells, group, cell, at_home), cells.start[cell + 1]
            start = cells.start[cell] + (cell + part.number) % part.of * strip if count else end
            for first in range(start, end, strip * part.of):
                for tile in range(0, count, TILE):
                    tiles += _scan_blocks(
                        norm, cells, group, quota, cell, tile, first, min(first + strip, end)
                    )
        for query in range(len(found.start)):
            if group.counts[_SIZE, query] > quota.first_cut:
                _cut_pool(norm, cells, group, quota, query)
            _finish_query(cells, group, found, query, 0 if part.number else len(cells.outlier))
        quota.work[0] = 1 + tiles * TILE * LANES * part.of / len(found.start)

    return scan_cells
