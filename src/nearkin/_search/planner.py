"""Chooses an engine from the shape of the job."""

import math
from typing import NamedTuple

import numpy as np

from nearkin._kernels.distance import EUCLIDEAN, MANHATTAN
from nearkin._kernels.rank import Reach
from nearkin._search.engine import Engine, SweepEngine
from nearkin._search.points import Points

# From the coarsest screen to none. A query that one finds too coarse goes on to a later one.
ENGINES: tuple[str, ...] = ("scan", "tree", "fine_tree", "sweep")


class Plan(NamedTuple):
    engine: str
    size: int = 0  # the scan's cells, or the rows in a tree's leaf


def can_serve(engine: str, points: Points) -> bool:
    if engine == "sweep":
        return True
    with np.errstate(over="ignore"):
        factors = points.terms.weight / points.extent
    in_range = 1e-280 < points.extent < 1e280 and factors.max() < 1e290
    if (
        not in_range
        or points.terms.power < 1.0
        or points.columns > 100_000
        or points.levels.max() > 2**24
    ):
        return False
    if engine == "scan":
        return (
            points.norm in (EUCLIDEAN, MANHATTAN)
            and _scan_width(points) <= 16 * points.columns + 64
        )
    return True


def _scan_width(points: Points) -> float:
    return points.columns + points.levels.sum()


def size_for(engine: str, points: Points, queries: int) -> int:
    if engine == "scan":
        return max(
            1, min(queries // 12, len(points) // 160, int(1.5 * math.sqrt(len(points))), 4096)
        )
    return 0 if engine == "sweep" else 40 if points.columns <= 4 else 64


def choose(points: Points, queries: int, reach: Reach, allowed: tuple[str, ...]) -> Plan:
    """The plan that should answer so many queries soonest, building included."""
    if queries * len(points) * (points.columns + 4) < 400_000 or queries < 8:
        return Plan("sweep")
    usable = [engine for engine in allowed if can_serve(engine, points)]
    engine = usable[1] if usable[0] == "scan" and points.columns <= 5 else usable[0]
    return Plan(engine, size_for(engine, points, queries))


def build(plan: Plan, points: Points, threads: int) -> Engine:
    # Imported here because they load Numba, which small jobs never need.
    if plan.engine == "sweep":
        return SweepEngine(points)
    if plan.engine == "scan":
        from nearkin._search.scan import ScanEngine

        return ScanEngine(points, plan.size, threads)
    from nearkin._search.tree import TreeEngine

    return TreeEngine(
        points, plan.size, threads, np.float32 if plan.engine == "tree" else np.float64
    )
