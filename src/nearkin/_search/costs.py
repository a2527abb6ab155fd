"""What each engine's work takes on one thread, in nanoseconds. Only the ratios matter.

The numbers are a least-squares fit to each engine's times on some hundreds of random shapes.
"""

import math

from nearkin._kernels.distance import EUCLIDEAN, HAVERSINE, MANHATTAN, MINKOWSKI
from nearkin._runtime.arrays import Array
from nearkin._search.points import Points

# Python's share of a search through an `Index`, and of building a tree.
ORDINARY_CALL, TREE_SETUP = 60_000.0, 100_000.0
# What a query costs with any index, beyond what it costs a skim.
INDEXED_QUERY = 300.0
SKIMMED_TOGETHER = 192


def sweep_query_time(points: Points, k: int) -> float:
    is_costly = points.norm in (MINKOWSKI, HAVERSINE)
    per_cell = 15.0 if is_costly else 0.9 if points.is_weighted else 0.6
    return len(points) * (2.5 + per_cell * points.columns) + 100.0 * min(k, len(points))


def skim_keys_time(values: Array, norm: int, together: int, capped: bool = False) -> float:
    rows, columns = values.shape
    converting = (0.3 + 0.088 * values.itemsize * columns) / min(together, SKIMMED_TOGETHER)
    if columns >= 24 * together**2:  # rows are screened where they lie
        converting = 2.0 + 0.02 * values.itemsize * columns
    per_cell = 0.057 if capped else 0.034 if norm == EUCLIDEAN else 0.047
    return rows * (0.13 + per_cell * columns + converting)


def skim_choosing_time(values: Array, k: int) -> float:
    """All that a skimmed query takes but its keys."""
    rows, columns = values.shape
    return 136.0 + columns + _selecting_time(rows, k, columns, 9.0)


def skim_query_time(values: Array, norm: int, k: int, together: int, capped: bool = False) -> float:
    return skim_keys_time(values, norm, together, capped) + skim_choosing_time(values, k)


def fewest_skimmed(rows: int, k: int) -> int:
    """With fewer queries than this each, threads do better to share the rows.

    Those that share the queries all convert every row; those that share the rows all find k.
    """
    return min(48, 2 + rows // (50 * k))


def least_index_time(values: Array) -> float:
    """What skimming must lose before any index could have repaid its building."""
    return 1_000_000.0 + len(values) * (40.0 + 1.0 * values.shape[1])


def small_tree_times(values: Array, k: int) -> tuple[float, float]:
    """Building a tree of a few columns that fits the cache, and one query of it."""
    rows, columns = values.shape
    keys = min(rows, (48 ** (1 / columns) + (3 * k) ** (1 / columns)) ** columns)
    query = 130.0 + keys * (0.4 + 0.085 * columns) + _selecting_time(keys, k, columns, 13.0)
    return 60_000.0 + rows * (16.0 + 3.0 * columns), query


def tree_build_time(points: Points) -> float:
    out_of_cache = min(1.0, len(points) / 6e5)
    return len(points) * (35.0 + 16.0 * out_of_cache + 5.4 * points.columns)


def tree_query_time(points: Points, keys: float, k: int) -> float:
    cells = len(points) * points.columns
    # By the level of the cache that the leaves fit.
    per_cell = 0.085 if cells < 100_000 else 0.16 if cells < 1_000_000 else 0.24
    keying = keys * (0.15 + (1.5 if points.norm == MINKOWSKI else per_cell) * points.columns)
    return 216.0 + 9.0 * points.columns + keying + _selecting_time(keys, k, points.columns, 13.0)


def scan_setup_time(points: Points) -> float:
    return 760_000.0 + 3600.0 * points.scan_width


def scan_build_time(points: Points, cells: int) -> float:
    return len(points) * (56.0 + 2.4 * points.scan_width + cells * _key_time(points))


def plain_scan_setup_time(points: Points) -> float:
    return 380_000.0 + 800.0 * points.scan_width


def plain_scan_build_time(points: Points) -> float:
    return len(points) * (20.0 + (0.9 + 0.055 * points.values.itemsize) * points.scan_width)


def scan_query_time(points: Points, keys: float, cells: int, k: int) -> float:
    keying = keys * _key_time(points) + 3.4 * cells
    # With cells, a query is rounded once more, to find the one that it lies in.
    placing = 450.0 + points.scan_width if cells == 1 else 630.0 + 5.0 * points.scan_width
    return placing + keying + _selecting_time(keys, k, points.columns, 15.0)


def _key_time(points: Points) -> float:
    return 0.12 + points.scan_width * (0.025 if points.norm == MANHATTAN else 0.0165)


def _selecting_time(keys: float, k: int, columns: int, each: float) -> float:
    """Keeping the nearest of so many keys, then confirming and ranking them."""
    k = min(k, int(keys) + 1)
    return k * (each * math.log(keys / k + 2.0) + 0.2 * columns)
