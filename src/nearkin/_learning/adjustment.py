"""Correcting a neighbour's response for how the neighbour differs from the query."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from nearkin._learning.splines import Spline, require
from nearkin._runtime.arrays import Floats, Ints

Form = Literal["difference", "ratio", "votes"]

# No class is expected with less than exp(-this) of the likeliest one's probability.
_LARGEST_LOG_ODDS = 14.0
_LARGEST_LOGARITHM = 740.0


def expectation(form: Form, scores: Floats) -> Floats:
    """Turn a spline's outputs into responses: as they are, as logarithms or as log odds."""
    if form == "difference":
        return scores
    if form == "ratio":
        return np.exp(scores)
    odds = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -_LARGEST_LOG_ODDS))
    return odds / odds.sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Adjustment:
    """A smooth trend in the responses. Only its change from neighbour to query is ever used."""

    form: Form
    trend: Spline
    # The trend's range on the training rows. A query with many extreme values stays inside it.
    low: Floats
    high: Floats

    def check(self, levels: Ints, outputs: int) -> None:
        """Raise ValueError unless this is safe to use; it may have come from a file."""
        self.trend.check(levels)
        shapes = {self.trend.table.shape[1:], self.low.shape, self.high.shape}
        require(shapes == {(outputs,)}, "the adjustment does not match the target")
        limit = _LARGEST_LOGARITHM if self.form == "ratio" else np.inf
        is_bounded = (-limit < self.low) & (self.low <= self.high) & (self.high < limit)
        require(is_bounded.all(), "the adjustment has no range")

    def expected(self, codes: Floats, threads: int = 1) -> Floats:
        """The trend at each row, with a column per target or class."""
        return expectation(self.form, np.clip(self.trend(codes, threads), self.low, self.high))

    def adjusted(self, actual: Floats, theirs: Floats, queries: Floats) -> Floats:
        """Move neighbourhoods' mean responses from the mean trend there to the trend at the query."""
        if self.form == "difference":
            return actual + (queries - theirs)
        return actual * self._factors(actual, theirs, queries)

    def of_members(
        self, responses: Floats, expected: Floats, weights: Floats, query: Floats
    ) -> Floats:
        """Each member's adjusted response. Their weighted mean is what `adjusted` gives."""
        if self.form == "difference":
            return self.adjusted(responses, expected, query)
        actual, theirs = (np.average(v, axis=0, weights=weights) for v in (responses, expected))
        return responses * self._factors(actual, theirs, query)

    def _factors(self, actual: Floats, theirs: Floats, queries: Floats) -> Floats:
        # A ratio of means, since a mean of ratios would blow up where little is expected.
        factors = queries / theirs
        if self.form == "votes":
            factors /= (actual * factors).sum(axis=-1, keepdims=True)
        return factors
