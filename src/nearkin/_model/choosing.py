"""`nearkin.choose_k`."""

from dataclasses import replace
from typing import Any

import numpy as np

from nearkin import _tables
from nearkin._fitting import make_trial
from nearkin._model.fitting import read_arguments, take_fields
from nearkin._model.model import votes_for
from nearkin._predictor import Training
from nearkin._rule import Vote
from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._search.points import refuse_unusable
from nearkin._tables.column import count_levels
from nearkin._tuning.curve import Curve
from nearkin._tuning.every_k import MAX_SCORED_ROWS, score_given_k, search_for_k
from nearkin._tuning.settings import Settings, check_row_weights, class_weights, cost_matrix
from nearkin.errors import NearkinError
from nearkin.settings import TASKS, check_choice


def choose_k(
    X: Any,
    y: Any = None,
    *,
    k: Any = None,
    cv: Any = None,
    weights: Any = "uniform",
    sample: int | None = None,
    **settings: Any,
) -> Curve:
    """Score every k on held-out rows, from one search.

    Pass features `X` and responses `y`, with the estimators' defaults (no scaling); or a table and
    `target=`, with the defaults and the column names of `nearkin.fit`.

    Args:
        k: The values to score. By default a range that widens while the best k is near its edge.
        cv: "loo" (the default), a number of folds, "kfold", "stratified", or a splitter.
        weights: A kernel, a list of kernels, or "auto" for all of them.
        sample: Score at most so many rows, each against all rows. Only very large jobs do by default.
        **settings: Those of `nearkin.fit`: `task`, `loss`, `metric`, `scale`, `ties` and the rest.
            With `y`, each of `sample_weight`, `exposure`, `groups` and `time` is an array.

    >>> choose_k([[0], [1], [2], [3], [4]], [0.0, 1.0, 2.0, 3.0, 4.5], k=range(1, 4)).best_k
    1
    """
    if sample is not None and (not isinstance(sample, int) or sample < 2):
        raise NearkinError(f"sample must be a whole number of rows, 2 or more; got {sample!r}.")
    if settings.get("metric") == "learned" or settings.get("adjust"):
        raise NearkinError(
            "choose_k scores the textbook rule. To choose k for a learned one, use fit without k."
        )
    k = settings.pop("n_neighbors", k)
    notices: tuple[str, ...] = ()
    if y is None:
        prepared, chosen = read_arguments(X, weights=weights, **settings)
        votes = votes_for(prepared.schema, prepared.training, chosen)
        trial = make_trial(prepared.training, chosen, votes, cv, prepared.groups, prepared.time)
        notices = prepared.schema.notices
    else:
        named = {name: value for name, value in settings.items() if value is not None}
        chosen = Settings(
            **{"scale": "none", "vote_ties": "first", "weights": weights}
            | take_fields(named, Settings)
        )
        keys = [named.pop(name, None) for name in ("groups", "time")]
        training, votes, kept = _from_arrays(X, y, chosen, **named)
        keys = [np.asarray(key)[kept] if np.shape(key) == kept.shape else key for key in keys]
        trial = make_trial(training, chosen, votes, cv, *keys)
    curve = (
        search_for_k(trial, rows=sample or MAX_SCORED_ROWS)
        if k is None
        else score_given_k(trial, k, sample)
    )
    return replace(curve, notices=notices)


def _from_arrays(
    X: Any,
    y: Any,
    settings: Settings,
    task: str | None = None,
    sample_weight: Any = None,
    exposure: Any = None,
    class_weight: Any = None,
    cost: Any = None,
) -> tuple[Training, list[Vote], Array]:
    """The training rows, their votes, and which of the given rows they are."""
    codes, levels = _code_features(X)
    y = np.asarray(y)
    if y.ndim not in (1, 2) or len(y) != len(codes):
        raise NearkinError(
            f"y must have a response for each of the {len(codes)} rows of X; got shape {y.shape}."
        )
    y = y.reshape(len(y), -1)
    if (blank := np.flatnonzero(((y != y) | np.equal(y, None)).any(axis=1))).size:  # type: ignore[call-overload]
        raise NearkinError(f"y is blank or NaN at row {blank[0]}. Leave that row out.")
    weight = None if sample_weight is None else check_row_weights(sample_weight, len(y))
    exposure = None if exposure is None else check_row_weights(exposure, len(y), "exposure")
    kept = np.ones(len(y), bool)
    for amounts in (weight, exposure):
        if amounts is not None:
            kept &= amounts > 0
    if not task:
        table = _tables.read_table({"y": y[:, 0].tolist()})
        task = _tables.read_target(table, "y", has_exposure=exposure is not None).task
    check_choice("task", task, TASKS)
    if task == "regression":
        training = Training(codes, levels, _as_numbers(y, "y"), weight=weight, exposure=exposure)
        return training.take(kept), [], kept
    classes, numbers = zip(*(np.unique(column, return_inverse=True) for column in y.T), strict=True)
    if class_weight is not None:
        for each, labels in zip(classes, numbers, strict=True):
            by_class = class_weights(class_weight, each, labels, weight)[labels]
            weight = by_class if weight is None else by_class * weight
    votes = [
        settings.vote(each, labels[kept], cost_matrix(cost, each), task == "ordinal")
        for each, labels in zip(classes, numbers, strict=True)
    ]
    labels = np.column_stack(numbers).astype(np.int32)
    training = Training(codes, levels, None, labels, tuple(map(len, classes)), weight)
    return training.take(kept), votes, kept


def _code_features(X: Any) -> tuple[Floats, Ints]:
    if hasattr(X, "columns"):
        found = _tables.choose_features(_tables.read_table(X), keep_all=True)
        return found.codes, count_levels(found.columns)
    codes = _as_numbers(X, "X")
    return codes, np.zeros(codes.shape[1], np.int64)


def _as_numbers(values: Any, name: str) -> Floats:
    try:
        numbers = np.array(values, np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise NearkinError(f"{name} must hold numbers: {error}") from error
    if numbers.ndim != 2 or not numbers.size:
        raise NearkinError(f"{name} must have rows and columns; got shape {numbers.shape}.")
    refuse_unusable(numbers, name, allows_blanks=False)
    return numbers
