"""A small fit that only copies its rows, and leaves the rest until something needs it.

Setting up an index and a predictor takes ten times as long as a small search.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from nearkin._kernels.distance import CHEBYSHEV, EUCLIDEAN, MANHATTAN
from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._search.costs import ORDINARY_CALL, skim_query_time
from nearkin._search.skim import search_directly
from nearkin.estimators._fitted import Fitted
from nearkin.estimators._inputs import Rows, is_plain

NORMS = {"euclidean": EUCLIDEAN, "manhattan": MANHATTAN, "chebyshev": CHEBYSHEV}
# Any search of more rows than this is worth threads.
MOST_CELLS = 1_500_000
# In nanoseconds: what direct searches may cost in all, before threads or an index could have paid.
_ALLOWANCE = 7e5


class Deferred:
    """`values` are a checked copy of the rows, and `complete` fits to them."""

    def __init__(self, values: Array, norm: int, complete: Callable[[Rows], Fitted]) -> None:
        self._values, self._norm, self._complete = values, norm, complete
        self._fitted: Fitted | None = None
        self._allowance = _ALLOWANCE

    def completed(self) -> Fitted:
        values = self._values
        if self._fitted is None:
            self._fitted = self._complete(Rows(values, is_owned=True))
            if self._fitted.index.points.values is not values:
                self._values = np.empty((0, 0))
        return self._fitted

    def nearest(self, X: Any, k: Any) -> tuple[Floats, Ints] | None:
        """What `kneighbors` returns, if the arguments are sound and the search is small."""
        values = self._values
        rows, columns = values.shape
        if not (is_plain(X) and X.shape[1] == columns and type(k) is int and 0 < k <= rows):
            return None
        # However many calls follow, one that is quicker than the ordinary path's own cost is right.
        if (excess := len(X) * skim_query_time(values, k, len(X)) - ORDINARY_CALL) > 0:
            if excess > self._allowance:
                return None
            self._allowance -= excess
        return search_directly(values, self._norm, np.ascontiguousarray(X, np.float64), k)
