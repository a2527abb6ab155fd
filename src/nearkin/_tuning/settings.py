"""The settings of a fit, shared by the estimators, the table model and the command line."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from nearkin._predictor import ScaledSpace, Training, scaled_space
from nearkin._rule import Rule, Vote
from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._runtime.given import as_floats
from nearkin.errors import NearkinError
from nearkin.settings import (
    METRICS,
    SCALES,
    TIE_TOLERANCE,
    VOTE_TIES,
    WEIGHTS,
    check_choice,
    check_number,
    check_switch,
)


@dataclass(frozen=True)
class Settings:
    """Without k, each setting that is None is chosen. With k, it takes its textbook value."""

    k: int | None = None
    weights: Any = None
    metric: str | None = None
    p: float | None = None
    scale: str = "standard"
    adjust: bool | None = None
    shrink: bool | None = None
    ties: str = "share"
    tie_tolerance: float = TIE_TOLERANCE
    vote_ties: str = "nearest"
    loss: str | None = None
    random_state: int = 0
    n_jobs: int | None = None

    def __post_init__(self) -> None:
        if getattr(self.weights, "shape", ()) or self.weights in ([], ()):
            raise NearkinError(
                'weights names a kernel, such as "distance". A weight for each row is sample_weight.'
            )
        self.rule(1 if self.k is None else self.k)
        check_choice("metric", "euclidean" if self.metric is None else self.metric, METRICS)
        check_choice("scale", self.scale, SCALES)
        check_choice("vote_ties", self.vote_ties, VOTE_TIES)
        if self.p is not None:
            check_number("p", self.p, 1e-3, math.inf)
        for name in ("adjust", "shrink"):
            if getattr(self, name) is not None:
                check_switch(name, getattr(self, name))
        if (
            not isinstance(self.random_state, int | Integral)
            or not 0 <= int(self.random_state) < 2**63
        ):
            raise NearkinError(
                f"random_state must be a whole number, 0 or more; got {self.random_state!r}."
            )
        if self.n_jobs is not None and (
            not isinstance(self.n_jobs, int | Integral) or self.n_jobs == 0
        ):
            raise NearkinError(f"n_jobs must be a whole number other than 0; got {self.n_jobs!r}.")

    @property
    def kernels(self) -> list[Any]:
        """The weights to choose among."""
        if isinstance(self.weights, list | tuple):
            return list(self.weights)
        if self.weights == "auto" or (self.weights is None and self.k is None):
            return [name for name in WEIGHTS if name != "exponential"]
        return ["uniform" if self.weights is None else self.weights]

    @property
    def shrinks(self) -> bool:
        return self.k is None if self.shrink is None else self.shrink

    @property
    def must_learn(self) -> bool:
        """Whether a learned distance or an adjustment is asked for by name."""
        return self.metric == "learned" or bool(self.adjust)

    @cached_property
    def may_learn(self) -> bool:
        """Whether a learned distance or an adjustment is asked for, or left open."""
        if self.must_learn:
            return True
        return self.k is None and (self.adjust is None or (self.metric is None and self.p is None))

    def rule(self, k: int, weights: Any = None) -> Rule:
        return Rule(
            k, self.kernels[0] if weights is None else weights, self.ties, self.tie_tolerance
        )

    def space(self, training: Training) -> ScaledSpace:
        """The textbook distance, scaled on these rows."""
        p = 2.0 if self.p is None else self.p
        return scaled_space(
            training.codes, training.levels, self.metric or "minkowski", p, self.scale
        )

    def vote(
        self, classes: Array, labels: Ints, cost: Floats | None = None, is_ordinal: bool = False
    ) -> Vote:
        frequency = np.bincount(labels, minlength=len(classes)).astype(np.float64)
        return Vote(
            classes,
            frequency,
            self.vote_ties,
            float(self.tie_tolerance),
            cost,
            is_ordinal,
            int(self.random_state),
        )


def class_weights(
    class_weight: Any, classes: Array, labels: Ints, row_weight: Floats | None
) -> Floats:
    """Each class's weight, from "balanced" or a mapping in which unnamed classes have 1."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(labels, row_weight, len(classes))
        return totals.sum() / (np.count_nonzero(totals) * np.where(totals > 0, totals, 1.0))
    if not isinstance(class_weight, Mapping):
        raise NearkinError(
            f'class_weight must be "balanced" or a weight for each class; got {class_weight!r}.'
        )
    weights = np.ones(len(classes))
    for label, weight in class_weight.items():
        check_number(f"The weight of class {label!r}", weight, 0.0, math.inf, inclusive=False)
        weights[_class_number(label, classes, "class_weight")] = weight
    return weights


def cost_matrix(cost: Any, classes: Array) -> Floats | None:
    """From a square array in the classes' order, or a mapping {true: {predicted: cost}}.

    In a mapping, an unnamed mistake costs 1.
    """
    if cost is None:
        return None
    try:
        if isinstance(cost, Mapping):
            matrix = 1.0 - np.eye(len(classes))
            for true, line in cost.items():
                for predicted, value in line.items():
                    matrix[
                        _class_number(true, classes, "cost"),
                        _class_number(predicted, classes, "cost"),
                    ] = as_floats(value, "cost")
        else:
            matrix = as_floats(cost, "cost")
    except NearkinError:
        raise
    except (TypeError, ValueError, AttributeError):
        matrix = np.empty(0)
    if matrix.shape != (len(classes),) * 2 or not np.isfinite(matrix).all():
        raise NearkinError(
            f"cost must be a {len(classes)} by {len(classes)} matrix of finite numbers: a row for "
            "each true class and a column for each predicted one, "
            f"in the order {classes.tolist()[:20]}."
        )
    return matrix


def check_row_weights(weights: Any, rows: int, name: str = "sample_weight") -> Floats:
    """A copy, as floats. Rows of weight 0 are for the caller to leave out."""
    weights = as_floats(weights, name)
    if not weights.ndim:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise NearkinError(
            f"{name} must have one number for each of the {rows} rows; got shape {weights.shape}."
        )
    if (bad := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))).size:
        raise NearkinError(
            f"{name} must be finite and not negative; row {bad[0]} has {weights[bad[0]]}."
        )
    if not weights.any():
        raise NearkinError(
            f"{name} is zero in every row; at least one weight must be a non-zero number."
        )
    return weights


def _class_number(label: Any, classes: Array, setting: str) -> int:
    known = classes.tolist()
    if label in known:
        return known.index(label)
    # The command line can only give text.
    spelt = [str(each).casefold() for each in known]
    if spelt.count(str(label).strip().casefold()) != 1:
        raise NearkinError(
            f"{setting} names the class {label!r}, but the classes are {known[:20]}."
        )
    return spelt.index(str(label).strip().casefold())
