"""A first look at each column on its own."""

import numpy as np

from nearkin._learning.examples import Examples
from nearkin._learning.splines import choose_knots


def rank_columns(examples: Examples) -> dict[int, float]:
    """Each column, best first, with how alike the responses in its bins are, in standard errors.

    All learning takes the columns in this order, so the order that they came in does not show.
    """
    residuals = (examples.responses - examples.mean()) / examples.spread()
    outputs = np.ascontiguousarray((examples.weights[:, None] * residuals).T)
    squares = outputs**2
    # The residuals of the classes add up to zero, so they hold one output fewer than they seem to.
    overlap = 1 + (examples.kind == "classes") / max(len(outputs) - 1, 1)
    agreement, variance = np.zeros((2, len(examples.levels)))
    for column, values in enumerate(examples.codes.T):
        if not examples.levels[column]:
            values = np.searchsorted(choose_knots(values, 8), values)
        bins = values.astype(np.intp)
        weight = np.bincount(bins, examples.weights) + 1e-12
        for output, square in zip(outputs, squares, strict=True):
            # Each row's agreement with itself is left out, or many levels would always win.
            own = np.bincount(bins, square)
            agreement[column] += ((np.bincount(bins, output) ** 2 - own) / weight).sum()
            variance[column] += ((own**2 - np.bincount(bins, square * square)) / weight**2).sum()
    scores = agreement / np.sqrt(2 * overlap * np.maximum(variance, 1e-12))
    order = np.lexsort((*examples.codes[:16], examples.levels, -scores))
    return {int(column): float(scores[column]) for column in order}
