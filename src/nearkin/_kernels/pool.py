"""A query's pool of candidates, under a limit that falls as nearer rows are found.

A pool holds a screen's keys: approximate distances, squared for the Euclidean norms. It knows
nothing of how they are computed, only their `Slack`.

Why no neighbour is lost. Let each screened distance s and true distance d satisfy
|s - d| <= margin + error * d. If k rows have s <= b, the true k-th distance is at most
(b + margin) / (1 - error). A row inside or tied has at most (1 + tolerance) times that, so its own
s is at most (b + margin) * stretch + margin, with stretch >= (1 + tolerance)(1 + error)/(1 - error).
That is the limit, and only rows above it are dropped.
"""

import math
from typing import NamedTuple

import numpy as np

from nearkin._kernels import simd
from nearkin._kernels.casts import float32, int32, uint32
from nearkin._kernels.vector import Vector, greater, lesser
from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._runtime.jit import helper

LANES = 16
_INFINITE_BITS = 0x7F800000
_SEARCH_STEPS = 24
# Up to this size, comparing every key with every other is quickest: no branch can be mispredicted.
_SMALL_POOL = 64


class Slack(NamedTuple):
    squared: bool
    stretch: float
    margin: float


class Pool(NamedTuple):
    """Keys and the slots of their rows; there is always room for a vector past the last one."""

    key: Array  # float32
    slot: Ints  # int32


class Quota(NamedTuple):
    """How many rows are wanted, and how near, in the screen's units."""

    k: int
    radius: float
    stretch: float
    first_cut: int  # the pool size at which k rows are likely to be in hand
    rows: Ints  # int32: rows behind each slot; empty when that is always one
    work: Floats  # one cell, where the screen reports the keys that it computed a query


@helper
def stretch_for(tolerance: float, error: float) -> float:
    # The last factor covers rounding the limit itself.
    return (1.0 + tolerance) * (1.0 + error) / (1.0 - error) * (1.0 + 1e-6)


@helper
def limit_for(bound: float, slack: Slack) -> float:
    """The largest key that a neighbour can have, when the k-th distance screens at `bound`."""
    limit = (bound + slack.margin) * slack.stretch + slack.margin
    return float32(limit * limit if slack.squared else limit)


@helper
def key_distance(key: float, slack: Slack) -> float:
    return math.sqrt(np.float64(key)) if slack.squared else np.float64(key)


@helper
def is_too_coarse(size: int, limit: float, quota: Quota, slack: Slack) -> bool:
    """Whether the pool is swollen by the margin, so that a finer screen would do better."""
    return size - 64 > 4 * quota.k and key_distance(limit, slack) < 32.0 * slack.margin


@helper
def offer(pool: Pool, size: int, keys: Vector, slots: Vector, chosen: Vector) -> int:
    """Append the chosen lanes; returns the new size."""
    simd.store_chosen(pool.key, size, keys, chosen)
    return size + simd.store_chosen(pool.slot, size, slots, chosen)


@helper
def next_cut(size: int) -> int:
    """The size at which cutting again pays."""
    return size + (size >> 1) + 2


@helper
def _pad(pool: Pool, size: int) -> None:
    # NaN fills out the last vector: it compares false, and its bits sort above every key.
    simd.store(pool.key, size, simd.splat(float32(math.nan), LANES))


@helper
def _rows_within(pool: Pool, size: int, count: Ints, bound: float) -> int:
    if len(count):
        rows = 0
        for i in range(size):
            rows += count[uint32(pool.slot[i])] * (pool.key[i] <= bound)
        return rows
    zero = simd.splat(int32(0), LANES)
    tally = zero
    for i in range(0, size, LANES):
        tally = tally + simd.where(simd.load(pool.key, i, LANES) <= bound, zero + 1, zero)
    return simd.integer_sum(tally)


@helper
def _key_range(pool: Pool, size: int) -> tuple[int, int]:
    """The bits of the least and greatest key. Floats that are not negative sort as their bits."""
    low, high = simd.splat(int32(_INFINITE_BITS), LANES), simd.splat(int32(0), LANES)
    for i in range(0, size, LANES):
        keys = simd.load(pool.key, i, LANES)
        bits = simd.reinterpret(keys, int32)
        low, high = lesser(low, bits), greater(high, simd.where(keys == keys, bits, high))
    return simd.smallest_integer(low), simd.largest_integer(high)


@helper
def _kth_key(pool: Pool, size: int, k: int) -> float:
    """The largest key that has fewer than k under it."""
    zero = simd.splat(int32(0), LANES)
    largest = simd.reinterpret(zero, float32)
    for i in range(0, size, LANES):
        keys, under = simd.load(pool.key, i, LANES), zero
        for other in range(size):
            under = under + simd.where(keys > pool.key[other], zero + 1, zero)
        largest = greater(simd.where(under < k, keys, largest), largest)
    return int32(simd.largest_integer(simd.reinterpret(largest, int32))).view(float32)


@helper
def _kth_bound(pool: Pool, size: int, quota: Quota) -> float:
    """A key at or under which lie k rows, and few more; infinite when there are not k."""
    if quota.k <= size <= _SMALL_POOL and not len(quota.rows):
        return _kth_key(pool, size, quota.k)
    low_bits, high_bits = _key_range(pool, size)
    low, high = int32(low_bits).view(float32), int32(high_bits).view(float32)
    rows_low = 0
    rows_high = _rows_within(pool, size, quota.rows, high) if len(quota.rows) else size
    if rows_high < quota.k:
        return float32(math.inf)
    spare = 1 + (quota.k >> 4)
    for step in range(_SEARCH_STEPS):
        if rows_high <= quota.k + spare or high - low <= float32(1e-5) * low:
            break
        if step == 2 and not rows_low:
            # Duplicates and ties often put k rows at the very least key, which no guess would reach.
            guess = low
        elif step % 3 == 2:
            # Halving the bits copes with keys of any magnitude, where interpolating would crawl.
            halfway = (float32(low).view(int32) + float32(high).view(int32)) >> 1
            guess = int32(halfway).view(float32)
        else:
            share = float32(quota.k + (spare >> 1) - rows_low) / float32(rows_high - rows_low)
            guess = low + (high - low) * share
        rows = _rows_within(pool, size, quota.rows, guess)
        if rows >= quota.k:
            high, rows_high = guess, rows
        else:
            low, rows_low = guess, rows
    return high


@helper
def lower_limit(pool: Pool, size: int, limit: float, quota: Quota, slack: Slack) -> float:
    """The limit that these keys allow, if that is lower."""
    _pad(pool, size)
    return min(limit, limit_for(key_distance(_kth_bound(pool, size, quota), slack), slack))


@helper
def cut(pool: Pool, size: int, limit: float, quota: Quota, slack: Slack) -> tuple[int, float]:
    """Lower the limit as far as the pool allows and drop the rest; returns the size and limit."""
    limit = lower_limit(pool, size, limit, quota, slack)
    kept = 0
    for i in range(0, size, LANES):
        keys = simd.load(pool.key, i, LANES)
        kept = offer(pool, kept, keys, simd.load(pool.slot, i, LANES), keys <= limit)
    return kept, limit


@helper
def name_points(pool: Pool, size: int, point: Ints) -> None:
    """Turn the pool's slots into points."""
    for i in range(size):
        pool.slot[i] = point[uint32(pool.slot[i])]
