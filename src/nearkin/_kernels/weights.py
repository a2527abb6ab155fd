"""How much each member of a neighbourhood counts: its tie share times the kernel."""

import math
from typing import NamedTuple

from nearkin._kernels.rank import is_tied
from nearkin._kernels.ties import Boundary
from nearkin._runtime.arrays import Floats, Ints
from nearkin._runtime.jit import helper

# In order: kernels that do not change with k, those of distance over bandwidth, and those of rank.
UNIFORM, DISTANCE, INVERSE_SQUARE, EXPONENTIAL = range(4)
TRIANGULAR, EPANECHNIKOV, BIWEIGHT, TRIWEIGHT, COS, GAUSSIAN = range(4, 10)
RANK, OPTIMAL, GIVEN = range(10, 13)


class Weighting(NamedTuple):
    kernel: int
    ties: int
    tolerance: float
    k: Ints  # int64, ascending: every k to be scored
    steepness: Floats  # the Gaussian kernel's, for each k
    bandwidth: float  # the exponential kernel's
    columns: int
    given: Floats  # (queries, ranks): a caller's own weights


@helper
def _decaying_weight(kernel: int, distance: float, nearest: float, bandwidth: float) -> float:
    # Relative to the nearest member, so that no distance overflows it and zero needs no exception.
    if distance <= nearest:
        return 1.0
    if kernel == EXPONENTIAL:
        return math.exp((nearest - distance) / bandwidth)
    ratio = nearest / distance
    return ratio * ratio if kernel == INVERSE_SQUARE else ratio


@helper
def _bandwidth_weight(kernel: int, u: float, steepness: float) -> float:
    if kernel == TRIANGULAR:
        return 1.0 - u
    if kernel == COS:
        return math.cos(0.5 * math.pi * u)
    if kernel == GAUSSIAN:
        return math.exp(-0.5 * (u * steepness) * (u * steepness))
    parabola = (1.0 - u) * (1.0 + u)
    if kernel == EPANECHNIKOV:
        return parabola
    return parabola * parabola * (parabola if kernel == TRIWEIGHT else 1.0)


@helper
def _mean_rank_weight(weighting: Weighting, query: int, k: int, low: int, high: int) -> float:
    """The average weight of the ranks above `low`, up to `high`."""
    if weighting.kernel == RANK:
        return k + 0.5 - 0.5 * (low + high)
    if weighting.kernel == OPTIMAL:
        half, exponent = 0.5 * weighting.columns, 1.0 + 2.0 / weighting.columns
        return (
            1.0 + half - half * k * ((high / k) ** exponent - (low / k) ** exponent) / (high - low)
        )
    total = 0.0
    for rank in range(low, high):
        total += weighting.given[query, rank]
    return total / (high - low)


@helper
def _weigh_ranks(
    weighting: Weighting,
    query: int,
    k: int,
    distance: Floats,
    before: Ints,
    boundary: Boundary,
    weight: Floats,
) -> None:
    first = 0
    while first < boundary.end:
        end = first + 1 if first < boundary.inside else boundary.end
        while end < boundary.inside and is_tied(
            distance[end], distance[first], weighting.tolerance
        ):
            end += 1
        low, high = before[first], min(before[end], k)
        mean = _mean_rank_weight(weighting, query, k, low, high) if high > low else 0.0
        for entry in range(first, end):
            weight[entry] = mean
        first = end


@helper
def weigh(
    weighting: Weighting,
    query: int,
    step: int,
    distance: Floats,
    before: Ints,
    boundary: Boundary,
    first: int,
    weight: Floats,
) -> None:
    """The kernel's weight for the entries from `first` to the boundary's end, at the step-th k."""
    kernel, end = weighting.kernel, boundary.end
    if kernel >= RANK:
        _weigh_ranks(
            weighting,
            query,
            min(weighting.k[step], before[end]),
            distance,
            before,
            boundary,
            weight,
        )
        return
    # The entry of a row that is left out may hold no other.
    beyond = end + (end < len(distance) and before[end + 1] == before[end])
    if kernel == UNIFORM or (
        kernel >= TRIANGULAR and (beyond == len(distance) or distance[beyond] == math.inf)
    ):
        for entry in range(first, end):
            weight[entry] = 1.0
    elif kernel >= TRIANGULAR:
        for entry in range(first, end):
            weight[entry] = _bandwidth_weight(
                kernel, distance[entry] / distance[beyond], weighting.steepness[step]
            )
    elif before[end]:
        nearest = distance[0 if before[1] else 1]
        for entry in range(first, end):
            weight[entry] = _decaying_weight(kernel, distance[entry], nearest, weighting.bandwidth)
