"""Picking the nearest from a full line of distances, in two passes that hardly branch.

The line is dealt into piles, as cards are. The k-th smallest of the piles' minima is no less than
the k-th smallest of all, and only piles whose minimum is within it need a second look.
"""

import math
from typing import NamedTuple

from nearkin._kernels.neighborhoods import Neighborhoods
from nearkin._kernels.rank import Reach
from nearkin._kernels.sweep import kth_smallest
from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._runtime.jit import helper, kernel


class Piles(NamedTuple):
    """Scratch, with a place for each pile."""

    least: Array  # in the keys' type
    shuffled: Floats
    open: Ints


@helper
def deal(keys: Array, k: int, piles: Piles) -> float:
    """Find each pile's least key. Returns a key that at least k keys are no greater than."""
    least, count = piles.least, len(piles.least)
    for pile in range(count):
        least[pile] = keys[pile]
    for first in range(count, len(keys), count):
        dealt = keys[first : first + count]
        for pile in range(len(dealt)):
            least[pile] = dealt[pile] if dealt[pile] < least[pile] else least[pile]
    if k > count:
        return math.inf
    for pile in range(count):
        piles.shuffled[pile] = least[pile]
    return kth_smallest(piles.shuffled, k)


@helper
def pick(keys: Array, low: float, high: float, piles: Piles, point: Ints) -> int:
    """List, ascending, the points whose keys are above `low` and at most `high`; count them."""
    opened = size = 0
    for pile in range(len(piles.least)):
        piles.open[opened] = pile
        opened += piles.least[pile] <= high
    for first in range(0, len(keys), len(piles.least)):
        for pile in piles.open[:opened]:
            if first + pile < len(keys) and low < keys[first + pile] <= high:
                point[size] = first + pile
                size += 1
    return size


@helper
def widest_tie(kth: float, reach: Reach) -> float:
    """No member of the neighbourhood is farther than this, given a bound on the k-th distance."""
    edge = min(kth, reach.radius)
    return edge + 2.0 * reach.tolerance * abs(edge) if abs(edge) < math.inf else edge


@helper
def next_start(found: Neighborhoods, query: int) -> int:
    return found.stop[query - 1] if query else 0


@helper
def has_room(found: Neighborhoods, query: int, points: int) -> bool:
    return next_start(found, query) + points <= len(found.point)


@helper
def keep_candidates(
    distance: Floats, reach: Reach, piles: Piles, found: Neighborhoods, query: int
) -> None:
    """Append the query's list, given its distance to every point."""
    start, limit = next_start(found, query), widest_tie(deal(distance, reach.k, piles), reach)
    stop = start + pick(distance, -math.inf, limit, piles, found.point[start:])
    for entry in range(start, stop):
        found.distance[entry] = distance[found.point[entry]]
    found.start[query], found.stop[query] = start, stop


@kernel
def pick_from_matrix(distances: Floats, reach: Reach, piles: Piles, found: Neighborhoods) -> int:
    """Like every exhaustive kernel, it stops when room runs out, and says how many it answered."""
    for query in range(len(distances)):
        if not has_room(found, query, distances.shape[1]):
            return query
        keep_candidates(distances[query], reach, piles, found, query)
    return len(distances)
