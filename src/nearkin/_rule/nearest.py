"""Exactly k rows for each query, for callers who want a rectangle."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import numpy as np

from nearkin._runtime.arrays import Floats, Ints
from nearkin._search import Batch, Groups, Reach
from nearkin._search.points import points_of_rows
from nearkin.settings import check_k

NOBODY = np.empty((0, 2), np.int64)


class Searchable(Protocol):
    """What the rule needs of an index; see `Index`."""

    @property
    def rows(self) -> int: ...
    @property
    def columns(self) -> int: ...
    @property
    def groups(self) -> Groups: ...
    def search(
        self,
        queries: Any,
        reach: Reach,
        consume: Callable[[Batch], object],
        n_jobs: int | None = None,
        cells: int = 0,
    ) -> None: ...


def pair_with_points(own_rows: Ints | None, groups: Groups) -> Ints:
    """The (row, point) that each query leaves out."""
    if own_rows is None:
        return NOBODY
    points = points_of_rows(groups)[own_rows] if len(groups.row) else own_rows
    return np.column_stack([own_rows, points]).astype(np.int64)


def nearest_k(
    index: Searchable, queries: Any, k: int, own_rows: Ints | None = None, n_jobs: int | None = None
) -> tuple[Floats, Ints]:
    """Distances and row numbers, ordered by both. Query i leaves out training row `own_rows[i]`."""
    check_k(k, index.rows, own_rows is not None)
    left_out = pair_with_points(own_rows, index.groups)
    distances, rows = np.empty((queries.shape[0], k)), np.empty((queries.shape[0], k), np.int64)

    def write(batch: Batch) -> None:
        own = left_out[batch.position] if len(left_out) else NOBODY
        writing_nearest(batch, index.groups, own, distances, rows)()

    index.search(queries, Reach(int(k) + (own_rows is not None), 0.0), write, n_jobs)
    return distances, rows


def writing_nearest(
    batch: Batch, groups: Groups, left_out: Ints, distances: Floats, rows: Ints
) -> partial[None]:
    # Imported here because it loads Numba, which small predictions never need.
    from nearkin._kernels.nearest import nearest_rows

    taken = np.empty_like(batch.lists.point)
    return partial(
        nearest_rows, batch.lists, groups, left_out, batch.position, distances, rows, taken
    )
