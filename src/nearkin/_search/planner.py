"""Chooses and builds engines, from the shape of the job and the dimension of the data."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nearkin._kernels.distance import CHEBYSHEV, EUCLIDEAN, MANHATTAN
from nearkin._kernels.rank import Reach
from nearkin._runtime.jit import is_interpreting
from nearkin._search import costs
from nearkin._search.engine import Engine, SweepEngine
from nearkin._search.placed import placed_points, reading
from nearkin._search.points import Points
from nearkin._search.probe import Probe

# From the coarsest screen to none. A query that one finds too coarse goes on to a later one.
ENGINES: tuple[str, ...] = ("scan", "plain_scan", "skim", "tree", "fine_tree", "sweep")
# A job shorter than this, in nanoseconds, cannot repay looking at the data.
_WORTH_PROBING = 4e6
# A sweep shorter than the first cannot repay a screen; nor one under the second, loading Numba.
_WORTH_SCREENING, _WORTH_LOADING = 1e4, 6e5
# So few cells are kept as placed, which spares each search the placing.
_MOST_KEPT_PLACED = 50_000
_FEWEST_ROWS_WEIGHED = 10_000


class Plan(NamedTuple):
    engine: str
    size: int = 0  # the scan's cells, or the rows in a tree's leaf

    @property
    def has_index(self) -> bool:
        return self.size > 0


class _Built(NamedTuple):
    plan: Plan
    engine: Engine
    queries: int  # how many it was planned for


class Planner:
    """Plans again whenever the queries have doubled, so that many small calls earn an index too.

    Two threads may both build one; that wastes a little time, and needs no lock to survive a fork.
    """

    def __init__(self, points: Points, forced: str | None = None) -> None:
        self._points, self._forced = points, forced
        # By the first engine allowed.
        self._built: dict[int, _Built] = {}
        self.asked: dict[int, int] = {}

    def __reduce__(self) -> tuple[type, tuple[Points, str | None]]:
        return Planner, (self._points, self._forced)

    def engine_for(
        self, queries: int, reach: Reach, threads: int, first: int = 0, together: int | None = None
    ) -> Engine:
        """An engine from `ENGINES[first:]` for so many more queries, which come `together` at a time."""
        expected = self.asked[first] = self.asked.get(first, 0) + queries
        known = self._built.get(first)
        if known is None or expected > 2 * known.queries:
            plan = self._choose(
                expected, together or queries, reach, first, threads, known and known.plan
            )
            if known is None or plan != known.plan:
                engine = self._replace(plan, first, threads)
                # A caller that asks a few at a time would keep the placed rows for long.
                return self._built[first].engine if together and plan.has_index else engine
            known = self._built[first] = known._replace(queries=expected)
        # Placing every row again is quicker than placing more candidates than there are rows.
        if known.plan.has_index and (together or queries) * reach.k < len(self._points):
            return known.engine
        return reading(known.engine, placed_points(known.engine.points, threads))

    def _replace(self, plan: Plan, first: int, threads: int) -> Engine:
        """Build an engine and remember it. The one returned still has its placed rows."""
        engine = _build(plan, placed_points(self._points, threads), threads)
        engine.finer = max(ENGINES.index(plan.engine) + 1, ENGINES.index("skim"))
        kept = engine if _keeps_placed(self._points) else reading(engine, self._points)
        self._built[first] = _Built(plan, kept, self.asked[first])
        return engine

    def _choose(
        self,
        queries: int,
        together: int,
        reach: Reach,
        first: int,
        threads: int,
        built: Plan | None,
    ) -> Plan:
        points, allowed = self._points, ENGINES[first:]
        if self._forced is None:
            if queries * costs.sweep_query_time(points, reach.k) < (
                _WORTH_LOADING if is_interpreting() else _WORTH_SCREENING
            ):
                return built or Plan("sweep")
            plain = Plan("skim" if "skim" in allowed and _can_skim(points) else "sweep")
            plain_time = queries * _query_time(plain, points, reach, 0.0, together)
            least_building = min(
                costs.TREE_SETUP + costs.tree_build_time(points),
                costs.plain_scan_setup_time(points) + costs.plain_scan_build_time(points),
            )
            least_searching = queries * costs.skim_choosing_time(points.values, 1)
            if plain_time < least_building + _placing_time(points) + least_searching:
                return built if built and built.has_index else plain
        usable = [engine for engine in allowed if _CAN_SERVE[engine](points)]
        if "tree" in usable and self._forced != "fine_tree":
            usable.remove("fine_tree")
        plans = [Plan(engine, _size_for(engine, points, queries)) for engine in usable]
        if self._forced in usable:
            return plans[usable.index(self._forced)]

        def time_of(plan: Plan, dimension: float, probe: Probe | None = None) -> float:
            setup, work = (0.0, 0.0) if plan == built else _build_time(plan, points)
            work += _placing_time(points) if work else 0.0
            each = _query_time(plan, points, reach, dimension, together, probe)
            return setup + (work + queries * each) / threads

        plans += [built] if built else []

        def best_at(dimension: float, probe: Probe | None = None) -> Plan:
            return min(plans, key=lambda plan: time_of(plan, dimension, probe))

        best = best_at(points.columns)
        is_settled = points.columns <= 4 or time_of(best, points.columns) < _WORTH_PROBING
        if is_settled or len(points) < 2 or best == best_at(3):
            return best
        return best_at(self._probe.dimension, self._probe)

    @cached_property
    def _probe(self) -> Probe:
        return Probe(self._points)


def _keeps_placed(points: Points) -> bool:
    return len(points) * points.columns <= _MOST_KEPT_PLACED


def _can_screen(points: Points) -> bool:
    """Whether the metric is one for which the screens' margins are proved."""
    has_exact_codes = not points.has_categories or points.levels.max() <= 2**24
    return has_exact_codes and points.terms.power >= 1.0 and points.columns <= 100_000


