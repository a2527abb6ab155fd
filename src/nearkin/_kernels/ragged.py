"""Reshaping neighbourhoods for the estimators: rows in place of points, and donors alone."""

import math

from nearkin._kernels.neighborhoods import Groups, Neighborhoods, group_row, group_size
from nearkin._kernels.rank import Reach, is_tied
from nearkin._runtime.arrays import Bools, Floats, Ints
from nearkin._runtime.jit import kernel


@kernel
def count_rows_within(lists: Neighborhoods, groups: Groups) -> int:
    rows = 0
    for query in range(len(lists.start)):
        for entry in range(lists.start[query], lists.stop[query]):
            rows += group_size(groups, lists.point[entry])
    return rows


@kernel
def list_rows_within(
    lists: Neighborhoods,
    groups: Groups,
    own_rows: Ints,
    radii: Floats,
    tolerance: float,
    rows: Neighborhoods,
) -> None:
    """Write, end to end, the rows within each query's own radius, but for the one it leaves out."""
    filled = 0
    for query in range(len(lists.start)):
        rows.start[query] = filled
        for entry in range(lists.start[query], lists.stop[query]):
            point, distance = lists.point[entry], lists.distance[entry]
            if distance > radii[query] and not is_tied(distance, radii[query], tolerance):
                break
            for number in range(group_size(groups, point)):
                row = group_row(groups, point, number)
                rows.point[filled], rows.distance[filled] = row, distance
                filled += row != own_rows[query]
        rows.stop[query] = filled


@kernel
def copy_lists(lists: Neighborhoods, starts: Ints, distances: Floats, rows: Ints) -> None:
    for query in range(len(starts)):
        shift = starts[query] - lists.start[query]
        for entry in range(lists.start[query], lists.stop[query]):
            distances[entry + shift], rows[entry + shift] = (
                lists.distance[entry],
                lists.point[entry],
            )


@kernel
def list_donors(
    lists: Neighborhoods,
    is_whole: Bools,
    query_of: Ints,
    column_of: Ints,
    is_known: Bools,
    reach: Reach,
    donors: Neighborhoods,
    is_settled: Bools,
) -> None:
    """For each blank cell, the entries of its query's list that have a value in its column.

    A cell is settled once a donor lies beyond the k-th and its ties, or if the list `is_whole`.
    `is_known` is (columns, points), and a donor is named by its flat place there.
    """
    filled = 0
    for cell in range(len(query_of)):
        query, column, start = query_of[cell], column_of[cell], filled
        is_settled[cell] = is_whole[query]
        for entry in range(lists.start[query], lists.stop[query]):
            point, distance = lists.point[entry], lists.distance[entry]
            if distance == math.inf or not is_known[column, point]:
                continue
            donors.point[filled] = column * is_known.shape[1] + point
            donors.distance[filled] = distance
            filled += 1
            if filled - start > reach.k and not is_tied(
                distance, donors.distance[start + reach.k - 1], reach.tolerance
            ):
                is_settled[cell] = True
                break
        donors.start[cell], donors.stop[cell] = start, filled
