"""What the engines have in common."""

from abc import ABC, abstractmethod
from functools import partial
from typing import NamedTuple

import numpy as np

from nearkin._kernels.neighborhoods import Neighborhoods, Part
from nearkin._kernels.rank import Reach
from nearkin._kernels.sweep import ROWS_AT_A_TIME, sweep_for
from nearkin._runtime.arrays import Floats, Ints
from nearkin._search.costs import sweep_query_time
from nearkin._search.points import Points

WHOLE = Part(0, 1)


class Prepared(NamedTuple):
    """Kernel calls that fill `found` with measured candidates, unsorted, for the queries as they are then.

    A query's `stop` may instead be NO_ROOM or TOO_COARSE.
    """

    found: Neighborhoods
    steps: list[partial[None]]

    def run(self) -> Neighborhoods:
        for step in self.steps:
            step()
        return self.found


class Engine(ABC):
    """Finds a superset of each neighbourhood. Engines differ only in speed."""

    finer = 0  # the first of the planner's engines that may take the queries this one declines
    most_together = 4096  # queries in one call

    def __init__(self, points: Points) -> None:
        self.points = points

    def arrange(self, queries: Floats, threads: int) -> Ints | None:
        """An order that brings near queries together, if that helps."""
        return None

    def fewest_together(self, reach: Reach) -> int:
        """Threads that would have fewer queries than this each share out the rows instead."""
        return 3

    @abstractmethod
    def nanoseconds(self, reach: Reach, together: int) -> float:
        """About how long a query takes, among so many."""

    @abstractmethod
    def prepare(self, queries: Floats, reach: Reach, room: int, part: Part) -> Prepared:
        """A search that uses about `room` entries a query."""


class SweepEngine(Engine):
    """No index: for small jobs, and for data that no screen can serve."""

    def nanoseconds(self, reach: Reach, together: int) -> float:
        return sweep_query_time(self.points, reach.k)

    def prepare(self, queries: Floats, reach: Reach, room: int, part: Part) -> Prepared:
        points = self.points
        spare = min(len(points), ROWS_AT_A_TIME + room)
        found = empty_lists(len(queries), len(queries) * min(room, len(points)) + spare)
        scratch = np.empty(min(len(found.point), len(points)))
        sweep = sweep_for(points.norm, points.is_weighted)
        return Prepared(
            found,
            [partial(sweep, points.terms, points.values, queries, reach, found, scratch, part)],
        )


def empty_lists(queries: int, entries: int) -> Neighborhoods:
    return Neighborhoods(
        np.empty(queries, np.int64),
        np.empty(queries, np.int64),
        np.empty(entries, np.int32),
        np.empty(entries),
    )
