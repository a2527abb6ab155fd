"""Which distance to use."""

import math
from dataclasses import dataclass

import numpy as np

from nearkin._kernels.distance import (
    CHEBYSHEV,
    EUCLIDEAN,
    MANHATTAN,
    MINKOWSKI,
    SKIPPING_BLANKS,
    Terms,
)
from nearkin._runtime.arrays import Bools, Floats


@dataclass(frozen=True, eq=False)
class Metric:
    """The `power`-norm of the columns' gaps.

    A gap is the absolute difference times the column's weight. In a category column, which holds
    whole-number codes, the difference is 0 or 1.
    """

    power: float = 2.0
    weight: Floats | None = None
    is_category: Bools | None = None
    skips_blanks: bool = False  # Euclidean only: NaN is allowed, as in scikit-learn's nan_euclidean

    @property
    def norm(self) -> int:
        if self.skips_blanks:
            return SKIPPING_BLANKS
        return {1.0: MANHATTAN, 2.0: EUCLIDEAN, math.inf: CHEBYSHEV}.get(self.power, MINKOWSKI)

    def terms(self, columns: int) -> Terms:
        weight = np.ones(columns) if self.weight is None else np.array(self.weight, np.float64)
        cap = np.full(columns, np.inf)
        if self.is_category is not None:
            cap[self.is_category] = 1.0
        return Terms(weight, cap, float(self.power))
