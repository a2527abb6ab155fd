"""How much an index could skip, judged from a few rows' distances to a sample.

In d dimensions, j times the step in log distance from the j-th neighbour to the next is
exponentially distributed with mean 1 / d (Levina and Bickel).
"""

import math

import numpy as np

from nearkin._runtime.arrays import Array
from nearkin._search.points import Points

_QUERIES, _NEIGHBORS, _CELLS = 12, 12, 30_000
_FEWEST_ROWS, _MOST_ROWS = 400, 2000
# A low dimension shows as well in this many columns as in all.
_MOST_COLUMNS = 48
# A cell reaches this many times as far as the ball that holds as many rows.
_CELL_WIDTH = 1.25


class Probe:
    def __init__(self, points: Points) -> None:
        self._rows = len(points)
        with np.errstate(all="ignore"):
            self._distances = _sorted_distances(points)
            self.dimension = _estimate_dimension(self._distances, points.columns)

    def rows_reached(self, k: int, cell_rows: float) -> float:
        """The rows of the cells that a query touches. Unlike a dimension, this shows clusters."""
        reach = self._radius(k) + _CELL_WIDTH * self._radius(cell_rows)
        share = np.count_nonzero(self._distances <= reach[:, None]) / max(self._distances.size, 1)
        return max(cell_rows, share * self._rows)

    def _radius(self, rows: float) -> Array:
        """Of a ball round each of the few that holds so many of all the rows."""
        sampled = rows * self._distances.shape[1] / self._rows
        nearest = min(max(int(sampled), 1), self._distances.shape[1])
        return self._distances[:, nearest - 1] * (sampled / nearest) ** (1 / self.dimension)


def _sorted_distances(points: Points) -> Array:
    columns, cap = _sample_columns(points)
    squares = []
    for query in range(0, columns.shape[1], 1 + columns.shape[1] // _QUERIES):
        gaps = columns - columns[:, query, None]
        gaps = np.minimum(np.abs(gaps), cap) if points.has_categories else gaps
        squares.append(np.einsum("cr,cr->r", gaps, gaps))
    return np.sqrt(np.sort(squares, axis=1)[:, 1:], dtype=np.float64)


def _estimate_dimension(distances: Array, columns: int) -> float:
    logs = np.log(distances[:, : _NEIGHBORS + 1])
    steps = np.diff(logs) * np.arange(1, logs.shape[1])
    steps = np.sort(steps[np.isfinite(steps)])
    if not steps.any():
        return columns
    # The median passes over the jump from one cluster to the next, but is 0 on a grid.
    typical = steps[len(steps) // 2] / math.log(2.0) or steps.mean()
    return min(columns, max(1.0, 1.0 / float(typical)))


def _sample_columns(points: Points) -> tuple[Array, Array]:
    """The most varied columns of some rows, weighted, and their caps; float32."""
    sample = points.sample(max(_FEWEST_ROWS, min(_MOST_ROWS, _CELLS // points.columns)))
    factor, chosen = points.terms.weight / points.extent, np.arange(points.columns)
    if points.columns > _MOST_COLUMNS:
        chosen = np.argsort(-points.typical_gaps.sum(axis=0))[:_MOST_COLUMNS]
    columns = (sample.T[chosen] - points.middle[chosen, None]) * factor[chosen, None]
    cap = (points.terms.cap * factor)[chosen, None]
    return columns.astype(np.float32), np.nan_to_num(cap).astype(np.float32)
