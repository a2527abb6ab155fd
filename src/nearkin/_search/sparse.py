"""Search among the rows of a SciPy sparse matrix, which is never made dense."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from nearkin._kernels.angles import find_sparse_directions
from nearkin._kernels.neighborhoods import Groups
from nearkin._kernels.rank import Reach
from nearkin._kernels.sparse import COSINE, EUCLIDEAN, MANHATTAN, Lines, Postings, search_sparse_for
from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._runtime.hashing import scramble
from nearkin._search.exhaustive import ExhaustiveSearch, Fill
from nearkin._search.points import NO_GROUPS, bin_rows, points_of_rows
from nearkin.errors import NearkinError

NORMS = {"euclidean": EUCLIDEAN, "l2": EUCLIDEAN, "cosine": COSINE} | dict.fromkeys(
    ("manhattan", "cityblock", "l1"), MANHATTAN
)
# Vector arithmetic on a whole column beats visiting its rows when one row in so many has it.
_WHOLE_COLUMN = 7
_MAX_COLUMNS = 2**31 - 1


class _Placed(sparse.csr_array):
    """Training rows as they are held, which must not be brought to unit length a second time."""


class SparseSearch(ExhaustiveSearch):
    """Gives the same bits as the dense searches do."""

    takes_sparse = True

    def __init__(self, rows: Any, metric: str) -> None:
        self.rows, self.columns = rows.shape
        if self.columns > _MAX_COLUMNS:
            raise NearkinError(f"{self.columns:,} columns are past the limit of {_MAX_COLUMNS:,}.")
        self._norm = NORMS[metric]
        matrix, self.groups = collapse_sparse(self._place(rows))
        self.points, self._lines = matrix.shape[0], _lines_of(matrix)
        # Hashed features leave most columns empty, and those need no postings.
        self._used = np.unique(self._lines.column) if self.columns > 4 * matrix.nnz else None
        self._postings = self._invert()
        lengths = np.diff(self._postings.start).astype(np.float64)
        self._work = float((lengths**2).sum()) / self.points + self._postings.whole.size / 20

    def _place(self, rows: Any) -> Any:
        if isinstance(rows, _Placed):
            return rows
        rows = tidy_sparse(rows, sparse.csr_array)
        if self._norm == COSINE:
            find_sparse_directions(rows.indptr.astype(np.int64), rows.data, self.columns, rows.data)
        return rows

    def _slots(self, column: Ints) -> Ints:
        if self._used is None:
            return column
        slots = np.searchsorted(self._used, column).astype(np.int32)
        is_used = np.append(self._used, -1)[slots] == column
        return np.where(is_used, slots, np.int32(-1))

    def _invert(self) -> Postings:
        start, column, value = self._lines
        largest = max(value.max(initial=0.0), -value.min(initial=0.0))
        exponent = 0 if self._norm == COSINE else min(-math.frexp(largest)[1], 1000)
        factor = math.ldexp(1.0, exponent)
        shape = (self.points, self.columns if self._used is None else len(self._used))
        scaled = np.multiply(value, factor, out=np.empty(len(value), np.float32))
        by_column = _matrix(
            sparse.csr_array, Lines(start, self._slots(column), scaled), shape
        ).tocsc()
        is_whole = np.diff(by_column.indptr) * _WHOLE_COLUMN > self.points
        whole = by_column[:, is_whole].T.toarray(order="C")
        is_listed = np.repeat(~is_whole, np.diff(by_column.indptr))
        return Postings(
            np.r_[0, np.cumsum(np.diff(by_column.indptr) * ~is_whole, dtype=np.int64)],
            by_column.indices[is_listed].astype(np.int32, copy=False),
            by_column.data[is_listed],
            np.where(is_whole, np.cumsum(is_whole) - 1, -1).astype(np.int32),
            whole,
            self._sizes(factor),
            factor,
        )

    def _sizes(self, factor: float) -> Array:
        if self._norm == COSINE:
            return np.ones(self.points, np.float32)
        scaled = self._lines.value * factor
        terms = (
            np.abs(scaled, out=scaled) if self._norm == MANHATTAN else np.square(scaled, out=scaled)
        )
        return sum_lines(self._lines.start, terms).astype(np.float32)

    def all_rows(self) -> Any:
        matrix = _matrix(_Placed, self._lines, (self.points, self.columns))
        return matrix[points_of_rows(self.groups)] if len(self.groups.row) else matrix

    def _nanoseconds_per_query(self) -> float:
        return (self._work + self.points + 2000) / 4

    def _filler(self, queries: Any, reach: Reach) -> Fill:
        lines, search = _lines_of(self._place(queries)), search_sparse_for(self._norm)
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


def sum_lines(start: Ints, terms: Array) -> Array:
    """The sum of the terms of each CSR row."""
    sums, is_filled = np.zeros(len(start) - 1, terms.dtype), start[1:] > start[:-1]
    if len(terms):
        sums[is_filled] = np.add.reduceat(terms, start[:-1][is_filled])
    return sums


def collapse_sparse(rows: Any) -> tuple[Any, Groups]:
    """The distinct rows of a tidy matrix, and the rows behind each."""
    count, columns = rows.shape
    if columns > 4 * rows.nnz:
        prints: Floats = sum_lines(rows.indptr, rows.data * _mixers(rows.indices))
    else:
        prints = rows @ _mixers(np.arange(columns))
    _, firsts, alike = np.unique(prints, return_index=True, return_inverse=True)
    if len(firsts) == count:
        return rows, NO_GROUPS
    first = firsts[alike]
    later = np.flatnonzero(first != np.arange(count))
    # A row that only shares its fingerprint stays a point of its own.
    different = later[np.diff((rows[later] != rows[first[later]]).indptr) > 0]
    first[different] = different
    firsts, point = np.unique(first, return_inverse=True)
    return rows[firsts], Groups(*bin_rows(point.astype(np.int32), len(firsts)))


def _mixers(column: Ints) -> Floats:
    return scramble(column.astype(np.uint64)) * 2.0**-64


def _lines_of(matrix: Any) -> Lines:
    return Lines(
        matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False), matrix.data
    )


def _matrix(kind: Any, lines: Lines, shape: tuple[int, int]) -> Any:
    start = lines.start.astype(np.int32) if lines.start[-1] < 2**31 else lines.start
    return kind((lines.value, lines.column, start), shape=shape)
