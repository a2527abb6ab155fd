"""Engines for a metric that has a `Placing`. An index keeps the rows as given, and no placed copy."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from nearkin._kernels.neighborhoods import Neighborhoods
from nearkin._runtime.arrays import Floats
from nearkin._search.engine import Engine
from nearkin._search.points import Points

_PLACED_TOGETHER = 16


def build_on_placed(
    points: Points, build: Callable[[Points], Engine], has_index: bool, threads: int
) -> Engine:
    """Show `build` ordinary points. Only an engine with no index goes on reading their values."""
    if points.metric.placing is None:
        return build(points)
    own = copy.copy(points)
    own.values = points.metric.place(points.values, threads)
    own.metric = replace(points.metric, placing=None)
    engine = build(own)
    if has_index:
        own.values, own.metric = points.values, points.metric
    return engine


def confirming_placed(points: Points, queries: Floats, found: Neighborhoods) -> partial[None]:
    # Imported here because it loads Numba, which small jobs never need.
    from nearkin._kernels.confirm_placed import confirm_placed_for

    return partial(
        confirm_placed_for(points.norm),
        points.terms,
        points.metric.placing,
        points.values,
        queries,
        found,
        np.empty((_PLACED_TOGETHER, points.columns)),
        np.arange(_PLACED_TOGETHER, dtype=np.int32),
    )
