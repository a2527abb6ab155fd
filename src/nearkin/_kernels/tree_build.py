"""Building the tree: splits grown on a sample, every row routed to a leaf, and the boxes.

A node makes three rounds of binary splits, and so has eight branches: one vector of boxes. Branch
`node * 8 + lane` leads to another node, or is a leaf.
"""

import math
from typing import NamedTuple

import numpy as np

from nearkin._kernels import simd
from nearkin._kernels.casts import int64, uint32
from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._runtime.jit import helper, kernel

BRANCHES = 8
MAX_DEPTH = 40
ROUTED_TOGETHER = 32
# Enough rows to choose a split by.
_ROWS_PER_SPLIT = 24
_PREFETCH_AHEAD = 16


class Frame(NamedTuple):
    """A screen's coordinates: `(value - center) * factor`, with gaps capped at `cap`."""

    center: Floats
    factor: Floats
    cap: Array  # float32


class Splits(NamedTuple):
    """Within a node, split s (1 to 7) sends a row on to 2s, or to 2s + 1 if it is above `value`."""

    column: Array  # uint32, eight a node
    value: Floats
    child: Array  # uint32: the node behind each branch; 0 for a leaf


class Tree(NamedTuple):
    child: Array
    start: Ints  # int32: each branch's first slot
    point: Ints  # int32: the point in each slot
    values: Array  # coordinates, column by column within each leaf
    boxes: Array  # (nodes, columns, 2, BRANCHES): lows, then highs


@helper
def _choose_split(sample: Floats, rows: Ints, frame: Frame) -> tuple[int, float]:
    """The most spread column and its mean; an infinite value where the rows look identical."""
    best_column, best_value, best_spread = 0, math.inf, 0.0
    step = 1 + len(rows) // _ROWS_PER_SPLIT
    for column in range(sample.shape[1]):
        total, seen, low, high = 0.0, 0, math.inf, -math.inf
        for i in range(0, len(rows), step):
            value = sample[uint32(rows[i]), column]
            total, seen = total + value, seen + 1
            low, high = (value if value < low else low), (value if value > high else high)
        spread, cap = (high - low) * frame.factor[column], frame.cap[column]
        if spread > cap:
            # One split parts few levels cleanly, but says little about any of many.
            spread = 2.0 * cap / math.sqrt(high - low)
        if spread > best_spread:
            mean = total / seen
            best_column = column
            best_value = mean if low <= mean < high else low
            best_spread = spread
    return best_column, best_value


@helper
def _partition(sample: Floats, rows: Ints, column: int, value: float) -> int:
    """Move the rows above `value` to the end; returns how many stay in front."""
    front = 0
    for i in range(len(rows)):
        row = rows[i]
        rows[i], rows[np.uint64(front)] = rows[np.uint64(front)], row
        front += not sample[uint32(row), uint32(column)] > value
    return front


@kernel
def grow(
    sample: Floats, frame: Frame, leaf_rows: int, rows: Ints, splits: Splits, pending: Ints
) -> int:
    """Split `sample[rows]` until no leaf has more than `leaf_rows`; returns the count of nodes.

    `pending` is a stack of (start, stop, branch, depth); its last 16 lines hold one node's ranges.
    """
    ranges = pending[len(pending) - 2 * BRANCHES :]
    pending[0, 0], pending[0, 1], pending[0, 2], pending[0, 3] = 0, len(rows), 0, 0
    waiting, nodes = 1, 0
    while waiting and nodes * BRANCHES < len(splits.child):
        waiting -= 1
        ranges[1, 0] = pending[waiting, 0]
        ranges[1, 1] = pending[waiting, 1]
        depth = pending[waiting, 3]
        splits.child[pending[waiting, 2]] = nodes
        for split in range(1, BRANCHES):
            start, stop = ranges[split, 0], ranges[split, 1]
            column, value, middle = 0, math.inf, stop
            if stop - start > leaf_rows:
                column, value = _choose_split(sample, rows[start:stop], frame)
                middle = start + _partition(sample, rows[start:stop], column, value)
            splits.column[nodes * BRANCHES + split] = column
            splits.value[nodes * BRANCHES + split] = value
            ranges[2 * split, 0], ranges[2 * split, 1] = start, middle
            ranges[2 * split + 1, 0], ranges[2 * split + 1, 1] = middle, stop
        for lane in range(BRANCHES - 1, -1, -1):
            start, stop = ranges[BRANCHES + lane, 0], ranges[BRANCHES + lane, 1]
            # A node of its own is not worth it for a branch that is only a little too large.
            if (
                3 * leaf_rows // 2 < stop - start < ranges[1, 1] - ranges[1, 0]
                and depth + 1 < MAX_DEPTH
            ):
                pending[waiting, 0], pending[waiting, 1] = start, stop
                pending[waiting, 2], pending[waiting, 3] = nodes * BRANCHES + lane, depth + 1
                waiting += 1
        nodes += 1
    return nodes


