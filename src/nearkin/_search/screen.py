"""What the tree and the scan have in common: a cheap screen, then the reference distance."""

import math

from nearkin._kernels.distance import measure_for
from nearkin._kernels.neighborhoods import Neighborhoods
from nearkin._kernels.pool import Quota
from nearkin._kernels.rank import Reach
from nearkin._runtime.arrays import Floats, Ints
from nearkin._search.engine import Engine


class ScreenEngine(Engine):
    keys_per_query: float  # the work lately done, which sizes the next chunks
    _scale: float  # screen units per unit of distance
    _error: float  # the keys' relative error
    _count: Ints  # the rows behind each slot

    def _quota(self, reach: Reach) -> Quota:
        points = self.points
        # The last factor covers rounding the limit itself.
        stretch = (1.0 + reach.tolerance) * (1.0 + self._error) / (1.0 - self._error) * (1.0 + 1e-6)
        likely = math.ceil(reach.k * len(points) / points.rows) if reach.counts_rows else reach.k
        count = self._count if reach.counts_rows else self._count[:0]
        return Quota(
            reach.k, reach.radius * self._scale, stretch, min(likely, len(points) + 1), count
        )

    def _measure(self, queries: Floats, found: Neighborhoods) -> Neighborhoods:
        points = self.points
        measure_for(points.norm, points.is_weighted)(points.terms, points.values, queries, found)
        return found
