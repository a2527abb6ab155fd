"""Decides, on training rows alone, whatever the settings leave open."""

from dataclasses import replace
from typing import Any

import numpy as np

from nearkin._learning import is_convincing, learn
from nearkin._predictor import Training
from nearkin._rule import Vote
from nearkin._tuning.every_k import Trial, textbook_predictor
from nearkin._tuning.folds import make_folds
from nearkin._tuning.losses import choose_loss
from nearkin._tuning.settings import Settings
from nearkin._tuning.textbook import Fitted, hold_out, tune_textbook
from nearkin.errors import NearkinError
from nearkin.settings import check_k

# With fewer rows, too few can be held out to show that learning helped.
_ROWS_TO_LEARN_UNASKED, _ROWS_TO_LEARN = 50, 4
# Learning holds a number for each row and class.
_MOST_CLASSES, _MOST_CLASS_CELLS = 200, 100_000_000
# The textbook rule gets a brief trial beside a learned one, and a longer one if it wins.
_BRIEF_ROWS, _BRIEF_ENTRIES = 2500, 500_000


def make_trial(
    training: Training,
    settings: Settings,
    votes: list[Vote],
    cv: Any = None,
    groups: Any = None,
    time: Any = None,
) -> Trial:
    loss = choose_loss(settings.loss, training, votes)
    folds = make_folds(training, cv, groups, time, settings.random_state)
    return Trial(textbook_predictor(training, settings, 1), settings, folds, loss)


def fit_predictor(
    training: Training,
    settings: Settings,
    votes: list[Vote],
    cv: Any = None,
    groups: Any = None,
    time: Any = None,
) -> Fitted:
    """`votes` has one for each target of classes. `cv`, `groups` and `time` go to `make_folds`."""
    if settings.k is not None:
        check_k(settings.k, len(training))
    if settings.may_learn and _can_learn(training, settings):
        return _learn_or_tune(make_trial(training, settings, votes, cv, groups, time))
    if settings.k is None or settings.shrink or len(settings.kernels) > 1:
        return tune_textbook(make_trial(training, settings, votes, cv, groups, time))
    predictor = textbook_predictor(training, settings, settings.k)
    if cv is None and groups is None and time is None:
        return Fitted(predictor)
    return Fitted(
        predictor, hold_out(make_trial(training, settings, votes, cv, groups, time), predictor)[0]
    )


def _can_learn(training: Training, settings: Settings) -> bool:
    """Raises where learning was asked for by name and cannot be done."""
    is_named, classes = settings.must_learn, sum(training.classes)
    least = _ROWS_TO_LEARN if is_named else _ROWS_TO_LEARN_UNASKED
    most = min(_MOST_CLASSES, _MOST_CLASS_CELLS // len(training))
    if len(training) < least:
        need = f"at least {least} training rows (n_samples = {len(training)})"
    elif len(training.classes) > 1:
        need = f"one target of classes, not {len(training.classes)}"
    elif classes > most:
        need = f"at most {most} classes for {len(training):,} rows, not {classes:,}"
    elif settings.k is None and any(map(callable, settings.kernels)):
        need = "a named k when weights is a function"
    else:
        return True
    if is_named:
        raise NearkinError(f'metric="learned" and adjust need {need}. Fit without them.')
    return False


def _learn_or_tune(trial: Trial) -> Fitted:
    learned = learn(trial)
    if trial.settings.must_learn:
        return learned
    textbook = tune_textbook(trial, _BRIEF_ENTRIES, _BRIEF_ROWS)
    if len(trial.training) > _BRIEF_ROWS and _is_textbook_better(trial, textbook, learned):
        textbook = tune_textbook(trial, 40 * _BRIEF_ENTRIES, 10 * _BRIEF_ROWS)
    if _is_textbook_better(trial, textbook, learned):
        return textbook
    return replace(learned, curve=textbook.curve)


def _is_textbook_better(trial: Trial, textbook: Fitted, learned: Fitted) -> bool:
    """By a clear margin, on the rows that both held out.

    The margin is there because the textbook rule's k was chosen on these very rows, while the
    learned rule saw only part of the table.
    """
    assert textbook.held_out is not None and learned.held_out is not None
    both = textbook.held_out, learned.held_out
    rows, *positions = np.intersect1d(both[0].rows, both[1].rows, return_indices=True)
    if not len(rows):
        return False
    estimates = np.stack([each.mean[at] for each, at in zip(both, positions, strict=True)], axis=1)
    losses = trial.loss.of_rows(rows, estimates)
    return is_convincing((losses[:, 1] - losses[:, 0]) * trial.loss.weights[rows], 2.5)
