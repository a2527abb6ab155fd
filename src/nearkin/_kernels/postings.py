"""Sparse rows, and the same rows listed by column."""

from typing import NamedTuple

import numpy as np

from nearkin._kernels.casts import uint32
from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._runtime.jit import kernel

POSTING = np.dtype([("row", np.int32), ("value", np.float32)])
_GOLDEN, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)


class Lines(NamedTuple):
    """CSR rows, each in order of its columns."""

    start: Ints  # int64
    column: Ints  # int32
    value: Floats


class Postings(NamedTuple):
    """The rows by column, times `factor`, in float32. A column that many rows have is kept whole."""

    start: Ints  # int64
    listed: Array  # of POSTING
    whole_at: Ints  # int32: the column's line in `whole`, or -1
    whole: Array
    size: Array  # each row's sum of squares, or of magnitudes
    factor: float


@kernel
def hash_lines(start: Ints, column: Ints, bits: Array, hashes: Array) -> None:
    for row in range(len(hashes)):
        own, mixed = slice(start[row], start[row + 1]), np.uint64(0)
        columns, values = column[own], bits[own]
        for i in range(len(columns)):
            value = values[i] + np.uint64(columns[i]) * _GOLDEN
            value = (value ^ (value >> _HALF)) * _GOLDEN
            mixed += value ^ (value >> _HALF)
        hashes[row] = mixed


@kernel
def count_columns(column: Ints, counts: Ints) -> None:
    for each in column:
        counts[uint32(each)] += 1


@kernel
def lay_out_postings(counts: Ints, most_listed: int, start: Ints, whole_at: Ints) -> int:
    """Turn each part's counts, (parts, columns), into where it writes. Counts the whole columns."""
    filled = wholes = 0
    for column in range(counts.shape[1]):
        start[column] = filled
        for part in range(len(counts)):
            filled, counts[part, column] = filled + counts[part, column], filled
        whole_at[column] = -1
        if filled - start[column] > most_listed:
            filled, whole_at[column] = start[column], wholes
            wholes += 1
    start[counts.shape[1]] = filled
    return wholes


@kernel
def fill_postings(
    lines: Lines, first: int, last: int, squares: bool, following: Ints, postings: Postings
) -> None:
    """Enter a range of the rows. `following` holds each column's next free place."""
    for row in range(first, last):
        own, size = slice(lines.start[row], lines.start[row + 1]), 0.0
        columns, values = lines.column[own], lines.value[own]
        for i in range(len(columns)):
            column, value = uint32(columns[i]), values[i] * postings.factor
            size += value * value if squares else abs(value)
            if postings.whole_at[column] >= 0:
                postings.whole[postings.whole_at[column], row] = value
            else:
                posting = postings.listed[following[column]]
                posting["row"], posting["value"] = row, value
                following[column] += 1
        postings.size[row] = size
