"""The tree engine, for few columns or for data that lies near a low-dimensional surface."""

import math
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from nearkin._kernels import sphere, tree_build
from nearkin._kernels.neighborhoods import Part
from nearkin._kernels.pool import LANES
from nearkin._kernels.rank import Reach
from nearkin._kernels.tree_build import BRANCHES, MAX_DEPTH, ROUTED_TOGETHER, Frame, Splits, Tree
from nearkin._kernels.tree_keys import FARTHEST_CENTER, relative_error
from nearkin._kernels.tree_search import PATH_CELLS, Walk, walk_for
from nearkin._runtime.arrays import Floats, Ints
from nearkin._runtime.threads import run_rows
from nearkin._search.costs import tree_query_time
from nearkin._search.engine import Prepared, empty_lists
from nearkin._search.points import Points, bin_rows, spaced_sample
from nearkin._search.screen import ScreenEngine, frame_for

# Leaves are cut on a sample; with this many sampled rows in each, their true sizes are even enough.
_SAMPLED_PER_LEAF = 5
_MAX_SAMPLE = 1_000_000
# Fewer queries than this share too little to be worth sorting.
_QUERIES_WORTH_SORTING = 2048


class TreeEngine(ScreenEngine):
    def __init__(
        self, points: Points, leaf_rows: int, threads: int, dtype: DTypeLike = np.float32
    ) -> None:
        super().__init__(points)
        rows = self._flattened(points.values, threads)
        if points.metric.on_sphere:
            self._scale, self._frame = 1.0, _frame_on_plane(rows)
        else:
            self._scale = 1.0 / points.extent
            self._frame = frame_for(points, points.middle, self._scale)
        self._splits, self._tree = build_tree(rows, self._frame, leaf_rows, threads, dtype)
        # A copy of a single column, beside its point numbers, would be as large as the data.
        self._column = np.empty(0)
        if points.columns == 1 and rows.dtype == np.float64 and points.is_kept:
            self._column, self._tree = rows[:, 0], self._tree._replace(values=np.empty(0, dtype))
        self._count = points.counts_of(self._tree.point)
        self._largest_leaf = int(np.diff(self._tree.start).max())
        self._walk = walk_for(points.norm, points.has_categories)
        self._error = relative_error(points.norm, points.columns)
        # Until some queries have been answered, assume that little is pruned.
        self._work = np.array([min(len(points), 50.0 * 2 ** min(points.columns, 30))], float)

    def _flattened(self, rows: Floats, threads: int) -> Floats:
        """Places on a sphere, as points of a plane. Other rows stay as they are."""
        if not self.points.metric.on_sphere:
            return rows
        flat = np.empty(rows.shape)
        run_rows(lambda a, b: sphere.project_rows(rows[a:b], flat[a:b]), len(rows), 40, threads)
        return flat

    def arrange(self, queries: Floats, threads: int) -> Ints | None:
        if len(queries) < _QUERIES_WORTH_SORTING:
            return None
        leaves = _route(self._flattened(queries, threads), self._splits, threads)
        return bin_rows(leaves, len(self._splits.child))[1]

    def fewest_together(self, reach: Reach) -> int:
        return 0

    def nanoseconds(self, reach: Reach, together: int) -> float:
        return tree_query_time(self.points, self.keys_per_query, reach.k)

    def prepare(self, queries: Floats, reach: Reach, room: int, part: Part) -> Prepared:
        found = empty_lists(len(queries), (len(queries) + 2) * room + self._largest_leaf + LANES)
        dtype = self._tree.values.dtype
        walk = Walk(
            np.empty(self.points.columns, dtype),
            np.empty(PATH_CELLS, np.int32),
            np.empty(len(found.point), np.float32),
            self._column,
            np.zeros(self._largest_leaf + LANES if len(self._column) else 0, dtype),
        )
        power, quota = self.points.terms.power, self._quota(reach)
        search = partial(self._walk, self._tree, self._frame, power, queries, quota, walk, found)
        return Prepared(found, [search, self._confirming(queries, found)])


def build_tree(
    rows: Floats, frame: Frame, leaf_rows: int, threads: int, dtype: DTypeLike = np.float32
) -> tuple[Splits, Tree]:
    splits = _grow_splits(rows, frame, leaf_rows)
    branches = len(splits.child)
    start, point = bin_rows(_route(rows, splits, threads), branches)
    values = np.empty(rows.size + LANES, dtype)
    values[-LANES:] = 0.0
    boxes = np.empty((branches // BRANCHES, rows.shape[1], 2, BRANCHES), dtype)
    tree = Tree(splits.child, start, point, values, boxes)
    fill = partial(tree_build.fill_leaves, rows, frame, tree)
    run_rows(fill, branches, 3 * values.size / branches, threads)
    tree_build.box_nodes(tree)
    return splits, tree


def _route(rows: Floats, splits: Splits, threads: int) -> Ints:
    leaf = np.empty(len(rows), np.int32)

    def route_part(start: int, stop: int) -> None:
        place = np.empty(ROUTED_TOGETHER, np.uint32)
        tree_build.route(rows[start:stop], splits, leaf[start:stop], place)

    run_rows(route_part, len(rows), 20, threads)
    return leaf


def _frame_on_plane(rows: Floats) -> Frame:
    middle = np.median(rows[spaced_sample(len(rows), 33)], axis=0)
    center = middle * (math.hypot(*middle) < FARTHEST_CENTER)
    return Frame(center, np.ones(2), np.full(2, np.inf, np.float32))


def _grow_splits(points: Floats, frame: Frame, leaf_rows: int) -> Splits:
    size = min(_MAX_SAMPLE, math.ceil(len(points) * _SAMPLED_PER_LEAF / leaf_rows))
    # Small data is cheap to split in full, which gives evener leaves.
    drawn = spaced_sample(len(points), max(size, min(len(points) // 2, 2048), 1))
    sample = points.take(drawn, axis=0).astype(np.float64, copy=False)
    sampled_per_leaf = max(2, round(leaf_rows * len(sample) / len(points)))
    capacity = (len(sample) // sampled_per_leaf + 1) * BRANCHES
    splits = Splits(
        np.zeros(capacity, np.uint32), np.zeros(capacity), np.zeros(capacity, np.uint32)
    )
    pending = np.empty(((MAX_DEPTH + 3) * BRANCHES, 4), np.int64)
    rows = np.arange(len(sample), dtype=np.int32)
    used = tree_build.grow(sample, frame, sampled_per_leaf, rows, splits, pending) * BRANCHES
    return Splits(*(array[:used].copy() for array in splits))
