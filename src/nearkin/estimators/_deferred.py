"""A small fit that only copies its rows, and leaves the rest until something needs it.

Setting up an index and a predictor takes ten times as long as a small search.
"""

from typing import Any

import numpy as np

from nearkin._kernels.distance import CHEBYSHEV, EUCLIDEAN, MANHATTAN
from nearkin._rule import Vote
from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._runtime.threads import count_threads
from nearkin._search.costs import ORDINARY_CALL, skim_query_time
from nearkin._search.points import copy_checked
from nearkin._search.skim import search_directly
from nearkin.estimators._checked import Checked
from nearkin.estimators._fitted import Fitted, fit_rows
from nearkin.estimators._inputs import Rows, is_plain

NORMS = {"euclidean": EUCLIDEAN, "manhattan": MANHATTAN, "chebyshev": CHEBYSHEV}
# With more, the rest of a fit is a small part of its time.
MOST_CELLS, _CELLS_WORTH_THREADS = 4_000_000, 1_000_000
# In nanoseconds: what direct searches may cost in all, before threads or an index could have paid.
_ALLOWANCE = 1e6
# With so few terms, even estimating the time shows.
_SURELY_SHORT = 20_000


class Deferred:
    def __init__(
        self, rows: Array, norm: int, checked: Checked, responses: dict[str, Any], votes: list[Vote]
    ) -> None:
        threads = count_threads(checked.settings.n_jobs) if rows.size > _CELLS_WORTH_THREADS else 1
        self._values = copy_checked(rows, threads, may_narrow=True, allows_blanks=False)
        self._norm, self._rest = norm, (checked, responses, votes)
        self._fitted: Fitted | None = None
        self._allowance = _ALLOWANCE

    def completed(self) -> Fitted:
        values, (checked, responses, votes) = self._values, self._rest
        if self._fitted is None:
            rows = Rows(values, is_owned=True)
            self._fitted = fit_rows(
                rows, responses, checked.distance, checked.settings, checked.rule, votes
            )
            if self._fitted.index.points.values is not values:
                # Duplicates were collapsed, and the rows are not worth holding twice.
                self._values = np.empty((0, 0))
        return self._fitted

    def nearest(self, X: Any, k: Any) -> tuple[Floats, Ints] | None:
        """What `kneighbors` returns, if the arguments are sound and the search is small."""
        values = self._values
        rows, columns = values.shape
        if not (is_plain(X) and X.shape[1] == columns and type(k) is int and 0 < k <= rows):
            return None
        if len(X) * values.size > _SURELY_SHORT:
            # However many calls follow, one that costs less than the ordinary path's Python is right.
            excess = max(
                0.0, len(X) * skim_query_time(values, self._norm, k, len(X)) - ORDINARY_CALL
            )
            if excess > self._allowance:
                return None
            self._allowance -= excess
        return search_directly(values, self._norm, np.ascontiguousarray(X, np.float64), k)
