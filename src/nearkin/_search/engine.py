"""What the engines have in common."""

from abc import ABC, abstractmethod

import numpy as np

from nearkin._kernels.neighborhoods import Neighborhoods
from nearkin._kernels.rank import Reach
from nearkin._kernels.sweep import ROWS_AT_A_TIME, sweep_for
from nearkin._runtime.arrays import Floats, Ints
from nearkin._search.points import Points


class Engine(ABC):
    """Finds a superset of each neighbourhood. Engines differ only in speed."""

    def __init__(self, points: Points) -> None:
        self.points = points

    def arrange(self, queries: Floats, threads: int) -> Ints | None:
        """An order that brings near queries together, if that helps."""
        return None

    @abstractmethod
    def chunk_size(self, reach: Reach) -> int:
        """How many queries to hand over at once: some milliseconds' worth."""

    @abstractmethod
    def find(self, queries: Floats, reach: Reach, room: int) -> Neighborhoods:
        """Measured candidates, unsorted, using about `room` entries a query.

        A query's `stop` may instead be NO_ROOM or TOO_COARSE.
        """


class SweepEngine(Engine):
    """No index: for small jobs, and for data that no screen can serve."""

    def chunk_size(self, reach: Reach) -> int:
        return max(1, min(1024, 4_000_000 // (len(self.points) * (self.points.columns + 4))))

    def find(self, queries: Floats, reach: Reach, room: int) -> Neighborhoods:
        points = self.points
        spare = min(len(points), ROWS_AT_A_TIME + room)
        found = empty_lists(len(queries), len(queries) * min(room, len(points)) + spare)
        scratch = np.empty(min(len(found.point), len(points)))
        sweep_for(points.norm, points.is_weighted)(
            points.terms, points.values, queries, reach, found, scratch
        )
        return found


def empty_lists(queries: int, entries: int) -> Neighborhoods:
    return Neighborhoods(
        np.empty(queries, np.int64),
        np.empty(queries, np.int64),
        np.empty(entries, np.int32),
        np.empty(entries),
    )
