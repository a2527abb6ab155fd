"""Adding up members' responses, with each group of identical rows summed once, at fit."""

import math
from typing import NamedTuple

from nearkin._kernels.casts import uint32
from nearkin._kernels.neighborhoods import Groups, Neighborhoods, group_row, group_size
from nearkin._kernels.ties import Own, own_of, taken_row
from nearkin._runtime.arrays import Floats, Ints
from nearkin._runtime.jit import helper, kernel

# Fewer identical rows than this are added one by one, since their sums would outweigh them.
SUMMED = 16


class Rows(NamedTuple):
    """What each training row adds to a query's totals, whose last column is the weight itself.

    Numbers go to the first columns. Each label names a column that gets the row's weight.
    """

    leading: Floats  # (rows, numbers), and then more numbers: apart, so that neither is copied
    value: Floats
    label: Ints  # int32 (rows, labels)
    weight: Floats  # empty where all are 1


class Sums(NamedTuple):
    """The non-zero totals of each point with at least `SUMMED` rows.

    `low` is what rounding took from `high`, so that one huge row can be left out again exactly.
    """

    start: Ints  # int64: a point's are at `_place_of` it, and end at the next
    column: Ints  # int32
    high: Floats
    low: Floats


@helper
def _row_weight(rows: Rows, row: int) -> float:
    return rows.weight[row] if len(rows.weight) else 1.0


@helper
def count_numbers(rows: Rows) -> int:
    return rows.leading.shape[1] + rows.value.shape[1]


@helper
def _number(rows: Rows, row: int, column: int) -> float:
    lead = rows.leading.shape[1]
    return rows.leading[row, column] if column < lead else rows.value[row, column - lead]


@helper
def _place_of(groups: Groups, point: int) -> int:
    """Different for any two points that have sums."""
    return uint32(groups.start[point]) // uint32(SUMMED)


@helper
def add_row(rows: Rows, row: int, share: float, totals: Floats) -> None:
    weight = share * _row_weight(rows, row)
    lead = rows.leading.shape[1]
    for column in range(lead):
        totals[column] += weight * rows.leading[row, column]
    for column in range(rows.value.shape[1]):
        totals[lead + column] += weight * rows.value[row, column]
    for target in range(rows.label.shape[1]):
        totals[uint32(rows.label[row, target])] += weight
    totals[len(totals) - 1] += weight


@helper
def _row_cell(rows: Rows, row: int, column: int, last: int) -> float:
    """What the row adds to one column."""
    if column < count_numbers(rows):
        return _row_weight(rows, row) * _number(rows, row, column)
    has_column = column == last
    for target in range(rows.label.shape[1]):
        has_column |= rows.label[row, target] == column
    return _row_weight(rows, row) if has_column else 0.0


@helper
def add_entry(
    rows: Rows,
    sums: Sums,
    groups: Groups,
    point: int,
    own: Own,
    taken: int,
    share: float,
    totals: Floats,
) -> None:
    """Add the point's `taken` earliest rows."""
    size = group_size(groups, point)
    if size < SUMMED or taken < size - (point == own.point):
        for number in range(taken):
            add_row(rows, uint32(taken_row(groups, point, own, number)), share, totals)
        return
    place = _place_of(groups, point)
    for cell in range(sums.start[place], sums.start[place + 1]):
        column = sums.column[cell]
        removed = _row_cell(rows, own.row, column, len(totals) - 1) if point == own.point else 0.0
        totals[column] += share * ((sums.high[cell] - removed) + sums.low[cell])


@helper
def add_exactly(high: float, low: float, value: float) -> tuple[float, float]:
    """Knuth's two-sum: `high + low` keeps twice the digits of a float."""
    total = high + value
    part = total - high
    return total, low + ((high - (total - part)) + (value - part))


@kernel
def sum_groups(rows: Rows, groups: Groups, sums: Sums, cell_of: Ints) -> None:
    """Fill `sums`. `cell_of` is scratch, -1 for each column of the totals."""
    numbers, labels, last, filled = count_numbers(rows), rows.label.shape[1], len(cell_of) - 1, 0
    for point in range(len(groups.start) - 1):
        if group_size(groups, point) < SUMMED:
            continue
        first = sums.start[_place_of(groups, point)] = filled
        for position in range(group_size(groups, point)):
            row = group_row(groups, point, position)
            for i in range(numbers + labels + 1):
                column = (
                    i
                    if i < numbers
                    else rows.label[row, i - numbers]
                    if i < numbers + labels
                    else last
                )
                if cell_of[column] < first:
                    cell_of[column] = filled
                    sums.column[filled] = column
                    sums.high[filled] = 0.0
                    sums.low[filled] = 0.0
                    filled += 1
                cell = cell_of[column]
                value = _row_weight(rows, row) * (_number(rows, row, i) if i < numbers else 1.0)
                sums.high[cell], sums.low[cell] = add_exactly(
                    sums.high[cell], sums.low[cell], value
                )
        sums.start[_place_of(groups, point) + 1] = filled


@kernel
def nearest_of_each_class(
    lists: Neighborhoods,
    left_out: Ints,
    taken: Ints,
    rows: Rows,
    sums: Sums,
    groups: Groups,
    nearest: Floats,
    totals: Floats,
) -> None:
    """The distance of each class's nearest member; infinite where it has none. `totals` is scratch."""
    for query in range(len(lists.start)):
        for column in range(len(totals)):
            nearest[query, column], totals[column] = math.inf, 0.0
        for entry in range(lists.start[query], lists.stop[query]):
            add_entry(
                rows,
                sums,
                groups,
                lists.point[entry],
                own_of(left_out, query),
                taken[entry],
                1.0,
                totals,
            )
            for column in range(len(totals)):
                if totals[column] > 0.0:
                    nearest[query, column] = min(nearest[query, column], lists.distance[entry])


@kernel
def add_moments(values: Floats, weight: Floats, high: Floats, low: Floats) -> None:
    """Add each column's sums of w v, w w v and w w v v, with digits to spare so that order does not show."""
    for row in range(len(values)):
        for moment in range(3):
            line, total, rest = values[row], high[moment], low[moment]
            for column in range(len(line)):
                term = weight[row] * line[column]
                term *= 1.0 if moment == 0 else weight[row] if moment == 1 else term
                total[column], rest[column] = add_exactly(total[column], rest[column], term)
