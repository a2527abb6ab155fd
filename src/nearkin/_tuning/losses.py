"""How wrong an estimate is."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearkin._predictor import Training
from nearkin._rule import Vote
from nearkin._runtime.arrays import Floats, Ints
from nearkin.errors import NearkinError
from nearkin.settings import CLASS_LOSSES, NUMBER_LOSSES, check_choice

# An estimate of zero is scored as this share of a whole, so that one row cannot make a loss infinite.
_SMALLEST = float(np.finfo(np.float64).eps)
# The standard error of a squared error takes the fourth power of a response.
_ORDINARY_EXPONENT = 50


def unit_for(*responses: Floats) -> float:
    """1, or a power of ten near the largest response if that is too large or small to square."""
    largest = max(float(np.abs(each).max()) for each in responses)
    exponent = math.log10(largest) if 0 < largest < math.inf else 0.0
    return 1.0 if abs(exponent) <= _ORDINARY_EXPONENT else float(f"1e{math.floor(exponent)}")


def in_units(unit: float) -> str:
    """What follows a loss's title."""
    return "" if unit == 1 else f" (target in units of {unit:g})"


def _poisson(truth: Floats, estimate: Floats) -> Floats:
    return 2.0 * (
        truth * (np.log(np.where(truth > 0, truth, 1.0)) - np.log(estimate)) - truth + estimate
    )


def _gamma(truth: Floats, estimate: Floats) -> Floats:
    ratio = truth / np.where(estimate > 0, estimate, _SMALLEST * truth)
    return 2.0 * (ratio - np.log(ratio) - 1.0)


_OF_NUMBERS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "squared_error": lambda truth, estimate: np.square(estimate - truth),
    "absolute_error": lambda truth, estimate: np.abs(estimate - truth),
    "poisson": _poisson,
    "gamma": _gamma,
}

# Given a target's number and its probabilities, the winning classes.
Decide = Callable[[int, Floats], Ints]


@dataclass(frozen=True, eq=False)
class Loss:
    """A named loss against the responses of `truth`, taken in `unit`s; several targets are averaged."""

    name: str
    truth: Training
    votes: list[Vote]
    unit: float = 1.0

    @cached_property
    def weights(self) -> Floats:
        """Each row's weight in the mean loss, of a size that can be squared."""
        mass, labels = self.truth.mass / unit_for(self.truth.mass), self.truth.labels
        if self.name != "balanced_error" or labels is None:
            return mass
        return mass / np.bincount(labels[:, 0], mass)[labels[:, 0]]

    def of_rows(self, rows: Ints, estimates: Floats, decide: Decide | None = None) -> Floats:
        """Estimates of shape (rows, candidates, outputs) -> losses of shape (rows, candidates)."""
        if self.truth.labels is None:
            return self._of_numbers(self.truth.observed(rows)[:, None, :], estimates)
        labels, slices = self.truth.labels[rows], self.truth.class_slices
        each = [
            self._of_classes(i, labels[:, i], estimates[..., part], decide)
            for i, part in enumerate(slices)
        ]
        return each[0] if len(each) == 1 else np.mean(each, axis=0)

    def mean(self, rows: Ints, estimates: Floats, decide: Decide | None = None) -> float:
        """The weighted mean loss of estimates of shape (rows, outputs)."""
        return float(
            np.average(
                self.of_rows(rows, estimates[:, None, :], decide)[:, 0],
                weights=self.weights[rows],
            )
        )

    def _of_numbers(self, observed: Floats, estimates: Floats) -> Floats:
        if self.unit != 1:
            observed, estimates = observed / self.unit, estimates / self.unit
        if self.name == "poisson":
            typical = self.truth.mean / self.unit
            estimates = np.maximum(estimates, _SMALLEST * np.where(typical > 0, typical, 1.0))
        with np.errstate(over="ignore"):
            losses = _OF_NUMBERS[self.name](observed, estimates)
        return losses[..., 0] if losses.shape[-1] == 1 else losses.mean(axis=-1)

    def _of_classes(
        self, target: int, labels: Ints, probabilities: Floats, decide: Decide | None
    ) -> Floats:
        if self.name in ("brier", "log_loss"):
            of_truth = probabilities[np.arange(len(labels)), :, labels]
            if self.name == "log_loss":
                return -np.log(np.maximum(of_truth, _SMALLEST))
            return np.einsum("qkc,qkc->qk", probabilities, probabilities) - 2.0 * of_truth + 1.0
        vote = self.votes[target]
        winners = (
            decide(target, probabilities) if decide else vote.leaders(probabilities).argmax(axis=-1)
        )
        if self.name == "cost" and vote.cost is not None:
            return vote.cost[labels[:, None], winners]
        misses = np.abs(winners - labels[:, None])
        return (misses if self.name == "absolute_error" else misses > 0).astype(np.float64)


def usable_losses(truth: Training, votes: list[Vote]) -> list[str]:
    """The losses that are defined for these responses."""
    if truth.values is not None:
        least = truth.values.min()
        is_defined = {"poisson": least >= 0, "gamma": least > 0}
        return [name for name in NUMBER_LOSSES if is_defined.get(name, True)]
    names = [name for name in CLASS_LOSSES if name != "cost" or votes[0].cost is not None]
    return [*names, "absolute_error"] if votes[0].is_ordinal else names


def choose_loss(name: str | None, training: Training, votes: list[Vote]) -> Loss:
    """The named loss, or else squared error, Poisson deviance for rates, or the Brier score."""
    usable = usable_losses(training, votes)
    if name is None:
        name = "poisson" if training.exposure is not None and "poisson" in usable else usable[0]
    check_choice("loss", name, NUMBER_LOSSES + CLASS_LOSSES)
    if name not in usable:
        needs = {
            "poisson": "numbers of 0 or more",
            "gamma": "numbers above 0",
            "cost": "classes and a cost matrix",
        }
        need = needs.get(name, "numbers" if name in NUMBER_LOSSES else "classes")
        raise NearkinError(
            f"The loss {name!r} needs a target of {need}. Choose one of {', '.join(usable)}."
        )
    has_unit = training.values is not None and name != "gamma"
    return Loss(name, training, votes, unit_for(training.observed()) if has_unit else 1.0)
