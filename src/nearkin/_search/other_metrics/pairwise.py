"""Searches whose distances come from elsewhere: a function, or the caller's own matrix."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nearkin._kernels.neighborhoods import Neighborhoods
from nearkin._kernels.picking import pick_from_matrix
from nearkin._kernels.rank import Reach
from nearkin._runtime.arrays import Floats
from nearkin._runtime.threads import count_threads, run_chunks, run_rows
from nearkin._search.groups import for_each_row
from nearkin._search.job import Batch, rank_lists
from nearkin._search.metric import Metric
from nearkin._search.other_metrics.exhaustive import ExhaustiveSearch, Fill
from nearkin._search.other_metrics.sparse import collapse_sparse, tidy_sparse
from nearkin._search.points import NO_GROUPS, Points, refuse_unusable
from nearkin.errors import NearkinError

_FARTHEST_BELOW_ZERO = -1e300
_ENTRIES_PER_CHUNK = 200_000


class PairwiseSearch(ExhaustiveSearch):
    """`measure(queries, rows)` gives a matrix of distances, in which NaN counts as infinity."""

    def __init__(self, rows: Any, measure: Callable[[Any, Any], Floats], is_threaded: bool) -> None:
        self.rows, self.columns = rows.shape
        self.takes_sparse = not isinstance(rows, np.ndarray)
        if self.takes_sparse:
            self._values, self.groups = collapse_sparse(tidy_sparse(rows, type(rows)), 1)
        else:
            points = Points(np.array(rows, np.float64, order="C"), Metric(), 1, copy=False)
            self._values, self.groups = points.values, points.groups
        self.points = self._values.shape[0]
        self._measure, self._is_threaded = measure, is_threaded

    def all_rows(self) -> Any:
        return for_each_row(self._values, self.groups)

    def _nanoseconds_per_query(self) -> float:
        return self.points * (8.0 + self.columns)

    def _filler(self, queries: Any, reach: Reach) -> Fill:
        if self.takes_sparse:
            queries = tidy_sparse(queries, type(self._values))
        measured = np.asarray(self._measure(queries, self._values), np.float64, order="C")
        distances = np.maximum(np.fmin(measured, np.inf), _FARTHEST_BELOW_ZERO)
        piles = self._piles(reach)
        return lambda first, found: pick_from_matrix(distances[first:], reach, piles, found)


class PrecomputedSearch(ExhaustiveSearch):
    """A query is a line of distances to the training rows. If sparse, it omits the far ones."""

    takes_sparse = True

    def __init__(self, distances: Any, n_jobs: int | None) -> None:
        if distances.shape[0] != distances.shape[1]:
            raise NearkinError(
                f"Precomputed matrix must be square; got shape {distances.shape}. "
                "Fit on the distances among the training rows."
            )
        self.rows = self.columns = self.points = distances.shape[0]
        self.groups = NO_GROUPS
        if not isinstance(distances, np.ndarray):
            self._distances = distances.copy()
            _refuse_negative(self._distances.data)
            return
        self._distances = copy = np.empty(distances.shape)

        def copy_part(start: int, stop: int) -> None:
            copy[start:stop] = distances[start:stop]
            if not copy[start:stop].max() < np.inf:
                refuse_unusable(distances, "X", allows_blanks=False)
            _refuse_negative(copy[start:stop])

        run_rows(copy_part, self.rows, self.rows, count_threads(n_jobs))

    def all_rows(self) -> Any:
        return self._distances

    def search(
        self,
        queries: Any,
        reach: Reach,
        consume: Callable[[Batch], object],
        n_jobs: int | None = None,
        cells: int = 0,
    ) -> None:
        if isinstance(queries, np.ndarray):
            super().search(queries, reach, consume, n_jobs, cells)
            return
        _check_graph(queries, reach)

        def answer(start: int, stop: int) -> None:
            edges = queries.indptr[start : stop + 1].astype(np.int64)
            entries, edges = slice(edges[0], edges[-1]), edges - edges[0]
            point, distance = queries.indices[entries], queries.data[entries]
            found = Neighborhoods(
                edges[:-1], edges[1:], point.astype(np.int32), distance.astype(np.float64)
            )
            consume(Batch(np.arange(start, stop), rank_lists(found, NO_GROUPS, reach)))

        count = queries.shape[0]
        chunk = max(1, _ENTRIES_PER_CHUNK // max(queries.nnz // count, cells, 1))
        run_chunks(answer, count, chunk, count_threads(n_jobs))

    def _nanoseconds_per_query(self) -> float:
        return self.points

    def _filler(self, queries: Any, reach: Reach) -> Fill:
        _refuse_negative(queries)
        piles = self._piles(reach)
        return lambda first, found: pick_from_matrix(queries[first:], reach, piles, found)


def _refuse_negative(distances: Floats) -> None:
    if distances.size and distances.min() < 0:
        raise NearkinError(
            "Negative values in data passed to precomputed distance matrix. "
            "Pass distances, not similarities."
        )


def _check_graph(graph: Any, reach: Reach) -> None:
    _refuse_negative(graph.data)
    fewest = int(np.diff(graph.indptr).min())
    if reach.radius == np.inf and fewest < min(reach.k, graph.shape[1]):
        raise NearkinError(
            f"{reach.k} neighbors per samples are required, but some samples have only {fewest} in "
            "the precomputed graph. Choose a smaller k, or build the graph with more neighbours."
        )
