"""The metrics that are searched in another space: cosine, haversine, Mahalanobis and their kin."""

import math
import warnings

import numpy as np

from nearkin._kernels import angles
from nearkin._kernels.grouping import are_finite
from nearkin._kernels.neighborhoods import Neighborhoods
from nearkin._kernels.quadratic import measure_squares, measure_whitened
from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._runtime.blas import one_blas_thread
from nearkin._runtime.threads import count_threads, run_rows
from nearkin._search.groups import for_each_row
from nearkin._search.index import Index
from nearkin._search.metric import Metric
from nearkin._search.other_metrics.embedded import EmbeddedSearch, index_beside
from nearkin._search.points import refuse_unusable
from nearkin.errors import NearkinError, NearkinWarning

_ROUNDING = 2.0**-53
_CELLS_CONVERTED = 32_768
_LARGEST_ANGLE = 1000.0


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

    def all_rows(self) -> Floats:
        return self._index.points.all_rows()

    def _place(self, queries: Floats, threads: int) -> tuple[Floats, float]:
        return queries, 0.0

    def _chord(self, distance: float) -> float:
        return math.sqrt(distance)

    def _confirm(self, queries: Floats, placed: Floats, at: Ints, lists: Neighborhoods) -> None:
        measure_squares(self._index.points.values, queries, at, lists)


class _KeepsRows(EmbeddedSearch):
    """Measures from the differences of the rows themselves, which placing them would blur."""

    _values: Floats

    def all_rows(self) -> Floats:
        return for_each_row(self._values, self.groups)


class HaversineSearch(_KeepsRows):
    """Rows are (latitude, longitude) in radians, and are placed on the unit sphere."""

    def __init__(self, rows: Floats, n_jobs: int | None) -> None:
        self.rows, self.columns = rows.shape
        placed = self._on_sphere(rows, count_threads(n_jobs))
        self._index, self._values = index_beside(rows, placed, n_jobs)

    def _on_sphere(self, rows: Floats, threads: int) -> Floats:
        largest = max(rows.max(), -rows.min())
        if largest > _LARGEST_ANGLE:
            raise NearkinError(f"X has an angle of {largest:g}. Haversine needs radians.")
        if largest > 2 * math.pi:
            warnings.warn(
                f"X has an angle of {largest:g}, which looks like degrees. Haversine needs radians: "
                "pass np.radians(X).",
                NearkinWarning,
                stacklevel=2,
            )
        placed = np.empty((len(rows), 3))
        run_rows(
            lambda a, b: angles.place_on_sphere(rows[a:b], placed[a:b]), len(rows), 40, threads
        )
        return placed

    def _place(self, queries: Floats, threads: int) -> tuple[Floats, float]:
        # The differences of two angles are rounded; all else errs by far less.
        margin = 8 * _LARGEST_ANGLE * _ROUNDING
        return _widened(self._on_sphere(queries, threads), self._index.columns), margin

    def _chord(self, distance: float) -> float:
        return 2.0 * math.sin(0.5 * min(distance, math.pi))

    def _confirm(self, queries: Floats, placed: Floats, at: Ints, lists: Neighborhoods) -> None:
        angles.measure_arcs(self._values, queries, at, lists)


class MahalanobisSearch(_KeepsRows):
    """The distance is the length of a difference times `factor`, and rows are placed likewise."""

    def __init__(self, rows: Floats, factor: Floats, n_jobs: int | None) -> None:
        self.rows, self.columns = rows.shape
        self._factor, self._center = factor, np.median(rows[:: len(rows) // 64 + 1], axis=0)
        placed, error = self._whiten(rows)
        self._error = float(error.max())
        self._index, self._values = index_beside(rows, placed, n_jobs)

    def _whiten(self, rows: Floats) -> tuple[Floats, Floats]:
        """The placed rows, and how far rounding, in any order of summing, can have moved each."""
        with np.errstate(over="ignore", invalid="ignore"), one_blas_thread():
            centered = rows - self._center
            placed = centered @ self._factor
            size = np.abs(centered, out=centered) @ np.abs(self._factor).sum(axis=1)
        if not size.max() < 1e300:
            raise NearkinError("X has a value too large for this metric's matrix. Scale it down.")
        return placed, size * ((self.columns + 2) * _ROUNDING)

    def _place(self, queries: Floats, threads: int) -> tuple[Floats, Floats]:
        placed, error = self._whiten(queries)
        # The reference distance can err by as much as the two placings together.
        return _widened(placed, self._index.columns), 2.0 * (error + self._error)

    def _chord(self, distance: float) -> float:
        return distance

    def _confirm(self, queries: Floats, placed: Floats, at: Ints, lists: Neighborhoods) -> None:
        mapped = np.empty(self._factor.shape[1])
        measure_whitened(self._values, self._factor, queries, at, lists, mapped)


def _widened(placed: Floats, width: int) -> Floats:
    """With a zero for the index's extra axis, if it has one."""
    return placed if placed.shape[1] == width else np.column_stack([placed, np.zeros(len(placed))])
