"""What each engine's work takes on one thread, in nanoseconds. Only the ratios matter."""

import math

from nearkin._kernels.distance import HAVERSINE, MANHATTAN, MINKOWSKI
from nearkin._runtime.arrays import Array
from nearkin._search.points import Points

# Python's share of building an index.
TREE_SETUP, SCAN_SETUP = 150_000.0, 400_000.0
# Python's share of a search through an `Index`.
ORDINARY_CALL = 60_000.0
SKIMMED_TOGETHER = 192


def skim_query_time(values: Array, k: int, together: int) -> float:
    rows, columns = values.shape
    converting = (1.5 + 0.035 * values.itemsize * columns) / min(together, SKIMMED_TOGETHER)
    hits = k * math.log(rows / k + 2.0)
    return (
        300.0
        + rows * (0.12 + 0.03 * columns + converting)
        + 12.0 * hits
        + k * (20.0 + 0.4 * columns)
    )


def sweep_query_time(points: Points, k: int) -> float:
    per_cell = (
        15.0 if points.norm in (MINKOWSKI, HAVERSINE) else 0.7 if points.is_weighted else 0.35
    )
    return len(points) * (2.5 + per_cell * points.columns) + 100.0 * min(k, len(points))


def tree_build_time(points: Points) -> float:
    return len(points) * (28.0 + 3.0 * points.columns)


def tree_query_time(points: Points, keys: float, k: int) -> float:
    in_cache = points.values.size < 100_000
    per_cell = 1.5 if points.norm == MINKOWSKI else 0.1 if in_cache else 0.2
    return 200.0 + keys * (1.0 + per_cell * points.columns) + _confirm_time(points, k)


def scan_build_time(points: Points, cells: int) -> float:
    return len(points) * (40.0 + 1.6 * points.scan_width + cells * _key_time(points))


def scan_query_time(points: Points, keys: float, cells: int, k: int) -> float:
    hits = min(k, len(points)) * (1.0 + math.log(max(keys / k, 1.0)))
    return 300.0 + (keys + 5.0 * cells) * _key_time(points) + 30.0 * hits + _confirm_time(points, k)


def _key_time(points: Points) -> float:
    return 0.1 + points.scan_width * (0.02 if points.norm == MANHATTAN else 0.014)


def _confirm_time(points: Points, k: int) -> float:
    return min(k, len(points)) * (30.0 + 1.0 * points.columns)
