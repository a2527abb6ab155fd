"""Walking the tree, nearest box first, to collect each query's candidates."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from nearkin._kernels import simd
from nearkin._kernels.casts import float32, int32, int64, uint32
from nearkin._kernels.distance import EUCLIDEAN, HAVERSINE, SKIPPING_BLANKS
from nearkin._kernels.neighborhoods import NO_ROOM, TOO_COARSE, Neighborhoods
from nearkin._kernels.pool import (
    LANES,
    Pool,
    Quota,
    Slack,
    cut,
    is_too_coarse,
    limit_for,
    name_points,
    next_cut,
    offer,
)
from nearkin._kernels.tree_build import BRANCHES, MAX_DEPTH, Frame, Tree
from nearkin._kernels.tree_keys import place_query, screen_keys
from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._runtime.jit import helper, kernel

_VISITED = 0x7FFFFFFF
_FEW_COLUMNS = 4
PATH_CELLS = (MAX_DEPTH + 1) * 2 * BRANCHES


class Walk(NamedTuple):
    """Scratch for one query at a time."""

    query: Array  # in the tree's coordinates
    path: Ints  # int32: for each depth, a node's box keys, then eight places for its number
    key: Array  # float32: the keys beside the candidates
    # Both empty, unless the tree keeps no values: the points' only column, and one leaf of it.
    column: Floats
    leaf: Array


@helper
def _read_leaf(tree: Tree, frame: Frame, walk: Walk, start: int, rows: int) -> tuple[Array, int]:
    """An array that holds the leaf's coordinates, and where they start."""
    if not len(walk.column):
        return tree.values, start * len(walk.query)
    members, center, factor = tree.point[start : start + rows], frame.center[0], frame.factor[0]
    for i in range(len(members)):
        walk.leaf[i] = (walk.column[uint32(members[i])] - center) * factor
    return walk.leaf, 0


@helper
def _next_branch(path: Ints, depth: int, limit: float) -> tuple[int, int]:
    """The nearest unvisited branch within the limit, of the deepest node that has one.

    A key's lowest three bits hold its lane, so one minimum finds both. Returns the branch and its
    node's depth, which is negative when the walk is over.
    """
    limit_bits = float32(limit).view(int32) | (BRANCHES - 1)
    while depth >= 0:
        keys = simd.load(path, depth * 2 * BRANCHES, BRANCHES)
        nearest = simd.smallest_integer(keys)
        if nearest <= limit_bits:
            visited = simd.splat(int32(_VISITED), BRANCHES)
            simd.store(path, depth * 2 * BRANCHES, simd.where(keys == nearest, visited, keys))
            return path[(2 * depth + 1) * BRANCHES] * BRANCHES + (nearest & (BRANCHES - 1)), depth
        depth -= 1
    return 0, depth


@helper
def collect(
    norm: int,
    capped: bool,
    tree: Tree,
    frame: Frame,
    cap: Array,
    power: float,
    given: Floats,
    walk: Walk,
    pool: Pool,
    quota: Quota,
) -> tuple[int, int]:
    """Fill the pool with one query's points; returns its size, or why it failed, and the work."""
    query, columns, lanes = walk.query, len(walk.query), simd.lane_numbers(BRANCHES)
    margin = place_query(norm, given, frame, query)
    slack = Slack(norm in (EUCLIDEAN, SKIPPING_BLANKS, HAVERSINE), quota.stretch, margin)
    size, limit, cut_at, last_size = 0, limit_for(quota.radius, slack), quota.first_cut, 0
    node, depth, work = 0, -1, 0
    box_zeros, row_zeros = simd.splat(float32(0.0), BRANCHES), simd.splat(float32(0.0), LANES)
    while True:
        if node or depth < 0:
            depth += 1
            at = node * columns * 2 * BRANCHES
            keys = screen_keys(
                norm, capped, box_zeros, tree.boxes, at, 2 * BRANCHES, query, cap, power
            )
            simd.store(
                walk.path,
                depth * 2 * BRANCHES,
                (simd.reinterpret(keys, int32) & -BRANCHES) | lanes,
            )
            walk.path[(2 * depth + 1) * BRANCHES] = node
        branch, depth = _next_branch(walk.path, depth, limit)
        if depth < 0:
            break
        node = int64(tree.child[branch])
        start, rows = int64(tree.start[branch]), tree.start[branch + 1] - tree.start[branch]
        work += rows + BRANCHES
        if size + rows + LANES > len(pool.key):
            return NO_ROOM, work
        values, at = _read_leaf(tree, frame, walk, start, rows)
        for i in range(0, rows, LANES):
            keys = screen_keys(norm, capped, row_zeros, values, at + i, rows, query, cap, power)
            places = simd.lane_numbers(LANES) + i
            chosen = (keys <= limit) & (places < rows)
            # With few columns most vectors hold a candidate, and the test would only mispredict.
            if columns <= _FEW_COLUMNS or simd.count_lanes(chosen):
                size = offer(pool, size, keys, places + start, chosen)
        if size >= cut_at:
            size, limit = cut(pool, size, limit, quota, slack)
            cut_at, last_size = next_cut(size), size
            if tree.values.itemsize == 4 and is_too_coarse(size, limit, quota, slack):
                return TOO_COARSE, work
    if size > last_size + 1 and size > quota.first_cut:
        size, limit = cut(pool, size, limit, quota, slack)
    name_points(pool, size, tree.point)
    return size, work


@cache
def walk_for(norm: int, capped: bool) -> Callable[..., Any]:
    @kernel
    def walk_tree(
        tree: Tree,
        frame: Frame,
        power: float,
        queries: Floats,
        quota: Quota,
        walk: Walk,
        found: Neighborhoods,
    ) -> None:
        """Write the queries' candidates end to end in `found`."""
        filled = total_work = 0
        cap = frame.center if norm == HAVERSINE else frame.cap
        for query in range(len(queries)):
            pool = Pool(walk.key[: len(found.point) - filled], found.point[filled:])
            size, work = collect(
                norm, capped, tree, frame, cap, power, queries[query], walk, pool, quota
            )
            found.start[query], found.stop[query] = filled, (size if size < 0 else filled + size)
            filled += max(size, 0)
            total_work += work
        quota.work[0] = total_work / len(queries)

    return walk_tree
