"""Scratch arrays that a call need not pass one by one: cut from one block, or on the stack."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.np.arrayobj import populate_array

from nearkin._kernels.simd import intrinsic

# Each array starts a line of the cache, and so wastes less than this many bytes.
LINE = 64


def _array_at(context: Any, builder: Any, kind: Any, address: Any, length: Any) -> Any:
    array, size = context.make_array(kind)(context, builder), kind.dtype.bitwidth // 8
    data = builder.bitcast(address, array.data.type)
    return populate_array(array, data, [length], [length.type(size)], size, None)._getvalue()


@intrinsic
def on_stack(typer: Any, count: Any, dtype: Any) -> Any:
    """A small array of a constant length, which lasts until the function returns."""
    result = types.Array(dtype.instance_type, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        length = context.get_constant(types.intp, count.literal_value)
        with builder.goto_entry_block():
            address = builder.alloca(context.get_data_type(result.dtype), length)
        address.align = LINE
        return _array_at(context, builder, result, address, length)

    return result(count, dtype), emit


@intrinsic
def carve(typer: Any, arena: Any, count: Any, dtype: Any) -> Any:
    """An array of `count` items from the front of the bytes, and the bytes that are left.

    `dtype` is a NumPy type, or an array to match.
    """
    item = dtype.dtype if isinstance(dtype, types.Array) else dtype.instance_type
    result = types.Tuple((types.Array(item, 1, "C"), arena))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = context.make_array(arena)(context, builder, values[0])
        items, number = context.cast(builder, values[1], count, types.intp), whole.nitems.type
        skip = builder.and_(builder.neg(builder.ptrtoint(whole.data, number)), number(LINE - 1))
        end = builder.add(skip, builder.mul(items, number(item.bitwidth // 8)))
        if context.enable_boundscheck:
            cgutils.do_boundscheck(context, builder, end, whole.nitems)

        def piece(kind: Any, start: Any, length: Any) -> Any:
            return _array_at(context, builder, kind, builder.gep(whole.data, [start]), length)

        pieces = piece(result[0], skip, items), piece(arena, end, builder.sub(whole.nitems, end))
        return context.make_tuple(builder, result, pieces)

    return result(arena, count, dtype), emit
