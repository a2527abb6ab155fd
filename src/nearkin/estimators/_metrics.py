"""scikit-learn's metric names and parameters -> the search that serves them."""

import math
import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import DistanceMetric

from nearkin._rule.nearest import Searchable
from nearkin._runtime.arrays import Array, Floats
from nearkin._runtime.given import as_floats, explaining_signature
from nearkin._search.other_metrics.bits import FORMULAS, BitSearch, packable_levels
from nearkin._search.other_metrics.columnwise import ColumnwiseSearch
from nearkin._search.other_metrics.embeddings import CosineSearch, MahalanobisSearch, SquaredSearch
from nearkin._search.other_metrics.haversine import HaversineSearch
from nearkin._search.other_metrics.pairwise import PairwiseSearch, PrecomputedSearch
from nearkin._search.other_metrics.sparse import NORMS, SparseSearch
from nearkin._search.other_metrics.whitening import check_square, factor_of_matrix, factor_of_rows
from nearkin.errors import NearkinError
from nearkin.estimators._inputs import as_codes
from nearkin.settings import check_choice, check_number

_POWERS = {
    "euclidean": 2.0, "l2": 2.0, "seuclidean": 2.0, "nan_euclidean": 2.0, "learned": 2.0,
    "manhattan": 1.0, "cityblock": 1.0, "l1": 1.0, "gower": 1.0,
    "chebyshev": math.inf, "infinity": math.inf,
}  # fmt: skip
_NAMES_OF_POWERS = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}
_NAMES = (
    *_POWERS, *FORMULAS, "minkowski", "p", "sqeuclidean", "cosine", "correlation", "haversine",
    "mahalanobis", "canberra", "braycurtis", "precomputed", "pyfunc",
)  # fmt: skip
_PARAMETERS = {"minkowski": {"p", "w"}, "seuclidean": {"V"}, "mahalanobis": {"V", "VI"}}
_WEIGHTED_BY_SCIPY = {
    "euclidean", "cityblock", "chebyshev", "sqeuclidean", "cosine", "correlation", "hamming",
    "canberra", "braycurtis", "jaccard", "dice", "rogerstanimoto", "russellrao", "sokalsneath", "yule",
}  # fmt: skip
# A DistanceMetric object does not show its parameters, so only these can be told by their class.
_OBJECTS = ("euclidean", "manhattan", "chebyshev", "haversine", "hamming", "jaccard")


@dataclass(frozen=True, eq=False)
class Distance:
    """A metric as scikit-learn resolves it: `effective_metric_` and its parameters."""

    metric: Any
    parameters: dict[str, Any]
    name: str  # "function" for a callable or an object
    power: float | None  # set where the metric is a norm of the columns' gaps

    @property
    def allows_nan(self) -> bool:
        return self.name in ("nan_euclidean", "gower", "learned")

    def column_weights(self, rows: Array) -> Floats | None:
        """What each column's gap is multiplied by, for the weighted and standardised metrics."""
        if self.name == "seuclidean":
            return 1.0 / np.sqrt(self._per_column("V", rows.shape[1], is_divisor=True))
        if self.parameters.get("w") is None:
            return None
        weights = self._per_column("w", rows.shape[1])
        assert self.power is not None
        return weights ** (1.0 / self.power) if self.power < math.inf else np.sign(weights)

    def _per_column(self, name: str, columns: int, is_divisor: bool = False) -> Floats:
        values = as_floats(self.parameters[name], f"metric_params[{name!r}]")
        is_sound = np.isfinite(values) & (values > 0 if is_divisor else values >= 0)
        if values.shape != (columns,) or not is_sound.all():
            least = "above 0" if is_divisor else "0 or more"
            raise NearkinError(
                f"metric_params[{name!r}] must have a finite number, {least}, for each of the "
                f"{columns} columns; got {values}."
            )
        return values


def read_distance(metric: Any, p: Any, metric_params: Any) -> Distance:
    if not isinstance(metric_params, dict | None):
        raise NearkinError(f"metric_params must be a dict or None; got {metric_params!r}.")
    parameters = dict(metric_params or ())
    if "p" in parameters and p is not None:
        warnings.warn(
            "Parameter p is found in metric_params, so the estimator's own p is ignored.",
            SyntaxWarning,
            stacklevel=4,
        )
    if isinstance(metric, DistanceMetric):
        name = type(metric).__name__.partition("Distance")[0].lower()
        name = name if name in _OBJECTS else "function"
        return Distance(metric, parameters, name, _POWERS.get(name))
    if callable(metric):
        return Distance(metric, parameters, "function", None)
    check_choice("metric", metric, _NAMES)
    if metric in ("minkowski", "p"):
        return _minkowski(parameters.pop("p", p), parameters)
    if metric == "pyfunc" and not callable(parameters.get("func")):
        raise NearkinError('metric="pyfunc" needs a function as metric_params["func"].')
    if metric == "pyfunc" or (metric in _WEIGHTED_BY_SCIPY and parameters.get("w") is not None):
        return Distance(metric, parameters, "function", None)
    _refuse_unknown(metric, parameters)
    return Distance(metric, parameters, metric, _POWERS.get(metric))


