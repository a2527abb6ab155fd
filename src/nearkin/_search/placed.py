"""Engines for a metric that has a placing. They keep the rows as given, and no placed copy."""

import copy
from dataclasses import replace
from functools import partial

import numpy as np

from nearkin._kernels.curves import Curves
from nearkin._kernels.neighborhoods import Neighborhoods
from nearkin._runtime.arrays import Floats
from nearkin._search.engine import Engine
from nearkin._search.points import Points

_PLACED_TOGETHER = 16


def placed_points(points: Points, threads: int) -> Points:
    """The same, as ordinary points."""
    if points.metric.placing is None:
        return points
    placed = copy.copy(points)
    placed.values = points.metric.place(points.values, threads)
    placed.metric = replace(points.metric, placing=None)
    placed.is_kept = False
    return placed


def reading(engine: Engine, points: Points) -> Engine:
    """The same engine and index, on the placed or the unplaced form of its points."""
    if engine.points is not points:
        engine = copy.copy(engine)
        engine.points = points
    return engine


def confirming_placed(points: Points, queries: Floats, found: Neighborhoods) -> partial[None]:
    # Imported here because it loads Numba, which small jobs never need.
    from nearkin._kernels.confirm_placed import confirm_placed_for

    return partial(
        confirm_placed_for(points.norm, isinstance(points.metric.placing, Curves)),
        points.terms,
        points.metric.placing,
        points.values,
        queries,
        found,
        np.empty((_PLACED_TOGETHER, points.columns)),
        np.arange(_PLACED_TOGETHER, dtype=np.int32),
    )
