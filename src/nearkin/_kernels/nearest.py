"""Ragged neighbourhoods -> exactly k rows each."""

from nearkin._kernels import simd
from nearkin._kernels.neighborhoods import Groups, Neighborhoods, group_size
from nearkin._kernels.rank import sort_entries
from nearkin._kernels.ties import own_of, take_earliest, taken_row
from nearkin._runtime.arrays import Floats, Ints
from nearkin._runtime.jit import kernel

_PREFETCH_AHEAD = 6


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
            end, available, run = first, 0, filled
            while end < len(point) and distance[end] == distance[first]:
                taken[end] = group_size(groups, point[end]) - (point[end] == own.point)
                available, end = available + taken[end], end + 1
            if available > k - filled:
                take_earliest(groups, point[first:end], own, k - filled, taken[first:end])
            for entry in range(first, end):
                for number in range(taken[entry]):
                    out_distance[filled] = distance[first]
                    out_row[filled] = taken_row(groups, point[entry], own, number)
                    filled += 1
            if end - first > 1:
                sort_entries(out_distance[run:filled], out_row[run:filled], (filled - run) // 2)
            first = end
