"""Fitting the textbook rule: as named, or with k, the kernel and the pull chosen."""

from dataclasses import dataclass, replace

import numpy as np

from nearkin._predictor import Predictor
from nearkin._runtime.arrays import Floats
from nearkin._tuning.calibration import HeldOut
from nearkin._tuning.curve import Curve
from nearkin._tuning.every_k import (
    MAX_SCORED_ENTRIES,
    MAX_SCORED_ROWS,
    Trial,
    sample_size,
    score_given_k,
    search_for_k,
)

# Enough held-out rows to state an error and calibrate an interval closely.
_HELD_OUT_ROWS, _HELD_OUT_ENTRIES, _HELD_OUT_CELLS = 20_000, 40_000_000, 4_000_000
_PULLS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 0.95)


@dataclass(frozen=True, eq=False)
class Fitted:
    predictor: Predictor
    held_out: HeldOut | None = None  # None where nothing was chosen; `hold_out` then gives it
    curve: Curve | None = None  # of the textbook rule


def tune_textbook(
    trial: Trial, entries: int = MAX_SCORED_ENTRIES, rows: int = MAX_SCORED_ROWS
) -> Fitted:
    """`entries` and `rows` bound the work, as in `sample_size`."""
    settings = trial.settings
    if settings.k is None:
        curve = search_for_k(
            trial, entries, rows, prior_rows=float(settings.shrinks and _needs_floor(trial))
        )
    else:
        curve = score_given_k(trial, settings.k)
    predictor = trial.whole.with_rule(k=curve.best_k, weights=curve.weights)
    held_out, constant = hold_out(trial, predictor, min(entries, _HELD_OUT_ENTRIES), rows)
    if settings.shrinks:
        pull = choose_pull(trial, held_out, constant, curve.best_k)
        predictor = predictor.with_recipe(replace(predictor.recipe, pull=pull))
        held_out = replace(held_out, mean=held_out.mean + pull * (constant - held_out.mean))
    return Fitted(predictor, held_out, curve)


def hold_out(
    trial: Trial, predictor: Predictor, entries: int = _HELD_OUT_ENTRIES, rows: int = _HELD_OUT_ROWS
) -> tuple[HeldOut, Floats]:
    """Held-out estimates under a one-part predictor's rule, and the constant estimates beside them."""
    rule, training = predictor.recipe.parts[0].rule, trial.training
    sample = sample_size(
        rule.k, entries, min(rows, _HELD_OUT_ROWS, max(1000, _HELD_OUT_CELLS // training.outputs))
    )
    rule = rule.for_own_queries(trial.folds.largest_k)
    pieces = []
    for fold, test, own_rows in trial.held_out_parts(sample):
        estimates = fold.with_rule(k=rule.k, weights=rule.weights, ties=rule.ties).estimate(
            training.codes[test], own_rows, with_spread=training.labels is None
        )
        constant = trial.baseline(fold, test, own_rows)
        pieces.append((test, estimates.mean, estimates.spread, constant))
    tested, means, spreads, constants = zip(*pieces, strict=True)
    spread = np.concatenate(spreads) if training.labels is None else None
    held_out = HeldOut(np.concatenate(tested), np.concatenate(means), spread, trial.folds.name)
    return held_out, np.concatenate(constants)


def _needs_floor(trial: Trial) -> bool:
    """Whether an estimate of exactly zero would claim that something cannot happen."""
    training = trial.training
    return (
        training.labels is not None or training.exposure is not None or trial.loss.name == "poisson"
    )


def choose_pull(trial: Trial, held_out: HeldOut, constant: Floats, k: int) -> float:
    least = min(0.002, 1.0 / (k + 1)) if _needs_floor(trial) else 0.0
    pulls = [least, *_PULLS]
    losses = [
        trial.loss.mean(held_out.rows, held_out.mean + pull * (constant - held_out.mean))
        for pull in pulls
    ]
    is_best = np.array(losses) <= min(losses) * (1 + 1e-9)
    return pulls[is_best.argmax()]
