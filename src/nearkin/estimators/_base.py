"""Fitting and the reading of queries, which all seven neighbour estimators share."""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, MultiOutputMixin
from sklearn.exceptions import NotFittedError

from nearkin._predictor import Predictor
from nearkin._rule import Rule, Vote
from nearkin._rule.weighing import RefusedTie
from nearkin._runtime.arrays import Floats, Ints
from nearkin._runtime.rounds import Readings
from nearkin._search import Index
from nearkin._search.points import MAX_ROWS
from nearkin._tuning.settings import Settings, check_row_weights
from nearkin.errors import NearkinError
from nearkin.estimators._checked import Checked, changeable_settings, checked_once
from nearkin.estimators._deferred import NORMS, Deferred
from nearkin.estimators._fitted import Fitted, fit_rows
from nearkin.estimators._inputs import answer_in_rounds, is_plain, read_queries, read_training
from nearkin.estimators._metrics import read_distance
from nearkin.estimators._weights import read_weights
from nearkin.settings import TIE_TOLERANCE, check_choice, check_k, check_number

# The queries' predictor, their codes, and the training row that each leaves out.
Answer = Callable[[Predictor, Any, Ints | None], tuple[Any, ...]]

_ALGORITHMS = ("auto", "ball_tree", "kd_tree", "brute")
_PREDICTS_WITH_RADIUS = ("uniform", "distance", "inverse_square")


