"""Finding neighbours, and turning rows into graphs of them."""

from typing import Any, Self

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from nearkin.estimators._base import NeighborsEstimator
from nearkin.estimators._queries import NearestQueries, RadiusQueries, check_mode
from nearkin.settings import TIE_TOLERANCE, check_k


class NearestNeighbors(NearestQueries, RadiusQueries):
    """Finds the k nearest training rows, or those within a radius.

    It takes the parameters of scikit-learn's class of this name, `scale`, and `tie_tolerance`: the
    relative amount by which a row may lie beyond the radius and still count as on it.

    >>> distances, rows = NearestNeighbors(n_neighbors=2).fit([[0], [3], [7]]).kneighbors([[6]])
    >>> distances.tolist(), rows.tolist()
    ([[1.0, 3.0]], [[2, 1]])
    """

    def __init__(
        self,
        *,
        n_neighbors: int | None = 5,
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        tie_tolerance: float = TIE_TOLERANCE,
        scale: str = "none",
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.tie_tolerance = tie_tolerance
        self.scale = scale

    def fit(self, X: Any, y: Any = None) -> Self:
        """Copy the training rows. `y` is not used."""
        return self._fit(X)


class _GraphTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, NeighborsEstimator):
    mode: str

    def fit(self, X: Any, y: Any = None) -> Self:
        """Copy the training rows. `y` is not used."""
        check_mode(self.mode)
        self._n_features_out = self._fit(X).n_samples_fit_
        return self


class KNeighborsTransformer(_GraphTransformer, NearestQueries):
    """Turns rows into a sparse graph of their k nearest training rows.

    It takes the parameters of scikit-learn's class of this name, and `scale`.

    >>> KNeighborsTransformer(n_neighbors=1).fit_transform([[0], [3], [7]]).toarray().tolist()
    [[0.0, 3.0, 0.0], [3.0, 0.0, 0.0], [0.0, 4.0, 0.0]]
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        scale: str = "none",
    ) -> None:
        self.mode = mode
        self.n_neighbors = n_neighbors
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.scale = scale

    def transform(self, X: Any) -> Any:
        """A graph of distances has one neighbour more, since a training row is its own nearest."""
        check_k(self.n_neighbors)
        return self.kneighbors_graph(X, self.n_neighbors + (self.mode == "distance"), self.mode)


class RadiusNeighborsTransformer(_GraphTransformer, RadiusQueries):
    """Turns rows into a sparse graph of the training rows within a radius.

    It takes the parameters of scikit-learn's class of this name, and those that
    `NearestNeighbors` adds.

    >>> RadiusNeighborsTransformer(radius=3).fit_transform([[0], [3], [7]]).nnz
    5
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        tie_tolerance: float = TIE_TOLERANCE,
        scale: str = "none",
    ) -> None:
        self.mode = mode
        self.radius = radius
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.tie_tolerance = tie_tolerance
        self.scale = scale

    def transform(self, X: Any) -> Any:
        """Each line of a graph of distances is ordered by distance."""
        return self.radius_neighbors_graph(X, mode=self.mode, sort_results=True)
