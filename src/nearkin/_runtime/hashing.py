"""Randomness that follows from the data, so that it does not depend on where a row stands."""

from collections.abc import Iterable

import numpy as np

from nearkin._runtime.arrays import Array, Ints
from nearkin._runtime.threads import run_aside


def value_bits(values: Array) -> Array:
    """The bits of each value as a float, the same for both zeros and for every NaN."""
    return (
        np.where(values == values, values + 0.0, np.nan)
        .astype(np.float64, copy=False)
        .view(np.uint64)
    )


def scramble(bits: Array) -> Array:
    for _ in range(2):
        bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
    return bits ^ (bits >> np.uint64(32))


def canonical_order(columns: Iterable[Array], seed: int) -> Ints:
    """A seeded shuffle that gives the same sequence of rows for any order of rows or columns."""
    keys: Array = np.array([seed], np.uint64)
    for column in columns:
        bits = scramble(value_bits(column))
        # The column's own sum tells it from the others, wherever it stands.
        keys = keys + scramble(bits + bits.sum(dtype=np.uint64))
    return run_aside(lambda: _order_by(keys), len(keys))


def _order_by(keys: Array) -> Ints:
    # Identical rows would otherwise stay together, and all land in one sample or fold.
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    copy = np.arange(len(keys)) - np.searchsorted(ordered, ordered)
    return order[np.argsort(scramble(scramble(ordered) + copy.astype(np.uint64)))]
