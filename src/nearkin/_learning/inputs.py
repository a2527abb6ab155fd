"""The columns as a distance first sees them, before it learns to stretch and mix them."""

from typing import NamedTuple

import numpy as np

from nearkin._learning.examples import Examples, root_mean_square
from nearkin._learning.splines import Ruler, Spline, choose_knots, soft_scores
from nearkin._learning.trend import main_direction
from nearkin._runtime.arrays import Floats, Ints

KNOTS = 11
_MOST_CATEGORIES = 24
# A rarer level's effect is mostly its own rows' responses, which a distance would learn to read.
_ROWS_TO_PLACE_A_LEVEL = 8


class Input(NamedTuple):
    ruler: Ruler
    steps: Floats  # from each of its slots to the next
    promise: float  # how much it seems to matter


class Inputs(NamedTuple):
    """The most promising come first."""

    numbers: list[Input]
    categories: Ints
    category_promise: Floats


def rank_columns(examples: Examples) -> dict[int, float]:
    """Each column, best first, with roughly how much of the responses' variance it explains alone.

    All learning takes the columns in this order, so the order that they came in does not show.
    """
    residuals = (examples.responses - examples.mean()) / examples.spread()
    weighted = np.ascontiguousarray((examples.weights[:, None] * residuals).T)
    scores = np.zeros(len(examples.levels))
    for column, values in enumerate(examples.codes.T):
        if not examples.levels[column]:
            values = np.searchsorted(choose_knots(values, 8), values)
        bins = values.astype(np.intp)
        weight = np.bincount(bins, examples.weights) + 1e-12
        for output in weighted:
            # Each row's agreement with itself is left out, or many levels would always win.
            pairs = np.bincount(bins, output) ** 2 - np.bincount(bins, output**2)
            scores[column] += (pairs / weight).sum() / len(examples)
    order = np.lexsort((*examples.codes[:16], examples.levels, -scores))
    return {int(column): float(scores[column]) for column in order}


def list_inputs(examples: Examples, columns: dict[int, float], trend: Spline) -> Inputs:
    codes, levels = examples.codes, examples.levels
    effects = _level_effects(examples, trend)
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


def _promise(examples: Examples, columns: dict[int, float], trend: Spline) -> dict[int, float]:
    """Mostly the size of each column's part in the trend, and a little of its relevance."""
    variances = dict.fromkeys(columns, 0.0)
    pieces = trend.pieces()[1:]
    # Log odds, and any single output, need no unit of their own.
    unit = examples.spread() if trend.table.shape[1] > 1 else np.abs(trend.table).max() or 1.0
    for piece in pieces:
        variance = (piece(examples.codes[:2000]) / unit).var(axis=0).sum()
        for ruler in piece.terms[0]:
            variances[ruler.column] += variance
    sizes = np.sqrt(np.maximum([list(variances.values()), list(columns.values())], 0.0).T)
    return dict(
        zip(columns, (sizes / root_mean_square(sizes) * [1.0, 0.1]).sum(axis=1), strict=True)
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
