"""Neighbourhoods -> weighted totals, at one k or at many. Every prediction passes through here."""

from typing import NamedTuple

from nearkin._kernels.casts import uint32, uint64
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
    # int64 (queries, 4): the entries where the ties start and end, the places that they share, and
    # whether the list is too short, having no row beyond them to give the kernel its bandwidth.
    boundary: Ints


class _List(NamedTuple):
    """One query's entries."""

    distance: Floats
    point: Ints
    weight: Floats
    taken: Ints
    before: Ints  # the rows in the entries before each
    own: Own


@helper
def _settle_ties(ties: int, k: int, groups: Groups, mine: _List, boundary: Boundary) -> None:
    inside, end = boundary.inside, boundary.end
    places, tied = k - mine.before[inside], mine.before[end] - mine.before[inside]
    if ties == FIRST and tied > places:
        take_earliest(groups, mine.point[inside:end], mine.own, places, mine.taken[inside:end])
    elif ties == SHARE and tied > places:
        for entry in range(inside, end):
            mine.weight[entry] *= places / tied


@helper
def _add_entries(
    rows: Rows, sums: Sums, groups: Groups, mine: _List, first: int, last: int, totals: Floats
) -> None:
    for entry in range(uint64(first), uint64(last)):
        point, taken, weight = mine.point[entry], mine.taken[entry], mine.weight[entry]
        if len(groups.row):
            add_entry(rows, sums, groups, point, mine.own, taken, weight, totals)
        elif taken:
            add_row(rows, uint32(point), weight, totals)


@helper
def _combine_list(
    weighting: Weighting,
    query: int,
    rows: Rows,
    sums: Sums,
    groups: Groups,
    mine: _List,
    totals: Floats,
) -> tuple[int, Boundary]:
    """Fill a line of `totals` for each k. Returns the last k reached, and its boundary."""
    boundary, settled, k = Boundary(0, 0, 0), 0, 0
    # The last k's line holds the running total of the inside rows until its own turn.
    running = totals[len(totals) - 1]
    for step in range(len(totals)):
        k, total = weighting.k[step], totals[step]
        boundary = find_boundary(mine.distance, mine.before, k, weighting.tolerance, boundary)
        if weighting.ties == ERROR and mine.before[boundary.end] > k:
            break
        if weighting.kernel >= TRIANGULAR:
            settled = 0
            for column in range(len(running)):
                running[column] = 0.0
        weigh(weighting, query, step, mine.distance, mine.before, boundary, settled, mine.weight)
        for entry in range(settled, boundary.end):
            mine.taken[entry] = mine.before[entry + 1] - mine.before[entry]
        _settle_ties(weighting.ties, k, groups, mine, boundary)
        _add_entries(rows, sums, groups, mine, settled, boundary.inside, running)
        settled = boundary.inside
        for column in range(len(running)):
            total[column] = running[column]
        _add_entries(rows, sums, groups, mine, boundary.inside, boundary.end, total)
    return k, boundary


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
    short, needs_bandwidth = 0, TRIANGULAR <= weighting.kernel <= GAUSSIAN
    for query in range(len(lists.start)):
        start, span = lists.start[query], slice(lists.start[query], lists.stop[query])
        weight, taken = members.weight[span], members.taken[span]
        mine = _List(
            lists.distance[span], lists.point[span], weight, taken, before, own_of(left_out, query)
        )
        count_rows(groups, mine.point, mine.own, before)
        k, (inside, _, end) = _combine_list(
            weighting, query, rows, sums, groups, mine, totals[query]
        )
        is_short = needs_bandwidth and before[end] == before[len(weight)]
        outcome = members.boundary[query]
        outcome[0], outcome[1] = start + inside, start + end
        outcome[2], outcome[3] = k - before[inside], is_short
        if weighting.ties == ERROR and before[end] > k:
            return query, 0
        for entry in range(end, len(weight)):
            weight[entry], taken[entry] = 0.0, 0
        short += is_short
    return -1, short
