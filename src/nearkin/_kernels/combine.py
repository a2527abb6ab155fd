"""Neighbourhoods -> weighted totals, at one k or at many. Every prediction passes through here."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from nearkin._kernels.casts import uint32
from nearkin._kernels.neighborhoods import Groups, Neighborhoods
from nearkin._kernels.ties import (
    ERROR,
    FIRST,
    SHARE,
    Boundary,
    Own,
    count_rows,
    find_boundary,
    own_of,
    take_earliest,
)
from nearkin._kernels.totals import Rows, Sums, add_entry, add_row
from nearkin._kernels.weights import GAUSSIAN, TRIANGULAR, Weighting, weigh
from nearkin._runtime.arrays import Floats, Ints
from nearkin._runtime.jit import helper, kernel


class Members(NamedTuple):
    """The outcome at the last k. `weight` and `taken` lie beside the lists' entries."""

    weight: Floats  # of each of the entry's rows: tie share times kernel
    taken: Ints  # int32: how many of the entry's rows are members, earliest first
    boundary: Ints  # int64 (queries, 3): the entries where the ties start and end, and their places


@helper
def _settle_ties(
    ties: int,
    k: int,
    groups: Groups,
    point: Ints,
    own: Own,
    before: Ints,
    boundary: Boundary,
    weight: Floats,
    taken: Ints,
) -> None:
    inside, end = boundary.inside, boundary.end
    places, tied = k - before[inside], before[end] - before[inside]
    if ties == FIRST and tied > places:
        take_earliest(groups, point[inside:end], own, places, taken[inside:end])
    elif ties == SHARE and tied > places:
        for entry in range(inside, end):
            weight[entry] *= places / tied


@helper
def _add_entries(
    grouped: bool,
    rows: Rows,
    sums: Sums,
    groups: Groups,
    point: Ints,
    own: Own,
    weight: Floats,
    taken: Ints,
    totals: Floats,
) -> None:
    for entry in range(len(point)):
        if grouped:
            add_entry(rows, sums, groups, point[entry], own, taken[entry], weight[entry], totals)
        elif taken[entry]:
            add_row(rows, uint32(point[entry]), weight[entry], totals)


@cache
def combine_for(grouped: bool) -> Callable[..., Any]:
    @kernel
    def combine(
        lists: Neighborhoods,
        groups: Groups,
        left_out: Ints,
        weighting: Weighting,
        rows: Rows,
        sums: Sums,
        members: Members,
        totals: Floats,
        before: Ints,
    ) -> tuple[int, int]:
        """Fill `totals`, zero at first, of shape (queries, values of k, columns), and `members`.

        Returns a query whose tie is refused, or -1, and how many lists are too short for the kernel.
        """
        unfinished = 0
        for query in range(len(lists.start)):
            start, stop, own = lists.start[query], lists.stop[query], own_of(left_out, query)
            distance, point = lists.distance[start:stop], lists.point[start:stop]
            weight, taken = members.weight[start:stop], members.taken[start:stop]
            count_rows(groups, point, own, before)
            boundary, settled = Boundary(0, 0, 0), 0
            # The last k's line holds the running total of the inside rows until its own turn.
            running = totals[query, len(weighting.k) - 1]
            for step in range(len(weighting.k)):
                k, total = weighting.k[step], totals[query, step]
                boundary = find_boundary(distance, before, k, weighting.tolerance, boundary)
                inside, end = boundary.inside, boundary.end
                members.boundary[query, 0], members.boundary[query, 1] = start + inside, start + end
                members.boundary[query, 2] = k - before[inside]
                if weighting.ties == ERROR and before[end] > k:
                    return query, 0
                if weighting.kernel >= TRIANGULAR:
                    settled = 0
                    for column in range(len(running)):
                        running[column] = 0.0
                weigh(weighting, query, step, distance, before, boundary, settled, weight)
                for entry in range(settled, end):
                    taken[entry] = before[entry + 1] - before[entry]
                _settle_ties(weighting.ties, k, groups, point, own, before, boundary, weight, taken)
                new = slice(settled, inside)
                _add_entries(
                    grouped, rows, sums, groups, point[new], own, weight[new], taken[new], running
                )
                for column in range(len(running)):
                    total[column] = running[column]
                tied, settled = slice(inside, end), inside
                _add_entries(
                    grouped, rows, sums, groups, point[tied], own, weight[tied], taken[tied], total
                )
            for entry in range(boundary.end, len(point)):
                weight[entry], taken[entry] = 0.0, 0
            if (
                TRIANGULAR <= weighting.kernel <= GAUSSIAN
                and before[boundary.end] == before[len(point)]
            ):
                unfinished += 1
                members.boundary[query, 2] = -members.boundary[query, 2]
        return -1, unfinished

    return combine
