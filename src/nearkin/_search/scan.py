"""The scan engine, for many columns under Euclidean or Manhattan distance."""

import math

import numpy as np

from nearkin._kernels import scan_tile
from nearkin._kernels.distance import EUCLIDEAN, MANHATTAN
from nearkin._kernels.neighborhoods import Neighborhoods
from nearkin._kernels.pool import LANES
from nearkin._kernels.rank import Reach
from nearkin._kernels.scan_search import Cells, Group, scan_for
from nearkin._kernels.scan_tile import LONGEST, TILE, Grid, Rounded
from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._runtime.threads import run_rows
from nearkin._search.engine import empty_lists
from nearkin._search.points import Points, bin_rows, spaced_sample
from nearkin._search.screen import ScreenEngine

# The grid reaches this many times as far as all but one row in a hundred; the rest are outliers.
_HEADROOM = 3.0
_SAMPLED_PER_CELL = 12
_GROUP = 192


class ScanEngine(ScreenEngine):
    _error = 2.0**-22  # only the conversion of a key to float32 rounds

    def __init__(self, points: Points, cells: int, threads: int) -> None:
        super().__init__(points)
        lengths = np.sort(self._lengths(points.sample(256), power=2.0))
        length = min(max(lengths[len(lengths) * 99 // 100], points.extent), 1e6 * points.extent)
        self._scale = LONGEST / (_HEADROOM * length)
        self._grid = _grid_for(points, self._scale)
        self._width = int(self._grid.place[-1]) if points.has_categories else points.columns
        rounded = self._round(points.values, threads)
        centers = _choose_centers(rounded.pairs, cells, threads)
        self._center_blocks = _pack_centers(centers)
        self._cells = self._fill_cells(rounded, centers, threads)
        self._count = points.counts_of(self._cells.point)
        self.keys_per_query = float(len(points))

    def _lengths(self, rows: Floats, power: float) -> Floats:
        """Distances from the grid's centre, before scaling."""
        gaps = self.points.gaps_from_middle(rows) / self.points.extent
        gaps[:, self.points.terms.cap < np.inf] *= _hot(self.points)
        with np.errstate(over="ignore"):
            return np.linalg.norm(gaps, power, axis=1) * self.points.extent

    def _round(self, rows: Floats, threads: int, spare: int = 0) -> Rounded:
        count = len(rows) + spare
        places = np.zeros((count, self._width + self._width % 2), np.int16)
        size, residual = np.zeros(count, np.int32), np.zeros(count, np.float32)
        round_rows = scan_tile.round_for(self.points.norm)
        run_rows(
            lambda a, b: round_rows(rows[a:b], self._grid, places[a:b], size[a:b], residual[a:b]),
            len(rows),
            self._width,
            threads,
        )
        return Rounded(places.view(np.int32), size, residual)

    def _fill_cells(self, rounded: Rounded, centers: Ints, threads: int) -> Cells:
        norm, places = self.points.norm, rounded.pairs.view(np.int16)
        cell = _assign(rounded.pairs, self._center_blocks, threads)
        radius = np.empty(len(cell), np.float32)
        run_rows(
            lambda a, b: scan_tile.measure_radii(
                norm, places[a:b], centers, cell[a:b], radius[a:b]
            ),
            len(cell),
            self._width,
            threads,
        )
        is_outlier = rounded.residual == np.inf
        outlier = np.flatnonzero(is_outlier).astype(np.int32)
        # Squares that overflow must not make an outlier seem farther than it is.
        length = np.minimum(
            self._lengths(self.points.values[outlier], self.points.terms.power) * self._scale, 1e100
        )
        cell[outlier] = len(centers)
        start, point = _lay_out(cell, radius, len(centers))
        blocks = _empty_blocks(start[-1], rounded)
        run_rows(
            lambda a, b: scan_tile.pack_blocks(rounded, point[a * LANES : b * LANES], blocks[a:b]),
            len(blocks),
            LANES * self._width,
            threads,
        )
        block_radius = _outermost(radius[point[::LANES]])
        sizes = (centers if norm == MANHATTAN else centers.astype(np.int32) ** 2).sum(
            axis=1, dtype=np.int32
        )
        residual = float(rounded.residual.max(where=~is_outlier, initial=0.0))
        by_length = np.argsort(length)
        return Cells(
            centers.view(np.int32),
            sizes,
            start,
            blocks,
            block_radius,
            point,
            residual,
            outlier[by_length],
            length[by_length],
        )

    def arrange(self, queries: Floats, threads: int) -> Ints | None:
        if len(queries) <= TILE:
            return None
        home = np.empty(len(queries), np.int32)

        def find_homes(start: int, stop: int) -> None:
            home[start:stop] = _assign(
                self._round(queries[start:stop], 1).pairs, self._center_blocks, 1
            )

        run_rows(find_homes, len(queries), self._width * (1 + len(self._center_blocks)), threads)
        return bin_rows(home, len(self._cells.centers))[1]

    def chunk_size(self, reach: Reach) -> int:
        return max(2 * TILE, min(_GROUP, int(5e9 / (self.keys_per_query * self._width))))

    def find(self, queries: Floats, reach: Reach, room: int) -> Neighborhoods:
        cells, count = self._cells, len(queries)
        padded = (count // LANES + 1) * LANES
        rounded = self._round(queries, 1, spare=1)
        home = np.full(padded, -1, np.int32)
        home[:count] = _assign(rounded.pairs[:count], self._center_blocks, 1)
        found = empty_lists(count, count * (2 * room + 4 * LANES))
        group = Group(
            rounded,
            _pack(rounded, padded),
            home,
            self._lengths(queries if len(cells.outlier) else queries[:0], self.points.terms.power)
            * self._scale,
            to_center=np.empty((len(cells.centers), padded), np.float32),
            counts=np.empty((2, padded), np.int32),
            floor=np.empty(padded, np.int32),
            limits=np.empty((2, padded), np.float32),
            active=np.empty(padded + LANES, np.uint32),
            scores=np.empty(TILE * LANES, np.int32),
            key=np.empty(len(found.point), np.float32),
        )
        self.keys_per_query = (
            1 + scan_for(self.points.norm)(cells, group, self._quota(reach), found) / count
        )
        return self._measure(queries, found)


def _hot(points: Points) -> float:
    """Two different levels, each with this value in its own place, are 1 apart."""
    return math.sqrt(0.5) if points.norm == EUCLIDEAN else 0.5


def _grid_for(points: Points, scale: float) -> Grid:
    factor = points.terms.weight * scale
    if not points.has_categories:
        return Grid(points.middle, factor, np.empty(0, np.int64))
    factor[points.levels > 0] *= _hot(points)
    return Grid(points.middle, factor, np.cumsum([0, *points.levels + 1], dtype=np.int64))


def _empty_blocks(count: int, rounded: Rounded) -> Ints:
    """Aligned so that no line of a block straddles two lines of the cache."""
    size = count * (rounded.pairs.shape[1] + 1) * LANES
    room = np.empty(size + LANES, np.int32)
    skip = -room.ctypes.data // 4 % LANES
    return room[skip : skip + size].reshape(count, rounded.pairs.shape[1] + 1, LANES)


def _pack(rounded: Rounded, slots: int) -> Ints:
    members = np.arange(slots, dtype=np.int32)
    members[len(rounded.size) :] = -1
    blocks = _empty_blocks(slots // LANES, rounded)
    scan_tile.pack_blocks(rounded, members, blocks)
    return blocks


def _pack_centers(centers: Ints) -> Ints:
    squares = (centers.astype(np.int32) ** 2).sum(axis=1, dtype=np.int32)
    rounded = Rounded(centers.view(np.int32), squares, np.empty(0, np.float32))
    return _pack(rounded, -(-len(centers) // LANES) * LANES)


def _assign(pairs: Ints, center_blocks: Ints, threads: int) -> Ints:
    cell = np.empty(len(pairs), np.int32)
    run_rows(
        lambda a, b: scan_tile.nearest_centers(
            pairs[a:b], center_blocks, cell[a:b], np.empty(TILE * LANES, np.int32)
        ),
        len(pairs),
        center_blocks.size / LANES,
        threads,
    )
    return cell


def _choose_centers(pairs: Ints, cells: int, threads: int) -> Ints:
    """One round of k-means on a sample; int16."""
    sample = pairs[spaced_sample(len(pairs), cells * _SAMPLED_PER_CELL)]
    seeds = sample[spaced_sample(len(sample), cells)].view(np.int16)
    cell = _assign(sample, _pack_centers(seeds), threads)
    sums = np.zeros(seeds.shape)
    scan_tile.sum_cells(sample.view(np.int16), cell, sums)
    members = np.bincount(cell, minlength=len(seeds))
    # Cutting toward zero keeps a mean no longer than the longest row.
    return (sums[members > 0] / members[members > 0, None]).astype(np.int16)


def _lay_out(cell: Ints, radius: Array, cells: int) -> tuple[Ints, Ints]:
    """Each cell's first block, and the point in each slot: outermost first, -1 where empty."""
    keys = cell.astype(np.uint64) << np.uint64(48)
    keys |= (~radius.view(np.uint32) >> np.uint32(15)).astype(np.uint64) << np.uint64(31)
    keys |= np.arange(len(cell), dtype=np.uint64)
    keys.sort()
    sizes = np.bincount(cell, minlength=cells)[:cells]
    start = np.cumsum([0, *(-(-sizes // LANES))], dtype=np.int64)
    kept = int(sizes.sum())
    slots = np.arange(kept) + np.repeat(start[:-1] * LANES - (np.cumsum(sizes) - sizes), sizes)
    point = np.full(start[-1] * LANES, -1, np.int32)
    point[slots] = keys[:kept] & np.uint64(0x7FFFFFFF)
    return start, point


def _outermost(first_radius: Array) -> Array:
    """A bound on the radii of each block and those after it in its cell.

    Rows were sorted on their radii's leading bits, so the rest are filled with ones.
    """
    return (first_radius.view(np.uint32) | np.uint32(0x7FFF)).view(np.float32)
