"""Measured candidates -> neighbourhoods: sorted, and cut after the ties at the k-th row."""

import math
from typing import NamedTuple

from nearkin._kernels.neighborhoods import Groups, Neighborhoods, group_size
from nearkin._runtime.arrays import Floats, Ints
from nearkin._runtime.jit import helper, kernel

# A bucket fuller than this is too much for the final insertion pass.
_CROWDED, _FEW = 16, 32
# The screens deliver a list this short nearly in order, so that it is left to that pass alone.
SHORT_LIST = 192


class Reach(NamedTuple):
    """What a search must return: the k nearest rows and their ties, no farther than `radius`."""

    k: int
    tolerance: float
    radius: float = math.inf
    counts_rows: bool = True  # otherwise k counts points, however many rows each stands for


@helper
def is_tied(distance: float, kth: float, tolerance: float) -> bool:
    """The one definition of equally far."""
    return distance == kth or abs(distance - kth) <= tolerance * kth < math.inf


@helper
def sort_entries(distance: Floats, point: Ints, stride: int) -> None:
    """Shell sort by (distance, point), from the given stride; at 1 it is an insertion sort."""
    while stride > 0:
        for i in range(stride, len(point)):
            moved, number, at = distance[i], point[i], i
            while at >= stride:
                before = distance[at - stride]
                if before < moved or (before == moved and point[at - stride] < number):
                    break
                distance[at], point[at] = before, point[at - stride]
                at -= stride
            distance[at], point[at] = moved, number
        stride = 0 if stride == 1 else max(1, stride * 4 // 9) | 1


@helper
def count_descents(distance: Floats, point: Ints) -> int:
    """How many entries belong before the one that they follow."""
    descents = 0
    for i in range(len(point) - 1):
        is_level = (distance[i] == distance[i + 1]) & (point[i] > point[i + 1])
        descents += (distance[i] > distance[i + 1]) | is_level
    return descents


@helper
def _bucket_entries(
    distance: Floats, point: Ints, ranked: Floats, numbers: Ints, ends: Ints, wanted: int
) -> tuple[int, int]:
    """Copy the entries into buckets of distance, which nearly sorts them.

    Returns how many entries it takes, in whole buckets, to pass `wanted`, and the fullest of those.
    """
    size = len(point)
    low, high = math.inf, 0.0
    for i in range(size):
        low, high = min(low, distance[i]), max(high, distance[i])
    scale = 2 * size / (high - low) if 1e-300 < high - low < math.inf else 0.0
    for bucket in range(2 * size + 2):
        ends[bucket] = 0
    for i in range(size):
        ends[int((distance[i] - low) * scale if scale else 0.0) + 1] += 1
    filled = fullest = enough = 0
    for bucket in range(2 * size + 2):
        counted = filled <= wanted
        fullest = max(fullest, ends[bucket] * counted)
        filled += ends[bucket]
        enough = filled if counted else enough
        ends[bucket] = filled
    for i in range(size):
        bucket = int((distance[i] - low) * scale if scale else 0.0)
        ranked[ends[bucket]], numbers[ends[bucket]] = distance[i], point[i]
        ends[bucket] += 1
    return enough, fullest


@helper
def _count_within(distance: Floats, point: Ints, groups: Groups, reach: Reach) -> int:
    """How many of these sorted entries the reach takes in."""
    is_plain = not len(groups.row) and reach.radius == math.inf
    size = rows = min(reach.k, len(point)) if is_plain else 0
    while size < len(point) and rows < reach.k and distance[size] <= reach.radius:
        rows += group_size(groups, point[size]) if reach.counts_rows else 1
        size += 1
    edge = distance[size - 1] if rows >= reach.k else reach.radius
    while size < len(point) and is_tied(distance[size], edge, reach.tolerance):
        size += 1
    return size


@helper
def rank_list(
    given: Floats,
    numbers: Ints,
    groups: Groups,
    reach: Reach,
    distance: Floats,
    point: Ints,
    buckets: Ints,
) -> int:
    """Sort the candidates into `distance` and `point`; returns how many the reach takes in."""
    sorted_size, fullest = len(numbers), 0
    descents = count_descents(given, numbers)
    if not descents or sorted_size <= _FEW or 4 * descents < sorted_size <= SHORT_LIST:
        for i in range(len(numbers)):
            distance[i], point[i] = given[i], numbers[i]
    else:
        sorted_size, fullest = _bucket_entries(given, numbers, distance, point, buckets, reach.k)
    stride = min(descents, 1) if fullest <= _CROWDED else fullest // 2
    while True:
        sort_entries(distance[:sorted_size], point[:sorted_size], stride)
        size = _count_within(distance[:sorted_size], point[:sorted_size], groups, reach)
        if size < sorted_size or sorted_size == len(numbers):
            return size
        # The ties run on into buckets that were left unsorted.
        sorted_size, stride = len(numbers), max(1, len(numbers) // 2)


@kernel
def rank(
    found: Neighborhoods, groups: Groups, reach: Reach, ranked: Neighborhoods, buckets: Ints
) -> None:
    """Write each list of `found`, sorted and cut, to the same place in `ranked`.

    `buckets` is scratch for two more than twice the longest list.
    """
    for query in range(len(found.start)):
        start, stop = found.start[query], max(found.stop[query], found.start[query])
        distance, point = ranked.distance[start:stop], ranked.point[start:stop]
        given, numbers = found.distance[start:stop], found.point[start:stop]
        size = rank_list(given, numbers, groups, reach, distance, point, buckets)
        ranked.stop[query] = start + size
