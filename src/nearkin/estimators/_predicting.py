"""Weighing each query's neighbours, by count or by radius, for the classifiers and regressors."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nearkin._predictor import Predictor
from nearkin._predictor.tally import Tally
from nearkin._rule import Weighed
from nearkin._rule.nearest import pair_with_points
from nearkin._runtime.arrays import Floats, Ints
from nearkin._search import Batch
from nearkin.estimators._weights import weigh_ragged


def weigh(
    predictor: Predictor,
    codes: Any,
    own_rows: Ints | None,
    consume: Callable[[Weighed, Tally], object],
) -> None:
    """`Predictor.weigh` for its only part, whose rule may have a radius and a weights function."""
    (part,) = predictor.recipe.parts
    if part.rule.radius == np.inf or not callable(part.rule.weights):
        predictor.weigh(part, codes, consume, own_rows, is_kept=False)
        return
    placed, points = predictor.place(part.space, codes)
    index, tally = placed.searched, predictor.tally(placed)
    left_out = pair_with_points(own_rows, index.groups)

    def weigh_lists(batch: Batch) -> None:
        for weighed in weigh_ragged(
            batch, index.groups, tally.responses, part.rule, left_out, index.columns
        ):
            consume(weighed, tally)

    index.search(points, part.rule.reach(), weigh_lists, predictor.n_jobs, tally.responses.columns)


def mean_of(weighed: Weighed, tally: Tally) -> Floats:
    """NaN for a query with nothing in range."""
    with np.errstate(invalid="ignore"):
        return tally.mean(weighed.totals[:, 0])


def means_by_count(predictor: Predictor, codes: Any, own_rows: Ints | None) -> tuple[Floats]:
    return (predictor.estimate(codes, own_rows).mean,)


def means_by_radius(predictor: Predictor, codes: Any, own_rows: Ints | None) -> tuple[Floats]:
    means = np.empty((codes.shape[0], predictor.training.outputs))

    def write(weighed: Weighed, tally: Tally) -> None:
        means[weighed.position] = mean_of(weighed, tally)

    weigh(predictor, codes, own_rows, write)
    return (means,)
