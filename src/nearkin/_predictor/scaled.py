"""The textbook distance on a table: scaled differences, and 0 or 1 for a category.

A blank number counts as the column's mean, plus the gap that a typical known value has from that
mean. So each blank adds a fixed term, and a row's blanks can be summed into one extra coordinate:
training rows use one such axis and queries another, so that two blanks never cancel.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nearkin._kernels.columns import Statistics, measure_columns
from nearkin._kernels.placing import QUERY_AXIS, TRAINING_AXIS, Placing
from nearkin._runtime.arrays import Bools, Floats, Ints
from nearkin._search import Metric
from nearkin.errors import NearkinError
from nearkin.settings import SCALES, check_choice

_POWERS = {"euclidean": 2.0, "manhattan": 1.0, "chebyshev": math.inf, "gower": 1.0}


@dataclass(frozen=True, eq=False)
class Blanks:
    mean: Floats
    gap: Floats  # of a typical known value from the mean, before scaling


@dataclass(frozen=True, eq=False)
class ScaledSpace:
    power: float
    weight: Floats  # one over each column's scale; 0 where it is constant
    is_category: Bools
    blanks: Blanks | None = None  # None until a blank is met, as the extra axes cost time

    @cached_property
    def metric(self) -> Metric:
        if self.blanks is None:
            return Metric(self.power, self.weight, self.is_category)
        penalty = self.blanks.gap * self.weight
        return Metric(
            self.power,
            np.append(self.weight, [1.0, 1.0]),
            np.append(self.is_category, [False, False]),
            placing=Placing(self.blanks.mean.copy(), np.empty((0, 0)), penalty, float(self.power)),
        )

    def allowing_blanks(self, training_codes: Floats) -> "ScaledSpace":
        """The same distances, bit for bit, between rows that have no blank."""
        found, is_number = describe_columns(training_codes), ~self.is_category
        gaps = found.absolute_deviation if self.power == 1.0 else found.deviation
        return replace(self, blanks=Blanks(found.mean * is_number, gaps * is_number))

    def for_index(self, codes: Floats) -> tuple[Floats, Metric]:
        return codes, self.metric

    def points(self, codes: Floats, threads: int = 1, as_queries: bool = False) -> Floats:
        return self.metric.place(codes, threads, QUERY_AXIS if as_queries else TRAINING_AXIS)

    def split(self, queries: Floats, rows: Floats) -> Floats:
        gaps = [np.abs(self.points(rows) - self.points(queries))[:, : rows.shape[1]]]
        gaps[0][:, self.is_category] = gaps[0][:, self.is_category] > 0
        if self.blanks is not None:
            gaps += [
                np.isnan(side) * self.blanks.gap for side in np.broadcast_arrays(queries, rows)
            ]
        scaled = np.array(gaps) * self.weight
        terms = (
            (scaled / np.maximum(scaled.max(axis=(0, 2), keepdims=True), 5e-324)) ** self.power
        ).sum(axis=0)
        return terms / np.maximum(terms.sum(axis=1, keepdims=True), 1.0)


def scaled_space(
    codes: Floats,
    levels: Ints,
    metric: str = "minkowski",
    p: float = 2.0,
    scale: str = "none",
    has_blanks: bool | None = None,
) -> ScaledSpace:
    """Learn the scales from these rows. Gower's is the mean gap, with numbers scaled by range."""
    check_choice("scale", scale, SCALES)
    is_category, weight = np.asarray(levels) > 0, np.ones(codes.shape[1])
    scale = "range" if metric == "gower" else scale
    if scale != "none":
        spread = _spreads(codes, scale)
        with np.errstate(divide="ignore", over="ignore"):
            weight = np.where(is_category, 1.0, np.where(spread > 0, 1.0 / spread, 0.0))
    if not np.isfinite(weight).all():
        raise NearkinError(
            "A column varies by less than 1e-308, which is too little to scale. Multiply it up."
        )
    space = ScaledSpace(
        _POWERS.get(metric, float(p)),
        weight / (len(weight) if metric == "gower" else 1),
        is_category,
    )
    if has_blanks is None:
        has_blanks = bool(np.isnan(codes).any())
    return space.allowing_blanks(codes) if has_blanks else space


def describe_columns(values: Floats) -> Statistics:
    found = Statistics(*np.zeros((len(Statistics._fields), values.shape[1])))
    measure_columns(np.ascontiguousarray(values, np.float64), found)
    return found


def _spreads(codes: Floats, scale: str) -> Floats:
    found = describe_columns(codes)
    if scale == "range":
        return found.most - found.least
    if scale == "robust":
        for column in np.flatnonzero(found.deviation):
            # Halved, so that no difference overflows.
            upper, lower = np.nanquantile(codes[:, column] / 2, [0.75, 0.25])
            # A column that is mostly one value has no interquartile range, yet is not constant.
            found.deviation[column] = 2 * (upper - lower) or found.deviation[column]
    return found.deviation
