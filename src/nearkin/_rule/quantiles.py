"""Weighted quantiles of a neighbourhood's responses."""

import numpy as np

from nearkin._kernels.quantiles import Ordered, accumulate_groups, quantile_ranks
from nearkin._rule.weighing import Weighed
from nearkin._runtime.arrays import Floats
from nearkin._search import Groups
from nearkin._search.points import points_of_rows


class Quantiles:
    """A quantile is the least response with at least that share of the weight at or under it."""

    def __init__(self, groups: Groups, values: Floats, weight: Floats | None) -> None:
        self._values, rank = np.unique(values, return_inverse=True)
        rank = rank.astype(np.int32)
        weight = np.ones(len(values)) if weight is None else np.array(weight)
        by_rank, weight_up_to = groups, np.empty(0)
        if len(groups.row):
            order = np.lexsort((rank, points_of_rows(groups)))
            by_rank, weight_up_to = Groups(groups.start, rank[order]), weight[order]
            accumulate_groups(groups.start, weight_up_to)
        self._ordered = Ordered(rank, weight, by_rank, weight_up_to)

    def of(self, weighed: Weighed, levels: Floats, tolerance: float) -> Floats:
        """Shape (queries, levels). No row may have been left out."""
        ranks = np.empty((len(weighed.position), len(levels)), np.int64)
        quantile_ranks(
            weighed.lists, weighed.members, weighed.groups, self._ordered, levels, tolerance, ranks
        )
        return self._values.take(ranks, mode="clip")
