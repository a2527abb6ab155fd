"""A fit that only copies its rows, and leaves the rest until something needs it.

Setting up an index and a predictor takes ten times as long as a small search.
"""

from typing import Any

from nearkin._kernels.distance import CHEBYSHEV, EUCLIDEAN, MANHATTAN
from nearkin._rule import Vote
from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._runtime.threads import count_threads
from nearkin._search.direct import Direct
from nearkin._search.points import copy_checked
from nearkin.estimators._checked import Checked
from nearkin.estimators._fitted import Fitted, fit_rows
from nearkin.estimators._inputs import Rows, is_plain

NORMS = {"euclidean": EUCLIDEAN, "manhattan": MANHATTAN, "chebyshev": CHEBYSHEV}
_CELLS_WORTH_THREADS = 250_000


class Deferred:
    def __init__(
        self, rows: Array, norm: int, checked: Checked, responses: dict[str, Any], votes: list[Vote]
    ) -> None:
        threads = count_threads(checked.settings.n_jobs) if rows.size > _CELLS_WORTH_THREADS else 1
        values = copy_checked(rows, threads, may_narrow=True, allows_blanks=False)
        # One attribute, so that a thread sees either state whole, and no array is pickled twice.
        self._state: Fitted | tuple[Array, Checked, dict[str, Any], list[Vote]]
        self._state = values, checked, responses, votes
        self._direct = Direct(norm, checked.settings.n_jobs)

    def completed(self) -> Fitted:
        state = self._state
        if isinstance(state, tuple):
            values, checked, responses, votes = state
            rows, (distance, settings, rule, *_) = Rows(values, is_owned=True), checked
            state = self._state = fit_rows(rows, responses, distance, settings, rule, votes)
        return state

    def nearest(self, X: Any, k: Any) -> tuple[Floats, Ints] | None:
        """What `kneighbors` returns, if the arguments are sound and the search is short."""
        state = self._state
        if isinstance(state, tuple):
            values = state[0]
        elif len(state.index.groups.row):
            return None
        else:
            values = state.index.points.values
        rows, columns = values.shape
        if not (is_plain(X) and X.shape[1] == columns and type(k) is int and 0 < k <= rows):
            return None
        return self._direct.search(values, X, k)
