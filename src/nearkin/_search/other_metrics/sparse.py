"""Search among the rows of a SciPy sparse matrix, which is never made dense."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from nearkin._kernels.angles import find_sparse_directions
from nearkin._kernels.neighborhoods import Groups
from nearkin._kernels.postings import (
    POSTING,
    Lines,
    Postings,
    count_columns,
    fill_postings,
    hash_lines,
    lay_out_postings,
)
from nearkin._kernels.rank import Reach
from nearkin._kernels.sparse import COSINE, EUCLIDEAN, MANHATTAN, search_sparse_for
from nearkin._runtime.arrays import Ints
from nearkin._runtime.threads import count_threads, run_chunks, run_rows
from nearkin._search.groups import for_each_row
from nearkin._search.other_metrics.exhaustive import ExhaustiveSearch, Fill
from nearkin._search.points import NO_GROUPS, bin_rows
from nearkin.errors import NearkinError

NORMS = {"euclidean": EUCLIDEAN, "l2": EUCLIDEAN, "cosine": COSINE} | dict.fromkeys(
    ("manhattan", "cityblock", "l1"), MANHATTAN
)
# Vector arithmetic on a whole column beats visiting its rows when one row in so many has it.
_WHOLE_COLUMN = 7
_MAX_COLUMNS = 2**31 - 1
_ENTRIES_WORTH_A_THREAD = 100_000


class _Placed(sparse.csr_array):
    """Training rows as they are held, which must not be brought to unit length a second time."""


class SparseSearch(ExhaustiveSearch):
    """Gives the same bits as the dense searches do."""

    takes_sparse = True

    def __init__(self, rows: Any, metric: str, n_jobs: int | None) -> None:
        self.rows, self.columns = rows.shape
        if self.columns > _MAX_COLUMNS:
            raise NearkinError(f"{self.columns:,} columns are past the limit of {_MAX_COLUMNS:,}.")
        self._norm, threads = NORMS[metric], count_threads(n_jobs)
        matrix, self.groups = collapse_sparse(self._place(rows, threads), threads)
        self.points, self._lines = matrix.shape[0], _lines_of(matrix)
        # Hashed features leave most columns empty, and those need no postings.
        self._used = np.unique(self._lines.column) if self.columns > 8 * matrix.nnz else None
        self._postings = self._invert(threads)

    def _place(self, rows: Any, threads: int) -> Any:
        if isinstance(rows, _Placed):
            return rows
        rows = tidy_sparse(rows, sparse.csr_array)
        if self._norm == COSINE:
            start, values = rows.indptr.astype(np.int64), rows.data
            run_rows(
                lambda a, b: find_sparse_directions(start[a : b + 1], values, self.columns, values),
                rows.shape[0],
                4 * rows.nnz / rows.shape[0],
                threads,
            )
        return rows

    def _slots(self, column: Ints) -> Ints:
        if self._used is None:
            return column
        slots = np.searchsorted(self._used, column).astype(np.int32)
        is_used = np.append(self._used, -1)[slots] == column
        return np.where(is_used, slots, np.int32(-1))

    def _factor(self) -> float:
        """The power of two that brings every value to 1 or under."""
        if self._norm == COSINE:
            return 1.0
        largest = max(self._lines.value.max(initial=0.0), -self._lines.value.min(initial=0.0))
        return math.ldexp(1.0, min(-math.frexp(largest)[1], 1000))

    def _invert(self, threads: int) -> Postings:
        lines = self._lines._replace(column=self._slots(self._lines.column))
        width = self.columns if self._used is None else len(self._used)
        parts = max(1, min(threads, len(lines.value) // max(width, _ENTRIES_WORTH_A_THREAD)))
        edges = np.linspace(0, self.points, parts + 1).astype(np.int64)
        counts = np.zeros((parts, width), np.int64)

        def count(part: int, _: int) -> None:
            first, last = lines.start[edges[part : part + 2]]
            count_columns(lines.column[first:last], counts[part])

        run_chunks(count, parts, 1, parts)
        start, whole_at = np.empty(width + 1, np.int64), np.empty(width, np.int32)
        wholes = lay_out_postings(counts, max(self.points // _WHOLE_COLUMN, 8), start, whole_at)
        whole, size = np.zeros((wholes, self.points), np.float32), np.empty(self.points, np.float32)
        postings = Postings(
            start, np.empty(start[-1], POSTING), whole_at, whole, size, self._factor()
        )

        def fill(part: int, _: int) -> None:
            squares = self._norm != MANHATTAN
            fill_postings(lines, edges[part], edges[part + 1], squares, counts[part], postings)

        run_chunks(fill, parts, 1, parts)
        if self._norm == COSINE:
            # An empty row is as far away as any other that shares no column.
            size[:] = 1.0
        return postings

    def all_rows(self) -> Any:
        matrix = _matrix(_Placed, self._lines, (self.points, self.columns))
        return for_each_row(matrix, self.groups)

    def _nanoseconds_per_query(self) -> float:
        return len(self._lines.value) / 100 + self.points + 2000

    def _filler(self, queries: Any, reach: Reach) -> Fill:
        lines, search = _lines_of(self._place(queries, 1)), search_sparse_for(self._norm)
        slots, piles = self._slots(lines.column), self._piles(reach, np.float32)
        key, spare = np.empty(self.points, np.float32), np.empty(self.points)

        def fill(first: int, found: Any) -> int:
            rest = lines._replace(start=lines.start[first:])
            return search(self._lines, self._postings, rest, slots, reach, piles, key, spare, found)

        return fill


def tidy_sparse(rows: Any, kind: Any) -> Any:
    """A float64 copy in this CSR class, with sorted columns, each once, and no stored zero."""
    rows = kind(rows, dtype=np.float64, copy=True)
    rows.sum_duplicates()
    if not rows.data.all():
        rows.eliminate_zeros()
    return rows


def collapse_sparse(rows: Any, threads: int) -> tuple[Any, Groups]:
    """The distinct rows of a tidy matrix, and the rows behind each."""
    count = rows.shape[0]
    start, column, value = _lines_of(rows)
    prints, bits = np.empty(count, np.uint64), value.view(np.uint64)
    run_rows(
        lambda a, b: hash_lines(start[a : b + 1], column, bits, prints[a:b]),
        count,
        rows.nnz / count,
        threads,
    )
    if np.diff(np.sort(prints)).all():
        return rows, NO_GROUPS
    _, firsts, alike = np.unique(prints, return_index=True, return_inverse=True)
    first = firsts[alike]
    later = np.flatnonzero(first != np.arange(count))
    # A row that only shares its fingerprint stays a point of its own.
    different = later[np.diff((rows[later] != rows[first[later]]).indptr) > 0]
    first[different] = different
    firsts, point = np.unique(first, return_inverse=True)
    return rows[firsts], Groups(*bin_rows(point.astype(np.int32), len(firsts)))


def _lines_of(matrix: Any) -> Lines:
    return Lines(
        matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False), matrix.data
    )


def _matrix(kind: Any, lines: Lines, shape: tuple[int, int]) -> Any:
    start = lines.start.astype(np.int32) if lines.start[-1] < 2**31 else lines.start
    return kind((lines.value, lines.column, start), shape=shape)
