"""What the searches that look at every row have in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from nearkin._kernels.neighborhoods import Groups, Neighborhoods
from nearkin._kernels.picking import Piles
from nearkin._kernels.rank import Reach
from nearkin._runtime.threads import count_threads, run_chunks
from nearkin._search.engine import empty_lists
from nearkin._search.job import Batch, rank_lists

# Lists the candidates of a chunk's queries from a given one on, while they fit; returns how many.
Fill = Callable[[int, Neighborhoods], int]

_NANOSECONDS_PER_CHUNK = 4_000_000
_CELLS_PER_CHUNK = 400_000


class ExhaustiveSearch(ABC):
    """Searched as an `Index` is. `points` counts the distinct rows."""

    rows: int
    columns: int
    points: int
    groups: Groups
    takes_sparse = False
    _is_threaded = True

    @abstractmethod
    def all_rows(self) -> Any:
        """Queries that stand exactly where the training rows do."""

    @abstractmethod
    def _nanoseconds_per_query(self) -> float:
        """A rough figure, which only sizes the chunks."""

    @abstractmethod
    def _filler(self, queries: Any, reach: Reach) -> Fill: ...

    def search(
        self,
        queries: Any,
        reach: Reach,
        consume: Callable[[Batch], object],
        n_jobs: int | None = None,
        cells: int = 0,
    ) -> None:
        usual_room = 2 * min(reach.k, self.points) + 16 if reach.radius == math.inf else 64

        def answer(start: int, stop: int) -> None:
            fill, first, room = self._filler(queries[start:stop], reach), start, usual_room
            while first < stop:
                entries = self.points + min((stop - first) * room, 4 * _CELLS_PER_CHUNK)
                found = empty_lists(stop - first, entries)
                count = fill(first - start, found)
                used = found.stop[count - 1]
                found = Neighborhoods(
                    found.start[:count],
                    found.stop[:count],
                    found.point[:used],
                    found.distance[:used],
                )
                consume(
                    Batch(np.arange(first, first + count), rank_lists(found, self.groups, reach))
                )
                first, room = first + count, min(4 * room, self.points)

        count, threads = queries.shape[0], count_threads(n_jobs) if self._is_threaded else 1
        chunk = min(
            _NANOSECONDS_PER_CHUNK / self._nanoseconds_per_query(),
            _CELLS_PER_CHUNK / max(usual_room, cells),
        )
        chunks = math.ceil(count / chunk / threads) * threads if count > chunk / 8 else 1
        run_chunks(answer, count, math.ceil(count / chunks), threads)

    def _piles(self, reach: Reach, dtype: DTypeLike = np.float64) -> Piles:
        """So many that selecting among them costs about as much as the second look."""
        k = reach.k if reach.k <= self.points else 32
        count = min(self.points, max(4 * k, math.isqrt(k * self.points) // 2) // 32 * 32 + 32)
        return Piles(np.empty(count, dtype), np.empty(count), np.empty(count, np.int64))
