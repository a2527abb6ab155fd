"""The grid on which the scan rounds rows to 16-bit integers."""

import math
from functools import partial

import numpy as np

from nearkin._kernels.distance import EUCLIDEAN
from nearkin._kernels.pool import LANES
from nearkin._kernels.scan_tile import LONGEST, Grid, Rounded, round_for
from nearkin._runtime.arrays import Floats, Ints
from nearkin._runtime.threads import run_rows
from nearkin._search.points import Points

# The grid reaches this many times as far as all but one row in a hundred; the rest are outliers.
_HEADROOM = 3.0


class Rounder:
    def __init__(self, points: Points) -> None:
        self._points, self.width = points, points.scan_width
        # Two different levels, each with this value in its own place, are 1 apart.
        self._hot = np.where(
            points.levels > 0, math.sqrt(0.5) if points.norm == EUCLIDEAN else 0.5, 1.0
        )
        lengths = np.sort(self._lengths(points.sample(256), 2.0))
        length = min(max(lengths[len(lengths) * 99 // 100], points.extent), 1e6 * points.extent)
        self.scale = LONGEST / (_HEADROOM * length)
        places = np.cumsum([0, *points.levels + 1] if points.has_categories else [], dtype=np.int64)
        self.grid = Grid(points.middle, points.terms.weight * self.scale * self._hot, places)

    def _lengths(self, rows: Floats, power: float) -> Floats:
        with np.errstate(over="ignore"):
            gaps = self._points.gaps_from_middle(rows) * (self._hot / self._points.extent)
            return np.linalg.norm(gaps, power, axis=1) * self._points.extent

    def least_lengths(self, rows: Floats) -> Floats:
        """Distances from the grid's centre, in its units. An overflow never makes one seem longer."""
        with np.errstate(over="ignore"):
            return np.minimum(self._lengths(rows, self._points.terms.power) * self.scale, 1e100)

    def empty(self, rows: int) -> Rounded:
        pairs = np.zeros((rows, (self.width + 1) // 2), np.int32)
        return Rounded(
            pairs, np.zeros(rows, np.int32), np.zeros(rows, np.float32), np.zeros(rows, np.float32)
        )

    def rounding(self, rows: Floats, rounded: Rounded) -> partial[None]:
        return partial(
            round_for(self._points.norm), rows, self.grid, rounded.pairs.view(np.int16), rounded
        )

    def round(self, rows: Floats, threads: int) -> Rounded:
        rounded = self.empty(len(rows))

        def round_part(start: int, stop: int) -> None:
            self.rounding(rows[start:stop], Rounded(*(array[start:stop] for array in rounded)))()

        run_rows(round_part, len(rows), self.width + 8, threads)
        return rounded


def empty_blocks(count: int, rounded: Rounded) -> Ints:
    """Aligned so that no line of a block straddles two lines of the cache."""
    lines = rounded.pairs.shape[1] + 1
    room = np.empty((count * lines + 1) * LANES, np.int32)
    skip = -room.__array_interface__["data"][0] // 4 % LANES
    return room[skip : skip + count * lines * LANES].reshape(count, lines, LANES)


def in_order(rows: int) -> Ints:
    """The members of blocks that hold so many rows as they come."""
    members = np.arange(-(-rows // LANES) * LANES, dtype=np.int32)
    members[rows:] = -1
    return members
