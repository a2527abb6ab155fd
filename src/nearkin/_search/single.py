"""The quick path for one query at a time: the ordinary kernel calls, set up once and replayed."""

import numpy as np

from nearkin._kernels.rank import Reach
from nearkin._runtime.arrays import Floats
from nearkin._runtime.jit import hurried
from nearkin._search.engine import WHOLE
from nearkin._search.index import Index
from nearkin._search.job import first_room, ranking

ONLY_QUERY = np.zeros(1, np.int64)
# In nanoseconds. A longer search gains nothing here, and may gain from threads.
_LONGEST = 5e5
_FEWEST_USES, _MOST_USES = 50, 2000


class SingleSearch:
    """For one thread. It serves `uses` queries; a new one then lets the planner think again."""

    def __init__(self, index: Index, reach: Reach, query: Floats, threads: int) -> None:
        self.index = index
        self.uses = min(max(_FEWEST_USES, index.planner.asked.get(0, 0)), _MOST_USES)
        engine = index.planner.engine_for(self.uses, reach, threads, together=1)
        self._query = np.array(query, np.float64)
        self._found, steps = engine.prepare(
            self._query, reach, 4 * first_room(index.points, reach), WHOLE
        )
        self.lists, rank = ranking(self._found, index.groups, reach, len(self._found.point))
        self._steps = [hurried(step) for step in (*steps, rank)]
        self._is_quick = engine.nanoseconds(reach, 1) < _LONGEST

    def find(self, query: Floats) -> bool:
        """Fill `lists` for a query of shape (1, columns); False if it needs the ordinary path."""
        self.uses -= 1
        if not self._is_quick:
            return False
        self._query[...] = query
        for step in self._steps:
            step()
        return self._found.stop[0] >= 0
