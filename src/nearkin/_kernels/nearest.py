"""Ragged neighbourhoods -> exactly k rows each."""

from nearkin._kernels import simd
from nearkin._kernels.arena import on_stack
from nearkin._kernels.casts import int32, uint32
from nearkin._kernels.neighborhoods import Groups, Neighborhoods, group_size
from nearkin._kernels.presort import find_places
from nearkin._kernels.rank import SHORT_LIST, sort_entries
from nearkin._kernels.ties import Own, own_of, take_earliest, taken_row
from nearkin._runtime.arrays import Floats, Ints
from nearkin._runtime.jit import helper, kernel

_PREFETCH_AHEAD = 6


@helper
def _list_rows(groups: Groups, point: Ints, own: Own, taken: Ints, rows: Ints) -> int:
    listed = 0
    for entry in range(len(point)):
        for number in range(taken[entry]):
            rows[listed + number] = taken_row(groups, point[entry], own, number)
        listed += taken[entry]
    return listed


@helper
def _write_level(
    groups: Groups,
    point: Ints,
    distance: float,
    own: Own,
    distances: Floats,
    rows: Ints,
    taken: Ints,
) -> int:
    """Write the earliest rows of equally far points, as many as fit; returns how many."""
    available = 0
    for entry in range(len(point)):
        taken[entry] = min(
            group_size(groups, point[entry]) - (point[entry] == own.point), len(rows)
        )
        available += taken[entry]
    count = min(available, len(rows))
    for i in range(count):
        distances[i] = distance
    if len(point) > 1 and available <= SHORT_LIST:
        listed, place = on_stack(SHORT_LIST, int32), on_stack(SHORT_LIST, int32)
        find_places(listed, listed, _list_rows(groups, point, own, taken, listed), place)
        ordered = on_stack(SHORT_LIST, int32)
        for i in range(available):
            ordered[uint32(place[i])] = listed[i]
        for i in range(count):
            rows[i] = ordered[i]
        return count
    if available > count:
        take_earliest(groups, point, own, count, taken)
    _list_rows(groups, point, own, taken, rows)
    sort_entries(distances[:count], rows[:count], count // 2 if len(point) > 1 else 0)
    return count


@kernel
def nearest_rows(
    lists: Neighborhoods,
    groups: Groups,
    left_out: Ints,
    position: Ints,
    distances: Floats,
    rows: Ints,
    taken: Ints,
) -> None:
    """Exactly k rows a query, ordered by (distance, row), at its `position` in the two outputs."""
    k = rows.shape[1]
    for query in range(len(position)):
        # Queries come in the engine's order, so the outputs are written all over.
        ahead = position[min(query + _PREFETCH_AHEAD, len(position) - 1)] * k
        for cell in (ahead, ahead + k // 2, ahead + k - 1):
            simd.prefetch(distances, cell)
            simd.prefetch(rows, cell)
        own = own_of(left_out, query)
        out_distance = distances[position[query]]
        out_row = rows[position[query]]
        distance = lists.distance[lists.start[query] : lists.stop[query]]
        point = lists.point[lists.start[query] : lists.stop[query]]
        if not len(groups.row) and own.row < 0:
            for i in range(k):
                out_distance[i], out_row[i] = distance[i], point[i]
            continue
        filled = first = 0
        while filled < k:
            # Points at one distance interleave their rows.
            end = first + 1
            while end < len(point) and distance[end] == distance[first]:
                end += 1
            level = out_distance[filled:]
            filled += _write_level(
                groups, point[first:end], distance[first], own, level, out_row[filled:], taken
            )
            first = end
