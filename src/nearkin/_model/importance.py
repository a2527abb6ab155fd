"""How much a model's predictions depend on each column."""

import numpy as np

from nearkin._predictor import Predictor
from nearkin._runtime.arrays import Floats

# All columns share a budget of queries, which is smaller where each query costs more.
_QUERIES, _ENTRIES, _CELLS = 4000, 2_000_000, 10_000_000_000
_LEAST_ROWS, _MOST_ROWS = 12, 400


def measure_importance(predictor: Predictor, seed: int) -> Floats:
    """Each column's share of the squared change in estimates when its values are shuffled.

    The shares add up to 1, or are all 0 if no column changes anything.
    """
    training = predictor.training
    if len(training) < 2:
        return np.zeros(len(training.levels))
    rows = training.canonical_order(seed)[: _count_rows(predictor)]
    predictor, codes = predictor.leaving_one_out(), training.codes[rows]
    # Block 0 is the rows as they are; in each other block one column comes from the next row.
    queries = np.tile(codes, (codes.shape[1] + 1, 1, 1))
    for column, values in enumerate(codes.T):
        queries[column + 1, :, column] = np.roll(values, 1)
    own_rows = np.tile(rows, len(queries))
    estimates = predictor.estimate(queries.reshape(len(own_rows), -1), own_rows).mean
    estimates = estimates.reshape(len(queries), -1)
    changes = estimates[1:] - estimates[0]
    if not changes.any():
        return np.zeros(len(changes))
    squares = np.square(changes / np.abs(changes).max()).sum(axis=1)
    return squares / squares.sum()


def _count_rows(predictor: Predictor) -> int:
    codes, neighbors = predictor.training.codes, sum(part.rule.k for part in predictor.recipe.parts)
    queries = min(_QUERIES, _ENTRIES // neighbors, _CELLS // codes.size)
    return int(np.clip(queries // codes.shape[1], _LEAST_ROWS, _MOST_ROWS))
