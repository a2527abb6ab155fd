"""The training responses, in the form in which they are added up."""

import copy

import numpy as np

from nearkin._kernels.neighborhoods import Groups
from nearkin._kernels.totals import SUMMED, Rows, Sums, count_numbers, sum_groups
from nearkin._runtime.arrays import Floats, Ints

_NO_SUMS = Sums(np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0), np.empty(0))


class Responses:
    """A query's totals have a column for each of `leading` and `values`, then one a class, then the weight.

    Those two are (rows, numbers) and `labels` is (rows, targets), counted from 0 across all targets'
    `classes`. The arrays are kept, not copied.
    """

    def __init__(
        self,
        groups: Groups,
        values: Floats | None = None,
        labels: Ints | None = None,
        classes: int = 0,
        weight: Floats | None = None,
        leading: Floats | None = None,
    ) -> None:
        leading, values = (
            np.empty((0, 0)) if each is None else np.require(each, np.float64, ["C", "W"])
            for each in (leading, values)
        )
        numbers = leading.shape[1] + values.shape[1]
        if labels is None:
            labels = np.empty((0, 0), np.int32)
        labels = np.require(labels + numbers if numbers else labels, np.int32, ["C", "W"])
        self.rows = Rows(
            leading,
            values,
            labels,
            np.empty(0) if weight is None else np.require(weight, np.float64, ["C", "W"]),
        )
        self.columns = numbers + classes + 1
        self.sums = self._sum_groups(groups)

    def regrouped(self, groups: Groups) -> "Responses":
        other = copy.copy(self)
        other.sums = self._sum_groups(groups)
        return other

    def _sum_groups(self, groups: Groups) -> Sums:
        if not len(groups.row):
            return _NO_SUMS
        sizes = np.diff(groups.start).astype(np.int64)
        label_cells = np.minimum(sizes[sizes >= SUMMED] * self.rows.label.shape[1], self.columns)
        cells = int((label_cells + count_numbers(self.rows) + 1).sum())
        sums = Sums(
            np.empty(len(groups.row) // SUMMED + 1, np.int64),
            np.zeros(cells, np.int32),
            np.zeros(cells),
            np.zeros(cells),
        )
        sum_groups(self.rows, groups, sums, np.full(self.columns, -1))
        return sums
