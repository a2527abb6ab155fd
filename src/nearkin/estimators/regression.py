"""Predicting numbers."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from nearkin._rule import Vote
from nearkin._runtime.arrays import Floats
from nearkin._tuning.settings import Settings
from nearkin.errors import NearkinWarning
from nearkin.estimators._base import NeighborsEstimator
from nearkin.estimators._predicting import means_by_count, means_by_radius
from nearkin.estimators._queries import NearestQueries, RadiusQueries
from nearkin.estimators._targets import read_values
from nearkin.settings import TIE_TOLERANCE


class _Regressor(RegressorMixin, NeighborsEstimator):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Copy the training rows. A row's weight scales its say in a mean; 0 leaves it out."""
        return self._fit(X, y, sample_weight)

    def _read_responses(
        self, y: Any, weight: Floats | None, rows: int, settings: Settings
    ) -> tuple[dict[str, Any], list[Vote]]:
        values, self._is_2d = read_values(self, y, rows)
        return {"values": values, "weight": weight}, []


class KNeighborsRegressor(_Regressor, NearestQueries):
    """Predicts the weighted mean response of the k nearest training rows.

    It takes the parameters of scikit-learn's class of this name, and those below.

    Args:
        n_neighbors: k, or "auto" to choose it by leave-one-out. The k in use is `n_neighbors_`.
        weights: Also a kernel such as "triangular" or "gaussian", or "auto" to choose one.
        metric: Also "gower", or "learned" for a distance fitted to the responses.
        ties: What rows tied at the k-th distance get: "share", "all", "first" or "error".
        tie_tolerance: The relative difference within which two distances are equal.
        scale: How each column is scaled: "none", "standard", "range" or "robust".
        adjust: Whether to correct responses for how their rows differ from the query.
        random_state: Seeds the samples that "auto" and "learned" draw from large data.

    >>> model = KNeighborsRegressor(n_neighbors=1).fit([[-1], [1]], [10, 20])
    >>> model.predict([[0], [0.5]]).tolist()
    [15.0, 20.0]
    """

    _needs_k = True

    def __init__(
        self,
        n_neighbors: int | str = 5,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        ties: str = "share",
        tie_tolerance: float = TIE_TOLERANCE,
        scale: str = "none",
        adjust: bool = False,
        random_state: Any = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.ties = ties
        self.tie_tolerance = tie_tolerance
        self.scale = scale
        self.adjust = adjust
        self.random_state = random_state

    def predict(self, X: Any) -> Floats:
        """With `X=None`, each training row is predicted from the others."""
        (means,) = self._answer(X, means_by_count, True)
        return means if self._is_2d else means.ravel()


class RadiusNeighborsRegressor(_Regressor, RadiusQueries):
    """Predicts the weighted mean response of the training rows within a radius.

    It takes the parameters of scikit-learn's class of this name, `scale`, and `tie_tolerance`: the
    relative amount by which a row may lie beyond the radius and still count as on it.

    >>> model = RadiusNeighborsRegressor(radius=1).fit([[0], [1], [5]], [10, 20, 90])
    >>> model.predict([[0.5]]).tolist()
    [15.0]
    """

    _predicts_with_radius = True

    def __init__(
        self,
        radius: float = 1.0,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        tie_tolerance: float = TIE_TOLERANCE,
        scale: str = "none",
    ) -> None:
        self.radius = radius
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.tie_tolerance = tie_tolerance
        self.scale = scale

    def predict(self, X: Any) -> Floats:
        """NaN, with a warning, for a query with no row in range. `X=None` leaves one out."""
        (means,) = self._answer(X, means_by_radius, True)
        if np.isnan(means[:, 0]).any():
            warnings.warn(
                "One or more samples have no neighbors within specified radius; predicting NaN.",
                NearkinWarning,
                stacklevel=2,
            )
        return means if self._is_2d else means.ravel()
