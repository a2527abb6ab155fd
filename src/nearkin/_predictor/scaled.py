"""The textbook distance on a table: scaled differences, and 0 or 1 for a category.

A blank number counts as the column's mean, plus the gap that a typical known value has from that
mean. So each blank adds a fixed term, and a row's blanks can be summed into one extra coordinate:
training rows use one such axis and queries another, so that two blanks never cancel.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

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

    @property
    def metric(self) -> Metric:
        if self.blanks is None:
            return Metric(self.power, self.weight, self.is_category)
        return Metric(
            self.power,
            np.append(self.weight, [1.0, 1.0]),
            np.append(self.is_category, [False, False]),
        )

    def allowing_blanks(self, training_codes: Floats) -> "ScaledSpace":
        """The same distances, bit for bit, between rows that have no blank."""
        means, gaps = np.zeros((2, len(self.weight)))
        for column in np.flatnonzero(~self.is_category):
            known, unit = _known_values(training_codes[:, column])
            means[column] = known.mean() * unit
            deviations = np.abs(known - known.mean())
            gaps[column] = (
                deviations.mean() if self.power == 1.0 else np.sqrt(np.mean(deviations**2))
            ) * unit
        return replace(self, blanks=Blanks(means, gaps))

    def points(self, codes: Floats, threads: int = 1, as_queries: bool = False) -> Floats:
        if self.blanks is None:
            return codes
        points = np.zeros((len(codes), codes.shape[1] + 2))
        points[:, :-2] = codes
        rows = np.flatnonzero(np.isnan(codes).any(axis=1))
        is_blank = np.isnan(codes[rows])
        points[rows, :-2] = np.where(is_blank, self.blanks.mean, codes[rows])
        penalties = is_blank * (self.blanks.gap * self.weight)
        unit = np.maximum(penalties.max(axis=1), 5e-324)
        total = np.zeros(len(rows))
        for column in (penalties / unit[:, None]).T:
            total += column**self.power
        points[rows, -1 if as_queries else -2] = total ** (1.0 / self.power) * unit
        return points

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
        for column in np.flatnonzero(~is_category):
            spread = _spread(codes[:, column], scale)
            weight[column] = 1.0 / spread if spread else 0.0
    if not np.isfinite(weight).all():
        raise NearkinError(
            "A column varies by less than 1e-308, which is too little to scale. Multiply it up."
        )
    space = ScaledSpace(
        _POWERS.get(metric, float(p)),
        weight / (len(weight) if metric == "gower" else 1),
        is_category,
    )
    return (
        space.allowing_blanks(codes)
        if (np.isnan(codes).any() if has_blanks is None else has_blanks)
        else space
    )


def _known_values(column: Floats) -> tuple[Floats, float]:
    """The values that are not blank, in a unit that keeps their squares in range."""
    known: Any = np.ascontiguousarray(column)
    if np.isnan(largest := max(known.max(), -known.min())):
        known = known[known == known] if (known == known).any() else np.zeros(1)
        largest = np.abs(known).max()
    if 1e-100 < largest < 1e100 or largest == 0:
        return known, 1.0
    unit = math.ldexp(0.5, math.frexp(largest)[1])
    return known / unit, unit


def _spread(column: Floats, scale: str) -> float:
    known, unit = _known_values(column)
    extent = known.max() - known.min()
    if scale == "range" or extent == 0:
        return float(extent * unit)
    # A column that is mostly one value has no interquartile range, yet is not constant.
    quartiles = np.subtract(*np.quantile(known, [0.75, 0.25])) if scale == "robust" else 0.0
    return float((quartiles or np.std(known - known.min())) * unit)
