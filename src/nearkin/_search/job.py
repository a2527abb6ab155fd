"""One search: hands queries to an engine, chunk by chunk, until each has its neighbourhood."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from nearkin._kernels.neighborhoods import NO_ROOM, TOO_COARSE, Groups, Neighborhoods, Part
from nearkin._kernels.rank import Reach, rank
from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._runtime.progress import listener
from nearkin._runtime.threads import run_chunks
from nearkin._search.engine import WHOLE, Engine
from nearkin._search.groups import entries_of
from nearkin._search.points import Points

# The entries, and the consumer's cells, that one chunk may hold.
_CELLS_PER_CHUNK = 300_000
# In nanoseconds: a chunk short enough for Ctrl-C to feel quick, and work that repays a thread.
_LONGEST_CHUNK, _WORTH_A_THREAD = 1e8, 1.5e5


class Batch(NamedTuple):
    """Some of the queries, in no set order, and their ranked neighbourhoods."""

    position: Ints  # int64: where each stands among the queries
    lists: Neighborhoods


class Job:
    def __init__(
        self,
        points: Points,
        reach: Reach,
        consume: Callable[[Batch], object],
        threads: int,
        cells: int,
    ) -> None:
        self._reach, self._consume = reach, consume
        self._groups, self._threads, self._cells = points.groups, threads, cells
        self._room = first_room(points, reach)
        self._declined: list[Ints] = []

    def run(self, engine: Engine, position: Ints, queries: Array) -> Ints | None:
        """Answer contiguous float queries; returns the positions of those that need a finer engine."""
        order = engine.arrange(queries, self._threads)
        # A radius search asks for more rows than there are, and finds about as many as it has room for.
        likely = self._reach._replace(k=min(self._reach.k, self._room))
        each = engine.nanoseconds(likely, len(position)) + self._cells
        threads = max(1, min(self._threads, int(each * len(position) / _WORTH_A_THREAD)))
        parts = max(1, min(threads, -(-engine.fewest_together(likely) * threads // len(position))))
        most = min(
            engine.most_together,
            _LONGEST_CHUNK * parts / each,
            _CELLS_PER_CHUNK / max(self._room, self._cells, queries.shape[1] // 2),
        )
        # An equal number of equal chunks for each thread.
        chunks = math.ceil(len(position) / (max(most, 1.0) * (threads // parts))) * (
            threads // parts
        )

        def answer(start: int, stop: int) -> None:
            if order is None:
                at, some = position[start:stop], queries[start:stop]
            else:
                at, some = position[order[start:stop]], queries.take(order[start:stop], axis=0)
            self._answer(engine, at, np.require(some, np.float64, "W"), self._room, parts)

        run_chunks(answer, len(position), -(-len(position) // chunks), threads // parts)
        declined, self._declined = self._declined, []
        return np.sort(np.concatenate(declined)) if declined else None

    def _answer(
        self, engine: Engine, position: Ints, queries: Floats, room: int, parts: int
    ) -> None:
        most = max(1, 4 * _CELLS_PER_CHUNK // room)
        if len(position) > most:
            for start in range(0, len(position), most):
                some = slice(start, start + most)
                self._answer(engine, position[some], queries[some], room, parts)
            return
        found = self._find(engine, queries, room, parts)
        if found.stop.min() < 0:
            if (too_coarse := position[found.stop == TOO_COARSE]).size:
                self._declined.append(too_coarse)
            if (cramped := np.flatnonzero(found.stop == NO_ROOM)).size:
                if 8 * len(cramped) > len(position):
                    self._room = max(self._room, 2 * room)
                self._answer(engine, position[cramped], queries[cramped], 4 * room, parts)
            answered = found.stop >= 0
            position = position[answered]
            found = found._replace(start=found.start[answered], stop=found.stop[answered])
        if len(position):
            self._consume(Batch(position, rank_lists(found, self._groups, self._reach)))
            listener().advance(len(position))

    def _find(self, engine: Engine, queries: Floats, room: int, parts: int) -> Neighborhoods:
        if parts == 1:
            return engine.prepare(queries, self._reach, room, WHOLE).run()
        searches = [
            engine.prepare(queries, self._reach, room, Part(number, parts))
            for number in range(parts)
        ]
        run_chunks(lambda number, _: searches[number].run(), parts, 1, parts)
        return _join([search.found for search in searches])


def first_room(points: Points, reach: Reach) -> int:
    """The entries a query is given at first; those that need more are searched again."""
    return min(reach.k, len(points)) * 5 // 4 + 8 if reach.radius == math.inf else 32


def _join(parts: list[Neighborhoods]) -> Neighborhoods:
    """Each query's candidates from all the parts, or a reason for which one part failed."""
    stops = np.array([part.stop for part in parts]).T
    starts = np.array([part.start for part in parts]).T
    sizes, failure = np.maximum(stops - starts, 0), stops.min(axis=1)
    offsets = np.arange(len(parts)) * len(parts[0].point)
    entries = entries_of((starts + offsets).ravel(), sizes.ravel())
    point = np.concatenate([part.point for part in parts])[entries]
    distance = np.concatenate([part.distance for part in parts])[entries]
    size = sizes.sum(axis=1)
    stop = size.cumsum()
    return Neighborhoods(stop - size, np.where(failure < 0, failure, stop), point, distance)


def ranking(
    found: Neighborhoods, groups: Groups, reach: Reach, longest: int
) -> tuple[Neighborhoods, partial[None]]:
    """Lists to rank `found` into, and the call that does it, for lists of at most `longest`."""
    stop, point = np.empty(len(found.stop), np.int64), np.empty(len(found.point), np.int32)
    ranked = Neighborhoods(found.start, stop, point, np.empty(len(point)))
    return ranked, partial(rank, found, groups, reach, ranked, np.empty(2 * longest + 2, np.int32))


def rank_lists(found: Neighborhoods, groups: Groups, reach: Reach) -> Neighborhoods:
    """Sort measured candidates, which must hold no NaN, and cut them to the reach."""
    ranked, call = ranking(found, groups, reach, int((found.stop - found.start).max()))
    call()
    return ranked
