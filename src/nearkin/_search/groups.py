"""Moving between points, the rows behind them, and the entries of ragged lists."""

from typing import Any

import numpy as np

from nearkin._kernels.neighborhoods import Groups
from nearkin._runtime.arrays import Ints
from nearkin._search.points import points_of_rows


def for_each_row(of_points: Any, groups: Groups) -> Any:
    """An array or a sparse matrix with a line for each point, as one with a line for each row."""
    return of_points[points_of_rows(groups)] if len(groups.row) else of_points


def first_rows(groups: Groups) -> Ints:
    """Each point's first row, where duplicates were collapsed."""
    return groups.row[groups.start[:-1]]


def entries_of(start: Ints, sizes: Ints) -> Ints:
    """The ranges that have these starts and sizes, end to end."""
    return np.arange(sizes.sum()) + np.repeat(start - (np.cumsum(sizes) - sizes), sizes)
