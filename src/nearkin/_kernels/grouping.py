"""Sorting rows into numbered bins, and finding identical rows."""

import numpy as np

from nearkin._runtime.arrays import Array, Ints
from nearkin._runtime.jit import helper, kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


@kernel
def sort_into_bins(bins: Ints, start: Ints, order: Ints) -> None:
    """Stable counting sort: bin b's rows are `order[start[b]:start[b + 1]]`. `start` begins zero."""
    for row in range(len(bins)):
        start[np.uint32(bins[row] + 1)] += 1
    filled = 0
    for number in range(1, len(start)):
        filled, start[number] = filled + start[number], filled
    for row in range(len(bins)):
        following = np.uint32(bins[row] + 1)
        order[np.uint32(start[following])] = row
        start[following] += 1


@helper
def _same_bits(first: Array, second: Array) -> bool:
    same = True
    for column in range(len(first)):
        same &= first[column] == second[column]
    return same


@kernel
def hash_rows(bits: Array, hashes: Array) -> None:
    for row in range(len(bits)):
        mixed, multiplier = np.uint64(0), _GOLDEN
        for column in range(bits.shape[1]):
            # Round numbers differ only in their high bits, which a product would push out.
            value = (bits[row, column] ^ (bits[row, column] >> _HALF)) * multiplier
            mixed += value ^ (value >> _HALF)
            multiplier += _GOLDEN + _GOLDEN
        hashes[row] = (mixed * _GOLDEN) >> _HALF


@kernel
def number_distinct(
    bits: Array,
    hashes: Array,
    start: int,
    stop: int,
    table: Ints,
    first_row: Ints,
    point: Ints,
    distinct: int,
) -> int:
    """Give identical rows one point number, in order of appearance; returns how many there are.

    `table` is a hash table of point numbers plus one, zero at first, whose size is a power of two.
    """
    mask = len(table) - 1
    for row in range(start, stop):
        place = np.int64(hashes[row]) & mask
        while table[place]:
            other = first_row[table[place] - 1]
            if hashes[other] == hashes[row] and _same_bits(bits[other], bits[row]):
                break
            place = (place + 1) & mask
        if not table[place]:
            first_row[distinct] = row
            distinct += 1
            table[place] = distinct
        point[row] = table[place] - 1
    return distinct


@helper
def all_finite(values: Array) -> bool:
    # Only a finite value less itself is zero, in every bit.
    bits, cells = np.int64(0), values.flat
    for i in range(values.size):
        bits |= np.float64(cells[i] - cells[i]).view(np.int64)
    return bits == 0


@kernel
def are_finite(values: Array) -> bool:
    return all_finite(values)


@kernel
def copy_rows(source: Array, target: Array) -> bool:
    """Copy between contiguous matrices of one type; returns whether every value is finite."""
    finite, given, copied = True, source.flat, target.flat
    for i in range(source.size):
        copied[i] = value = given[i]
        # This test stays in the values' own type.
        finite &= value - value == value - value
    return finite
