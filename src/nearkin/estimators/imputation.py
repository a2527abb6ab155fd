"""Filling blanks from the nearest rows."""

from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.impute import MissingIndicator
from sklearn.utils.validation import check_is_fitted

from nearkin._predictor import scaled_space
from nearkin._rule import Rule
from nearkin._runtime.arrays import Array, Bools, Floats
from nearkin._runtime.rounds import Readings
from nearkin._search import Index, Metric
from nearkin._tuning.settings import Settings
from nearkin.errors import NearkinError
from nearkin.estimators._donors import Donors
from nearkin.estimators._inputs import Rows, answer_in_rounds, as_codes, read_queries, read_training
from nearkin.estimators._metrics import call_on_pairs
from nearkin.estimators._weights import read_weights
from nearkin.settings import TIE_TOLERANCE, check_choice, check_switch


class KNNImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Fills each blank with the mean of the k nearest training rows that have that column.

    It takes the parameters of scikit-learn's class of this name, and `ties`, `tie_tolerance`,
    `scale`, `n_jobs` and the kernels as `KNeighborsRegressor` does.

    >>> nan = float("nan")
    >>> KNNImputer(n_neighbors=1).fit_transform([[1, 10], [2, nan], [3, 20]])[1].tolist()
    [2.0, 15.0]
    """

    def __init__(
        self,
        *,
        missing_values: Any = np.nan,
        n_neighbors: int = 5,
        weights: Any = "uniform",
        metric: Any = "nan_euclidean",
        copy: bool = True,
        add_indicator: bool = False,
        keep_empty_features: bool = False,
        ties: str = "share",
        tie_tolerance: float = TIE_TOLERANCE,
        scale: str = "none",
        n_jobs: int | None = None,
    ) -> None:
        self.missing_values = missing_values
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.metric = metric
        self.copy = copy
        self.add_indicator = add_indicator
        self.keep_empty_features = keep_empty_features
        self.ties = ties
        self.tie_tolerance = tie_tolerance
        self.scale = scale
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Copy the training rows. `y` is not used."""
        self.__dict__.pop("_index", None)
        self._rule()
        for name in ("add_indicator", "copy", "keep_empty_features"):
            check_switch(name, getattr(self, name))
        if not callable(self.metric):
            check_choice("metric", self.metric, ("nan_euclidean",))
        elif self.scale != "none":
            raise NearkinError("scale does not go with a metric function. Scale inside it.")
        codes = self._as_codes(read_training(self, X))
        is_blank = np.isnan(codes)
        self._index = self._index_for(codes)
        self._has_values = ~is_blank.all(axis=0)
        self.indicator_ = None
        if self.add_indicator:
            indicator = MissingIndicator(missing_values=1, error_on_new=False)
            self.indicator_ = indicator.set_output(transform="default").fit(is_blank.view(np.int8))
        return self

    def transform(self, X: Any) -> Array:
        """Where no donor shares a column with the row, a blank gets the column's mean."""
        check_is_fitted(self, "_index")
        is_own = not self.copy and type(X) is np.ndarray and X.flags.writeable
        is_own = is_own and X.dtype in (np.float16, np.float32, np.float64)
        (filled,) = answer_in_rounds(self, X, partial(self._transform, is_own))
        return X if is_own and self.indicator_ is None and filled.shape == X.shape else filled

    def _transform(self, is_own: bool, X: Any, readings: Readings) -> tuple[Array]:
        rows = read_queries(self, X, readings)
        codes, given = self._as_codes(rows), rows.values
        is_blank = np.isnan(codes)
        dtype = given.dtype if given.dtype in (np.float16, np.float32) else np.float64
        filled = given if is_own else given.astype(dtype)
        self._fill(codes, is_blank & self._has_values, filled)
        if self.keep_empty_features:
            filled[:, ~self._has_values] = 0
        elif not self._has_values.all():
            filled = filled[:, self._has_values]
        if self.indicator_ is not None:
            filled = np.hstack([filled, is_blank[:, self.indicator_.features_]])
        return (filled,)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        names = super().get_feature_names_out(input_features)
        kept = names if self.keep_empty_features else names[self._has_values]
        if self.indicator_ is None:
            return kept
        return np.concatenate([kept, self.indicator_.get_feature_names_out(names)])

    def _rule(self) -> Rule:
        Settings(k=1, scale=self.scale, n_jobs=self.n_jobs)
        return Rule(self.n_neighbors, read_weights(self.weights), self.ties, self.tie_tolerance)

    def _marker(self) -> float:
        """The number that stands for a blank. None and pandas' NA arrive as NaN."""
        if isinstance(self.missing_values, str):
            raise NearkinError(
                f"missing_values must be a number or NaN; got {self.missing_values!r}."
            )
        return float(self.missing_values) if np.isscalar(self.missing_values) else np.nan  # type: ignore[arg-type]

    def _as_codes(self, rows: Rows) -> Floats:
        """float64, with NaN for a blank."""
        if sparse.issparse(rows.values):
            raise TypeError(
                "KNNImputer does not take sparse data, which has no blanks. Pass it dense."
            )
        for column in rows.columns or ():
            if column.kind != "number":
                raise NearkinError(
                    f"Column {column.name!r} does not hold numbers, so a mean cannot fill it. "
                    "Leave it out, or encode it."
                )
        codes, has_nan = as_codes(rows.values, allows_blanks=True)
        if np.isnan(marker := self._marker()):
            return codes
        if has_nan:
            raise NearkinError(
                f"Input X contains NaN, but missing_values is {self.missing_values!r}. "
                "Mark every blank in the same way."
            )
        return np.where(rows.values == marker, np.nan, codes)

    def _index_for(self, codes: Floats) -> Any:
        if callable(self.metric):
            from nearkin._search.other_metrics.pairwise import PairwiseSearch

            return PairwiseSearch(codes, partial(_call_metric, self.metric, self._marker()), False)
        levels = np.zeros(codes.shape[1], np.int64)
        weight = scaled_space(codes, levels, scale=self.scale, has_blanks=False).weight
        return Index(codes, Metric(weight=weight, skips_blanks=True), self.n_jobs)

    def _fill(self, codes: Floats, is_blank: Bools, filled: Array) -> None:
        columns = np.flatnonzero(is_blank.any(axis=0))
        if not len(columns):
            return
        index, is_blank = self._index, is_blank[:, columns]
        training = index.points.all_rows() if isinstance(index, Index) else index.all_rows()
        values = training.T[columns]
        # A row with no value at all is equally far from every donor, and needs no search.
        is_comparable = ~np.isnan(codes).all(axis=1, keepdims=True) | callable(self.metric)
        donors = Donors(index, values, self._rule())
        estimates = donors.estimate(codes, is_blank & is_comparable, self.n_jobs)
        row, at = np.nonzero(is_blank)
        found = estimates[row, at]
        for column in np.unique(at[np.isnan(found)]):
            found[np.isnan(found) & (at == column)] = np.nanmean(values[column])
        filled[row, columns[at]] = found

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        is_number = isinstance(self.missing_values, int | float | np.number)
        tags.input_tags.allow_nan = not is_number or bool(np.isnan(self.missing_values))
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _call_metric(metric: Any, marker: float, queries: Floats, rows: Floats) -> Floats:
    """The caller's function sees blanks as the caller marked them."""
    queries, rows = (np.where(side == side, side, marker) for side in (queries, rows))
    return call_on_pairs(partial(metric, missing_values=marker), queries, rows)
