"""The training responses, in the form in which they are added up."""

import numpy as np

from nearkin._kernels.neighborhoods import Groups
from nearkin._kernels.totals import Rows, Sums, sum_groups
from nearkin._runtime.arrays import Floats, Ints

_NO_SUMS = Sums(np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0), np.empty(0))


class Responses:
    """A query's totals have a column for each of `values`, then one a class, then the weight.

    `values` is (rows, numbers) and `labels` is (rows, targets), counted from 0 across all targets'
    `classes`. The arrays are kept, not copied.
    """

    def __init__(
        self,
        groups: Groups,
        values: Floats | None = None,
        labels: Ints | None = None,
        classes: int = 0,
        weight: Floats | None = None,
    ) -> None:
        values = np.empty((0, 0)) if values is None else np.require(values, np.float64, ["C", "W"])
        if labels is None:
            labels = np.empty((0, 0), np.int32)
        labels = np.require(
            labels + values.shape[1] if values.size else labels, np.int32, ["C", "W"]
        )
        self.rows = Rows(
            values,
            labels,
            np.empty(0) if weight is None else np.require(weight, np.float64, ["C", "W"]),
        )
        self.columns = values.shape[1] + classes + 1
        self.sums = self._sum_groups(groups) if len(groups.row) else _NO_SUMS

    def _sum_groups(self, groups: Groups) -> Sums:
        sizes = np.diff(groups.start).astype(np.int64)
        label_cells = np.minimum(sizes[sizes > 1] * self.rows.label.shape[1], self.columns)
        cells = int((label_cells + self.rows.value.shape[1] + 1).sum())
        sums = Sums(
            np.empty(len(groups.start), np.int64),
            np.zeros(cells, np.int32),
            np.zeros(cells),
            np.zeros(cells),
        )
        sum_groups(self.rows, groups, sums, np.full(self.columns, -1))
        return sums
