"""Which sums a neighbourhood needs, and the means that follow from them."""

import copy

import numpy as np

from nearkin._predictor.training import Training
from nearkin._rule import Responses
from nearkin._runtime.arrays import Floats
from nearkin._search import Groups


class Tally:
    """Lays out the columns of the totals. Its methods take totals along the last axis."""

    def __init__(
        self, training: Training, groups: Groups, expected: Floats | None, with_spread: bool
    ) -> None:
        exposure = None if training.exposure is None else training.exposure[:, None]
        columns: list[Floats] = []

        def add(values: Floats, is_rate: bool = False) -> slice:
            start = sum(each.shape[1] for each in columns)
            columns.append(values * exposure if is_rate and exposure is not None else values)
            return slice(start, start + values.shape[1])

        self._mass = slice(-1, None) if exposure is None else add(exposure)
        if expected is not None:
            self._trend = add(expected, is_rate=True)
        if with_spread:
            center = training.mean if expected is None else expected
            residual = (training.observed() - center)[:, :1]
            self._unit = float(np.abs(residual).max()) or 1.0
            self._moments = add((residual / self._unit) ** [1, 2], is_rate=True)
        self.actual = slice(-1 - training.outputs, -1)
        leading = np.hstack(columns) if len(columns) > 1 else columns[0] if columns else None
        labels = None if training.labels is None else training.output_labels()
        self.responses = Responses(
            groups, training.values, labels, sum(training.classes), training.weight, leading
        )

    def regrouped(self, groups: Groups) -> "Tally":
        """For another space, sharing the arrays that have a line for each row."""
        other = copy.copy(self)
        other.responses = self.responses.regrouped(groups)
        return other

    def mean(self, totals: Floats) -> Floats:
        """The weighted mean, rate, or class shares."""
        return totals[..., self.actual] / totals[..., self._mass]

    def trend(self, totals: Floats) -> Floats:
        return totals[..., self._trend] / totals[..., self._mass]

    def spread(self, totals: Floats) -> Floats:
        """The standard deviation of the first target about the trend."""
        first, second = np.moveaxis(totals[..., self._moments] / totals[..., self._mass], -1, 0)
        # The small floor keeps rounding in the subtraction from showing.
        return np.sqrt(np.maximum(second - first * first, 0.0) + 1e-4 * second) * self._unit
