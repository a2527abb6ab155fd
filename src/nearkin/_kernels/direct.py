"""A whole small search in one call: skim, confirm, rank and write."""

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
from nearkin._kernels.pool import Quota, stretch_for
from nearkin._kernels.rank import Reach, rank_list
from nearkin._kernels.skim import candidates_of, skim, skim_bytes
from nearkin._kernels.tree_build import Frame
from nearkin._kernels.tree_keys import relative_error
from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._runtime.jit import helper, kernel

_TOGETHER = 64
# Duplicates have not been collapsed, so a pool needs room for many ties.
_ROOM_FOR_TIES = 512
# More ties than this in all are worth collapsing the duplicates behind them.
_MOST_TIES = 4000
_MOST_MEASURED, _MOST_UNSCREENED = 10_000, 8


class Ranking(NamedTuple):
    """Scratch for one query's candidates."""

    every_row: Ints
    measured: Floats
    distance: Floats
    row: Ints
    buckets: Ints


@helper
def _plain_terms(norm: int, columns: int, arena: Array) -> tuple[Terms, Frame, Array]:
    center, arena = carve(arena, columns, np.float64)
    ones, arena = carve(arena, columns, np.float64)
    cap, arena = carve(arena, columns, np.float64)
    screened_cap, arena = carve(arena, columns, float32)
    for column in range(columns):
        ones[column], cap[column], screened_cap[column] = 1.0, math.inf, math.inf
    terms = Terms(ones, cap, 1.0 if norm == MANHATTAN else 2.0)
    return terms, Frame(center, ones, screened_cap), arena


@helper
def _lay_out(arena: Array, entries: int) -> tuple[Ranking, Array]:
    every_row, arena = carve(arena, entries, int32)
    measured, arena = carve(arena, entries, np.float64)
    distance, arena = carve(arena, entries, np.float64)
    row, arena = carve(arena, entries, int32)
    buckets, arena = carve(arena, 2 * entries + 2, int32)
    return Ranking(every_row, measured, distance, row, buckets), arena


@cache
def direct_for(norm: int) -> Callable[..., Any]:
    @kernel
    def search_directly(
        points: Array, queries: Floats, distances: Floats, rows: Ints, arena: Array
    ) -> bool:
        """Fill the outputs with the nearest rows; False if the queries need the ordinary path."""
        k, columns, together = rows.shape[1], points.shape[1], min(len(queries), _TOGETHER)
        room = min(2 * k + _ROOM_FOR_TIES, len(points) * 5 // 4 + 2)
        entries = len(points) if len(points) <= _MOST_MEASURED else room
        # What `_plain_terms` and `_lay_out` carve.
        own_bytes = 28 * columns + 32 * entries + 10 * LINE
        if own_bytes + skim_bytes(together, columns, room) > len(arena) or not all_finite(queries):
            return False
        terms, frame, arena = _plain_terms(norm, columns, arena)
        (every_row, measured, distance, row, buckets), arena = _lay_out(arena, entries)
        groups, reach = Groups(row[:0], row[:0]), Reach(k, 0.0, math.inf, True)
        stretch = stretch_for(0.0, relative_error(norm, columns))
        quota, unscreened = Quota(k, math.inf, stretch, k, row[:0], measured), 0
        for first in range(0, len(queries), together):
            some = queries[first : first + together]
            group = skim(norm, False, points, frame, some, quota, room, Part(0, 1), arena)
            for query in range(len(some)):
                size, candidates = candidates_of(group, query)
                if size < 0:
                    # An outlier is about as far from every row, so all must be measured.
                    size, candidates, unscreened = len(points), every_row, unscreened + 1
                    if size > entries or unscreened > _MOST_UNSCREENED:
                        return False
                    for i in range(size):
                        every_row[i] = i
                elif (size - 2 * k - 8) * (len(queries) - first - query) > _MOST_TIES:
                    return False
                measure_candidates(
                    norm, False, terms, points, some[query], candidates[:size], measured
                )
                rank_list(measured, candidates[:size], groups, reach, distance, row, buckets)
                for i in range(k):
                    distances[first + query, i], rows[first + query, i] = distance[i], row[i]
        return True

    return search_directly
