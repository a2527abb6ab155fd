"""What the skim, the tree and the scan have in common: a cheap screen, then the reference distance."""

import math
from functools import partial

import numpy as np

from nearkin._kernels.confirm import confirm_for
from nearkin._kernels.neighborhoods import Neighborhoods
from nearkin._kernels.pool import Quota, stretch_for
from nearkin._kernels.rank import Reach
from nearkin._kernels.tree_build import Frame
from nearkin._runtime.arrays import Floats, Ints
from nearkin._search.engine import Engine
from nearkin._search.placed import confirming_placed
from nearkin._search.points import Points


class ScreenEngine(Engine):
    _work: Floats  # one cell, which the kernel overwrites
    _scale: float  # screen units per unit of distance
    _error: float  # the keys' relative error
    _count: Ints  # the rows behind each slot

    @property
    def keys_per_query(self) -> float:
        """The work lately done, which sizes the next chunks."""
        return float(self._work[0])

    def _quota(self, reach: Reach) -> Quota:
        points = self.points
        likely = math.ceil(reach.k * len(points) / points.rows) if reach.counts_rows else reach.k
        count = self._count if reach.counts_rows else self._count[:0]
        return Quota(
            reach.k,
            reach.radius * self._scale,
            stretch_for(reach.tolerance, self._error),
            min(likely, len(points) + 1),
            count,
            self._work,
        )

    def _confirming(self, queries: Floats, found: Neighborhoods) -> partial[None]:
        points = self.points
        if points.metric.placing is not None:
            return confirming_placed(points, queries, found)
        return partial(
            confirm_for(points.norm, points.is_weighted),
            points.terms,
            points.values,
            queries,
            found,
        )


def frame_for(points: Points, center: Floats, scale: float) -> Frame:
    factor, cap = points.terms.weight * scale, np.full(points.columns, np.inf, np.float32)
    for column in points.categories:
        # Codes stay exact under a power of two, and any two lie at least the cap apart.
        cap[column] = factor[column]
        factor[column] = 2.0 ** (math.frexp(factor[column])[1] + 1)
    return Frame(center, factor, cap)