@kernel
def route(points: Floats, splits: Splits, leaf: Ints, place: Array) -> None:
    """The leaf branch of each point. Points descend in step, so that their loads overlap.

    `place` is scratch for each one's next split, as `node * 8 + split`.
    """
    seven, eight = uint32(BRANCHES - 1), uint32(BRANCHES)
    for first in range(0, len(points), ROUTED_TOGETHER):
        some, found = points[first : first + ROUTED_TOGETHER], leaf[first : first + ROUTED_TOGETHER]
        for i in range(len(some)):
            place[i] = 1
        is_descending = True
        while is_descending:
            for _ in range(3):
                for i in range(len(some)):
                    at = place[i]
                    place[i] = (
                        at + (at & seven) + uint32(some[i, splits.column[at]] > splits.value[at])
                    )
            is_descending = False
            for i in range(len(some)):
                found[i] = branch = place[i] - eight
                child = splits.child[branch]
                # A point that has reached its leaf takes the last node again, to the same leaf.
                place[i] = (child * eight if child else branch & ~seven) + 1
                is_descending |= child != 0


@kernel
def fill_leaves(points: Floats, frame: Frame, tree: Tree, first: int, last: int) -> None:
    """Copy in the coordinates of the branches from `first` up to `last`, and box them."""
    columns = points.shape[1]
    for branch in range(first, last):
        start, size = int64(tree.start[branch]), tree.start[branch + 1] - tree.start[branch]
        members = tree.point[start : start + size]
        for slot in range(
            start + _PREFETCH_AHEAD, min(start + size + _PREFETCH_AHEAD, len(points))
        ):
            simd.prefetch(points, tree.point[slot] * columns)
        for column in range(columns):
            values = tree.values[start * columns + column * size :]
            center, factor = frame.center[column], frame.factor[column]
            low, high, has_blank = math.inf, -math.inf, False
            for i in range(size):
                value = (points[uint32(members[i]), column] - center) * factor
                values[i] = value
                low, high = (value if value < low else low), (value if value > high else high)
                has_blank |= value != value
            box = tree.boxes[branch // BRANCHES, column]
            # A blank is at no distance from anything, so it leaves its column unbounded.
            box[0, branch % BRANCHES] = -math.inf if has_blank else low
            box[1, branch % BRANCHES] = math.inf if has_blank else high


@kernel
def box_nodes(tree: Tree) -> None:
    """Box the branches that lead to nodes. Children are numbered after their parents."""
    for branch in range(len(tree.child) - 1, -1, -1):
        for column in range(tree.boxes.shape[1] if tree.child[branch] else 0):
            below, low, high = tree.boxes[tree.child[branch], column], math.inf, -math.inf
            for lane in range(BRANCHES):
                low, high = min(low, below[0, lane]), max(high, below[1, lane])
            box = tree.boxes[branch // BRANCHES, column]
            box[0, branch % BRANCHES], box[1, branch % BRANCHES] = low, high
