"""Sharing the prediction among a few of the neighbourhoods that were tried."""

import numpy as np

from nearkin._runtime.arrays import Bools, Floats, Ints

# Shares are whole tenths: easy to state, and too coarse to fit much noise.
_TENTHS = 10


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