def _minkowski(p: Any, parameters: dict[str, Any]) -> Distance:
    check_number("p", p, 1e-3, math.inf)
    _refuse_unknown("minkowski", parameters)
    if parameters.get("w") is None and p in _NAMES_OF_POWERS:
        return Distance(_NAMES_OF_POWERS[p], {}, _NAMES_OF_POWERS[p], float(p))
    return Distance("minkowski", {"p": p, "w": parameters.get("w")}, "minkowski", float(p))


def _refuse_unknown(metric: str, parameters: dict[str, Any]) -> None:
    known = {"p", *_PARAMETERS.get(metric, ())}
    for name, value in parameters.items():
        if name not in known and value is not None:
            raise NearkinError(
                f"metric_params has {name!r}, which the {metric} metric does not take. Remove it."
            )


def build_search(distance: Distance, rows: Any, n_jobs: int | None) -> Searchable:
    """The search for sparse rows, or for a metric that is no norm of the gaps. It copies them."""
    name = distance.name
    if name == "precomputed":
        return PrecomputedSearch(rows, n_jobs)
    if sparse.issparse(rows) and name != "function":
        if name not in NORMS:
            raise NearkinError(
                f"Metric {name!r} not valid for sparse input. Use euclidean, manhattan, cosine or "
                "a function, or pass X.toarray()."
            )
        return SparseSearch(rows, name, n_jobs)
    if name in ("cosine", "correlation"):
        return CosineSearch(rows, name == "correlation", n_jobs)
    if name == "sqeuclidean":
        return SquaredSearch(rows, n_jobs)
    if not sparse.issparse(rows) and rows.dtype.kind == "f":
        rows = as_codes(rows, allows_blanks=False)[0]
    levels = packable_levels(rows) if name == "hamming" else None
    if name in FORMULAS and (levels or name != "hamming"):
        return BitSearch(rows, name, levels, n_jobs)
    if name == "function":
        return PairwiseSearch(rows, *_pairwise_function(distance))
    rows = np.ascontiguousarray(rows, np.float64)
    if name in ("canberra", "braycurtis", "hamming"):
        return ColumnwiseSearch(rows, name, n_jobs)
    if name == "haversine" and rows.shape[1] != 2:
        return PairwiseSearch(rows, _refuse_haversine, False)
    if name == "haversine":
        return HaversineSearch(rows, n_jobs)
    return _mahalanobis_search(distance.parameters, rows, n_jobs)


def _refuse_haversine(queries: Floats, rows: Floats) -> Floats:
    """As in scikit-learn, the fit passes and the first query fails."""
    raise NearkinError(
        f"Haversine distance only valid in 2 dimensions, but X has {rows.shape[1]} columns. "
        "Pass latitude and longitude, in radians."
    )


def _mahalanobis_search(parameters: dict[str, Any], rows: Floats, n_jobs: int | None) -> Searchable:
    name = "V" if parameters.get("VI") is None else "VI"
    if parameters.get(name) is None:
        return MahalanobisSearch(rows, factor_of_rows(rows), n_jobs)
    given = as_floats(parameters[name], f"metric_params[{name!r}]")
    matrix = check_square(given, name, rows.shape[1])
    if (factor := factor_of_matrix(matrix, is_inverse=name == "VI")) is not None:
        return MahalanobisSearch(rows, factor, n_jobs)
    # No space has such distances, but scikit-learn accepts the matrix.
    inverse = matrix if name == "VI" else np.linalg.pinv(matrix)
    return PairwiseSearch(rows, partial(cdist, metric="mahalanobis", VI=inverse), True)


def _pairwise_function(distance: Distance) -> tuple[Any, bool]:
    """A function from queries and rows to their distances, and whether threads would speed it."""
    metric, parameters = distance.metric, dict(distance.parameters)
    if isinstance(metric, DistanceMetric):
        return metric.pairwise, False
    if metric == "pyfunc":
        metric = parameters.pop("func")
    if callable(metric):
        return partial(call_on_pairs, partial(metric, **parameters)), False
    return partial(cdist, metric=metric, w=as_floats(parameters["w"], "metric_params['w']")), True


def call_on_pairs(function: partial[Any], queries: Any, rows: Any) -> Floats:
    """`function(query, row)` for every pair. Sparse rows are passed as one-row matrices."""
    if sparse.issparse(rows):
        queries, rows = (
            [side[at : at + 1] for at in range(side.shape[0])] for side in (queries, rows)
        )
    rows = list(rows)
    keywords = "".join(f", and the keyword {name}" for name in function.keywords)
    with explaining_signature(function, 2, f"The metric function must take two rows{keywords}"):
        found = [function(query, row) for query in queries for row in rows]
    distances = as_floats(found, "the metric function's result")
    if distances.size != len(found) or type(None) in map(type, found):
        raise NearkinError("The metric function must return one number for each pair of rows.")
    return distances.reshape(-1, len(rows))
