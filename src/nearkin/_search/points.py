"""The training rows as the engines see them: a private copy, with duplicates collapsed."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from nearkin._kernels.curves import Curves
from nearkin._kernels.grouping import copy_rows, hash_rows, number_distinct, sort_into_bins
from nearkin._kernels.neighborhoods import Groups
from nearkin._runtime.arrays import Array, Floats, Ints, aligned_empty
from nearkin._runtime.threads import run_aside, run_chunks, run_rows
from nearkin._search.metric import Metric
from nearkin.errors import NearkinError

MAX_ROWS = 2_000_000_000
NO_GROUPS = Groups(np.empty(0, np.int32), np.empty(0, np.int32))
_ROWS_PER_CALL = 1_000_000
_BYTES_WORTH_THREADS, _BYTES_PER_CHUNK = 8_000_000, 100_000_000
# A large copy goes to fresh memory, which comes soonest in whole huge pages.
_BYTES_WORTH_ALIGNING, _HUGE_PAGE = 2**25, 2**21


class Points:
    """`values` has one line per distinct row; `groups` lists the rows behind each.

    The values are float32 where that holds them exactly and no column is weighted; else float64.
    """

    is_kept = True  # otherwise the values go once an index is built

    def __init__(self, rows: Array, metric: Metric, threads: int, copy: bool = True) -> None:
        if len(rows) > MAX_ROWS:
            raise NearkinError(f"{len(rows):,} training rows are past the limit of {MAX_ROWS:,}.")
        self.metric, self.norm = metric, metric.norm
        self.rows, self.columns = len(rows), metric.count_columns(rows)
        self.terms = metric.terms(self.columns)
        self.categories = (
            [] if metric.is_category is None else metric.is_category.nonzero()[0].tolist()
        )
        self.has_categories = bool(self.categories)
        self.is_weighted = self.has_categories or (
            metric.weight is not None and bool((metric.weight != 1.0).any())
        )
        self.values = (
            copy_checked(rows, threads, not self.is_weighted, metric.skips_blanks) if copy else rows
        )
        self.groups = NO_GROUPS
        if _has_repeats(self.values, self._as_compared):
            self._collapse(threads)

    def __len__(self) -> int:
        return len(self.values)

    def _as_compared(self, rows: Floats, threads: int = 1) -> Floats:
        """Curves may ignore a column or flatten its tails, and so make copies of different rows."""
        return self.metric.place(rows, threads) if isinstance(self.metric.placing, Curves) else rows

    def _collapse(self, threads: int) -> None:
        point, first_row = _number_rows(self._as_compared(self.values, threads), threads)
        if not _repays_collapsing(point, len(first_row), self.columns):
            return
        self.values = self.values[first_row]
        self.groups = Groups(*bin_rows(point, len(first_row)))

    def all_rows(self) -> Floats:
        """The training rows, duplicates and all."""
        rows = self.values[points_of_rows(self.groups)] if len(self.groups.row) else self.values
        return rows.astype(np.float64, copy=False)

    def counts_of(self, points: Ints | slice) -> Ints:
        """Rows behind each of `points`, or nothing where that is always one."""
        return np.diff(self.groups.start)[points] if len(self.groups.row) else self.groups.row

    def sample(self, size: int) -> Floats:
        rows = self.values.take(spaced_sample(len(self), size), axis=0)
        return self.metric.place(rows.astype(np.float64, copy=False))

    @cached_property
    def _few(self) -> Floats:
        return self.sample(33)

    @cached_property
    def middle(self) -> Floats:
        """A typical value of each column; the lowest code of a category."""
        ordered = np.sort(self._few, axis=0)
        middle = ordered[len(ordered) // 2].copy()
        if self.metric.skips_blanks:
            known = np.count_nonzero(ordered == ordered, axis=0)
            middle = np.nan_to_num(ordered[known // 2, np.arange(self.columns)])
        for column in self.categories:
            middle[column] = self.values[:, self.metric.source_of(column)].min()
        return middle

    @cached_property
    def levels(self) -> Floats:
        """How many codes each category spans; 0 for a number."""
        levels = np.zeros(self.columns)
        for column in self.categories:
            codes = self.values[:, self.metric.source_of(column)]
            levels[column] = codes.max() - self.middle[column] + 1
        return levels

    @cached_property
    def scan_width(self) -> int:
        """The columns once each level, and the unseen ones, have a place of their own."""
        return self.columns + (int(self.levels.sum()) if self.has_categories else 0)

    def gaps_from_middle(self, rows: Floats) -> Floats:
        """Each column's gap from the middle, taking every category as different."""
        with np.errstate(over="ignore", invalid="ignore"):
            gaps = rows - self.middle
            np.abs(gaps, out=gaps)
            if self.categories:
                gaps[:, self.categories] = 1.0
            return gaps * self.terms.weight if self.is_weighted else gaps

    @cached_property
    def typical_gaps(self) -> Floats:
        return self.gaps_from_middle(self._few)

    @cached_property
    def extent(self) -> float:
        """The largest gap from the middle that a typical row has."""
        largest = np.fmax.reduce(self.typical_gaps, axis=1)
        largest = np.sort(largest[largest > 0])
        return float(largest[len(largest) // 2]) if len(largest) else 1.0


def points_of_rows(groups: Groups) -> Ints:
    """Each row's point, where duplicates were collapsed."""
    point = np.empty(len(groups.row), np.int32)
    point[groups.row] = np.repeat(
        np.arange(len(groups.start) - 1, dtype=np.int32), np.diff(groups.start)
    )
    return point


def spaced_sample(count: int, size: int) -> Ints:
    """`size` ascending numbers under `count`, one from each stretch, with no period of their own."""
    if size >= count:
        return np.arange(count)
    steps = np.arange(size)
    jitter = (steps * steps * 2654435761 >> 8) % (count // size)
    return steps * count // size + jitter


def bin_rows(bins: Ints, count: int) -> tuple[Ints, Ints]:
    """Each bin's start, and the rows in order of their bins."""
    start, order = np.zeros(count + 1, np.int32), np.empty(len(bins), np.int32)
    run_aside(lambda: sort_into_bins(bins, start, order), len(bins))
    return start, order


def refuse_unusable(rows: Array, name: str, allows_blanks: bool) -> None:
    """Raise for the first infinity, or NaN unless it is allowed."""
    unusable = np.isinf(rows) if allows_blanks else ~np.isfinite(rows)
    if unusable.any():
        row, column = np.argwhere(unusable)[0]
        if np.isinf(rows[row, column]):
            raise NearkinError(
                f"{name} contains infinity at row {row}, column {column}. Correct that value."
            )
        raise NearkinError(
            f"{name} contains NaN at row {row}, column {column}. Fill the blanks, pass a data frame, "
            'or use metric="nan_euclidean".'
        )


def copy_checked(rows: Array, threads: int, may_narrow: bool, allows_blanks: bool) -> Array:
    """A contiguous copy, as float64 or, if it `may_narrow` and loses nothing, as float32."""
    given = rows.dtype
    is_narrow = may_narrow and given.itemsize <= (4 if given.kind == "f" else 2)
    dtype, size = (np.float32, 4 * rows.size) if is_narrow else (np.float64, 8 * rows.size)
    values: Array
    if size > _BYTES_WORTH_ALIGNING:
        values = aligned_empty(rows.shape, dtype, _HUGE_PAGE)
    else:
        values = np.empty(rows.shape, dtype)
    if threads == 1 or size < _BYTES_WORTH_THREADS:
        is_finite = _copy(rows, values)
    else:
        parts: list[bool] = []
        # Long stretches, since threads that meet in a fresh page of memory must each clear it.
        chunks = threads * math.ceil(size / (_BYTES_PER_CHUNK * threads))
        run_chunks(
            lambda start, stop: parts.append(_copy(rows[start:stop], values[start:stop])),
            len(rows),
            -(-len(rows) // chunks),
            threads,
        )
        is_finite = all(parts)
    if not is_finite:
        refuse_unusable(values, "X", allows_blanks)
    return values


def _copy(rows: Array, values: Array) -> bool:
    if not (rows.dtype == values.dtype and rows.flags.carray):
        values[...] = rows
        rows = values
    return copy_rows(rows, values)


def _has_repeats(values: Floats, as_compared: Callable[[Floats], Floats]) -> bool:
    """Whether duplicates are common enough to be worth collapsing; results do not depend on it.

    If the average row has r copies, 8 * sqrt(n) rows drawn at random hold about 32 r pairs of them.
    """
    size = 8 * math.isqrt(len(values))
    if 4 * size > len(values):
        return len(_number_rows(as_compared(values), 1)[1]) < len(values)
    # Adjacent pairs are drawn, since sorted tables keep copies together.
    drawn = spaced_sample(len(values) // 2, size // 2) * 2
    sample = np.take(values, np.concatenate([drawn, drawn + 1]), axis=0)
    return len(sample) - len(_number_rows(as_compared(sample), 1)[1]) > 4


def _repays_collapsing(point: Ints, distinct: int, columns: int) -> bool:
    """A few copies of each row cost less time, and less memory, than groups and their sums."""
    most_distinct = (0.25 if columns <= 4 else 0.8) * len(point)
    return len(point) < 10_000 or distinct <= most_distinct or np.bincount(point).max() > 64


def _number_rows(values: Floats, threads: int) -> tuple[Ints, Ints]:
    """Each row's point, and each point's first row."""
    bits, rows = values.view(f"u{values.itemsize}"), len(values)
    hashes = np.empty(rows, np.uint32)
    run_rows(
        lambda start, stop: hash_rows(bits[start:stop], hashes[start:stop]),
        rows,
        bits.shape[1],
        threads,
    )
    table = np.zeros(2 << rows.bit_length(), np.int32)
    first_row, point, distinct = np.empty(rows, np.int32), np.empty(rows, np.int32), 0
    for start in range(0, rows, _ROWS_PER_CALL):
        stop = min(start + _ROWS_PER_CALL, rows)
        distinct = number_distinct(bits, hashes, start, stop, table, first_row, point, distinct)
    return point, first_row[:distinct]