class NeighborsEstimator(MultiOutputMixin, BaseEstimator):
    """The class attributes are the values of settings that an estimator does not offer."""

    n_neighbors: Any = None
    radius: Any = None
    weights: Any = None
    ties: str = "share"
    tie_tolerance: float = TIE_TOLERANCE
    vote_ties: str = "first"
    adjust: bool = False
    random_state: Any = None
    algorithm: str
    leaf_size: int
    metric: Any
    p: Any
    metric_params: Any
    n_jobs: int | None
    scale: str
    _predicts_with_radius = _needs_k = False

    def _fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        self.__dict__.pop("_fitted", None)
        checked = checked_once(self, self._check)
        distance, settings, rule, norm, self._rule_settings = checked
        self._fitted: Fitted | Deferred
        if norm is not None and sample_weight is None and is_plain(X) and len(X) <= MAX_ROWS:
            self.__dict__.pop("feature_names_in_", None)
            count, self.n_features_in_ = X.shape
            self._fitted = Deferred(
                X, norm, checked, *self._read_responses(y, None, count, settings)
            )
        else:
            rows = read_training(self, self._unwrap(X), distance.name == "precomputed")
            count = rows.values.shape[0]
            weight = None if sample_weight is None else check_row_weights(sample_weight, count)
            responses, votes = self._read_responses(y, weight, count, settings)
            self._fitted = fitted = fit_rows(rows, responses, distance, settings, rule, votes)
            rule = fitted.rule
        self.effective_metric_ = distance.metric
        self.effective_metric_params_ = distance.parameters.copy()
        self.n_samples_fit_ = count
        if self.n_neighbors is not None:
            self.n_neighbors_ = rule.k
        return self

    def _check(self) -> Checked:
        check_choice("algorithm", self.algorithm, _ALGORITHMS)
        check_number("leaf_size", self.leaf_size, 1, np.inf)
        distance = read_distance(self.metric, self.p, self.metric_params)
        settings = self._settings(distance.name, distance.power)
        is_named = settings.k is not None and settings.weights != "auto" and not settings.may_learn
        norm = NORMS.get(distance.name) if is_named and settings.scale == "none" else None
        return Checked(distance, settings, self._rule(settings), norm, changeable_settings(self))

    def _read_responses(
        self, y: Any, weight: Floats | None, rows: int, settings: Settings
    ) -> tuple[dict[str, Any], list[Vote]]:
        """The responses as fields of `Training`, and a vote for each target of classes."""
        if settings.k is None or settings.may_learn:
            raise NearkinError(
                f"{type(self).__name__} has no responses to learn from. Name n_neighbors and a "
                "fixed metric, or use KNeighborsRegressor or KNeighborsClassifier."
            )
        return {}, []

    def _settings(self, metric: str, power: float | None) -> Settings:
        k, seed = self.n_neighbors, self.random_state
        if isinstance(seed, np.random.RandomState):
            seed = seed.randint(2**31)
        if k is None and self._needs_k:
            check_k(k)
        if self.radius is not None or self._predicts_with_radius:
            check_number("radius", self.radius, 0.0, np.inf)
        return Settings(
            k=1 if k is None else None if isinstance(k, str) and k == "auto" else k,
            weights=read_weights(self.weights),
            metric=metric if metric in ("gower", "learned") else "minkowski",
            p=None if metric in ("gower", "learned") else power,
            scale=self.scale,
            adjust=False if self.adjust is None else self.adjust,
            shrink=False,
            ties=self.ties,
            tie_tolerance=self.tie_tolerance,
            vote_ties=self.vote_ties,
            random_state=0 if seed is None else seed,
            n_jobs=self.n_jobs,
        )

    def _rule(self, settings: Settings) -> Rule:
        rule = settings.rule(settings.k or 1)
        if not self._predicts_with_radius:
            return rule
        if settings.may_learn:
            raise NearkinError(
                "A learned distance has no units to give a radius in. Name a metric."
            )
        if not callable(settings.weights):
            check_choice("With a radius, weights", settings.weights, _PREDICTS_WITH_RADIUS)
        return replace(rule, k=2**31 - 2, radius=min(float(self.radius), sys.float_info.max))

    def _unwrap(self, X: Any) -> Any:
        """The rows inside a fitted estimator or one of scikit-learn's trees."""
        if isinstance(X, NeighborsEstimator):
            other = X._current()
            is_whole = other.kept is None and other.columns is None
            if not (is_whole and (isinstance(other.index, Index) or X.metric == self.metric)):
                raise NearkinError("That estimator keeps its rows for its own use. Pass the rows.")
            return other.training_rows()
        return np.asarray(X.data) if type(X).__name__ in ("KDTree", "BallTree") else X

    def _current(self) -> Fitted:
        """As in scikit-learn, k, the radius and the weights may be changed without a new fit."""
        fitted = self.__dict__.get("_fitted")
        if fitted is None:
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call fit first."
            )
        fitted = fitted.completed() if isinstance(fitted, Deferred) else fitted
        if changeable_settings(self) != self._rule_settings:
            settings = self._settings(fitted.distance.name, fitted.distance.power)
            is_rule_changed = changeable_settings(self)[:-1] != self._rule_settings[:-1]
            is_open = settings.k is None or settings.weights == "auto"
            if is_rule_changed and (is_open or settings.may_learn):
                raise NearkinError("Settings were changed that the fit depends on. Call fit again.")
            fitted.is_tuned &= not is_rule_changed
            fitted = self._fitted = fitted.with_rule(self._rule(settings), self.n_jobs)
            self._rule_settings = changeable_settings(self)
            if self.n_neighbors is not None:
                self.n_neighbors_ = fitted.rule.k
        return fitted

    def _nearest_directly(self, X: Any, k: Any) -> tuple[Floats, Ints] | None:
        fitted = self.__dict__.get("_fitted")
        if type(fitted) is not Deferred or changeable_settings(self) != self._rule_settings:
            return None
        return fitted.nearest(X, self.n_neighbors if k is None else k)

    def _answer(self, X: Any, answer: Answer, predicts: bool = False) -> tuple[Any, ...]:
        """Arrays with a line for each query. With no X, each training row leaves itself out."""
        fitted = self._current()
        index = fitted.index
        # An index takes such an array in rounds of its own, and plans for all of them.
        is_ready = is_plain(X) and (type(index) is Index or X.dtype == np.float64)
        if is_ready and index is not None and not fitted.distance.allows_nan:
            return self._answer_whole(fitted, answer, predicts, X, None)
        return answer_in_rounds(self, X, partial(self._answer_whole, fitted, answer, predicts))

    def _answer_whole(
        self, fitted: Fitted, answer: Answer, predicts: bool, X: Any, readings: Readings
    ) -> tuple[Any, ...]:
        try:
            if X is None:
                if predicts and (fitted.index is None or fitted.distance.allows_nan):
                    fitted.refuse_incomparable(fitted.training_rows(), fitted.kept)
                return _answer_training_rows(fitted, answer)
            is_precomputed = fitted.distance.name == "precomputed"
            rows = read_queries(self, X, readings, fitted.columns, is_precomputed)
            predictor, codes, has_blank = fitted.prepare(rows)
            if predicts and (has_blank or rows.columns):
                fitted.refuse_incomparable(codes)
            return answer(predictor, codes, None)
        except RefusedTie as tie:
            if fitted.kept is None:
                raise
            query = int(fitted.kept[tie.query]) if X is None else tie.query
            raise RefusedTie(query, fitted.kept[tie.rows], tie.places, tie.distance) from None

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.scale == "none" and self.metric not in ("gower", "learned")
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.allow_nan = self.metric in ("nan_euclidean", "gower", "learned")
        return tags


def _answer_training_rows(fitted: Fitted, answer: Answer) -> tuple[Any, ...]:
    codes = fitted.training_rows()
    members = answer(fitted.predictor, codes, np.arange(codes.shape[0]))
    if fitted.kept is None:
        return members
    others = answer(*fitted.prepare(fitted.weightless)[:2], None)
    is_other = np.ones(codes.shape[0] + others[0].shape[0], bool)
    is_other[fitted.kept] = False
    order = np.argsort(np.argsort(is_other, kind="stable"))
    return tuple(
        (sparse.vstack(pair, "csr") if sparse.issparse(pair[0]) else np.concatenate(pair))[order]
        for pair in zip(members, others, strict=True)
    )
