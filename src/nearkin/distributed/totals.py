"""Figures for all the shards together: the columns' scales and blanks, and the mean response."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed

from nearkin._model.schema import Schema
from nearkin._predictor import ScaledSpace, Training
from nearkin._predictor.scaled import Blanks
from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._tuning.settings import Settings, class_weights
from nearkin.distributed.graphs import compute, fold, on_each
from nearkin.distributed.shards import Overall, Shard

_SIGN, _DIGIT_BITS = np.uint64(1 << 63), 8


class Columns(NamedTuple):
    """Of the values that are not blank; 0 where there are none."""

    count: Any
    least: Floats
    most: Floats
    mean: Floats
    deviation: Floats
    mean_gap: Floats  # from the mean


@dataclass(frozen=True, eq=False)
class _WholeSpace(ScaledSpace):
    """A blank in a query is measured against the whole table, not against the shard at hand."""

    whole_blanks: Blanks | None = None

    def allowing_blanks(self, training_codes: Floats) -> ScaledSpace:
        return replace(self, blanks=self.whole_blanks)


def describe_columns(shards: list[Delayed]) -> Columns:
    counts, lows, highs = np.swapaxes(compute(on_each(_extremes, shards)), 0, 1)
    count = counts.sum(axis=0)
    least, most = np.nan_to_num(np.fmin.reduce(lows)), np.nan_to_num(np.fmax.reduce(highs))
    # Sums are taken from the least value in units of the range, so nothing cancels or overflows.
    unit, known = np.where(most > least, most - least, 1.0), np.maximum(count, 1)
    center = _total(_sum_gaps, shards, least, unit, np.zeros(len(unit)))[0] / known
    gap, square = _total(_sum_gaps, shards, least, unit, center) / known
    return Columns(count, least, most, least + center * unit, np.sqrt(square) * unit, gap * unit)


def _total(function: Callable[..., Array], shards: list[Delayed], *shared: Any) -> Any:
    return compute([fold(on_each(function, shards, *shared), sum, lambda part: part)])[0]


def _extremes(shard: Shard) -> list[Array]:
    codes = shard.training.codes
    return [(codes == codes).sum(axis=0), np.fmin.reduce(codes), np.fmax.reduce(codes)]


def _sum_gaps(shard: Shard, least: Floats, unit: Floats, center: Floats) -> Floats:
    sums = np.zeros((2, len(unit)))
    for at, column in enumerate(shard.training.codes.T):
        gaps = np.abs((column[column == column] - least[at]) / unit[at] - center[at])
        sums[:, at] = gaps.sum(), np.square(gaps).sum()
    return sums


def whole_space(
    shards: list[Delayed], columns: Columns, levels: Ints, settings: Settings, rows: int
) -> ScaledSpace:
    """What `Settings.space` would give for all the rows."""
    scale = "range" if settings.metric == "gower" else settings.scale
    spread = columns.most - columns.least if scale == "range" else columns.deviation
    if scale == "robust":
        quartiles = _interquartile_ranges(shards, columns.count)
        spread = np.where(quartiles > 0, quartiles, spread)
    # Two rows, that far apart, have the same scales as the table.
    two_rows = Training(np.array([0 * spread, spread]), levels)
    space = replace(settings, scale="none" if scale == "none" else "range").space(two_rows)
    gap = columns.mean_gap if space.power == 1.0 else columns.deviation
    blanks = Blanks(*np.where(space.is_category, 0.0, [columns.mean, gap]))
    has_blanks = (columns.count < rows).any()
    return _WholeSpace(
        space.power, space.weight, space.is_category, blanks if has_blanks else None, blanks
    )


def _interquartile_ranges(shards: list[Delayed], count: Floats) -> Floats:
    """Exact: the values on either side of each quartile are found a few bits at a time."""
    place = np.multiply.outer(np.maximum(count - 1, 0), [0.25, 0.75])
    rank = np.hstack([np.floor(place), np.ceil(place)]).astype(np.int64)
    prefix = np.zeros(rank.shape, np.uint64)
    for shift in range(64 - _DIGIT_BITS, -1, -_DIGIT_BITS):
        counts = _total(_count_digits, shards, prefix, shift)
        is_below = np.cumsum(counts, axis=2) <= rank[:, :, None]
        rank -= (counts * is_below).sum(axis=2)
        prefix = (prefix << _DIGIT_BITS) + is_below.sum(axis=2, dtype=np.uint64)
    found = np.where(prefix >= _SIGN, prefix ^ _SIGN, ~prefix).view(np.float64)
    below, above = np.hsplit(np.where(count[:, None] > 0, found, 0.0), 2)
    return np.diff(below + (above - below) * (place % 1))[:, 0]


def _count_digits(shard: Shard, prefixes: Array, shift: int) -> Ints:
    """For each column and prefix, how many values with that prefix have each next digit."""
    counts = np.zeros((*prefixes.shape, 1 << _DIGIT_BITS), np.int64)
    for at, column in enumerate(shard.training.codes.T):
        bits = column[column == column].view(np.uint64)
        # As whole numbers, these are in the order of the values.
        keys = np.where(bits >= _SIGN, ~bits, bits | _SIGN) >> shift
        leading, digits = keys >> _DIGIT_BITS, (keys % (1 << _DIGIT_BITS)).astype(np.intp)
        for which, prefix in enumerate(prefixes[at]):
            counts[at, which] = np.bincount(digits[leading == prefix], minlength=counts.shape[2])
    return counts


def describe_responses(
    shards: list[Delayed], schema: Schema, class_weight: Any
) -> tuple[Overall, Floats]:
    """Also returns how many rows each class has."""
    means, masses, signs, counts = zip(*compute(on_each(_responses, shards)), strict=True)
    mean, by_class = np.average(means, axis=0, weights=masses), None
    if schema.classes is not None and class_weight is not None:
        by_class = class_weights(class_weight, schema.classes, np.arange(len(mean)), mean)
        mean = mean * by_class / (mean * by_class).sum()
    return Overall(mean, all(signs), by_class), np.sum(counts, axis=0, dtype=np.float64)


def _responses(shard: Shard) -> tuple[Floats, float, bool, Ints]:
    training = shard.training
    labels = np.empty(0, np.int32) if training.labels is None else training.labels[:, 0]
    counts = np.bincount(labels, minlength=sum(training.classes))
    return training.mean, training.mass.sum(), training.is_never_negative, counts
