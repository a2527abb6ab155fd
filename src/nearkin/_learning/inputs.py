"""The columns as a distance first sees them, before it learns to stretch and mix them."""

from typing import NamedTuple

import numpy as np

from nearkin._learning.examples import Examples, root_mean_square
from nearkin._learning.splines import Ruler, Spline, choose_knots, soft_scores
from nearkin._learning.trend import Trend, main_direction
from nearkin._runtime.arrays import Floats, Ints

KNOTS = 11  # a placing has room for `curves.MOST_KNOTS`
_MOST_CATEGORIES = 24
# A rarer level's effect is mostly its own rows' responses, which a distance would learn to read.
_ROWS_TO_PLACE_A_LEVEL = 8
# Every column starts with this fraction of a typical promise, so that descent can still find it.
_LEAST_IF_SURE, _LEAST_IN_DOUBT = 0.05, 0.002


class Input(NamedTuple):
    ruler: Ruler
    steps: Floats  # from each of its slots to the next
    promise: float  # how much it seems to matter


class Inputs(NamedTuple):
    """The most promising come first."""

    numbers: list[Input]
    categories: Ints
    category_promise: Floats


def list_inputs(examples: Examples, columns: dict[int, float], trend: Trend) -> Inputs:
    codes, levels = examples.codes, examples.levels
    effects = _level_effects(examples, trend.adjustment.trend)
    promise = _promise(examples, columns, trend)
    numbers = []
    for column in columns:
        values, level_values = codes[:, column], np.empty(0)
        if levels[column] > 2 and column not in effects:
            continue
        if levels[column]:
            level_values = effects.get(column, np.array([0.0, 1.0, 0.5]))
            values = level_values[values.astype(np.intp)]
        numbers += _number_inputs(column, values, level_values, promise[column])
    numbers = numbers or [Input(Ruler(0, np.zeros(1), 0.0), np.zeros(1), 0.0)]  # a constant
    numbers.sort(key=lambda number: -number.promise)
    varied = [c for c in columns if levels[c] > 2 and np.ptp(codes[:, c])]
    categories = np.array(sorted(varied, key=lambda c: -promise[c])[:_MOST_CATEGORIES], np.int64)
    return Inputs(numbers, categories, np.array([promise[c] / 2 for c in categories]))


def _promise(examples: Examples, columns: dict[int, float], trend: Trend) -> dict[int, float]:
    """Mostly the size of each column's part in the trend, and a little of its link on its own."""
    variances, spline = dict.fromkeys(columns, 0.0), trend.adjustment.trend
    # Log odds, and any single output, need no unit of their own.
    unit = examples.spread() if spline.table.shape[1] > 1 else np.abs(spline.table).max() or 1.0
    for piece in spline.pieces()[1:]:
        variance = (piece(examples.codes[:2000]) / unit).var(axis=0).sum()
        for ruler in piece.terms[0]:
            variances[ruler.column] += variance
    is_sure = np.array([column in trend.sure for column in columns])
    sizes = np.sqrt(
        np.column_stack([list(variances.values()), np.maximum(list(columns.values()), 0) * is_sure])
    )
    sizes = (sizes / root_mean_square(sizes) * [1.0, 0.1]).sum(axis=1)
    typical = sizes[is_sure].mean() if is_sure.any() else 1.0
    # The less the trend explains, the likelier that a column matters in ways it cannot see.
    doubt = _LEAST_IN_DOUBT + _LEAST_IF_SURE * max(1 - trend.signal, 0.0) ** 4
    return dict(
        zip(columns, sizes + typical * np.where(is_sure, _LEAST_IF_SURE, doubt) + 1e-9, strict=True)
    )


def _level_effects(examples: Examples, trend: Spline) -> dict[int, Floats]:
    """Where the levels of each category lie along a line: in the order of their effects."""
    effects = {}
    for piece in trend.pieces():
        if len(piece.terms[0]) != 1:
            continue
        (ruler,) = piece.terms[0]
        levels = examples.levels[ruler.column]
        if levels > 2 and ruler.column not in effects:
            counts = np.bincount(examples.codes[:, ruler.column].astype(int), minlength=levels + 1)
            slots = np.nan_to_num(ruler.level_values, nan=ruler.blank).astype(int)
            positions = main_direction(piece.table)[slots]
            effects[ruler.column] = np.where(counts >= _ROWS_TO_PLACE_A_LEVEL, positions, 0.0)
    return effects


def _number_inputs(
    column: int, values: Floats, level_values: Floats, promise: float
) -> list[Input]:
    """The value, halfway between its standard score and its rank, and whether it is blank."""
    known = np.sort(values[~np.isnan(values)])
    knots, inputs = choose_knots(known, KNOTS), []
    if len(knots) > 1:
        ranks = (np.searchsorted(known, knots) + np.searchsorted(known, knots, "right")) / 2
        middle = np.interp(len(known) / 2, ranks, np.arange(len(knots)))
        ruler = Ruler(column, knots, float(middle), level_values)
        occupancy = np.diff(np.concatenate([[0], (ranks[1:] + ranks[:-1]) / 2, [len(known)]]))
        scores = soft_scores(knots, occupancy, reach=2.0) + np.sqrt(12) * ranks / len(known)
        inputs.append(Input(ruler, np.append(np.diff(scores) / 2, 0.0), promise))
    if 0 < len(known) < len(values):
        inputs.append(Input(Ruler(column, np.zeros(1), 1.0), np.full(1, 2.0), promise / 4))
    return inputs
