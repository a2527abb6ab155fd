"""What the tree and the scan have in common: a cheap screen, then the reference distance."""

import math
from functools import partial

from nearkin._kernels.confirm import confirm_for
from nearkin._kernels.neighborhoods import Neighborhoods
from nearkin._kernels.pool import Quota
from nearkin._kernels.rank import Reach
from nearkin._runtime.arrays import Floats, Ints
from nearkin._search.engine import Engine
from nearkin._search.placed import confirming_placed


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
        # The last factor covers rounding the limit itself.
        stretch = (1.0 + reach.tolerance) * (1.0 + self._error) / (1.0 - self._error) * (1.0 + 1e-6)
        likely = math.ceil(reach.k * len(points) / points.rows) if reach.counts_rows else reach.k
        count = self._count if reach.counts_rows else self._count[:0]
        return Quota(
            reach.k,
            reach.radius * self._scale,
            stretch,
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