def _can_skim(points: Points) -> bool:
    if points.norm not in (EUCLIDEAN, MANHATTAN, CHEBYSHEV) or not _can_screen(points):
        return False
    if not points.is_weighted:
        return True
    weight = points.terms.weight
    return bool(weight.max() < 1e30 and weight.min(where=weight > 0, initial=1.0) > 1e-260)


def _can_index(points: Points) -> bool:
    in_range = 1e-280 < points.extent < 1e280 and points.terms.weight.max() * 1e-290 < points.extent
    return in_range and _can_screen(points)


def _can_scan(points: Points) -> bool:
    # Each level takes two bytes a row, and a large index must not outweigh the rows.
    spare = 64 if len(points) < _FEWEST_ROWS_WEIGHED else 0
    is_narrow = points.scan_width <= 3.5 * points.values.shape[1] + spare
    return points.norm in (EUCLIDEAN, MANHATTAN) and is_narrow and _can_index(points)


_CAN_SERVE: dict[str, Callable[[Points], bool]] = {
    "scan": _can_scan,
    "plain_scan": _can_scan,
    "skim": _can_skim,
    "tree": _can_index,
    "fine_tree": _can_index,
    "sweep": lambda points: True,
}


def _size_for(engine: str, points: Points, queries: int) -> int:
    if engine == "scan":
        return max(
            1,
            min(
                queries // (20 + points.scan_width // 12),
                len(points) // 100,
                int(1.5 * math.sqrt(len(points))),
            ),
        )
    if engine == "plain_scan":
        return 1
    if engine in ("sweep", "skim"):
        return 0
    # Smaller leaves of one column would make the boxes large beside the rows.
    return 64 if points.columns == 1 else 48 if points.columns <= 4 else 96


def _build_time(plan: Plan, points: Points) -> tuple[float, float]:
    """The part that one thread does, and the part that is shared."""
    if plan.engine == "scan":
        return costs.scan_setup_time(points), costs.scan_build_time(points, plan.size)
    if plan.engine == "plain_scan":
        return costs.plain_scan_setup_time(points), costs.plain_scan_build_time(points)
    return (costs.TREE_SETUP, costs.tree_build_time(points)) if plan.has_index else (0.0, 0.0)


def _placing_time(points: Points) -> float:
    return len(points) * points.metric.placing_time


def _query_time(
    plan: Plan,
    points: Points,
    reach: Reach,
    dimension: float,
    together: int,
    probe: Probe | None = None,
) -> float:
    # A radius is taken to hold some tens of rows.
    k = min(reach.k, len(points)) if reach.radius == math.inf else 30
    if not plan.has_index:
        placing = 0.0 if _keeps_placed(points) else _placing_time(points) / together
        if plan.engine == "sweep":
            return placing + costs.sweep_query_time(points, k)
        return placing + costs.skim_query_time(
            points.values, points.norm, k, together, points.has_categories
        )
    # A tile has room for six queries, and costs the same with fewer.
    waste = max(1.0, 6 / together)
    if plan.engine == "plain_scan":
        return costs.scan_query_time(points, len(points) * waste, 1, k)
    if plan.engine != "scan":
        # A box fits a surface ever more loosely as the columns outnumber its dimensions.
        looseness = (points.columns / dimension) ** 0.2
        return costs.tree_query_time(
            points, _rows_reached(points, plan.size, 3.0 * k, dimension, looseness), k
        )
    keys = _rows_reached(points, len(points) / plan.size, k, dimension, 1.25)
    if probe is not None:
        keys = min(keys, probe.rows_reached(k, len(points) / plan.size))
        # Where rows can be skipped, tiles of wide rows also stop early.
        keys *= 0.6 + 0.4 * keys / len(points) if points.scan_width > 48 else 1.0
    return costs.scan_query_time(points, keys * waste, plan.size, k)


def _rows_reached(
    points: Points, cell_rows: float, ball_rows: float, dimension: float, looseness: float
) -> float:
    """The rows of the cells that a ball touches: its volume once widened by a cell."""
    width = looseness * cell_rows ** (1 / dimension) + ball_rows ** (1 / dimension)
    volume = math.exp(min(dimension * math.log(width), 50.0))
    return len(points) * volume / (len(points) + volume)


def _build(plan: Plan, points: Points, threads: int) -> Engine:
    # Imported here because they load Numba, which small jobs never need.
    if plan.engine == "sweep":
        return SweepEngine(points)
    if plan.engine == "skim":
        from nearkin._search.skim import SkimEngine

        return SkimEngine(points)
    if plan.engine in ("scan", "plain_scan"):
        from nearkin._search.scan import ScanEngine

        return ScanEngine(points, plan.size if plan.engine == "scan" else None, threads)
    from nearkin._search.tree import TreeEngine

    return TreeEngine(
        points, plan.size, threads, np.float32 if plan.engine == "tree" else np.float64
    )
