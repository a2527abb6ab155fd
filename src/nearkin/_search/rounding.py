"""The grid on which the scan rounds rows to 16-bit integers."""

import math
from functools import partial

import numpy as np

from nearkin._kernels.distance import EUCLIDEAN
from nearkin._kernels.pool import LANES
from nearkin._kernels.scan_round import LONGEST, ROTATIONS, Grid, Rounded, round_for
from nearkin._kernels.scan_search import Stages
from nearkin._kernels.scan_tile import measure_tails
from nearkin._runtime.arrays import Floats, Ints, aligned_empty
from nearkin._runtime.threads import run_rows
from nearkin._search.points import Points

# The grid reaches this many times as far as all but the longest of a sample; the rest are outliers.
_HEADROOM = 3.0
# Stretching it any farther would leave too few steps for the ordinary rows.
_MOST_OVER_MEDIAN = 20.0
# A tile may stop once it has met these shares of the variation, if that saves this many pairs.
_STAGE_SHARES, _LEAST_SAVING = (0.3, 0.45, 0.6, 0.75, 0.88), 12
_SAMPLE = 128


class Rounder:
    """Keeps none of the points, whose placed rows must be free to go."""

    def __init__(self, points: Points, has_stages: bool) -> None:
        self._norm, self.width = points.norm, points.scan_width
        # Two different levels, each with this value in its own place, are 1 apart.
        self._hot = np.where(
            points.levels > 0, math.sqrt(0.5) if points.norm == EUCLIDEAN else 0.5, 1.0
        )
        sample = points.sample(_SAMPLE)
        lengths = np.sort(self._lengths(points, sample, 2.0))
        length = min(
            lengths[len(lengths) * 985 // 1000], _MOST_OVER_MEDIAN * lengths[len(lengths) // 2]
        )
        length = min(max(length, points.extent), 1e6 * points.extent)
        self.scale = LONGEST / (_HEADROOM * length)
        places = np.empty(0, np.int64)
        if points.has_categories:
            places = np.cumsum([0, *points.levels + 1], dtype=np.int64)
        self.grid = Grid(
            points.middle,
            points.terms.weight * self.scale * self._hot,
            places,
            np.empty(0, np.uint32),
        )
        self.stages = Stages(np.empty(0, np.int64), np.empty(0))
        if has_stages and self.width > 4 * _LEAST_SAVING:
            self._plan_stages(sample, points.has_categories)

    def _variation(self, sample: Floats) -> tuple[Ints, Floats]:
        """The places, most varied first, and the share of the variation up to each pair."""
        places = self.round(sample, 1).pairs.view(np.int16)
        gaps = np.abs(places[1:] - places[:-1].astype(np.float32))
        variation = (gaps * gaps if self._norm == EUCLIDEAN else gaps).sum(axis=0) + 1.0
        order = np.argsort(-variation)
        return order, np.cumsum(variation[order], dtype=np.float64)[1::2] / variation.sum()

    def _plan_stages(self, sample: Floats, has_categories: bool) -> None:
        order, share = self._variation(sample)
        if self._norm == EUCLIDEAN and not has_categories:
            # Where adjacent columns are alike, as in images and signals, rotating them pays.
            for size in ROTATIONS:
                before, self.grid = self.grid, self.grid._replace(rotated=size)
                rotated = self._variation(sample)
                if rotated[1].mean() <= 1.02 * share.mean():
                    self.grid = before
                    break
                order, share = rotated
        end = np.unique(np.searchsorted(share, _STAGE_SHARES) // 4 * 4 + 4)
        end = end[end + _LEAST_SAVING <= len(share)]
        self.grid = self.grid._replace(order=order.astype(np.uint32))
        self.stages = Stages(end, share[end - 1])

    def empty_tails(self, blocks: Ints) -> Ints:
        return np.empty((len(blocks), len(self.stages.end), LANES), np.int32)

    def measuring_tails(self, blocks: Ints, tails: Ints) -> list[partial[None]]:
        call = partial(measure_tails, self._norm, blocks, self.stages.end, tails)
        return [call] if len(self.stages.end) else []

    def _lengths(self, points: Points, rows: Floats, power: float) -> Floats:
        gaps = points.gaps_from_middle(rows)
        with np.errstate(over="ignore"):
            gaps *= self._hot / points.extent
            sizes = np.sqrt(np.einsum("rc,rc->r", gaps, gaps)) if power == 2.0 else gaps.sum(axis=1)
            return sizes * points.extent

    def least_lengths(self, points: Points, rows: Floats) -> Floats:
        """Distances from the grid's centre, in its units. An overflow never makes one seem longer."""
        with np.errstate(over="ignore"):
            return np.minimum(self._lengths(points, rows, points.terms.power) * self.scale, 1e100)

    def empty(self, rows: int) -> Rounded:
        pairs = np.zeros((rows, (self.width + 1) // 2), np.int32)
        return Rounded(
            pairs, np.zeros(rows, np.int32), np.zeros(rows, np.float32), np.zeros(rows, np.float32)
        )

    def rounding(self, rows: Floats, rounded: Rounded) -> partial[None]:
        places = rounded.pairs.view(np.int16)
        scratch = np.zeros(places.shape[1], np.int16)
        return partial(round_for(self._norm), rows, self.grid, places, rounded, scratch)

    def round(self, rows: Floats, threads: int) -> Rounded:
        rounded = self.empty(len(rows))

        def round_part(start: int, stop: int) -> None:
            self.rounding(rows[start:stop], Rounded(*(array[start:stop] for array in rounded)))()

        run_rows(round_part, len(rows), self.width + 8, threads)
        return rounded


def empty_blocks(count: int, rounded: Rounded) -> Ints:
    """Aligned so that no line of a block straddles two lines of the cache."""
    return aligned_empty((count, rounded.pairs.shape[1] + 1, LANES), np.int32, 64)


def in_order(rows: int) -> Ints:
    """The members of blocks that hold so many rows as they come."""
    members = np.arange(-(-rows // LANES) * LANES, dtype=np.int32)
    members[rows:] = -1
    return members
