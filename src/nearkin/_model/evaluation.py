"""How a model does on rows whose responses are known."""

import math
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nearkin import _tables
from nearkin._model.answers import Answers, answer_table
from nearkin._model.checks import Summary
from nearkin._model.model import Model
from nearkin._model.summary import wrap
from nearkin._model.training_table import read_amounts
from nearkin._predictor import Training
from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._runtime.hashing import scramble, value_bits
from nearkin._tables import Table, printable
from nearkin._tables.spelling import counted
from nearkin._tuning.losses import Loss, unit_for, usable_losses
from nearkin.errors import NearkinError
from nearkin.settings import LOSS_TITLES, check_number

METRIC_TITLES = LOSS_TITLES | {
    "root_squared_error": "root mean squared error",
    "r2": "R squared",
    "actual_over_expected": "actual over expected",
    "accuracy": "accuracy",
    "auc": "area under the ROC curve",
}
_CLASSES_SHOWN = 12


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """`metrics` and `baseline` have the same names; the baseline predicts the training mean.

    `confusion` has a row for each true class and a column for each predicted one. `coverage`
    holds the share asked for, the share observed, and the mean width or size. `actual`,
    `predicted` and `weight` have a line for each scored row; for classes, a column for each class.
    """

    rows: int
    metrics: dict[str, float]
    baseline: dict[str, float]
    coverage: dict[str, float] | None
    classes: list[Any] | None
    confusion: Ints | None
    notices: list[str]
    actual: Floats
    predicted: Floats
    weight: Floats

    def to_dict(self) -> dict[str, Any]:
        """Plain data that JSON can hold, without the lines for each row."""
        plain = {name: getattr(self, name) for name in ("rows", "coverage", "classes", "notices")}
        for name in ("metrics", "baseline"):
            plain[name] = {
                key: value if math.isfinite(value) else None
                for key, value in getattr(self, name).items()
            }
        return plain | {"confusion": None if self.confusion is None else self.confusion.tolist()}

    def __repr__(self) -> str:
        lines = [f"{f'On {self.rows:,} rows':28}{'model':>14}{'constant':>14}"]
        lines += [
            f"{METRIC_TITLES[name]:28}{value:14.6g}{self.baseline[name]:14.6g}"
            for name, value in self.metrics.items()
        ]
        if self.coverage:
            kind, size = ("sets", "size") if self.classes else ("intervals", "width")
            asked, observed, mean = self.coverage.values()
            lines += [
                "",
                f"{100 * asked:g}% {kind} cover {observed:.1%}, with a mean {size} of {mean:.4g}.",
            ]
        if self.confusion is not None and self.classes and len(self.classes) <= _CLASSES_SHOWN:
            width = min(14, 80 // (len(self.classes) + 1))
            names = [printable(str(label))[: width - 1] for label in self.classes]
            lines += [
                "",
                "True class down, predicted class across:",
                "".join(f"{name:>{width}}" for name in ["", *names]),
            ]
            lines += [
                f"{name:{width}}" + "".join(f"{count:{width}}" for count in line)
                for name, line in zip(names, self.confusion, strict=True)
            ]
        if self.notices:
            lines += ["", *(wrap("Note", notice) for notice in self.notices)]
        return "\n".join(lines)


def evaluate(model: Model, table: Table, coverage: float = 0.9) -> Evaluation:
    check_number("coverage", coverage, 0.0, 1.0, inclusive=False)
    notices = list(table.notices)
    table, truth = _read_truth(model, table, notices)
    answers = answer_table(model, table, with_spread=not model.votes)
    if not len(answers.answered):
        raise NearkinError(
            f"{table.name} has no row with both a target and a feature, so nothing can be scored."
        )
    truth = replace(truth.take(answers.answered), codes=answers.codes)
    mean = answers.estimates.mean
    notices += Summary().add(answers.findings).lines() + _overlap(model.predictor.training, truth)
    constant = np.tile(_constant(model), (len(truth), 1))
    classes = confusion = None
    if truth.labels is None:
        metrics, baseline = _score_numbers(truth, mean), _score_numbers(truth, constant)
        if math.isnan(metrics["squared_error"] + baseline["squared_error"]):
            notices.append("The mean squared error is beyond a number's range. Read its root.")
    else:
        winners = answers.winners()
        constant_winner = model.votes[0].leaders(constant).argmax(axis=1)
        # A class that training never had gets a last column, with no probability.
        mean, constant = (
            np.pad(each, ((0, 0), (0, truth.outputs - each.shape[1]))) for each in (mean, constant)
        )
        metrics = _score_classes(model, truth, mean, winners)
        baseline = _score_classes(model, truth, constant, constant_winner)
        classes = [*model.votes[0].classes.tolist(), "(unseen)"][: truth.outputs]
        confusion = np.bincount(
            truth.labels[:, 0] * truth.outputs + winners, minlength=truth.outputs**2
        ).reshape(truth.outputs, -1)
    covered = _coverage(truth, answers, coverage)
    return Evaluation(
        len(truth),
        metrics,
        baseline,
        covered,
        classes,
        confusion,
        notices,
        truth.observed(),
        mean,
        truth.mass,
    )


def _constant(model: Model) -> Floats:
    """The training mean without class weights, which test rows lack; with them it is easy to beat."""
    mean, by_class = model.predictor.training.mean, model.schema.class_weight
    return mean if by_class is None else (mean / by_class) / (mean / by_class).sum()


def _read_truth(model: Model, table: Table, notices: list[str]) -> tuple[Table, Training]:
    """The rows that can be scored, and their responses; the codes are left empty."""
    schema, training = model.schema, model.predictor.training
    values = np.column_stack(
        [_tables.read_known_target(table, column) for column in schema.targets]
    )
    known: Any = ~np.isnan(values).any(axis=1)
    weight = exposure = None
    if schema.sample_weight is not None and table.has(schema.sample_weight):
        weight = read_amounts(table, schema.sample_weight, known)
        known &= weight > 0
    elif schema.sample_weight is not None:
        name = _tables.quote(schema.sample_weight)
        notices.append(f"{table.name} has no column {name}, so its rows count equally.")
    if schema.exposure is not None:
        exposure = read_amounts(table, schema.exposure, known)
        known &= exposure > 0
    if left_out := np.count_nonzero(~known):
        notices.append(
            f"Left out {counted(int(left_out), 'row')} with a blank target, or no weight or exposure."
        )
    truth = Training(
        np.empty((len(table), 0)), training.levels, values, weight=weight, exposure=exposure
    ).take(known)
    if training.labels is not None:
        labels = np.where(values[known] < 0, training.outputs, values[known]).astype(np.int32)
        if unseen := np.count_nonzero(labels == training.outputs):
            notices.append(
                f"{unseen:,} of the rows have a class not seen in training, and count as wrong."
            )
        truth = replace(
            truth, values=None, labels=labels, classes=(training.outputs + bool(unseen),)
        )
    return table if known.all() else table.take(known), truth


def _score_numbers(truth: Training, estimates: Floats) -> dict[str, float]:
    rows, unit = np.arange(len(truth)), unit_for(truth.observed(), estimates)
    losses = {name: Loss(name, truth, [], unit) for name in usable_losses(truth, [])}
    scores = {name: loss.mean(rows, estimates) for name, loss in losses.items()}
    squared = scores["squared_error"]
    variance = losses["squared_error"].mean(rows, np.tile(truth.mean, (len(truth), 1)))
    scores = {name: score if name == "gamma" else score * unit for name, score in scores.items()}
    whole = squared * unit * unit
    expected = float(np.average(estimates, axis=0, weights=truth.mass).sum())
    return scores | {
        "squared_error": whole
        if not squared or sys.float_info.min < whole < math.inf
        else math.nan,
        "root_squared_error": math.sqrt(squared) * unit,
        "r2": 1.0 - squared / variance if variance else math.nan,
        "actual_over_expected": float(truth.mean.sum()) / expected if expected else math.nan,
    }


def _score_classes(
    model: Model, truth: Training, probabilities: Floats, winners: Ints
) -> dict[str, float]:
    rows, vote = np.arange(len(truth)), model.votes[0]
    if vote.cost is not None:
        # Any answer to a class never seen is charged as that answer's worst mistake.
        vote = replace(vote, cost=np.vstack([vote.cost, vote.cost.max(axis=0)]))
    scores = {
        name: Loss(name, truth, [vote]).mean(rows, probabilities, lambda *_: winners[:, None])
        for name in usable_losses(truth, [vote])
    }
    ranking = {"auc": _area_under_curve(truth, probabilities[:, 1])} if truth.outputs == 2 else {}
    return {"accuracy": 1.0 - scores["error_rate"]} | scores | ranking


def _area_under_curve(truth: Training, score: Floats) -> float:
    level = np.unique(score, return_inverse=True)[1]
    negative, positive = (np.bincount(level, truth.mass * column) for column in truth.observed().T)
    pairs = negative.sum() * positive.sum()
    return (
        float((positive * (np.cumsum(negative) - negative / 2)).sum() / pairs)
        if pairs
        else math.nan
    )


def _coverage(truth: Training, answers: Answers, coverage: float) -> dict[str, float] | None:
    # Several targets, or too few training rows, give no intervals to check.
    with suppress(NearkinError):
        if truth.labels is None:
            lower, upper = answers.intervals(coverage).T
            actual = truth.observed()[:, 0]
            hits, sizes = (lower <= actual) & (actual <= upper), upper - lower
        else:
            sets = np.pad(answers.sets(coverage), ((0, 0), (0, 1)))
            hits, sizes = sets[np.arange(len(truth)), truth.labels[:, 0]], sets.sum(axis=1)
        return {
            "asked": float(coverage),
            "observed": float(np.mean(hits)),
            "mean_size": float(np.mean(sizes)),
        }
    return None


def _overlap(training: Training, truth: Training) -> list[str]:
    """A notice if more rows are training rows than the table's own duplicates explain."""
    seen, counts = np.unique(_fingerprints(training), return_counts=True)
    shared = np.count_nonzero(np.isin(_fingerprints(truth), seen))
    by_chance = len(truth) * (counts[counts > 1].sum() / len(training))
    is_whole_table = shared == len(truth) == len(training)
    if not is_whole_table and shared <= by_chance + 0.05 * len(truth) + 3 * math.sqrt(by_chance):
        return []
    return [
        f"{shared:,} of the {len(truth):,} test rows are training rows, and each is its own nearest "
        "neighbour, so these figures flatter the model. Use other rows, or its own held-out error."
    ]


def _fingerprints(rows: Training) -> Array:
    keys = np.zeros(len(rows), np.uint64)
    for column in (*rows.codes.T, *rows.targets.T):
        keys = scramble(keys + value_bits(column))
    return keys
