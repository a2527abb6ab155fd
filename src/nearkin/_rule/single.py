"""The rule for one query at a time, with its arrays and kernel calls set up once."""

import numpy as np

from nearkin._rule.nearest import NOBODY, writing_nearest
from nearkin._rule.responses import Responses
from nearkin._rule.rule import Rule
from nearkin._rule.weighing import Weighed, combining
from nearkin._runtime.arrays import Floats, Ints
from nearkin._runtime.jit import hurried
from nearkin._search import Batch, Index, Reach
from nearkin._search.single import ONLY_QUERY, SingleSearch


class SingleWeighing:
    """For one thread, and a rule whose weights have a name."""

    def __init__(
        self,
        index: Index,
        responses: Responses,
        rule: Rule,
        dimensions: int,
        query: Floats,
        threads: int,
    ) -> None:
        self.responses, self.search = responses, SingleSearch(index, rule.reach(), query, threads)
        batch = Batch(ONLY_QUERY, self.search.lists)
        self._weighed, combine = combining(
            batch, index.groups, responses, rule.weighting(dimensions), NOBODY
        )
        self._combine = hurried(combine)

    def weigh(self, query: Floats) -> Weighed | None:
        """Valid until the next call. None where the query needs the ordinary path."""
        if not self.search.find(query):
            return None
        self._weighed.totals.fill(0.0)
        return self._weighed if self._combine() == (-1, 0) else None


class SingleNearest:
    """`nearest_k` for one query at a time, on one thread."""

    def __init__(self, index: Index, k: int, query: Floats, threads: int) -> None:
        self.k, self.search = k, SingleSearch(index, Reach(k, 0.0), query, threads)
        self._distances, self._rows = np.empty((1, k)), np.empty((1, k), np.int64)
        batch = Batch(ONLY_QUERY, self.search.lists)
        self._write = hurried(
            writing_nearest(batch, index.groups, NOBODY, self._distances, self._rows)
        )

    def find(self, query: Floats) -> tuple[Floats, Ints] | None:
        """None where the query needs the ordinary path."""
        if not self.search.find(query):
            return None
        self._write()
        return self._distances.copy(), self._rows.copy()
