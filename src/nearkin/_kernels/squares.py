"""Turning rows into columns, a square of eight by eight at a time."""

from typing import Any

from numba import types
from numba.core import cgutils

from nearkin._kernels.simd import address_of, intrinsic
from nearkin._kernels.vector import VectorType, shuffle
from nearkin._runtime.arrays import Ints
from nearkin._runtime.jit import helper

SIDE = 8


@helper
def row_starts(rows: Ints, first: int, columns: int) -> tuple[int, ...]:
    """Where eight of the listed rows start. The last is repeated if they run out, and -1 is row 0."""
    last = len(rows) - 1
    return (
        max(rows[first], 0) * columns,
        max(rows[min(first + 1, last)], 0) * columns,
        max(rows[min(first + 2, last)], 0) * columns,
        max(rows[min(first + 3, last)], 0) * columns,
        max(rows[min(first + 4, last)], 0) * columns,
        max(rows[min(first + 5, last)], 0) * columns,
        max(rows[min(first + 6, last)], 0) * columns,
        max(rows[min(first + 7, last)], 0) * columns,
    )


@intrinsic
def load_rows(typer: Any, array: Any, starts: Any, offset: Any) -> Any:
    """A tuple of eight vectors, from `offset` past each of eight flat indexes."""
    result = types.UniTuple(VectorType(array.dtype, 8), 8)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector, kinds = context.get_value_type(result.dtype), (array, types.intp)
        shift = context.cast(builder, values[2], offset, types.intp)
        addresses = [
            address_of(context, builder, kinds, (values[0], builder.add(start, shift)), vector)
            for start in cgutils.unpack_tuple(builder, values[1])
        ]
        return context.make_tuple(builder, result, [builder.load(at, align=1) for at in addresses])

    return result(array, types.UniTuple(types.intp, 8), offset), emit


@intrinsic
def transpose(typer: Any, rows: Any) -> Any:
    """A tuple of eight vectors of eight lanes, with lane j of vector i moved to lane i of vector j."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lines = cgutils.unpack_tuple(builder, values[0])
        # Each round mixes pairs of vectors. The patterns are those that take one instruction.
        is_narrow = rows.dtype.dtype.bitwidth == 32
        for bit, low, step in (
            (4, (0, 1, 2, 3, 8, 9, 10, 11), 4),
            (1, (0, 8, 1, 9, 4, 12, 5, 13), 2)
            if is_narrow
            else (1, (0, 8, 2, 10, 4, 12, 6, 14), 1),
            (2, (0, 1, 8, 9, 4, 5, 12, 13), 2),
        ):
            high = [lane + step for lane in low]
            lines = [
                shuffle(builder, lines[i & ~bit], lines[i | bit], high if i & bit else low)
                for i in range(8)
            ]
        order = (0, 2, 1, 3, 4, 6, 5, 7) if is_narrow else range(8)
        return context.make_tuple(builder, rows, [lines[i] for i in order])

    return rows(rows), emit
