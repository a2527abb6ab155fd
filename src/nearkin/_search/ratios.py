"""Search by Canberra or Bray-Curtis distance."""

import numpy as np

from nearkin._kernels.rank import Reach
from nearkin._kernels.ratios import TILE, search_ratios
from nearkin._runtime.arrays import Array, Floats
from nearkin._runtime.threads import count_threads
from nearkin._search.exhaustive import ExhaustiveSearch, Fill
from nearkin._search.metric import Metric
from nearkin._search.points import Points, points_of_rows
from nearkin.errors import NearkinError

_LARGEST = 1e300


class RatioSearch(ExhaustiveSearch):
    def __init__(self, rows: Array, metric: str, n_jobs: int | None) -> None:
        points = Points(rows, Metric(), count_threads(n_jobs))
        self.rows, self.columns = rows.shape
        self.points, self.groups, self._is_canberra = (
            len(points),
            points.groups,
            metric == "canberra",
        )
        self._by_column = _summable(points.values).T.copy()

    def all_rows(self) -> Floats:
        values = self._by_column.T.copy()
        return values[points_of_rows(self.groups)] if len(self.groups.row) else values

    def _nanoseconds_per_query(self) -> float:
        return 0.4 * self._by_column.size + 100

    def _filler(self, queries: Floats, reach: Reach) -> Fill:
        piles, sizes, distance = self._piles(reach), np.empty(TILE), np.empty(self.points)
        queries = _summable(queries)
        return lambda first, found: search_ratios(
            self._is_canberra,
            self._by_column,
            queries[first:],
            reach,
            piles,
            sizes,
            distance,
            found,
        )


def _summable(values: Floats) -> Floats:
    if max(values.max(), -values.min()) > _LARGEST:
        raise NearkinError(f"X has a value past {_LARGEST:g}, too large to add up. Scale it down.")
    return values
