"""Every row within a radius of each query, laid end to end."""

import sys
from typing import Any

import numpy as np

from nearkin._kernels.ragged import copy_lists, count_rows_within, list_rows_within
from nearkin._rule.nearest import Searchable
from nearkin._runtime.arrays import Floats, Ints
from nearkin._runtime.threads import count_threads, run_chunks
from nearkin._search import Batch, Groups, Neighborhoods, Reach
from nearkin._search.job import rank_lists
from nearkin._search.points import NO_GROUPS
from nearkin.errors import NearkinError

_EVERY_ENTRY = Reach(2**31 - 1, 0.0)


def rows_within(
    index: Searchable,
    queries: Any,
    radius: Any,
    *,
    tolerance: float,
    own_rows: Ints | None,
    by_distance: bool,
    n_jobs: int | None,
) -> tuple[Floats, Ints, Ints]:
    """Distances, row numbers and each query's start: the three arrays of a CSR matrix."""
    count = queries.shape[0]
    radii = _check_radii(radius, count)
    own = np.full(count, -1) if own_rows is None else own_rows
    batches: list[Batch] = []

    def search(chosen: Ints | None) -> None:
        def keep(batch: Batch) -> None:
            position = batch.position if chosen is None else chosen[batch.position]
            lists = list_rows(batch.lists, index.groups, own[position], radii[position], tolerance)
            batches.append(Batch(position, _put_in_order(lists, index.groups, by_distance)))

        widest = float((radii if chosen is None else radii[chosen]).max())
        reach = Reach(index.rows + 1, tolerance, min(widest, sys.float_info.max))
        index.search(queries if chosen is None else queries[chosen], reach, keep, n_jobs)

    if np.ndim(radius) == 0:
        search(None)
    else:
        # Like radii go together, so that one wide query does not widen the search for the rest.
        magnitude = np.frexp(np.clip(radii, 1e-300, 1e300))[1]
        for each in np.unique(magnitude):
            search(np.flatnonzero(magnitude == each))
    return _join(batches, count, count_threads(n_jobs))


def _check_radii(radius: Any, count: int) -> Floats:
    radii = np.asarray(radius)
    if radii.dtype.kind not in "fiu" or radii.shape not in ((), (count,)) or not radii.min() >= 0:
        raise NearkinError(
            f"radius must be a number, 0 or more, or one for each of the {count} queries; "
            f"got {radius!r}."
        )
    return np.full(count, radii, np.float64)


def list_rows(
    lists: Neighborhoods, groups: Groups, own: Ints, radii: Floats, tolerance: float
) -> Neighborhoods:
    """The lists with rows in place of points, less each query's own and those beyond its radius."""
    entries = count_rows_within(lists, groups)
    rows = Neighborhoods(
        np.empty_like(lists.start),
        np.empty_like(lists.stop),
        np.empty(entries, np.int32),
        np.empty(entries),
    )
    list_rows_within(lists, groups, own, radii, tolerance, rows)
    return rows


def _put_in_order(rows: Neighborhoods, groups: Groups, by_distance: bool) -> Neighborhoods:
    if by_distance:
        # Points at one distance interleave their rows.
        return rank_lists(rows, NO_GROUPS, _EVERY_ENTRY) if len(groups.row) else rows
    # The ranking sorts on row numbers if they stand where it expects distances.
    used = int(rows.stop[-1])
    keyed = rows._replace(
        point=np.arange(used, dtype=np.int32), distance=rows.point[:used].astype(np.float64)
    )
    order = rank_lists(keyed, NO_GROUPS, _EVERY_ENTRY).point
    return rows._replace(point=rows.point.take(order), distance=rows.distance.take(order))


def _join(batches: list[Batch], count: int, threads: int) -> tuple[Floats, Ints, Ints]:
    starts = np.zeros(count + 1, np.int64)
    for position, lists in batches:
        starts[position + 1] = lists.stop - lists.start
    np.cumsum(starts, out=starts)
    distances, rows = np.empty(starts[-1]), np.empty(starts[-1], np.int64)

    def copy(first: int, last: int) -> None:
        for position, lists in batches[first:last]:
            copy_lists(lists, starts[position], distances, rows)

    run_chunks(copy, len(batches), 4, threads)
    return distances, rows, starts
