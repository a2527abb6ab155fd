"""The metrics that are searched in another space: cosine, Mahalanobis and their kin."""

import math

import numpy as np

from nearkin._kernels import angles
from nearkin._kernels.grouping import are_finite
from nearkin._kernels.neighborhoods import Neighborhoods
from nearkin._kernels.placing import Placing
from nearkin._kernels.quadratic import measure_sizes, measure_squares, measure_whitened
from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._runtime.threads import count_threads, run_rows
from nearkin._search.index import Index
from nearkin._search.metric import Metric
from nearkin._search.other_metrics.embedded import EmbeddedSearch
from nearkin._search.points import refuse_unusable
from nearkin.errors import NearkinError

_ROUNDING = 2.0**-53
_CELLS_CONVERTED = 32_768


class _Placed(np.ndarray):
    """Training rows as they are held, which must not be brought to unit length a second time."""


class CosineSearch(EmbeddedSearch):
    """Rows become unit vectors, for correlation once centred. A zero is 1 away from everything.

    Zero training rows get an axis of their own. A zero query stays at the centre of the sphere,
    where the screen finds all rows equally far.
    """

    def __init__(self, rows: Array, centers: bool, n_jobs: int | None) -> None:
        self.rows, self.columns = rows.shape
        self._centers = centers
        placed, zeros = self._directions(rows, self.columns, count_threads(n_jobs))
        if zeros:
            placed = np.column_stack([placed, ~placed.any(axis=1)])
        self._index = Index(placed, Metric(), n_jobs, copy=False)

    def _directions(self, rows: Array, width: int, threads: int) -> tuple[Floats, int]:
        placed, zeros = np.empty((len(rows), width)), []
        placed[:, self.columns :] = 0.0
        # Other types are converted in pieces that stay in the cache.
        step = len(rows) if rows.dtype == np.float64 else max(1, _CELLS_CONVERTED // width) * 8

        def place_part(start: int, stop: int) -> None:
            for first in range(start, stop, step):
                part = slice(first, min(first + step, stop))
                values = np.ascontiguousarray(rows[part], np.float64)
                if not are_finite(values):
                    refuse_unusable(rows, "X", allows_blanks=False)
                scratch = np.empty(self.columns)
                zeros.append(angles.find_directions(values, self._centers, scratch, placed[part]))

        run_rows(place_part, len(rows), 4 * width, threads)
        return placed, sum(zeros)

    def all_rows(self) -> Floats:
        return np.ascontiguousarray(self._index.points.all_rows()[:, : self.columns]).view(_Placed)

    def _place(self, queries: Floats, threads: int) -> tuple[Floats, float]:
        if isinstance(queries, _Placed):
            return _widened(np.asarray(queries), self._index.columns), angles.PARALLEL
        return self._directions(queries, self._index.columns, threads)[0], angles.PARALLEL

    def _chord(self, distance: float) -> float:
        return math.sqrt(2.0 * min(distance, 2.0))

    def _confirm(self, queries: Floats, placed: Floats, at: Ints, lists: Neighborhoods) -> None:
        angles.chords_to_cosines(self._index.points.values, placed, at, lists)


class SquaredSearch(EmbeddedSearch):
    def __init__(self, rows: Array, n_jobs: int | None) -> None:
        self.rows, self.columns = rows.shape
        self._index = Index(rows, Metric(), n_jobs)

    def _place(self, queries: Floats, threads: int) -> tuple[Floats, float]:
        return queries, 0.0

    def _chord(self, distance: float) -> float:
        return math.sqrt(distance)

    def _confirm(self, queries: Floats, placed: Floats, at: Ints, lists: Neighborhoods) -> None:
        measure_squares(self._index.points.values, queries, at, lists)


class MahalanobisSearch(EmbeddedSearch):
    """The distance is the length of a difference times `factor`, and rows are placed likewise.

    It is measured from the differences of the rows themselves, which placing them would blur.
    """

    def __init__(self, rows: Floats, factor: Floats, n_jobs: int | None) -> None:
        self.rows, self.columns = rows.shape
        self._factor, self._center = factor, np.median(rows[:: len(rows) // 64 + 1], axis=0)
        rows = rows.copy()
        self._error = float(self._placing_errors(rows).max())
        metric = Metric(placing=Placing(self._center, factor, np.empty(0), 2.0))
        self._index = Index(rows, metric, n_jobs, copy=False)

    def _placing_errors(self, rows: Floats) -> Floats:
        """How far rounding can move each row, in any order of summing."""
        size = np.empty(len(rows))
        measure_sizes(rows, self._center, np.abs(self._factor).sum(axis=1), size)
        if not size.max() < 1e300:
            raise NearkinError("X has a value too large for this metric's matrix. Scale it down.")
        return size * ((self.columns + 2) * _ROUNDING)

    def _place(self, queries: Floats, threads: int) -> tuple[Floats, Floats]:
        # The reference distance can err by as much as the two placings together.
        margin = 2.0 * (self._placing_errors(queries) + self._error)
        return self._index.points.metric.place(queries, threads), margin

    def _chord(self, distance: float) -> float:
        return distance

    def _confirm(self, queries: Floats, placed: Floats, at: Ints, lists: Neighborhoods) -> None:
        mapped = np.empty(self._factor.shape[1])
        measure_whitened(self._index.points.values, self._factor, queries, at, lists, mapped)


def _widened(placed: Floats, width: int) -> Floats:
    """With a zero for the index's extra axis, if it has one."""
    return placed if placed.shape[1] == width else np.column_stack([placed, np.zeros(len(placed))])
