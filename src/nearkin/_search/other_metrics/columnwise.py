"""Search by Canberra or Bray-Curtis distance, or by Hamming's where values cannot be packed."""

import numpy as np

from nearkin._kernels.columnwise import BRAY_CURTIS, CANBERRA, HAMMING, TILE, search_columns
from nearkin._kernels.rank import Reach
from nearkin._runtime.arrays import Floats
from nearkin._runtime.threads import count_threads, run_rows
from nearkin._search.groups import for_each_row
from nearkin._search.metric import Metric
from nearkin._search.other_metrics.exhaustive import ExhaustiveSearch, Fill
from nearkin._search.points import Points
from nearkin.errors import NearkinError

_FORMULAS = {"canberra": CANBERRA, "braycurtis": BRAY_CURTIS, "hamming": HAMMING}
_LARGEST = 1e300


class ColumnwiseSearch(ExhaustiveSearch):
    """`rows` are C-contiguous and finite."""

    def __init__(self, rows: Floats, metric: str, n_jobs: int | None) -> None:
        self.rows, self.columns = rows.shape
        self._formula = _FORMULAS[metric]
        threads = count_threads(n_jobs)
        points = Points(rows, Metric(), threads, copy=False)
        self.points, self.groups = len(points), points.groups
        self._by_column = np.empty((self.columns, self.points))

        def transpose(start: int, stop: int) -> None:
            # A tile at a time stays in the cache.
            for first in range(start, stop, TILE):
                tile = slice(first, min(first + TILE, stop))
                self._by_column[:, tile] = self._summable(points.values[tile]).T

        run_rows(transpose, self.points, self.columns, threads)

    def _summable(self, values: Floats) -> Floats:
        if self._formula != HAMMING and max(values.max(), -values.min()) > _LARGEST:
            raise NearkinError(f"X has a value past {_LARGEST:g}, too large to add. Scale it down.")
        return values

    def all_rows(self) -> Floats:
        values = self._by_column.T.copy()
        return for_each_row(values, self.groups)

    def _nanoseconds_per_query(self) -> float:
        return 0.4 * self._by_column.size + 100

    def _filler(self, queries: Floats, reach: Reach) -> Fill:
        piles, sizes, distance = self._piles(reach), np.empty(TILE), np.empty(self.points)
        queries = self._summable(queries)
        return lambda first, found: search_columns(
            self._formula, self._by_column, queries[first:], reach, piles, sizes, distance, found
        )
