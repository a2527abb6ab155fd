"""The training rows, ready to be searched."""

from collections.abc import Callable

import numpy as np

from nearkin._kernels.neighborhoods import Groups
from nearkin._kernels.rank import Reach
from nearkin._runtime.arrays import Array, Floats
from nearkin._runtime.progress import listener
from nearkin._runtime.threads import count_threads
from nearkin._search.job import Batch, Job
from nearkin._search.metric import Metric
from nearkin._search.planner import Planner
from nearkin._search.points import Points

# Queries are put in order so many at a time, which bounds the memory that takes.
_QUERIES_PER_ROUND = 500_000


class Index:
    """Exact search among the rows of a matrix, which is copied and checked for NaN and infinity.

    Engines are built when the queries so far justify them. `engine` forces one of
    `planner.ENGINES` wherever it can serve; the results are the same bits.
    With `copy=False`, `rows` must be as `copy_checked` gives them, and never changed again.
    """

    def __init__(
        self,
        rows: Array,
        metric: Metric,
        n_jobs: int | None = None,
        copy: bool = True,
        engine: str | None = None,
    ) -> None:
        self.points = Points(rows, metric, _threads_for(rows.size, n_jobs), copy)
        self.planner = Planner(self.points, engine)

    @property
    def rows(self) -> int:
        return self.points.rows

    @property
    def groups(self) -> Groups:
        return self.points.groups

    @property
    def columns(self) -> int:
        return self.points.columns

    def search(
        self,
        queries: Floats,
        reach: Reach,
        consume: Callable[[Batch], object],
        n_jobs: int | None = None,
        cells: int = 0,
    ) -> None:
        """Call `consume`, from any thread, with batches that together hold each query once.

        `queries` is C-contiguous float64, and finite unless the metric skips blanks. `cells` is how
        many numbers `consume` needs for each query, so that batches can be kept small.
        """
        if not len(queries):
            return
        threads = _threads_for(len(queries) * self.points.values.size, n_jobs)
        job = Job(self.points, queries, reach, consume, threads, cells)
        chosen = self.planner.engine_for(len(queries), reach, threads)
        listener().begin(len(queries))
        for start in range(0, len(queries), _QUERIES_PER_ROUND):
            some, engine = queries[start : start + _QUERIES_PER_ROUND], chosen
            declined = job.run(chosen, np.arange(start, start + len(some)), some)
            while declined is not None:
                engine = self.planner.engine_for(len(declined), reach, threads, engine.finer)
                declined = job.run(engine, declined, queries[declined])


def _threads_for(terms: int, n_jobs: int | None) -> int:
    # For the smallest jobs, even counting the cores shows.
    return count_threads(n_jobs) if terms > 50_000 else 1
