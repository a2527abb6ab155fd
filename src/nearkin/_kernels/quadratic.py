"""The reference squared Euclidean and Mahalanobis distances, from coordinate differences."""

import math

from nearkin._kernels.distance import SAFE_HIGH, SAFE_LOW
from nearkin._kernels.neighborhoods import Neighborhoods
from nearkin._kernels.placing import map_difference
from nearkin._runtime.arrays import Floats, Ints
from nearkin._runtime.jit import helper, kernel


@kernel
def measure_squares(points: Floats, queries: Floats, at: Ints, lists: Neighborhoods) -> None:
    """Fill in the distances of the lists, which belong to `queries[at]`."""
    for number in range(len(at)):
        query = queries[at[number]]
        for entry in range(lists.start[number], lists.stop[number]):
            point, total = points[lists.point[entry]], 0.0
            for column in range(len(query)):
                total += (point[column] - query[column]) ** 2
            lists.distance[entry] = total


@helper
def _length(values: Floats) -> float:
    total = 0.0
    for value in values:
        total += value * value
    if SAFE_LOW < total < SAFE_HIGH:
        return math.sqrt(total)
    # Sum again in units of the largest value, so that no square overflows or vanishes.
    largest = total = 0.0
    for value in values:
        largest = max(largest, abs(value))
    for value in values:
        total += (value / largest) ** 2 if largest else 0.0
    return largest * math.sqrt(total)


@kernel
def measure_sizes(rows: Floats, center: Floats, weight: Floats, out: Floats) -> None:
    """Each row's weighted sum of gaps from `center`."""
    for row in range(len(rows)):
        total = 0.0
        for column in range(len(center)):
            total += abs(rows[row, column] - center[column]) * weight[column]
        out[row] = total


@kernel
def measure_whitened(
    points: Floats, factor: Floats, queries: Floats, at: Ints, lists: Neighborhoods, mapped: Floats
) -> None:
    """The length of each difference times `factor`. `mapped` is scratch for one product."""
    for number in range(len(at)):
        query = queries[at[number]]
        for entry in range(lists.start[number], lists.stop[number]):
            map_difference(points[lists.point[entry]], query, factor, mapped)
            lists.distance[entry] = _length(mapped)
