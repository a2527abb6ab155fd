"""Scores every k, and every kernel, from one search."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nearkin._kernels.totals import add_moments
from nearkin._kernels.weights import TRIANGULAR
from nearkin._predictor import Part, Predictor, Recipe, Training
from nearkin._predictor.tally import Tally
from nearkin._rule import Weighed
from nearkin._runtime.arrays import Floats, Ints
from nearkin._tuning.curve import Curve
from nearkin._tuning.folds import Folds
from nearkin._tuning.losses import Loss
from nearkin._tuning.settings import Settings
from nearkin.errors import NearkinError
from nearkin.settings import check_k

# Past this many rows, or rows times the largest k, a sample of the rows is scored.
MAX_SCORED_ROWS = 200_000
MAX_SCORED_ENTRIES = 400_000_000
_LEAST_SAMPLE = 1000
_FIRST_REACH, _WIDENING, _WIDEST = 64, 4, 16_384
# Beyond this, or its inverse, sums of responses overflow or their differences lose digits.
_LARGEST_TARGET = 1e290


@dataclass(frozen=True, eq=False)
class Trial:
    """What candidates are judged on. `whole` is a textbook predictor on all the training rows."""

    whole: Predictor
    settings: Settings
    folds: Folds
    loss: Loss

    def __post_init__(self) -> None:
        if self.training.values is None:
            return
        largest = np.abs(self.training.observed()).max()
        if largest and not 1 / _LARGEST_TARGET <= largest <= _LARGEST_TARGET:
            raise NearkinError(
                f"The target's largest size is {largest:g}. To choose settings or state an error it "
                f"must be from {1 / _LARGEST_TARGET:g} to {_LARGEST_TARGET:g}. Give it in another unit."
            )

    @property
    def training(self) -> Training:
        return self.whole.training

    def held_out_parts(self, sample: int) -> Iterator[tuple[Predictor, Ints, Ints | None]]:
        """For each fold: its predictor, the rows to predict, and the rows that they leave out."""
        for train, test in self.folds.sampled(sample):
            if train is None:
                yield self.whole, test, test
            else:
                yield textbook_predictor(self.training.take(train), self.settings, 1), test, None

    def baseline(self, predictor: Predictor, rows: Ints, own_rows: Ints | None) -> Floats:
        """The constant estimate for held-out rows, which must not have seen them."""
        training = predictor.training
        return (
            np.tile(training.mean, (len(rows), 1))
            if own_rows is None
            else training.mean_without(rows)
        )


def textbook_predictor(training: Training, settings: Settings, k: int) -> Predictor:
    return Predictor(
        training, Recipe((Part(settings.space(training), settings.rule(k)),)), settings.n_jobs
    )


class _Moments:
    """The weighted mean and standard error of losses that arrive in batches, from any thread."""

    def __init__(self, columns: int) -> None:
        self._high, self._low = np.zeros((2, 3, columns))
        self._lock = threading.Lock()

    def add(self, losses: Floats, weights: Floats) -> None:
        with self._lock:
            add_moments(np.ascontiguousarray(losses), weights, self._high, self._low)

    def result(self, weights: Floats) -> tuple[Floats, Floats]:
        first, cross, square = np.where(np.isfinite(self._high), self._high + self._low, self._high)
        mean, count = first / weights.sum(), len(weights)
        with np.errstate(invalid="ignore", over="ignore"):
            deviations = np.maximum(square - 2 * mean * cross + mean**2 * (weights**2).sum(), 0.0)
        return mean, np.sqrt(deviations * count / max(count - 1, 1)) / weights.sum()


def score_every_k(
    trial: Trial, every_k: Ints, kernels: list[Any], sample: int, prior_rows: float = 0.0
) -> Curve:
    """`prior_rows` pulls each estimate toward the mean as so many average rows would."""
    if any(map(callable, kernels)):
        raise NearkinError(
            "k cannot be chosen for a weights function. Name k, or one of the kernels."
        )
    weights = trial.loss.weights
    moments, baseline = [_Moments(len(every_k)) for _ in kernels], _Moments(1)
    scored = []
    for predictor, rows, own_rows in trial.held_out_parts(sample):
        constant = trial.baseline(predictor, rows, own_rows)[:, None, :]
        baseline.add(trial.loss.of_rows(rows, constant), weights[rows])
        scorer = _FoldScorer(
            trial, every_k, kernels, rows, weights[rows], constant, prior_rows, moments
        )
        scorer.run(predictor, own_rows)
        scored.append(weights[rows])
    scored_weights = np.concatenate(scored)
    losses, errors = map(
        np.array, zip(*(each.result(scored_weights) for each in moments), strict=True)
    )
    constant_loss = float(baseline.result(scored_weights)[0][0])
    return Curve(
        every_k,
        tuple(kernels),
        losses,
        errors,
        constant_loss,
        trial.loss.name,
        trial.folds.name,
        len(scored_weights),
        unit=trial.loss.unit,
    )


@dataclass
class _FoldScorer:
    trial: Trial
    every_k: Ints
    kernels: list[Any]
    rows: Ints
    weights: Floats
    constant: Floats
    prior_rows: float
    moments: list[_Moments]

    def run(self, predictor: Predictor, own_rows: Ints | None) -> None:
        k = int(self.every_k[-1])
        rules = [self.trial.settings.rule(k, kernel).for_own_queries(k) for kernel in self.kernels]
        # The search is made for the kernel that looks farthest; the others reuse its lists.
        searched = max(rules, key=lambda rule: rule.reach().k)
        codes, space = self.trial.training.codes[self.rows], predictor.recipe.parts[0].space
        weightings = [rule.weighting(codes.shape[1], self.every_k) for rule in rules]

        def score(first: Weighed, tally: Tally) -> None:
            for rule, weighting, moments in zip(rules, weightings, self.moments, strict=True):
                weighed = first if rule is searched else first.under(rule, weighting)
                moments.add(self._losses(weighed, tally, codes), self.weights[first.position])

        predictor.weigh(Part(space, searched), codes, score, own_rows, every_k=self.every_k)

    def _losses(self, weighed: Weighed, tally: Tally, codes: Floats) -> Floats:
        position, loss = weighed.position, self.trial.loss
        estimates = tally.mean(weighed.totals)
        if self.prior_rows:
            pull = (self.prior_rows / (self.every_k + self.prior_rows))[:, None]
            estimates += pull * (self.constant[position] - estimates)

        def decide(target: int, probabilities: Floats) -> Ints:
            outputs = loss.truth.class_slices[target]
            vote = loss.votes[target]
            # These are not the caller's queries, so a tied vote is settled rather than refused.
            return replace(vote, vote_ties=vote.vote_ties.replace("error", "nearest")).winners(
                probabilities,
                lambda tied: weighed.select(tied).nearest_by_class()[:, tally.actual][:, outputs],
                lambda tied: codes[position[tied]],
                self.rows[position],
            )

        return loss.of_rows(self.rows[position], estimates, decide)


def sample_size(
    largest_k: int, entries: int = MAX_SCORED_ENTRIES, rows: int = MAX_SCORED_ROWS
) -> int:
    return min(rows, max(_LEAST_SAMPLE, entries // largest_k))


def score_given_k(trial: Trial, k: Any, sample: int | None = None) -> Curve:
    values = list(k) if np.iterable(k) and not isinstance(k, str) else [k]
    for each in values or [None]:
        check_k(each)
    leaves_one_out = trial.folds.splits is None
    check_k(max(values), trial.folds.largest_k + leaves_one_out, leaves_one_out)
    every_k = np.unique(np.array(values, np.int64))
    return score_every_k(
        trial, every_k, trial.settings.kernels, sample or sample_size(int(every_k[-1]))
    )


def search_for_k(
    trial: Trial,
    entries: int = MAX_SCORED_ENTRIES,
    rows: int = MAX_SCORED_ROWS,
    prior_rows: float = 0.0,
) -> Curve:
    """Widen the range for as long as the best k is in its upper half."""
    kernels = trial.settings.kernels
    reach, most = _FIRST_REACH, min(trial.folds.largest_k, _WIDEST)
    while True:
        reach = min(reach, most)
        # Most kernels must be summed afresh at each k, so they get a coarser grid.
        is_running_sum = all(
            trial.settings.rule(1, kernel).kernel < TRIANGULAR for kernel in kernels
        )
        every_k = _grid(reach, 100, 1.02) if is_running_sum else _grid(reach, 8, 1.25)
        curve = score_every_k(
            trial, every_k, kernels, sample_size(reach, entries, rows), prior_rows
        )
        if 2 * curve.best_k <= reach or reach == most:
            return curve
        # Wide neighbourhoods are costly, so only the first kernel and the leader go on.
        kernels = list(dict.fromkeys([kernels[0], curve.weights]))
        reach *= _WIDENING


def _grid(largest: int, dense: int, ratio: float) -> Ints:
    """Every k up to `dense`, then steps in this ratio."""
    steps = dense * ratio ** np.arange(np.log(max(largest / dense, 1.0)) / np.log(ratio))
    return np.unique(np.r_[1 : dense + 1, steps.round(), largest].clip(1, largest)).astype(np.int64)
