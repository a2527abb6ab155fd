"""What each engine's work takes on one thread, in nanoseconds. Only the ratios matter.

The numbers are a least-squares fit to each engine's times on some hundreds of random shapes.
"""

import math

from nearkin._kernels.distance import EUCLIDEAN, HAVERSINE, MANHATTAN, MINKOWSKI
from nearkin._runtime.arrays import Array
from nearkin._search.points import Points

# Python's share of a search through an `Index`, and of building a tree.
ORDINARY_CALL, TREE_SETUP = 60_000.0, 100_000.0
SKIMMED_TOGETHER = 192


def sweep_query_time(points: Points, k: int) -> float:
    is_costly = points.norm in (MINKOWSKI, HAVERSINE)
    per_cell = 15.0 if is_costly else 0.7 if points.is_weighted else 0.35
    return len(points) * (2.5 + per_cell * points.columns) + 100.0 * min(k, len(points))


def skim_query_time(values: Array, norm: int, k: int, together: int, capped: bool = False) -> float:
    rows, columns = values.shape
    converting = (0.5 + 0.08 * values.itemsize * columns) / min(together, SKIMMED_TOGETHER)
    if columns >= 24 * together**2:  # rows are screened where they lie
        converting = 2.0 + 0.02 * values.itemsize * columns
    per_cell = 0.055 if capped else 0.032 if norm == EUCLIDEAN else 0.045
    keys = rows * (0.125 + per_cell * columns + converting)
    return 160.0 + 3.6 * columns + keys + _selecting_time(rows, k, columns)


def tree_build_time(points: Points) -> float:
    out_of_cache = min(1.0, len(points) / 6e5)
    return len(points) * (42.0 + 14.0 * out_of_cache + 5.0 * points.columns)


def tree_query_time(points: Points, keys: float, k: int) -> float:
    in_cache = points.values.size < 100_000
    per_cell = 1.5 if points.norm == MINKOWSKI else 0.085 if in_cache else 0.175
    keying = keys * (0.5 + per_cell * points.columns)
    return 220.0 + 6.6 * points.columns + keying + _selecting_time(keys, k, points.columns)


def scan_setup_time(points: Points) -> float:
    return 640_000.0 + 3000.0 * points.scan_width


def scan_build_time(points: Points, cells: int) -> float:
    return len(points) * (56.0 + 2.4 * points.scan_width + cells * _key_time(points))


def scan_query_time(points: Points, keys: float, cells: int, k: int) -> float:
    keying = keys * _key_time(points) + 3.4 * cells
    return 800.0 + 4.0 * points.scan_width + keying + _selecting_time(keys, k, points.columns)


def _key_time(points: Points) -> float:
    return 0.13 + points.scan_width * (0.025 if points.norm == MANHATTAN else 0.0165)


def _selecting_time(keys: float, k: int, columns: int) -> float:
    """Keeping the nearest of so many keys, then confirming and ranking them."""
    k = min(k, int(keys) + 1)
    return k * (14.0 * math.log(keys / k + 2.0) + 0.32 * columns)
