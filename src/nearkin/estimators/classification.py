"""Predicting classes."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import DataConversionWarning

from nearkin._predictor import Predictor
from nearkin._predictor.predictor import dense
from nearkin._predictor.tally import Tally
from nearkin._rule import Vote, Weighed
from nearkin._runtime.arrays import Array, Bools, Floats, Ints
from nearkin._tuning.settings import Settings, class_weights, cost_matrix
from nearkin.errors import NearkinError, NearkinWarning
from nearkin.estimators._base import NeighborsEstimator
from nearkin.estimators._predicting import mean_of, means_by_count, means_by_radius, weigh
from nearkin.estimators._queries import NearestQueries, RadiusQueries
from nearkin.estimators._targets import number_classes, read_targets
from nearkin.settings import TIE_TOLERANCE

_NOBODY_IN_RANGE = -1


class _Classifier(ClassifierMixin, NeighborsEstimator):
    class_weight: Any = None
    cost: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Copy the training rows. A row's weight scales its vote; 0 leaves it out."""
        return self._fit(X, y, sample_weight)

    def _read_responses(
        self, y: Any, weight: Floats | None, rows: int, settings: Settings
    ) -> tuple[dict[str, Any], list[Vote]]:
        targets, is_2d = read_targets(self, y, rows)
        if is_2d and len(targets) == 1:
            warnings.warn(
                "A column-vector y was passed when a 1d array was expected. Pass y.ravel().",
                DataConversionWarning,
                stacklevel=4,
            )
        classes, labels = zip(*map(number_classes, targets), strict=True)
        self.outputs_2d_ = len(targets) > 1
        self.classes_: Any = list(classes) if self.outputs_2d_ else classes[0]
        self._votes = [
            settings.vote(
                each,
                numbers if weight is None else numbers[weight > 0],
                cost_matrix(self.cost, each),
            )
            for each, numbers in zip(classes, labels, strict=True)
        ]
        responses = {
            "labels": np.column_stack(labels) if self.outputs_2d_ else labels[0][:, None],
            "classes": tuple(map(len, classes)),
            "weight": self._weigh_classes(classes, labels, weight),
        }
        return responses, self._votes

    def _weigh_classes(self, classes: Any, labels: Any, given: Floats | None) -> Floats | None:
        """Each row's own weight, times that of its class in every target."""
        if self.class_weight is None:
            return given
        named = self.class_weight
        named = named if isinstance(named, list) else [named] * len(classes)
        if len(named) != len(classes):
            raise NearkinError(
                f"class_weight is a list of {len(named)}, but y has {len(classes)} targets. "
                "Give a dict for each target."
            )
        weight = np.ones(len(labels[0])) if given is None else given
        for setting, each, numbers in zip(named, classes, labels, strict=True):
            weight = weight * class_weights(setting, each, numbers, given)[numbers]
        return weight

    def _winners(self, predictor: Predictor, codes: Any, own_rows: Ints | None) -> tuple[Ints]:
        """Decided batch by batch, so that no table of queries by classes is ever held."""
        if self._current().is_learned:
            means = predictor.estimate(codes, own_rows).mean
            return (predictor.winners(codes, means, self._votes, own_rows),)
        narrowest = np.min_scalar_type(-predictor.training.outputs)
        winners = np.empty((codes.shape[0], len(self._votes)), narrowest)

        def decide(weighed: Weighed, tally: Tally) -> None:
            if self._predicts_with_radius:
                winners[weighed.position] = _NOBODY_IN_RANGE
                weighed = weighed.select(weighed.totals[:, 0, -1] != 0)
                shares = mean_of(weighed, tally)
            else:
                shares = tally.mean(weighed.totals[:, 0])
            for target, outputs in enumerate(predictor.training.class_slices):
                winners[weighed.position, target] = _decide(
                    self._votes[target], shares, outputs, weighed, tally, codes
                )

        weigh(predictor, codes, own_rows, decide)
        return (winners,)

    def _labels(self, winners: Ints) -> Array:
        if not self.outputs_2d_:
            return self.classes_[winners.ravel()]
        kinds = {each.dtype.kind for each in self.classes_}
        dtype = np.result_type(*self.classes_) if len(kinds) == 1 else object
        labels = np.empty(winners.shape, dtype)
        for target, classes in enumerate(self.classes_):
            labels[:, target] = classes[winners[:, target]]
        return labels

    def _probabilities(self, shares: Floats) -> list[Floats]:
        slices = self._current().predictor.training.class_slices
        return [vote.level(shares[:, part]) for vote, part in zip(self._votes, slices, strict=True)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


def _decide(
    vote: Vote, shares: Floats, outputs: slice, weighed: Weighed, tally: Tally, codes: Any
) -> Ints:
    return vote.winners(
        shares[:, outputs],
        lambda tied: weighed.select(tied).nearest_by_class()[:, tally.actual][:, outputs],
        lambda tied: dense(codes[weighed.position[tied]]),
        weighed.position,
    )


class KNeighborsClassifier(_Classifier, NearestQueries):
    """Predicts the class with the most weight among the k nearest training rows.

    It takes the parameters of scikit-learn's class of this name, those that `KNeighborsRegressor`
    adds, and those below.

    Args:
        vote_ties: Who wins a tied vote: "first", "nearest", "random" or "error".
        class_weight: "balanced", or a weight for each class, by which its votes are multiplied.
        cost: The cost of each true class (row) and predicted class (column). With it, the class
            of least expected cost is predicted.

    >>> model = KNeighborsClassifier(n_neighbors=3).fit([[1], [2], [3]], ["a", "b", "a"])
    >>> model.predict([[0]]).tolist()
    ['a']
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
        vote_ties: str = "first",
        class_weight: Any = None,
        cost: Any = None,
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
        self.vote_ties = vote_ties
        self.class_weight = class_weight
        self.cost = cost
        self.scale = scale
        self.adjust = adjust
        self.random_state = random_state

    def predict(self, X: Any) -> Array:
        """With `X=None`, each training row is predicted from the others."""
        return self._labels(self._answer(X, self._winners, True)[0])

    def predict_proba(self, X: Any) -> Any:
        """A column for each of `classes_`; with several targets, a list of such arrays."""
        probabilities = self._probabilities(self._answer(X, means_by_count, True)[0])
        return probabilities if self.outputs_2d_ else probabilities[0]


class RadiusNeighborsClassifier(_Classifier, RadiusQueries):
    """Predicts the class with the most weight among the training rows within a radius.

    It takes the parameters of scikit-learn's class of this name, those that
    `RadiusNeighborsRegressor` adds, and `KNeighborsClassifier`'s `vote_ties` and `cost`.

    >>> model = RadiusNeighborsClassifier(outlier_label="far").fit([[0], [5]], ["low", "top"])
    >>> model.predict([[0.5], [4]]).tolist()
    ['low', 'top']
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
        outlier_label: Any = None,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        tie_tolerance: float = TIE_TOLERANCE,
        vote_ties: str = "first",
        cost: Any = None,
        scale: str = "none",
        random_state: Any = None,
    ) -> None:
        self.radius = radius
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.outlier_label = outlier_label
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.tie_tolerance = tie_tolerance
        self.vote_ties = vote_ties
        self.cost = cost
        self.scale = scale
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Copy the training rows. A row's weight scales its vote; 0 leaves it out."""
        self._fit(X, y, sample_weight)
        self.outlier_label_ = _outlier_labels(self.outlier_label, self._votes)
        return self

    def predict(self, X: Any) -> Array:
        """A query with no row in range gets `outlier_label`. `X=None` leaves one out."""
        (winners,) = self._answer(X, self._winners, True)
        is_outlier = winners[:, 0] == _NOBODY_IN_RANGE
        labels = self._labels(winners)
        if outlier_labels := self._check_outliers(is_outlier):
            if labels.dtype.kind in "US":
                labels = labels.astype(np.result_type(labels, np.array(outlier_labels)))
            labels[is_outlier] = outlier_labels if self.outputs_2d_ else outlier_labels[0]
        return labels

    def predict_proba(self, X: Any) -> Any:
        """A column for each of `classes_`; with several targets, a list of such arrays."""
        (shares,) = self._answer(X, means_by_radius, True)
        is_outlier, probabilities = np.isnan(shares[:, 0]), self._probabilities(shares)
        for target, label in enumerate(self._check_outliers(is_outlier)):
            probabilities[target][is_outlier] = self._votes[target].classes == label
        return probabilities if self.outputs_2d_ else probabilities[0]

    def _check_outliers(self, is_outlier: Bools) -> list[Any]:
        """Each target's outlier label, if any query needs one."""
        if not is_outlier.any():
            return []
        if self.outlier_label_ is None:
            raise NearkinError(
                f"No neighbors found for test samples {np.flatnonzero(is_outlier)}, so they "
                "have no class. Use a larger radius, or give an outlier_label."
            )
        for vote, label in zip(self._votes, self.outlier_label_, strict=True):
            if label not in vote.classes.tolist():
                warnings.warn(
                    f"Outlier label {label} is not in training classes, so an outlier's "
                    "probabilities are all 0.",
                    NearkinWarning,
                    stacklevel=3,
                )
        return self.outlier_label_


def _outlier_labels(given: Any, votes: list[Vote]) -> list[Any] | None:
    if given is None:
        return None
    if isinstance(given, str) and given == "most_frequent":
        return [vote.classes[vote.frequency.argmax()] for vote in votes]
    labels = [given] * len(votes) if np.isscalar(given) else list(given)
    if len(labels) != len(votes):
        raise NearkinError(
            f"outlier_label has {len(labels)} labels, but y has {len(votes)} targets. Give one each."
        )
    for vote, label in zip(votes, labels, strict=True):
        kind = vote.classes.dtype.kind
        is_text = kind in "UT" or isinstance(vote.classes[0], str)
        fits = kind == "O" or (
            isinstance(label, str) == is_text
            and (is_text or np.array(label).astype(vote.classes.dtype).tolist() == label)
        )
        if not (np.isscalar(label) and fits):
            raise TypeError(
                f"outlier_label must be one label of the classes' type, {vote.classes.dtype}; "
                f"got {label!r}."
            )
    return labels
