"""The training rows, ready to be searched."""

from collections.abc import Callable

import numpy as np

from nearkin._kernels.neighborhoods import Groups
from nearkin._kernels.rank import Reach
from nearkin._runtime.arrays import Array
from nearkin._runtime.progress import listener
from nearkin._runtime.rounds import rows_per_round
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
        queries: Array,
        reach: Reach,
        consume: Callable[[Batch], object],
        n_jobs: int | None = None,
        cells: int = 0,
    ) -> None:
        """Call `consume`, from any thread, with batches that together hold each query once.

        `queries` are real numbers, and finite unless the metric skips blanks. `cells` is how
        many numbers `consume` needs for each query, so that batches can be kept small.
        """
        if not len(queries):
            return
        assert queries.shape[1] == self.columns  # or the kernels would read past their arrays
        threads = _threads_for(len(queries) * self.points.values.size, n_jobs)
        job = Job(self.points, reach, consume, threads, cells)
        chosen = self.planner.engine_for(len(queries), reach, threads)
        listener().begin(len(queries))
        size = _QUERIES_PER_ROUND if _is_ready(queries) else rows_per_round(queries.shape[1])
        for start in range(0, len(queries), size):
            some, engine = _ready(queries[start : start + size]), chosen
            declined = job.run(chosen, np.arange(start, start + len(some)), some)
            while declined is not None:
                engine = self.planner.engine_for(len(declined), reach, threads, engine.finer)
                declined = job.run(engine, declined, some[declined - start])


def _is_ready(queries: Array) -> bool:
    return queries.flags.c_contiguous and queries.dtype in (np.float64, np.float32)


def _ready(queries: Array) -> Array:
    return queries if _is_ready(queries) else np.ascontiguousarray(queries, np.float64)


def _threads_for(terms: int, n_jobs: int | None) -> int:
    # For the smallest jobs, even counting the cores shows.
    return count_threads(n_jobs) if terms > 50_000 else 1
