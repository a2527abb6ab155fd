"""Distances that count differing columns, on rows packed 64 columns to a word.

A whole number is coded by how far it is above the least. Each bit of that code has its own word (a
plane), so two rows differ in the columns where any plane does. Yes/no data needs one plane.
"""

from typing import NamedTuple

import numpy as np

from nearkin._kernels.casts import int64
from nearkin._kernels.neighborhoods import Neighborhoods
from nearkin._kernels.picking import Piles, has_room, keep_candidates
from nearkin._kernels.rank import Reach
from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._runtime.jit import helper, kernel

HAMMING, JACCARD, DICE, KULSINSKI, ROGERS_TANIMOTO, RUSSELL_RAO, SOKAL_SNEATH, YULE = range(8)
TILE = 512
_ONE, _TWO, _FOUR, _TOP_BYTE = (np.uint64(shift) for shift in (1, 2, 4, 56))
_BITS, _PAIRS, _NIBBLES, _BYTES = (
    np.uint64(byte * 0x0101010101010101) for byte in (0x55, 0x33, 0x0F, 0x01)
)


class Packed(NamedTuple):
    words: Array  # uint64 (words, planes, points)
    ones: Floats  # how many columns are true in each point
    columns: float
    formula: int


class Scratch(NamedTuple):
    differs: Array  # uint64, a tile long
    differing: Ints  # int64, a tile long
    distance: Floats  # for every point


@kernel
def pack_levels(rows: Floats, least: float, levels: int, words: Array) -> None:
    """Into zeroed (rows, words, planes). A value that is none of the levels gets the next code."""
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            value, place = rows[row, column], np.uint64(column & 63)
            is_level = least <= value < least + levels and value == np.floor(value)
            code = int64(value - least) if is_level else levels
            for plane in range(words.shape[2]):
                words[row, column >> 6, plane] |= np.uint64(code >> plane & 1) << place


@helper
def _count_bits(word: Array) -> int:
    # The compiler knows this idiom, and uses the processor's own instruction.
    word = word - ((word >> _ONE) & _BITS)
    word = (word & _PAIRS) + ((word >> _TWO) & _PAIRS)
    return int64((((word + (word >> _FOUR)) & _NIBBLES) * _BYTES) >> _TOP_BYTE)


@helper
def _count_differing(words: Array, query: Array, first: int, differs: Array, count: Ints) -> None:
    for i in range(len(count)):
        count[i], differs[i] = 0, 0
    last = words.shape[1] - 1
    for word in range(words.shape[0]):
        for plane in range(last):
            theirs, ours = words[word, plane, first:], query[word, plane]
            for i in range(len(count)):
                differs[i] = (differs[i] if plane else ours ^ ours) | (theirs[i] ^ ours)
        theirs, ours = words[word, last, first:], query[word, last]
        for i in range(len(count)):
            count[i] += _count_bits(differs[i] | (theirs[i] ^ ours))


@helper
def _fraction(
    formula: int, differing: float, ours: float, theirs: float, columns: float
) -> tuple[float, float]:
    """The distance's numerator and denominator. Both are exact, so equal ratios get equal bits."""
    both = 0.5 * (ours + theirs - differing)
    if formula == JACCARD:
        return differing, both + differing
    if formula == DICE:
        return differing, ours + theirs
    if formula == KULSINSKI:
        return differing - both + columns, differing + columns
    if formula == ROGERS_TANIMOTO:
        return 2.0 * differing, differing + columns
    if formula == RUSSELL_RAO:
        return columns - both, columns
    if formula == SOKAL_SNEATH:
        return differing, 0.5 * both + differing
    crossed = (ours - both) * (theirs - both)
    return 2.0 * crossed, both * (columns - both - differing) + crossed


@helper
def _finish(
    formula: int, packed: Packed, ones: float, first: int, count: Ints, out: Floats
) -> None:
    theirs = packed.ones[first:]
    for i in range(len(count)):
        above, below = _fraction(formula, np.int32(count[i]) * 1.0, ones, theirs[i], packed.columns)
        out[i] = above / (below if below > 0.0 else 1.0)


@kernel
def search_bits(
    packed: Packed,
    queries: Array,
    ones: Floats,
    reach: Reach,
    piles: Piles,
    scratch: Scratch,
    found: Neighborhoods,
) -> int:
    points = len(scratch.distance)
    for query in range(len(queries)):
        if not has_room(found, query, points):
            return query
        for first in range(0, points, TILE):
            count, out = scratch.differing[: min(TILE, points - first)], scratch.distance[first:]
            _count_differing(packed.words, queries[query], first, scratch.differs, count)
            if packed.formula == HAMMING:
                for i in range(len(count)):
                    out[i] = np.int32(count[i]) / packed.columns
            elif packed.formula == JACCARD:
                # As a constant, the commonest formula gets a vectorised loop of its own.
                _finish(JACCARD, packed, ones[query], first, count, out)
            else:
                _finish(packed.formula, packed, ones[query], first, count, out)
        keep_candidates(scratch.distance, reach, piles, found, query)
    return len(queries)
