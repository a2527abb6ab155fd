"""Search among sparse rows: a float32 screen on an inverted index, then the reference distance.

With a row's size its sum of squares (or of magnitudes, for Manhattan), the squared (or Manhattan)
distance is the two sizes less twice the overlap, and only shared columns add to the overlap.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

from nearkin._kernels.angles import cosine_distance
from nearkin._kernels.casts import float32, uint32
from nearkin._kernels.distance import join_sums
from nearkin._kernels.neighborhoods import Neighborhoods
from nearkin._kernels.picking import Piles, deal, has_room, next_start, pick, widest_tie
from nearkin._kernels.postings import Lines, Postings
from nearkin._kernels.rank import Reach
from nearkin._kernels.sweep import kth_smallest
from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._runtime.jit import helper, kernel

EUCLIDEAN, MANHATTAN, COSINE = range(3)
_PAST_LAST_COLUMN = 2**62
# Screened values are at most 1, so a query of a size under this cannot overflow a float32, and
# all that underflows comes to less than its inverse.
_LARGEST_SIZE = 1e30


@helper
def _merge(
    norm: int, column: Ints, value: Floats, other_column: Ints, other_value: Floats, unit: float
) -> tuple[float, float, float]:
    """Sums in the dense reference's order, so with its bits: of terms, and of products.

    Also returns the largest gap. Gaps are taken in `unit`s.
    """
    first = second = third = fourth = dot = largest = 0.0
    i = j = 0
    while i < len(column) or j < len(other_column):
        ours = column[uint32(i)] if i < len(column) else _PAST_LAST_COLUMN
        theirs = other_column[uint32(j)] if j < len(other_column) else _PAST_LAST_COLUMN
        a = value[uint32(i)] if ours <= theirs else 0.0
        b = other_value[uint32(j)] if theirs <= ours else 0.0
        gap = abs(a - b) / unit
        term, lane = gap if norm == MANHATTAN else gap * gap, min(ours, theirs) & 3
        first, second = first + (term if lane == 0 else 0.0), second + (term if lane == 1 else 0.0)
        third, fourth = third + (term if lane == 2 else 0.0), fourth + (term if lane == 3 else 0.0)
        dot, largest = dot + a * b, max(largest, gap)
        i, j = i + (ours <= theirs), j + (theirs <= ours)
    return join_sums(first, second, third, fourth), dot, largest


@helper
def _distance(norm: int, rows: Lines, row: int, column: Ints, value: Floats) -> float:
    own = slice(rows.start[row], rows.start[row + 1])
    if norm == COSINE and (len(column) == 0 or own.start == own.stop):
        return 1.0
    total, dot, largest = _merge(norm, column, value, rows.column[own], rows.value[own], 1.0)
    if norm == COSINE:
        return cosine_distance(math.sqrt(total), dot)
    if norm == MANHATTAN:
        return total
    if 1e-270 < total < 1e300 or not 0.0 < largest < math.inf:
        return math.sqrt(total)
    return largest * math.sqrt(
        _merge(norm, column, value, rows.column[own], rows.value[own], largest)[0]
    )


@helper
def _twice_overlap(norm: int, ours: float, theirs: float) -> float:
    if norm != MANHATTAN:
        return (ours + ours) * theirs
    along = theirs if ours > 0 else -theirs
    along = along if along > 0 else float32(0.0)
    shared = along if along < abs(ours) else abs(ours)
    return shared + shared


@helper
def _screen(norm: int, postings: Postings, slot: Ints, value: Floats, key: Array) -> float:
    """Set each row's key, so that the key plus the returned number is under its scaled distance.

    No partial sum passes twice the two sizes, so each column's rounding is under 2^-23 of them. The
    sizes are cut by twice that for each column, and for eight more roundings.
    """
    size, kept = 0.0, 1.0 - (len(slot) + 8) * 2.0**-22
    for each in value:
        size += abs(each * postings.factor) if norm == MANHATTAN else (each * postings.factor) ** 2
    for row in range(len(key)):
        key[row] = postings.size[row] * float32(kept)
    if not size < _LARGEST_SIZE:
        return -math.inf
    for term in range(len(slot)):
        column, ours = slot[term], float32(value[term] * postings.factor)
        if column >= 0 and postings.whole_at[column] >= 0:
            theirs = postings.whole[postings.whole_at[column]]
            for row in range(len(key)):
                key[row] -= _twice_overlap(norm, ours, theirs[row])
        elif column >= 0:
            listed = postings.listed[postings.start[column] : postings.start[column + 1]]
            for i in range(len(listed)):
                key[uint32(listed[i]["row"])] -= _twice_overlap(norm, ours, listed[i]["value"])
    return (1.0 if norm == COSINE else size) * kept - 1.0 / _LARGEST_SIZE


@helper
def _as_key(norm: int, distance: float, factor: float) -> float:
    scaled = distance * factor * (1.0 + 1e-9)
    return scaled * scaled if norm == EUCLIDEAN else 2.0 * scaled if norm == COSINE else scaled


@cache
def search_sparse_for(norm: int) -> Callable[..., Any]:
    @kernel
    def search_sparse(
        rows: Lines,
        postings: Postings,
        queries: Lines,
        slots: Ints,
        reach: Reach,
        piles: Piles,
        key: Array,
        spare: Floats,
        found: Neighborhoods,
    ) -> int:
        """Measure the k best keys, then every other row whose key is within what they gave.

        `slots` has the postings' number for each of the queries' columns, or -1.
        """
        for query in range(len(queries.start) - 1):
            if not has_room(found, query, len(key)):
                return query
            own, start = (
                slice(queries.start[query], queries.start[query + 1]),
                next_start(found, query),
            )
            column, value, stop = queries.column[own], queries.value[own], start
            rest = _screen(norm, postings, slots[own], value, key)
            low, high = -math.inf, deal(key, reach.k, piles)
            for is_last in (False, True):
                if is_last or high == math.inf:
                    for entry in range(start, stop):
                        spare[entry - start] = found.distance[entry]
                    kth = kth_smallest(spare[: stop - start], reach.k) if stop > start else math.inf
                    high = _as_key(norm, widest_tie(kth, reach), postings.factor) - rest
                added = pick(key, low, high, piles, found.point[stop:])
                for entry in range(stop, stop + added):
                    found.distance[entry] = _distance(norm, rows, found.point[entry], column, value)
                low, stop = high, stop + added
                if reach.k > len(piles.least):
                    break
            found.start[query], found.stop[query] = start, stop
        return len(queries.start) - 1

    return search_sparse
