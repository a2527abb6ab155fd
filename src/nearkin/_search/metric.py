"""Which distance to use."""

import math
from dataclasses import dataclass

import numpy as np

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
    placing: Placing | None = None

    @property
    def norm(self) -> int:
        if self.on_sphere:
            return HAVERSINE
        if self.skips_blanks:
            return SKIPPING_BLANKS
        return {1.0: MANHATTAN, 2.0: EUCLIDEAN, math.inf: CHEBYSHEV}.get(self.power, MINKOWSKI)

    def count_columns(self, rows: Array) -> int:
        return rows.shape[1] if self.placing is None else count_axes(self.placing)

    def place(self, rows: Floats, threads: int = 1, axis: int = TRAINING_AXIS) -> Floats:
        if (placing := self.placing) is None:
            return rows
        if placing.factor.size > _WORTH_BLAS:
            with one_blas_thread():
                return (rows - placing.center) @ placing.factor
        rows = np.require(rows, np.float64, ["C", "W"])
        placed = np.empty((len(rows), count_axes(placing)))
        run_rows(
            lambda start, stop: place_rows(placing, rows[start:stop], axis, placed[start:stop]),
            len(rows),
            8 + rows.shape[1] + placing.factor.size / 8,
            threads,
        )
        return placed

    def terms(self, columns: int) -> Terms:
        weight = np.ones(columns) if self.weight is None else np.array(self.weight, np.float64)
        cap = np.full(columns, np.inf)
        if self.is_category is not None:
            cap[self.is_category] = 1.0
        return Terms(weight, cap, float(self.power))
