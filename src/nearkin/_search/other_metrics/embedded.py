"""Search by a metric that rises with the Euclidean distance (the chord) in some other space.

An `Index` in that space is the screen, and the metric's own reference distance confirms.

Each embedding promises that the chord is a concave function of the distance, 0 at 0, so a relative
tolerance on distances is no wider on chords; and that a computed chord is within a margin m of
that function of the reference distance. If the k-th computed chord is c, every member or tied row
then has a computed chord of at most (c + m)(1 + tolerance) + m. The screen fetches all up to
c (1 + tolerance + _SLACK), which is enough when c _SLACK >= 3 m. Queries whose neighbours are
nearer than that are asked again, for everything within a radius that is enough.
"""

import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from nearkin._kernels.neighborhoods import Groups, Neighborhoods
from nearkin._kernels.rank import Reach
from nearkin._runtime.arrays import Floats, Ints
from nearkin._runtime.rounds import rows_per_round
from nearkin._runtime.threads import count_threads
from nearkin._search.index import Index
from nearkin._search.job import Batch, rank_lists

_SLACK = 1e-4


class EmbeddedSearch(ABC):
    """Searched as an `Index` is."""

    rows: int
    columns: int
    _index: Index

    @property
    def groups(self) -> Groups:
        return self._index.groups

    def all_rows(self) -> Floats:
        """Queries that stand exactly where the training rows do."""
        return self._index.points.all_rows()

    @abstractmethod
    def _place(self, queries: Floats, threads: int) -> tuple[Floats, Any]:
        """The queries in the index's space, and the margin: one number, or one for each."""

    @abstractmethod
    def _chord(self, distance: float) -> float: ...

    @abstractmethod
    def _confirm(self, queries: Floats, placed: Floats, at: Ints, lists: Neighborhoods) -> None:
        """Overwrite the chords of the lists, which belong to `queries[at]`, with distances."""

    def search(
        self,
        queries: Floats,
        reach: Reach,
        consume: Callable[[Batch], object],
        n_jobs: int | None = None,
        cells: int = 0,
    ) -> None:
        size = rows_per_round(self.columns)
        for start in range(0, len(queries), size):

            def hand_on(at: Ints, lists: Neighborhoods, start: int = start) -> None:
                consume(Batch(at + start, rank_lists(lists, self.groups, reach)))

            self._search_round(queries[start : start + size], reach, hand_on, n_jobs, cells)

    def _search_round(
        self,
        queries: Floats,
        reach: Reach,
        hand_on: Callable[[Ints, Neighborhoods], None],
        n_jobs: int | None,
        cells: int,
    ) -> None:
        placed, margin = self._place(queries, count_threads(n_jobs) if len(queries) > 1 else 1)
        too_near = np.full(len(queries), margin * (4.0 / _SLACK))
        unsure: list[Ints] = []

        def confirm(at: Ints, lists: Neighborhoods) -> None:
            self._confirm(queries, placed, at, lists)
            hand_on(at, lists)

        def sort_out(batch: Batch) -> None:
            at, lists = batch
            if reach.radius == math.inf:
                is_sure = lists.distance[lists.stop - 1] >= too_near[at]
                if not is_sure.all():
                    unsure.append(at[~is_sure])
                    at = at[is_sure]
                    lists = lists._replace(start=lists.start[is_sure], stop=lists.stop[is_sure])
            if len(at):
                confirm(at, lists)

        radius = reach.radius
        if radius < math.inf:
            radius = min(self._chord(radius) + float(np.max(margin)), sys.float_info.max)
        screen = reach._replace(tolerance=reach.tolerance + _SLACK, radius=radius)
        self._index.search(placed, screen, sort_out, n_jobs, cells)
        if unsure:
            again = np.concatenate(unsure)
            screen = Reach(self.rows + 1, 0.0, 1.2 * float(too_near[again].max()))
            self._index.search(
                placed[again],
                screen,
                lambda batch: confirm(again[batch.position], batch.lists),
                n_jobs,
                cells,
            )
