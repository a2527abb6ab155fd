"""The k nearest of unweighted rows, with no `Index`: for searches too short to repay its Python."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from nearkin._kernels.direct import (
    Nearest,
    merge_nearest,
    skim_directly_for,
    walk_bytes,
    walk_directly_for,
)
from nearkin._kernels.tree_build import Frame
from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._runtime.threads import count_threads, run_chunks
from nearkin._search import costs
from nearkin._search.tree import build_tree

Found = tuple[Floats, Ints] | None

# Only the part that a search uses is ever touched.
_ARENA = 1_500_000
# With so few terms, even estimating the time shows; and under so many nanoseconds, planning does.
_SURELY_SHORT, _WORTH_PLANNING = 1_600_000, 150_000.0
# In nanoseconds: a chunk of queries that keeps threads level, and of rows that keeps Ctrl-C quick.
_QUERY_CHUNK, _ROW_CHUNK = 1e6, 5e7
# The least work that repays a thread: less than in a `Job`, whose chunks each cost more Python.
_LEAST_SHARE = 60_000.0
# Beyond these a tree leaves the cache, or prunes less than its cost assumes.
_MOST_TREE_ROWS, _MOST_TREE_COLUMNS, _LEAF_ROWS = 30_000, 4, 48
# With more, a short search prunes little, and an index at best halves the time of its keys.
_MOST_PRUNED_COLUMNS = 24


class Direct:
    """Searches until it has lost as much time, against an index, as it would take to build one."""

    __slots__ = ("_lost", "_n_jobs", "_norm")

    def __init__(self, norm: int, n_jobs: int | None) -> None:
        self._norm, self._n_jobs, self._lost = norm, n_jobs, 0.0

    def search(self, values: Array, queries: Array, k: int) -> Found:
        """None where the queries need an `Index`."""
        count, norm = len(queries), self._norm
        if (count + 8) * values.size + count * (4 * len(values) + 700 * k) > _SURELY_SHORT:
            keys = count * costs.skim_keys_time(values, norm, count)
            time = keys + count * costs.skim_choosing_time(values, k)
            # Another core must first fetch the rows from this one's cache.
            if time > _WORTH_PLANNING + min(0.12 * values.nbytes, 400_000.0):
                return self._search_planned(values, queries, k, time, keys)
            if not self._spend(keys, values):
                return None
        found = np.empty((count, k)), np.empty((count, k), np.int64)
        return found if _run(skim_directly_for(norm), _ARENA, values, queries, *found) else None

    def _search_planned(
        self, values: Array, queries: Array, k: int, time: float, keys: float
    ) -> Found:
        count, (rows, columns) = len(queries), values.shape
        threads = min(count_threads(self._n_jobs), int(time / _LEAST_SHARE))
        if rows <= _MOST_TREE_ROWS and columns <= _MOST_TREE_COLUMNS:
            build, each = costs.small_tree_times(values, k)
            if build * threads + count * each < time:
                may_build = self._spend(build, values)
                return self._walk(values, queries, k, count * each, threads) if may_build else None
        avoidable = keys if columns <= _MOST_PRUNED_COLUMNS else keys / 2
        if not self._spend(avoidable - count * costs.INDEXED_QUERY, values):
            return None
        if threads > 1 and count < threads * costs.fewest_skimmed(rows, k) and rows >= threads * k:
            return self._skim_rows(values, queries, k, time, threads)
        skim = skim_directly_for(self._norm)
        return _share_queries(skim, _ARENA, values, queries, k, time, threads)

    def _spend(self, time: float, values: Array) -> bool:
        """Count this much as lost against an index; False if one is due instead."""
        # However many calls follow, one that costs less than an index's Python is right.
        lost = self._lost + max(0.0, time - costs.ORDINARY_CALL)
        if lost > costs.least_index_time(values):
            return False
        self._lost = lost
        return True

    def _walk(self, values: Array, queries: Array, k: int, time: float, threads: int) -> Found:
        columns = values.shape[1]
        few = np.sort(values[:: len(values) // 3 + 1], axis=0)
        center = few[len(few) // 2].astype(np.float64)
        frame = Frame(center, np.ones(columns), np.full(columns, np.inf, np.float32))
        tree = build_tree(values, frame, _LEAF_ROWS, threads)[1]
        walk = partial(walk_directly_for(self._norm), tree, frame)
        return _share_queries(walk, walk_bytes(values), values, queries, k, time, threads)

    def _skim_rows(self, values: Array, queries: Array, k: int, time: float, threads: int) -> Found:
        """Each part of the rows finds its own k."""
        count = min(threads * math.ceil(time / (_ROW_CHUNK * threads)), len(values) // k)
        edges = [len(values) * part // count for part in range(count + 1)]
        parts, skim = _empty(count, len(queries), k), skim_directly_for(self._norm)

        def search(part: int, _: int) -> bool:
            rows = values[edges[part] : edges[part + 1]]
            return _run(skim, _ARENA, rows, queries, parts.distances[part], parts.rows[part])

        if not _all_succeed(search, count, 1, threads):
            return None
        merge_nearest(
            parts, np.array(edges), np.empty(count, np.int64), found := _empty(len(queries), k)
        )
        return found.distances, found.rows


def _share_queries(
    search: Callable[..., bool],
    arena: int,
    values: Array,
    queries: Array,
    k: int,
    time: float,
    threads: int,
) -> Found:
    distances, rows = _empty(len(queries), k)

    def search_part(start: int, stop: int) -> bool:
        return _run(
            search, arena, values, queries[start:stop], distances[start:stop], rows[start:stop]
        )

    most = -(-len(queries) // (costs.SKIMMED_TOGETHER * threads))
    chunks = threads * min(math.ceil(time / (_QUERY_CHUNK * threads)), most)
    is_done = _all_succeed(search_part, len(queries), -(-len(queries) // chunks), threads)
    return (distances, rows) if is_done else None


def _run(
    search: Callable[..., bool],
    arena: int,
    values: Array,
    queries: Array,
    distances: Floats,
    rows: Ints,
) -> bool:
    queries = np.ascontiguousarray(queries, np.float64)
    return search(values, queries, distances, rows, np.empty(arena, np.uint8))


def _all_succeed(search: Callable[[int, int], bool], count: int, chunk: int, threads: int) -> bool:
    failed: list[int] = []

    def attempt(start: int, stop: int) -> None:
        if not failed and not search(start, stop):
            failed.append(start)

    run_chunks(attempt, count, chunk, threads)
    return not failed


def _empty(*shape: int) -> Nearest:
    return Nearest(np.empty(shape), np.empty(shape, np.int64))
