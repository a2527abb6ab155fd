"""Search by the arc between places on a sphere."""

import math
import warnings
from typing import Any

from nearkin._kernels.sphere import LARGEST_ANGLE
from nearkin._runtime.arrays import Floats
from nearkin._search.index import Index
from nearkin._search.metric import Metric
from nearkin.errors import NearkinError, NearkinWarning


class HaversineSearch(Index):
    """An index that checks that its rows and queries are in radians."""

    def __init__(self, rows: Floats, n_jobs: int | None) -> None:
        _check_radians(rows)
        super().__init__(rows, Metric(on_sphere=True), n_jobs)

    def search(self, queries: Floats, *arguments: Any, **options: Any) -> None:
        _check_radians(queries)
        super().search(queries, *arguments, **options)


def _check_radians(rows: Floats) -> None:
    largest = max(rows.max(initial=0.0), -rows.min(initial=0.0))
    if largest > LARGEST_ANGLE:
        raise NearkinError(f"X has an angle of {largest:g}. Haversine needs radians.")
    if largest > 2 * math.pi:
        warnings.warn(
            f"X has an angle of {largest:g}, which looks like degrees. Haversine needs radians: "
            "pass np.radians(X).",
            NearkinWarning,
            stacklevel=2,
        )
