"""Which distance to use."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearkin._kernels.curves import Curves
from nearkin._kernels.distance import (
    CHEBYSHEV,
    EUCLIDEAN,
    HAVERSINE,
    MANHATTAN,
    MINKOWSKI,
    SKIPPING_BLANKS,
    Terms,
)
from nearkin._kernels.placing import TRAINING_AXIS, Placing, count_axes, place_rows
from nearkin._runtime.arrays import Array, Bools, Floats
from nearkin._runtime.blas import one_blas_thread
from nearkin._runtime.threads import run_rows

# The cells of a factor past which BLAS places rows faster than the kernel does.
_WORTH_BLAS = 200


@dataclass(frozen=True, eq=False)
class Metric:
    """The `power`-norm of the columns' gaps.

    A gap is the absolute difference times the column's weight. In a category column, which holds
    whole-number codes, the difference is 0 or 1.

    With a `placing`, the columns are the axes of its space. An index is then given the training
    rows unplaced, with `copy=False`, and the queries placed.
    """

    power: float = 2.0
    weight: Floats | None = None
    is_category: Bools | None = None
    skips_blanks: bool = False  # Euclidean only: NaN is allowed, as in scikit-learn's nan_euclidean
    on_sphere: bool = False  # instead, the arc between two (latitude, longitude) in radians
    placing: Placing | Curves | None = None

    @property
    def norm(self) -> int:
        if self.on_sphere:
            return HAVERSINE
        if self.skips_blanks:
            return SKIPPING_BLANKS
        return {1.0: MANHATTAN, 2.0: EUCLIDEAN, math.inf: CHEBYSHEV}.get(self.power, MINKOWSKI)

    def count_columns(self, rows: Array) -> int:
        if isinstance(self.placing, Curves):
            return self.placing.axes + len(self.placing.categories)
        return rows.shape[1] if self.placing is None else count_axes(self.placing)

    def source_of(self, category: int) -> int:
        """The column of the unplaced rows that holds this axis's codes."""
        if isinstance(self.placing, Curves):
            return int(self.placing.categories[category - self.placing.axes])
        return category

    @cached_property
    def placing_time(self) -> float:
        """For one row, in nanoseconds."""
        if isinstance(self.placing, Curves):
            return 4.0 * len(self.placing.last) + 0.15 * float(np.diff(self.placing.moved).sum())
        if self.placing is None:
            return 0.0
        return 8.0 + len(self.placing.center) + self.placing.factor.size / 8

    def place(self, rows: Floats, threads: int = 1, axis: int = TRAINING_AXIS) -> Floats:
        if (placing := self.placing) is None:
            return rows
        if isinstance(placing, Placing) and placing.factor.size > _WORTH_BLAS:
            with one_blas_thread():
                return (rows - placing.center) @ placing.factor
        rows = np.require(rows, np.float64, ["C", "W"])
        placed = np.empty((len(rows), self.count_columns(rows)))

        def place_part(start: int, stop: int) -> None:
            if isinstance(placing, Curves):
                # Imported here because it loads Numba, which small jobs never need.
                from nearkin._kernels.curve_points import follow_rows

                follow_rows(placing, rows[start:stop], placed[start:stop])
            else:
                place_rows(placing, rows[start:stop], axis, placed[start:stop])

        run_rows(place_part, len(rows), self.placing_time, threads)
        return placed

    def terms(self, columns: int) -> Terms:
        weight = np.ones(columns) if self.weight is None else np.array(self.weight, np.float64)
        cap = np.full(columns, np.inf)
        if self.is_category is not None:
            cap[self.is_category] = 1.0
        return Terms(weight, cap, float(self.power))
