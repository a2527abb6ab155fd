"""The skim engine, for queries too few or rows too few to repay an index."""

from functools import partial

import numpy as np

from nearkin._kernels.neighborhoods import Part
from nearkin._kernels.rank import Reach
from nearkin._kernels.skim import skim_bytes, skim_for
from nearkin._kernels.tree_keys import relative_error
from nearkin._runtime.arrays import Floats
from nearkin._search.costs import SKIMMED_TOGETHER, fewest_skimmed, skim_query_time
from nearkin._search.engine import Prepared, empty_lists
from nearkin._search.points import Points
from nearkin._search.screen import ScreenEngine, frame_for


class SkimEngine(ScreenEngine):
    _scale = 1.0

    def __init__(self, points: Points) -> None:
        super().__init__(points)
        self._frame = frame_for(points, np.empty(0), self._scale)
        self._count = points.counts_of(slice(None))
        self._error = relative_error(points.norm, points.columns)
        self._work = np.empty(0)

    def fewest_together(self, reach: Reach) -> int:
        return fewest_skimmed(len(self.points), reach.k)

    def nanoseconds(self, reach: Reach, together: int) -> float:
        points = self.points
        return skim_query_time(points.values, points.norm, reach.k, together, points.has_categories)

    def prepare(self, queries: Floats, reach: Reach, room: int, part: Part) -> Prepared:
        points, together = self.points, min(len(queries), SKIMMED_TOGETHER)
        found = empty_lists(len(queries), (len(queries) + 2) * room)
        arena = np.empty(skim_bytes(together, points.columns, 2 * room), np.uint8)
        frame = self._frame._replace(center=np.empty(points.columns))
        skim = skim_for(points.norm, points.has_categories)
        search = partial(
            skim,
            points.values,
            frame,
            queries,
            self._quota(reach),
            2 * room,
            together,
            found,
            part,
            arena,
        )
        return Prepared(found, [search, self._confirming(queries, found)])
