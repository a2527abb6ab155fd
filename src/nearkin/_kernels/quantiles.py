"""Weighted quantiles of the members' responses."""

from typing import NamedTuple

from nearkin._kernels.combine import Members
from nearkin._kernels.neighborhoods import Groups, Neighborhoods, group_row, group_size, rows_up_to
from nearkin._runtime.arrays import Floats, Ints
from nearkin._runtime.jit import helper, kernel


class Ordered(NamedTuple):
    """Responses as ranks. `by_rank` lists each group's ranks ascending, with `weight_up_to` beside."""

    rank: Ints  # int32
    weight: Floats
    by_rank: Groups
    weight_up_to: Floats


@helper
def _weight_up_to(
    lists: Neighborhoods, query: int, members: Members, groups: Groups, ordered: Ordered, rank: int
) -> float:
    total = 0.0
    for entry in range(lists.start[query], lists.stop[query]):
        point, taken, weight = lists.point[entry], members.taken[entry], 0.0
        if taken > 1 and taken == group_size(groups, point):
            below = rows_up_to(ordered.by_rank, point, rank)
            weight = ordered.weight_up_to[groups.start[point] + below - 1] if below else 0.0
        else:
            for position in range(taken):
                row = group_row(groups, point, position)
                weight += ordered.weight[row] * (ordered.rank[row] <= rank)
        total += members.weight[entry] * weight
    return total


@kernel
def quantile_ranks(
    lists: Neighborhoods,
    members: Members,
    groups: Groups,
    ordered: Ordered,
    levels: Floats,
    tolerance: float,
    out: Ints,
) -> None:
    """For each level, the lowest rank at or under which lies that share of the weight."""
    for query in range(len(lists.start)):
        whole = _weight_up_to(lists, query, members, groups, ordered, len(ordered.rank))
        for i in range(len(levels)):
            low, high = 0, len(ordered.rank) - 1
            while low < high:
                middle = (low + high) >> 1
                weight = _weight_up_to(lists, query, members, groups, ordered, middle)
                if weight > 0.0 and weight >= levels[i] * whole * (1.0 - tolerance):
                    high = middle
                else:
                    low = middle + 1
            out[query, i] = low


@kernel
def accumulate_groups(start: Ints, weight: Floats) -> None:
    """Running sums that begin again with each group."""
    for point in range(len(start) - 1):
        for position in range(start[point] + 1, start[point + 1]):
            weight[position] += weight[position - 1]
