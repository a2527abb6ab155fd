"""The scan engine, for many columns under Euclidean or Manhattan distance."""

from functools import partial

import numpy as np

from nearkin._kernels.neighborhoods import Part
from nearkin._kernels.pool import LANES
from nearkin._kernels.rank import Reach
from nearkin._kernels.scan_search import MOST_STAGES, Group, scan_for
from nearkin._kernels.scan_tile import TILE, pack_blocks
from nearkin._runtime.arrays import Floats, Ints
from nearkin._runtime.threads import run_rows
from nearkin._search.cells import build_cells, build_one_cell, nearest_centers, pack_centers
from nearkin._search.costs import scan_query_time
from nearkin._search.engine import Prepared, empty_lists
from nearkin._search.points import Points, bin_rows
from nearkin._search.rounding import Rounder, empty_blocks, in_order
from nearkin._search.screen import ScreenEngine

# The bytes of a group's queries, which must stay in the cache beside a strip of rows.
_GROUP_BYTES = 200_000
# One cell is met in long strips, so its queries need not stay in the cache.
_WITH_ONE_CELL = 1024


class ScanEngine(ScreenEngine):
    _error = 2.0**-22  # only the conversion of a key to float32 rounds

    def __init__(self, points: Points, cells: int | None, threads: int) -> None:
        """With no count of `cells`, the index is the quickest to build, and skips nothing."""
        super().__init__(points)
        self._rounder = Rounder(points, has_stages=cells is not None)
        self._scale = self._rounder.scale
        if cells is not None:
            self._cells = build_cells(points, self._rounder, cells, threads)
        else:
            self._cells = build_one_cell(points, self._rounder, threads)
        self._count = points.counts_of(self._cells.point)
        self._work = np.array([len(points)], float)
        if len(self._cells.centers) == 1:
            self.most_together = _WITH_ONE_CELL
        else:
            in_cache = _GROUP_BYTES // (2 * self._rounder.width)
            self.most_together = max(8 * TILE, min(64 * TILE, in_cache))

    def arrange(self, queries: Floats, threads: int) -> Ints | None:
        centers = self._cells.centers
        if len(queries) <= TILE or len(centers) == 1:
            return None
        home, blocks = np.empty(len(queries), np.int32), pack_centers(centers.view(np.int16))

        def find_homes(start: int, stop: int) -> None:
            home[start:stop] = nearest_centers(
                self._rounder.round(queries[start:stop], 1).pairs, blocks, 1
            )

        run_rows(find_homes, len(queries), self._rounder.width * (1 + len(blocks)), threads)
        return bin_rows(home, len(centers))[1]

    def nanoseconds(self, reach: Reach, together: int) -> float:
        return scan_query_time(self.points, self.keys_per_query, len(self._cells.centers), reach.k)

    def prepare(self, queries: Floats, reach: Reach, room: int, part: Part) -> Prepared:
        rounded, members = self._rounder.empty(len(queries) + 1), in_order(len(queries) + 1)
        padded = len(members)
        found = empty_lists(len(queries), len(queries) * (2 * room + 4 * LANES))
        blocks = empty_blocks(padded // LANES, rounded)
        slot = found.point.reshape(len(queries), -1)
        group = Group(
            rounded,
            blocks,
            self._rounder.empty_tails(blocks),
            home=np.empty(padded, np.int32),
            to_center=np.empty((len(self._cells.centers), padded), np.float32),
            counts=np.empty((2, padded), np.int32),
            floor=np.empty(padded, np.int32),
            stage_floor=np.empty(padded * MOST_STAGES, np.int32),
            limits=np.empty((2, padded), np.float32),
            active=np.empty(padded + LANES, np.uint32),
            first_stage=np.empty(padded + LANES, np.int32),
            key=np.empty(slot.shape, np.float32),
            slot=slot,
        )
        steps = [
            self._rounder.rounding(queries, rounded),
            partial(pack_blocks, rounded, members, blocks),
            *self._rounder.measuring_tails(blocks, group.tails),
            partial(
                scan_for(self.points.norm), self._cells, group, self._quota(reach), found, part
            ),
            self._confirming(queries, found),
        ]
        return Prepared(found, steps)
