"""A whole search in one call: screen, confirm, rank and write."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from nearkin._kernels.arena import LINE, carve
from nearkin._kernels.casts import float32, int32
from nearkin._kernels.confirm import measure_candidates
from nearkin._kernels.distance import MANHATTAN, Terms
from nearkin._kernels.grouping import all_finite
from nearkin._kernels.neighborhoods import Groups, Part
from nearkin._kernels.pool import LANES, Pool, Quota, stretch_for
from nearkin._kernels.presort import presort
from nearkin._kernels.rank import Reach, rank_list
from nearkin._kernels.skim import candidates_of, skim, skim_bytes
from nearkin._kernels.sweep import keep_nearest
from nearkin._kernels.tree_build import Frame, Tree
from nearkin._kernels.tree_keys import relative_error
from nearkin._kernels.tree_search import PATH_CELLS, Walk, collect
from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._runtime.jit import helper, kernel

_TOGETHER = 64
# Duplicates have not been collapsed, so a pool needs room for many ties.
_ROOM_FOR_TIES = 512
# With more candidates beyond k than this, in all and for each query, an `Index` would do better.
_MOST_SPARE, _SPARE_EACH = 30_000, 100
_NO_ROOM = 1 << 40  # more than any call can have saved up


class Nearest(NamedTuple):
    """k rows for each query, ordered by (distance, row)."""

    distances: Floats
    rows: Ints


class _Scratch(NamedTuple):
    """For one query's candidates."""

    terms: Terms
    every_row: Ints
    measured: Floats
    distance: Floats
    row: Ints
    buckets: Ints


@helper
def _scratch_bytes(columns: int, entries: int) -> int:
    return 28 * columns + 32 * entries + 10 * LINE


@helper
def _lay_out(norm: int, columns: int, entries: int, arena: Array) -> tuple[_Scratch, Frame, Array]:
    center, arena = carve(arena, columns, np.float64)
    ones, arena = carve(arena, columns, np.float64)
    cap, arena = carve(arena, columns, np.float64)
    screened_cap, arena = carve(arena, columns, float32)
    for column in range(columns):
        ones[column], cap[column], screened_cap[column] = 1.0, math.inf, math.inf
    every_row, arena = carve(arena, entries, int32)
    measured, arena = carve(arena, entries, np.float64)
    distance, arena = carve(arena, entries, np.float64)
    row, arena = carve(arena, entries, int32)
    buckets, arena = carve(arena, 2 * entries + 2, int32)
    terms = Terms(ones, cap, 1.0 if norm == MANHATTAN else 2.0)
    scratch = _Scratch(terms, every_row, measured, distance, row, buckets)
    return scratch, Frame(center, ones, screened_cap), arena


@helper
def _quota(norm: int, k: int, scratch: _Scratch) -> Quota:
    stretch = stretch_for(0.0, relative_error(norm, len(scratch.terms.weight)))
    return Quota(k, math.inf, stretch, k, scratch.row[:0], scratch.measured)


@helper
def _settle(
    norm: int,
    points: Array,
    query: Floats,
    size: int,
    candidates: Ints,
    scratch: _Scratch,
    distances: Floats,
    rows: Ints,
) -> int:
    """Write one query's nearest rows; returns how much of `_MOST_SPARE` that took."""
    terms, every_row, measured, distance, row, buckets = scratch
    if size < 0:
        # The screen gave up. An outlier is about as far from every row, so all must be measured.
        size, candidates = len(points), every_row
        if size > len(every_row):
            return _NO_ROOM
        for i in range(size):
            every_row[i] = i
    spare, reach = size - len(rows), Reach(len(rows), 0.0, math.inf, True)
    measure_candidates(norm, False, terms, points, query, candidates[:size], measured)
    if spare > 2 * len(rows) + 64:
        size = keep_nearest(measured[:size], candidates[:size], reach, distance)[0]
    presort(measured[:size], candidates[:size])
    rank_list(measured, candidates[:size], Groups(row[:0], row[:0]), reach, distance, row, buckets)
    for i in range(len(rows)):
        distances[i], rows[i] = distance[i], row[i]
    return spare - _SPARE_EACH


@cache
def skim_directly_for(norm: int) -> Callable[..., Any]:
    @kernel
    def skim_directly(
        points: Array, queries: Floats, distances: Floats, rows: Ints, arena: Array
    ) -> bool:
        """Fill the outputs with the nearest rows; False if the queries need an `Index`."""
        k, columns, together = rows.shape[1], points.shape[1], min(len(queries), _TOGETHER)
        room = min(2 * k + _ROOM_FOR_TIES, len(points) * 5 // 4 + 2)
        entries = len(points) if len(points) <= _MOST_SPARE // 2 else room
        needed = _scratch_bytes(columns, entries) + skim_bytes(together, columns, room)
        if needed > len(arena) or not all_finite(queries):
            return False
        scratch, frame, arena = _lay_out(norm, columns, entries, arena)
        quota, spare = _quota(norm, k, scratch), 0
        for first in range(0, len(queries), together):
            some = queries[first : first + together]
            group = skim(norm, False, points, frame, some, quota, room, Part(0, 1), arena)
            for at in range(first, first + len(some)):
                size, found = candidates_of(group, at - first)
                spare += _settle(
                    norm, points, queries[at], size, found, scratch, distances[at], rows[at]
                )
                if spare > _MOST_SPARE:
                    return False
        return True

    return skim_directly


def walk_bytes(points: Array) -> int:
    """The arena that `walk_directly` needs."""
    rows, columns = points.shape
    return (
        _scratch_bytes(columns, rows) + 4 * (columns + PATH_CELLS + 2 * (rows + LANES)) + 4 * LINE
    )


@cache
def walk_directly_for(norm: int) -> Callable[..., Any]:
    @kernel
    def walk_directly(
        tree: Tree,
        frame: Frame,
        points: Array,
        queries: Floats,
        distances: Floats,
        rows: Ints,
        arena: Array,
    ) -> bool:
        """`skim_directly`, with a float32 tree."""
        if not all_finite(queries):
            return False
        scratch, _, arena = _lay_out(norm, points.shape[1], len(points), arena)
        placed, arena = carve(arena, points.shape[1], float32)
        path, arena = carve(arena, PATH_CELLS, int32)
        key, arena = carve(arena, len(points) + LANES, float32)
        slot, arena = carve(arena, len(key), int32)
        walk, pool = Walk(placed, path, key, scratch.measured[:0], key[:0]), Pool(key, slot)
        quota, spare = _quota(norm, rows.shape[1], scratch), 0
        for at in range(len(queries)):
            size, _ = collect(
                norm, False, tree, frame, frame.cap, 2.0, queries[at], walk, pool, quota
            )
            spare += _settle(
                norm, points, queries[at], size, slot, scratch, distances[at], rows[at]
            )
            if spare > _MOST_SPARE:
                return False
        return True

    return walk_directly


@kernel
def merge_nearest(parts: Nearest, first_row: Ints, taken: Ints, nearest: Nearest) -> None:
    """Join what was found in consecutive parts of the rows. `parts` has them along its first axis."""
    for query in range(len(nearest.rows)):
        for part in range(len(taken)):
            taken[part] = 0
        for i in range(nearest.rows.shape[1]):
            best, least = 0, parts.distances[0, query, taken[0]]
            for part in range(1, len(taken)):
                distance = parts.distances[part, query, taken[part]]
                best, least = (part if distance < least else best), min(distance, least)
            nearest.distances[query, i] = least
            nearest.rows[query, i] = first_row[best] + parts.rows[best, query, taken[best]]
            taken[best] += 1
