"""The search itself: hands queries to an engine, chunk by chunk, until each has its neighbourhood."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from nearkin._kernels.neighborhoods import NO_ROOM, TOO_COARSE, Groups, Neighborhoods
from nearkin._kernels.rank import Reach, rank
from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._runtime.progress import listener
from nearkin._runtime.threads import count_threads, run_chunks
from nearkin._search import planner
from nearkin._search.engine import Engine
from nearkin._search.metric import Metric
from nearkin._search.points import Points

# Queries are put in order so many at a time, which bounds the memory that takes.
_QUERIES_PER_ROUND = 500_000
# The entries, and the consumer's cells, that one chunk may hold.
_CELLS_PER_CHUNK = 400_000


class Batch(NamedTuple):
    """Some of the queries, in no set order, and their ranked neighbourhoods."""

    position: Ints  # int64: where each stands among the queries
    lists: Neighborhoods


@dataclass
class _Job:
    queries: Floats
    reach: Reach
    consume: Callable[[Batch], object]
    threads: int
    cells: int
    room: int
    declined: list[Ints] = field(default_factory=list)


class Index:
    """Exact search among the rows of a matrix, which is copied and checked for NaN and infinity.

    Engines are built when the queries so far justify them. `engine` forces one of
    `planner.ENGINES` wherever it can serve; the results are the same bits.
    With `copy=False`, `rows` must be C-contiguous float64, finite, and never changed again.
    """

    def __init__(
        self,
        rows: Array,
        metric: Metric,
        n_jobs: int | None = None,
        copy: bool = True,
        engine: str | None = None,
    ) -> None:
        self.points = Points(rows, metric, count_threads(n_jobs), copy)
        self._forced = engine
        self._forget_engines()

    def _forget_engines(self) -> None:
        # By the engines allowed: the plan, its engine, and how many queries it was made for.
        self._planned: dict[tuple[str, ...], tuple[planner.Plan, Engine, int]] = {}
        self._asked: dict[tuple[str, ...], int] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {"points": self.points, "_forced": self._forced}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._forget_engines()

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
        threads = count_threads(n_jobs) if len(queries) > 1 else 1
        room = min(reach.k, len(self.points)) * 5 // 4 + 8 if reach.radius == np.inf else 32
        job = _Job(queries, reach, consume, threads, cells, room)
        listener().begin(len(queries))
        for start in range(0, len(queries), _QUERIES_PER_ROUND):
            position, allowed = (
                np.arange(start, min(start + _QUERIES_PER_ROUND, len(queries))),
                planner.ENGINES,
            )
            plan, engine = self._engine_for(allowed, len(queries) - start, len(position), job)
            self._run(engine, position, queries[start : start + len(position)], job)
            while job.declined:
                position, job.declined = np.sort(np.concatenate(job.declined)), []
                allowed = allowed[allowed.index(plan.engine) + 1 :]
                plan, engine = self._engine_for(allowed, len(position), len(position), job)
                self._run(engine, position, queries[position], job)

    def _engine_for(
        self, allowed: tuple[str, ...], coming: int, now: int, job: _Job
    ) -> tuple[planner.Plan, Engine]:
        """Plan again whenever the queries have doubled, so that many small calls earn an index too.

        Two threads may both build one; that wastes a little time, and needs no lock to survive a fork.
        """
        asked = self._asked.get(allowed, 0)
        self._asked[allowed], expected = asked + now, asked + coming
        known = self._planned.get(allowed)
        if known is None or expected > 2 * known[2]:
            if self._forced in allowed and planner.can_serve(self._forced, self.points):
                plan = planner.Plan(
                    self._forced, planner.size_for(self._forced, self.points, expected)
                )
            else:
                plan = planner.choose(self.points, expected, job.reach, allowed)
            if (
                known
                and known[0].engine == plan.engine
                and plan.size / 2 <= known[0].size <= plan.size * 2
            ):
                known = *known[:2], expected
            else:
                known = plan, planner.build(plan, self.points, job.threads), expected
            self._planned[allowed] = known
        return known[:2]

    def _run(self, engine: Engine, position: Ints, queries: Floats, job: _Job) -> None:
        order = engine.arrange(queries, job.threads)
        if order is not None:
            position = position[order]
        chunk = min(
            engine.chunk_size(job.reach), max(1, _CELLS_PER_CHUNK // max(job.room, job.cells))
        )
        if len(position) > chunk:
            # An equal number of equal chunks for each thread.
            chunk = -(-len(position) // (-(-len(position) // (chunk * job.threads)) * job.threads))
        run_chunks(
            lambda start, stop: self._answer(engine, position[start:stop], job.room, job),
            len(position),
            chunk,
            job.threads,
        )

    def _answer(self, engine: Engine, position: Ints, room: int, job: _Job) -> None:
        most = max(1, 4 * _CELLS_PER_CHUNK // room)
        if len(position) > most:
            for start in range(0, len(position), most):
                self._answer(engine, position[start : start + most], max(room, job.room), job)
            return
        found = engine.find(job.queries.take(position, axis=0), job.reach, room)
        if found.stop.min() < 0:
            if (too_coarse := position[found.stop == TOO_COARSE]).size:
                job.declined.append(too_coarse)
            if (cramped := position[found.stop == NO_ROOM]).size:
                if 8 * len(cramped) > len(position):
                    job.room = max(job.room, 2 * room)
                self._answer(engine, cramped, 4 * room, job)
            answered = found.stop >= 0
            position, found = (
                position[answered],
                found._replace(start=found.start[answered], stop=found.stop[answered]),
            )
        if len(position):
            job.consume(Batch(position, rank_lists(found, self.groups, job.reach)))
            listener().advance(len(position))


def rank_lists(found: Neighborhoods, groups: Groups, reach: Reach) -> Neighborhoods:
    """Sort measured candidates, which must hold no NaN, and cut them to the reach."""
    ranked = Neighborhoods(
        found.start,
        np.empty_like(found.stop),
        np.empty_like(found.point),
        np.empty_like(found.distance),
    )
    rank(
        found,
        groups,
        reach,
        ranked,
        np.empty(2 * int((found.stop - found.start).max()) + 2, np.int32),
    )
    return ranked
