"""The range and the spread of each column, leaving out blanks."""

import math
from typing import NamedTuple

from nearkin._runtime.arrays import Floats
from nearkin._runtime.jit import helper, kernel

# A band of rows stays in the cache for all its columns, and summing by bands keeps rounding small.
_BAND = 256


class Statistics(NamedTuple):
    """One entry for each column; all 0 where the column is blank throughout."""

    known: Floats  # how many values are not blank
    least: Floats
    most: Floats
    mean: Floats
    deviation: Floats  # the root mean square
    absolute_deviation: Floats


@kernel
def measure_columns(values: Floats, found: Statistics) -> None:
    """Fill in `found`, which starts as zeros."""
    rows, columns = values.shape
    for start in range(0, rows, _BAND):
        for column in range(columns):
            _add_range(values, start, min(start + _BAND, rows), column, found)
    for start in range(0, rows, _BAND):
        for column in range(columns):
            _add_values(values, start, min(start + _BAND, rows), column, found)
    for start in range(0, rows, _BAND):
        for column in range(columns):
            _add_deviations(values, start, min(start + _BAND, rows), column, found)
    for column in range(columns):
        count, shrink = max(found.known[column], 1.0), _shrink(found, column)
        found.mean[column] = (found.least[column] * shrink + found.mean[column] / count) / shrink
        found.deviation[column] = math.sqrt(found.deviation[column] / count) / shrink
        found.absolute_deviation[column] = found.absolute_deviation[column] / count / shrink


@helper
def _shrink(found: Statistics, column: int) -> float:
    """A power of two that keeps the column's squares in range."""
    largest = max(found.most[column], -found.least[column])
    return 2.0**-600 if largest > 1e100 else 2.0**600 if largest < 1e-100 else 1.0


@helper
def _add_range(values: Floats, start: int, stop: int, column: int, found: Statistics) -> None:
    count, least, most = 0, math.inf, -math.inf
    for row in range(start, stop):
        value = values[row, column]
        count += 1 if value == value else 0
        least = value if value < least else least
        most = value if value > most else most
    if count:
        is_first = found.known[column] == 0
        found.least[column] = least if is_first else min(least, found.least[column])
        found.most[column] = most if is_first else max(most, found.most[column])
        found.known[column] += count


@helper
def _add_values(values: Floats, start: int, stop: int, column: int, found: Statistics) -> None:
    """Measured from the least value, so that a large offset costs no digits."""
    shrink, total = _shrink(found, column), 0.0
    least = found.least[column] * shrink
    for row in range(start, stop):
        value = values[row, column] * shrink - least
        total += value if value == value else 0.0
    found.mean[column] += total


@helper
def _add_deviations(values: Floats, start: int, stop: int, column: int, found: Statistics) -> None:
    shrink, squares, sizes = _shrink(found, column), 0.0, 0.0
    least, mean = found.least[column] * shrink, found.mean[column] / max(found.known[column], 1.0)
    for row in range(start, stop):
        gap = values[row, column] * shrink - least - mean
        gap = gap if gap == gap else 0.0
        squares += gap * gap
        sizes += abs(gap)
    found.deviation[column] += squares
    found.absolute_deviation[column] += sizes
