"""`nearkin.choose_k`."""

import inspect
from dataclasses import fields, replace
from numbers import Integral
from typing import Any

import numpy as np

from nearkin import _tables
from nearkin._fitting import make_trial
from nearkin._model.fitting import fit, read_arguments, take_fields
from nearkin._model.model import votes_for
from nearkin._model.training_table import check_task, fold_key
from nearkin._predictor import Training
from nearkin._rule import Vote
from nearkin._runtime.arrays import Array, Bools, Floats, Ints
from nearkin._runtime.given import as_floats, refuse_complex
from nearkin._search.points import refuse_unusable
from nearkin._tables.column import count_levels
from nearkin._tuning.curve import Curve
from nearkin._tuning.every_k import MAX_SCORED_ROWS, score_given_k, search_for_k
from nearkin._tuning.folds import among_kept
from nearkin._tuning.settings import Settings, check_row_weights, class_weights, cost_matrix
from nearkin.errors import NearkinError
from nearkin.settings import TASKS, check_choice, check_power

_WITH_ARRAYS = ("task", "sample_weight", "exposure", "class_weight", "cost", "groups", "time")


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
    _check_arguments(y, sample, settings)
    k = settings.pop("n_neighbors", k)
    notices: tuple[str, ...] = ()
    if y is None:
        (training, schema, groups, time, kept), chosen = read_arguments(
            X, weights=weights, **settings
        )
        votes, notices = votes_for(schema, training, chosen), schema.notices
    else:
        named = {name: value for name, value in settings.items() if value is not None}
        chosen = Settings(
            **{"scale": "none", "vote_ties": "first", "weights": weights}
            | take_fields(named, Settings)
        )
        check_power(chosen.metric, chosen.p)
        keys = {name: named.pop(name, None) for name in ("groups", "time")}
        training, votes, kept = _from_arrays(X, y, chosen, **named)
        groups, time = (_fold_key(name, key, kept) for name, key in keys.items())
    trial = make_trial(training, chosen, votes, among_kept(cv, kept), groups, time)
    curve = (
        search_for_k(trial, rows=sample or MAX_SCORED_ROWS)
        if k is None
        else score_given_k(trial, k, sample)
    )
    curve.check_finite()
    return replace(curve, notices=notices)


def _check_arguments(y: Any, sample: Any, settings: dict[str, Any]) -> None:
    if sample is not None and (not isinstance(sample, Integral) or int(sample) < 2):
        raise NearkinError(f"sample must be a whole number of rows, 2 or more; got {sample!r}.")
    if isinstance(y, str):
        raise NearkinError(f"y holds the responses. To name a column of X, pass target={y!r}.")
    known = list(inspect.signature(fit).parameters)[1:]
    with_arrays = {"n_neighbors", *(each.name for each in fields(Settings)), *_WITH_ARRAYS}
    for name, value in settings.items():
        check_choice("A setting", name, known)
        if y is not None and value is not None and name not in with_arrays:
            raise NearkinError(f"{name} goes with a table and target=, not with X and y.")
    if str(settings.get("metric")) == "learned" or any(
        settings.get(name) is True for name in ("adjust", "shrink")
    ):
        raise NearkinError(
            "choose_k scores the textbook rule. To choose k for a learned, adjusted or shrunk one, "
            "use fit without k."
        )


def _fold_key(name: str, values: Any, kept: Bools) -> Array | None:
    """Groups or times, read as a table's column of them would be."""
    if values is None or np.shape(values) != kept.shape:
        return values
    table = _tables.read_table({name: values}).take(kept)
    return fold_key(table, name, is_group=name == "groups")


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
    given, y = y, np.asarray(y)
    if y.ndim not in (1, 2) or len(y) != len(codes):
        raise NearkinError(
            f"y must have a response for each of the {len(codes)} rows of X; got shape {y.shape}."
        )
    y = y.reshape(len(y), -1)
    refuse_complex(y, "y")
    if (blank := np.flatnonzero(_is_blank(y).any(axis=1))).size:
        raise NearkinError(f"y is blank or NaN at row {blank[0]}. Leave that row out.")
    weight = None if sample_weight is None else check_row_weights(sample_weight, len(y))
    exposure = None if exposure is None else check_row_weights(exposure, len(y), "exposure")
    kept = np.ones(len(y), bool)
    for amounts in (weight, exposure):
        if amounts is not None:
            kept &= amounts > 0
    if task is None:
        table = _tables.read_table({"y": y[:, 0].tolist()})
        task = _tables.read_target(table, "y", has_exposure=exposure is not None).task
    check_choice("task", task, TASKS)
    check_task(task, exposure, class_weight, cost)
    if task == "regression":
        training = Training(codes, levels, _as_numbers(y, "y"), weight=weight, exposure=exposure)
        return training.take(kept), [], kept
    classes, numbers = zip(
        *(_classes(column, task) for column in ([given] if np.ndim(given) == 1 else y.T)),
        strict=True,
    )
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


def _is_blank(y: Array) -> Any:
    if y.dtype != object:
        return y != y
    # pandas' NA is neither equal nor unequal to itself.
    return np.vectorize(
        lambda cell: cell is None or not isinstance(cell == cell, bool | np.bool_) or cell != cell,
        [bool],
    )(y)


def _classes(column: Any, task: str) -> tuple[Any, Any]:
    """The classes in order, and each row's position among them."""
    if task == "ordinal":  # the alphabet's order is not theirs
        target = _tables.read_target(_tables.read_table({"y": column}), "y", task)
        return target.classes, target.values.astype(np.int64)
    try:
        return np.unique(np.asarray(column), return_inverse=True)
    except TypeError as error:
        raise NearkinError("y mixes numbers and text. Make its classes all one kind.") from error


def _code_features(X: Any) -> tuple[Floats, Ints]:
    if hasattr(X, "columns"):
        found = _tables.choose_features(_tables.read_table(X), keep_all=True)
        return found.codes, count_levels(found.columns)
    codes = _as_numbers(X, "X")
    return codes, np.zeros(codes.shape[1], np.int64)


def _as_numbers(values: Any, name: str) -> Floats:
    numbers = as_floats(values, name)
    if numbers.ndim != 2 or not numbers.size:
        raise NearkinError(f"{name} must have rows and columns; got shape {numbers.shape}.")
    refuse_unusable(numbers, name, allows_blanks=False)
    return numbers
