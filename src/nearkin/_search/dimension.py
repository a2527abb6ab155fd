"""The data's intrinsic dimension: how fast neighbours multiply with distance, on a sample.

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


def estimate_dimension(points: Points) -> float:
    with np.errstate(all="ignore"):
        columns, cap = _sample_columns(points)
        squares = []
        for query in range(0, columns.shape[1], 1 + columns.shape[1] // _QUERIES):
            gaps = columns - columns[:, query, None]
            gaps = np.minimum(np.abs(gaps), cap) if points.has_categories else gaps
            squares.append(np.einsum("cr,cr->r", gaps, gaps))
        logs = np.log(np.sort(squares, axis=1)[:, 1 : _NEIGHBORS + 2]) / 2
        steps = np.diff(logs) * np.arange(1, logs.shape[1])
    steps = np.sort(steps[np.isfinite(steps)])
    if not steps.any():
        return points.columns
    # The median passes over the jump from one cluster to the next, but is 0 on a grid.
    typical = steps[len(steps) // 2] / math.log(2.0) or steps.mean()
    return min(points.columns, max(1.0, 1.0 / float(typical)))


def _sample_columns(points: Points) -> tuple[Array, Array]:
    """The most varied columns of some rows, weighted, and their caps; float32."""
    sample = points.sample(max(_FEWEST_ROWS, min(_MOST_ROWS, _CELLS // points.columns)))
    factor, chosen = points.terms.weight / points.extent, np.arange(points.columns)
    if points.columns > _MOST_COLUMNS:
        chosen = np.argsort(-points.typical_gaps.sum(axis=0))[:_MOST_COLUMNS]
    columns = (sample.T[chosen] - points.middle[chosen, None]) * factor[chosen, None]
    cap = (points.terms.cap * factor)[chosen, None]
    return columns.astype(np.float32), np.nan_to_num(cap).astype(np.float32)
