"""Decides, on training rows alone, whatever the settings leave open."""

from typing import Any

from nearkin._predictor import Training
from nearkin._rule import Vote
from nearkin._tuning.every_k import Trial, textbook_predictor
from nearkin._tuning.folds import make_folds
from nearkin._tuning.losses import choose_loss
from nearkin._tuning.settings import Settings
from nearkin._tuning.textbook import Fitted, hold_out, tune_textbook
from nearkin.settings import check_k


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
    if settings.k is None or settings.may_learn or settings.shrink or len(settings.kernels) > 1:
        return tune_textbook(make_trial(training, settings, votes, cv, groups, time))
    predictor = textbook_predictor(training, settings, settings.k)
    if cv is None and groups is None and time is None:
        return Fitted(predictor)
    return Fitted(
        predictor, hold_out(make_trial(training, settings, votes, cv, groups, time), predictor)[0]
    )
