"""The search with no index: measure every row, and keep those that might be among the nearest."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

from nearkin._kernels.distance import Terms, measure_rows
from nearkin._kernels.neighborhoods import NO_ROOM, Neighborhoods, Part
from nearkin._kernels.rank import Reach
from nearkin._runtime.arrays import Floats, Ints
from nearkin._runtime.jit import helper, kernel

ROWS_AT_A_TIME = 256


@helper
def kth_smallest(values: Floats, k: int) -> float:
    """Quickselect, with a partition that has no branches. Reorders `values`."""
    low, high = 0, len(values)
    while True:
        a, b, c = values[low], values[(low + high) >> 1], values[high - 1]
        pivot, below, equal = max(min(a, b), min(max(a, b), c)), low, 0
        for i in range(low, high):
            value = values[i]
            values[i], values[below] = values[below], value
            below, equal = below + (value < pivot), equal + (value == pivot)
        if k <= below:
            high = below
        elif k <= below + equal:
            return pivot
        else:
            low = high
            for i in range(high - 1, below - 1, -1):
                value = values[i]
                values[low - 1] = value
                low -= value > pivot


@helper
def keep_nearest(distance: Floats, point: Ints, reach: Reach, scratch: Floats) -> tuple[int, float]:
    """Drop entries beyond the k-th and its ties; returns how many are left, and their limit."""
    for i in range(len(point)):
        scratch[i] = distance[i]
    limit, kept = _widen(kth_smallest(scratch[: len(point)], reach.k), reach), 0
    for i in range(len(point)):
        value = distance[i]
        distance[kept], point[kept] = value, point[i]
        kept += value <= limit
    return kept, limit


@helper
def _widen(distance: float, reach: Reach) -> float:
    return distance * (1.0 + 2.0 * reach.tolerance) if distance < math.inf else distance


@cache
def sweep_for(norm: int, weighted: bool) -> Callable[..., Any]:
    @kernel
    def sweep(
        terms: Terms,
        points: Floats,
        queries: Floats,
        reach: Reach,
        found: Neighborhoods,
        scratch: Floats,
        part: Part,
    ) -> None:
        """Write the queries' measured candidates end to end in `found`. `scratch` holds one list."""
        filled = 0
        for query in range(len(queries)):
            distance, point = found.distance[filled:], found.point[filled:]
            size, limit, cut_at = 0, _widen(reach.radius, reach), reach.k
            for first in range(part.number * ROWS_AT_A_TIME, len(points), part.of * ROWS_AT_A_TIME):
                end = size + min(ROWS_AT_A_TIME, len(points) - first)
                if end > len(point):
                    size = NO_ROOM
                    break
                rows, measured = point[size:end], distance[size:end]
                for i in range(len(rows)):
                    rows[i] = first + i
                measure_rows(norm, weighted, terms, points, queries[query], rows, measured)
                for i in range(len(rows)):
                    if measured[i] <= limit:
                        distance[size], point[size] = measured[i], first + i
                        size += 1
                if size - cut_at > cut_at:
                    size, limit = keep_nearest(distance[:size], point[:size], reach, scratch)
                    cut_at = size
            if size > cut_at + (cut_at >> 2):
                size, limit = keep_nearest(distance[:size], point[:size], reach, scratch)
            found.start[query], found.stop[query] = filled, (size if size < 0 else filled + size)
            filled += max(size, 0)

    return sweep
