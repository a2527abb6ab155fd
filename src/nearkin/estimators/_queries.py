"""The methods that return neighbours: the k nearest, those within a radius, and their graphs."""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config

from nearkin._predictor import Predictor
from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin.errors import NearkinError
from nearkin.estimators._base import NeighborsEstimator
from nearkin.estimators._within import rows_within


class NearestQueries(NeighborsEstimator):
    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The distances and row numbers of each query's k nearest rows, ordered by both.

        With no `X`, the queries are the training rows, and each leaves itself out.
        """
        found = self._nearest_directly(X, n_neighbors) or self._nearest(X, n_neighbors)
        return found if return_distance else found[1]

    def _nearest(self, X: Any, n_neighbors: int | None) -> tuple[Floats, Ints]:
        fitted = self._current()
        if n_neighbors is None and self.n_neighbors is None:
            raise NearkinError("n_neighbors is None. Pass it here, or to the estimator.")
        k = fitted.rule.k if n_neighbors is None else n_neighbors

        def answer(predictor: Predictor, codes: Any, own_rows: Ints | None) -> tuple[Floats, Ints]:
            return predictor.nearest(codes, k, own_rows)

        distances, rows = self._answer(X, answer)
        return distances, rows if fitted.kept is None else fitted.kept[rows]

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """`kneighbors` as a CSR matrix of queries by training rows, holding ones or distances."""
        self._current()
        check_mode(mode)
        distances, rows = self.kneighbors(X, n_neighbors)
        starts = np.arange(0, rows.size + 1, rows.shape[1])
        return _graph(distances.ravel(), rows.ravel(), starts, self.n_samples_fit_, mode)


class RadiusQueries(NeighborsEstimator):
    def radius_neighbors(
        self,
        X: Any = None,
        radius: Any = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """The distances and row numbers within the radius, as an array of each for every query.

        Rows come in order of their numbers, or with `sort_results` of (distance, number). `radius`
        is one number, or one for each query. With no `X`, each training row leaves itself out.
        """
        self._current()
        if sort_results and not return_distance:
            raise NearkinError("return_distance must be True if sort_results is True.")
        distances, rows, starts = self._within(X, radius, sort_results)
        found = _split(rows, starts)
        return (_split(distances, starts), found) if return_distance else found

    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: Any = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """`radius_neighbors` as a CSR matrix of queries by training rows: ones or distances."""
        self._current()
        check_mode(mode)
        found = self._within(X, radius, sort_results and mode == "distance")
        return _graph(*found, self.n_samples_fit_, mode)

    def _within(self, X: Any, radius: Any, by_distance: bool) -> tuple[Floats, Ints, Ints]:
        radius, kept = self.radius if radius is None else radius, self._current().kept

        def answer(predictor: Predictor, codes: Any, own_rows: Ints | None) -> tuple[Any]:
            placed, points = predictor.place(predictor.recipe.parts[0].space, codes)
            radii = radius
            if X is None and kept is not None and np.shape(radius) == (self.n_samples_fit_,):
                radii = np.delete(radius, kept) if own_rows is None else np.take(radius, kept)
            found = rows_within(
                placed.searched,
                points,
                radii,
                tolerance=float(self.tie_tolerance),
                own_rows=own_rows,
                by_distance=by_distance,
                n_jobs=self.n_jobs,
            )
            shape = (codes.shape[0], placed.searched.rows)
            return (found if kept is None else sparse.csr_array(found, shape),)

        (found,) = self._answer_whole(self._current(), answer, False, X, None)
        return found if kept is None else (found.data, kept[found.indices], found.indptr)


def check_mode(mode: Any) -> None:
    if mode not in ("connectivity", "distance"):
        raise NearkinError(
            f'Unsupported mode, must be one of "connectivity", or "distance" but got "{mode}" instead.'
        )


def _graph(distances: Floats, rows: Ints, starts: Ints, columns: int, mode: str) -> Any:
    kind = sparse.csr_array if get_config()["sparse_interface"] == "sparray" else sparse.csr_matrix
    values = distances if mode == "distance" else np.ones(len(rows))
    return kind((values, rows, starts), shape=(len(starts) - 1, columns))


def _split(entries: Array, starts: Ints) -> Array:
    """An array that holds one array for each query."""
    edges = starts.tolist()
    return np.fromiter((entries[a:b] for a, b in pairwise(edges)), object, len(edges) - 1)
