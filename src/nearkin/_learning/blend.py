"""Sharing the prediction among a few of the neighbourhoods that were tried."""

from typing import NamedTuple

import numpy as np

from nearkin._learning.examples import relative, root_mean_square
from nearkin._learning.menu import Menu, is_faint
from nearkin._learning.rehearsal import Outcomes, Split
from nearkin._learning.trend import Trend
from nearkin._runtime.arrays import Bools, Floats, Ints
from nearkin._tuning.calibration import HeldOut
from nearkin._tuning.every_k import Trial
from nearkin._tuning.textbook import choose_pull

# Shares are whole tenths: easy to state, and too coarse to fit much noise.
_TENTHS = 10
_CROSS_FITS = 5
# Where the signal is faint, a blend must beat the widest neighbourhood by so many standard errors.
_CONVINCING = 3.0
_PULL_IF_FAINT, _PULL_IF_NOTHING = 0.1, 0.75
_ROWS_FOR_A_MEAN = 100_000


class Blend(NamedTuple):
    shares: Floats  # (neighbourhoods, strengths)
    pull: float


class Judge:
    """Chooses blends by the held-out rows."""

    def __init__(
        self, trial: Trial, menu: Menu, splits: list[Split], outcomes: Outcomes, trend: Trend
    ) -> None:
        self._trial, self._menu, self._spread = trial, menu, outcomes.spread
        self._is_wary = trial.settings.k is None and is_faint(trend)
        self._wary_pull = _PULL_IF_FAINT if trend.sure else _PULL_IF_NOTHING
        self._rows = np.concatenate([split.held_out for split in splits])
        both = outcomes.plain, outcomes.adjusted
        self._estimates = np.stack([both[int(strength)] for strength in menu.strengths], axis=1)
        means = [trial.training.take(each.learned_from[:_ROWS_FOR_A_MEAN]).mean for each in splits]
        self._constant = np.repeat(means, [len(split.held_out) for split in splits], axis=0)
        errors = self._estimates - trial.training.observed(self._rows)
        errors /= root_mean_square(errors.ravel())
        self._errors = errors * np.sqrt(self._precision())[:, None]

    def _precision(self) -> Floats:
        """Row weights under which squared error is close to the loss."""
        weights = relative(self._trial.loss.weights[self._rows])
        power = {"poisson": 1, "gamma": 2}.get(self._trial.loss.name)
        if power is None:
            return weights
        typical = (self._estimates.mean(axis=(0, 1, 3)) + self._constant.mean() / 10).clip(1e-300)
        return weights * (typical.min() / typical) ** power

    def choose(self, among: Bools | slice = slice(None)) -> Blend:
        errors, settings = self._errors[:, :, among], self._trial.settings
        count, strengths = errors.shape[:2]
        flat = errors.reshape(count * strengths, -1)
        shares = choose_shares(flat, np.arange(len(flat)) // strengths, self._menu.most_parts)
        shares = shares.reshape(count, strengths)
        gains = (errors[-1, -1] ** 2 - np.tensordot(shares, errors, 2) ** 2).sum(axis=1)
        if self._is_wary and not (gains.any() and is_convincing(gains, _CONVINCING)):
            shares = np.zeros_like(shares)
            shares[-1, -1] = 1.0
            # These few rows could not tell a faint signal from none, so they do not set the pull.
            return Blend(shares, self._wary_pull if settings.shrinks else 0.0)
        if not settings.shrinks:
            return Blend(shares, 0.0)
        so_far = HeldOut(self._rows[among], self._estimate(Blend(shares, 0.0), among), None, "")
        return Blend(shares, choose_pull(self._trial, so_far, self._constant[among], 1))

    def _estimate(self, blend: Blend, among: Bools | slice) -> Floats:
        mean = np.tensordot(blend.shares, self._estimates[:, :, among], 2)
        return mean + blend.pull * (self._constant[among] - mean)

    def held_out(self, final: Blend) -> HeldOut:
        """Each fifth of the rows is estimated by the blend that the others choose."""
        mean, fifths = np.empty(self._constant.shape), np.arange(len(self._rows)) % _CROSS_FITS
        for fifth in np.unique(fifths):
            others = fifths != fifth
            blend = self.choose(others) if others.any() else final
            mean[~others] = self._estimate(blend, ~others)
        # Intervals will be scaled by the final blend's spread, so they are calibrated on it too.
        is_numeric, folds = self._trial.training.labels is None, self._trial.folds
        spread = final.shares.sum(axis=1) @ self._spread if is_numeric else None
        validation = "kept from all learning" if folds.splits is None else folds.name
        return HeldOut(self._rows, mean, spread, validation)


def is_convincing(gains: Floats, standard_errors: float) -> bool:
    """Whether the rows' mean gain is at least so many standard errors."""
    gains = gains / root_mean_square(gains)
    return bool(gains.mean() >= standard_errors * gains.std() / np.sqrt(len(gains)))


def choose_shares(errors: Floats, neighborhood: Ints, most: int) -> Floats:
    """The shares of the candidates whose blend has the least squared error, by local search.

    `errors` has a row per candidate. Those with and without the adjustment have the same
    `neighborhood`, and at most `most` neighbourhoods are used.
    """
    products, one_more = errors @ errors.T, np.eye(len(errors))

    def best_addition(tenths: Floats, count: float) -> tuple[float, Floats]:
        options = (tenths + count * one_more)[allowed(tenths)]
        losses = ((options @ products) * options).sum(axis=1)
        return float(losses.min()), options[losses.argmin()]

    def allowed(tenths: Floats) -> Bools:
        used = np.zeros(neighborhood.max() + 1, bool)
        used[neighborhood[tenths > 0]] = True
        return used[neighborhood] | (used.sum() < most)

    tenths = np.zeros(len(errors))
    for _ in range(_TENTHS):
        loss, tenths = best_addition(tenths, 1.0)
    while True:
        moves = [(i, count) for i in np.flatnonzero(tenths) for count in (1.0, tenths[i])]
        moved = [best_addition(tenths - count * one_more[i], count) for i, count in moves]
        best = min(moved, key=lambda option: option[0])
        if not best[0] < loss * (1 - 1e-9):
            return tenths / _TENTHS
        loss, tenths = best
