"""Building the scan's cells: centres from a sample, and each cell's rows packed outermost first."""

import numpy as np

from nearkin._kernels import scan_cells
from nearkin._kernels.distance import MANHATTAN
from nearkin._kernels.pool import LANES
from nearkin._kernels.scan_round import Rounded
from nearkin._kernels.scan_search import Cells
from nearkin._kernels.scan_tile import MAX_CELLS, TILE, pack_blocks
from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._runtime.threads import run_chunks, run_rows
from nearkin._search.points import Points, bin_rows, spaced_sample
from nearkin._search.rounding import Rounder, empty_blocks, in_order

_SAMPLED_PER_CELL, _CELLS_IN_CACHE = 12, 200_000
_ROWS_TRIED, _CENTERS_TRIED, _APART = 32, 9, 1.6
# Radii are sorted without these bits of their floats: in rings that are under 2% wide.
_RING_BITS = 17


def build_one_cell(points: Points, rounder: Rounder, threads: int) -> Cells:
    """The rows as they come, rounded and packed while they are in the cache. Nothing is skipped."""
    point, center = in_order(len(points)), rounder.empty(1)
    blocks, residuals = empty_blocks(len(point) // LANES, center), [0.0]

    def pack_part(first: int, last: int) -> None:
        slots = slice(first * LANES, last * LANES)
        rounded = rounder.round(points.values[slots], 1)
        members = in_order(len(rounded.size))
        if (residual := rounded.residual.max()) == np.inf:
            outliers = np.flatnonzero(rounded.residual == np.inf)
            members[outliers] = point[slots][outliers] = -1
            residual = np.delete(rounded.residual, outliers).max(initial=0.0)
        residuals.append(float(residual))
        pack_blocks(rounded, members, blocks[first:last])

    run_chunks(
        pack_part, len(blocks), 1 + _CELLS_IN_CACHE // (LANES * (rounder.width + 8)), threads
    )
    return Cells(
        center.pairs,
        center.size,
        np.array([0, len(blocks)]),
        blocks,
        rounder.stages,
        rounder.empty_tails(blocks),
        np.full(len(blocks), np.inf, np.float32),
        point,
        max(residuals),
        *_shortest_first(points, rounder, np.flatnonzero(point[: len(points)] < 0)),
    )


def build_cells(points: Points, rounder: Rounder, count: int, threads: int) -> Cells:
    rounded = rounder.round(points.values, threads)
    centers = _choose_centers(rounded.pairs, min(count, MAX_CELLS), threads)
    center_blocks, places = pack_centers(centers), rounded.pairs.view(np.int16)
    cell, radius = np.empty(len(points), np.int32), np.empty(len(points), np.float32)

    def place_part(start: int, stop: int) -> None:
        part = slice(start, stop)
        cell[part] = nearest_centers(rounded.pairs[part], center_blocks, 1)
        scan_cells.measure_radii(points.norm, places[part], centers, cell[part], radius[part])

    run_rows(place_part, len(points), _assignment_cost(center_blocks), threads)
    is_outlier = rounded.residual == np.inf
    outlier = np.flatnonzero(is_outlier)
    cell[outlier], rounded.residual[outlier] = len(centers), 0.0
    start, point = _lay_out(cell, radius, len(centers))
    blocks = empty_blocks(start[-1], rounded)
    tails = rounder.empty_tails(blocks)

    def pack_part(first: int, last: int) -> None:
        pack_blocks(rounded, point[first * LANES : last * LANES], blocks[first:last])
        for measure in rounder.measuring_tails(blocks[first:last], tails[first:last]):
            measure()

    run_rows(pack_part, len(blocks), LANES * (rounder.width + 8), threads)
    # A block's first row is in the outermost ring of all the rows from there to the cell's end.
    bound = (radius[point[::LANES]].view(np.int32) | ((1 << _RING_BITS) - 1)).view(np.float32)
    sizes = centers.sum(axis=1, dtype=np.int32) if points.norm == MANHATTAN else _squares(centers)
    return Cells(
        centers.view(np.int32),
        sizes,
        start,
        blocks,
        rounder.stages,
        tails,
        bound,
        point,
        float(rounded.residual.max()),
        *_shortest_first(points, rounder, outlier),
    )


def _shortest_first(points: Points, rounder: Rounder, outlier: Ints) -> tuple[Ints, Floats]:
    length = rounder.least_lengths(points, points.values[outlier]) if len(outlier) else np.empty(0)
    order = np.argsort(length)
    return outlier[order].astype(np.int32), length[order]


def pack_centers(centers: Ints) -> Ints:
    """Blocks of int16 centres, for `nearest_centers`."""
    unused = np.empty(0, np.float32)
    rounded = Rounded(centers.view(np.int32), _squares(centers), unused, unused)
    members = in_order(len(centers))
    blocks = empty_blocks(len(members) // LANES, rounded)
    pack_blocks(rounded, members, blocks)
    return blocks


def nearest_centers(pairs: Ints, center_blocks: Ints, threads: int) -> Ints:
    cell = np.empty(len(pairs), np.int32)

    def assign_part(start: int, stop: int) -> None:
        scan_cells.nearest_centers(
            pairs[start:stop], center_blocks, cell[start:stop], np.empty(TILE * LANES, np.int32)
        )

    run_rows(assign_part, len(pairs), _assignment_cost(center_blocks), threads)
    return cell


def _assignment_cost(center_blocks: Ints) -> float:
    return 16 + center_blocks.size / LANES


def _squares(centers: Ints) -> Ints:
    return np.square(centers, dtype=np.int32).sum(axis=1, dtype=np.int32)


def _choose_centers(pairs: Ints, count: int, threads: int) -> Ints:
    """One round of k-means on a sample; int16."""
    sample = pairs.take(spaced_sample(len(pairs), max(count * _SAMPLED_PER_CELL, 64)), axis=0)
    seeds = sample[spaced_sample(len(sample), count)].view(np.int16)
    cell = nearest_centers(sample, pack_centers(seeds), threads)
    sums = np.zeros(seeds.shape)
    scan_cells.sum_cells(sample.view(np.int16), cell, sums)
    members = np.bincount(cell, minlength=len(seeds))
    # Cutting toward zero keeps a mean no longer than the longest row.
    centers = (sums / np.maximum(members, 1)[:, None]).astype(np.int16)
    if len(centers) > 1 and not _are_apart(sample.view(np.int16), cell, centers, members):
        return (sums.sum(axis=0, keepdims=True) / len(sample)).astype(np.int16)
    return centers[members > 0]


def _are_apart(sample: Ints, cell: Ints, centers: Ints, members: Ints) -> bool:
    """Whether rows are enough nearer to their own centres than to others for a cell to be skipped."""
    tried = spaced_sample(len(sample), _ROWS_TRIED)
    rows, size = sample[tried].astype(np.float32), members[cell[tried]]
    # As if the row had not drawn its own centre toward itself.
    own = np.square(rows - centers[cell[tried]]).sum(axis=1) * (size / np.maximum(size - 1, 1)) ** 2
    gaps = rows[:, None] - centers[cell[spaced_sample(len(cell), _CENTERS_TRIED)]]
    typical = np.sort(np.einsum("rcp,rcp->rc", gaps, gaps), axis=1)[:, gaps.shape[1] // 2]
    return bool(((typical > _APART * own) & (size > 1)).mean() > 0.15)


def _lay_out(cell: Ints, radius: Array, count: int) -> tuple[Ints, Ints]:
    """Each cell's first block, and the point in each slot, or -1. Cell `count` is left out."""
    ring = radius.view(np.int32) >> _RING_BITS
    ring -= ring.min()
    sizes = np.bincount(cell, minlength=count + 1)
    start = np.zeros(count + 1, np.int64)
    np.cumsum(-(-sizes[:count] // LANES), out=start[1:])
    point = np.full(start[-1] * LANES + sizes[count], -1, np.int32)
    scan_cells.deal_rows(bin_rows(ring, int(ring.max()) + 1)[1], cell, start * LANES, point)
    return start, point[: start[-1] * LANES]
