"""Vector loads, stores and lane operations. Each has a form for any processor.

Arrays are C-contiguous and indexed flat. Lane counts must be compile-time constants.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as numba_intrinsic

from nearkin._kernels.vector import VectorType, call, repeat_scalar, shuffle, suffix

intrinsic: Callable[[Any], Any] = numba_intrinsic(prefer_literal=True)
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


def _has_avx2(context: Any) -> bool:
    return "+avx2" in context.codegen().magic_tuple()[2].split(",")


def address_of(context: Any, builder: Any, kinds: Any, values: Any, vector: Any) -> Any:
    """A pointer to the vector at `values[0].flat[values[1]]`."""
    array = context.make_array(kinds[0])(context, builder, values[0])
    index = context.cast(builder, values[1], kinds[1], types.intp)
    if context.enable_boundscheck:
        for lane in (0, vector.count - 1):
            cgutils.do_boundscheck(
                context, builder, builder.add(index, index.type(lane)), array.nitems
            )
    return builder.bitcast(builder.gep(array.data, [index]), vector.as_pointer())


def _count_of(lanes: Any) -> int:
    return int(lanes.lanes if isinstance(lanes, VectorType) else lanes.literal_value)


def _join(builder: Any, parts: list[Any]) -> Any:
    """Vectors of one width, laid end to end."""
    lanes = len(parts) * parts[0].type.count
    while len(parts) > 1:
        pairs = zip(parts[::2], [*parts[1::2], parts[-1]], strict=False)
        parts = [shuffle(builder, a, b, range(2 * a.type.count)) for a, b in pairs]
    return shuffle(builder, parts[0], parts[0], range(lanes))


def _split(builder: Any, vector: Any, lanes: int) -> list[Any]:
    starts = range(0, vector.type.count, lanes)
    return [shuffle(builder, vector, vector, range(start, start + lanes)) for start in starts]


def _count_bits(builder: Any, mask: Any) -> Any:
    return call(builder, "llvm.ctpop.i64", _INT64, _mask_bits(builder, mask))


def _mask_bits(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), _INT64)


@intrinsic
def load(typer: Any, array: Any, index: Any, lanes: Any) -> Any:
    """`lanes` is a count, or a vector to match."""
    result = VectorType(array.dtype, _count_of(lanes))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = context.get_value_type(result)
        return builder.load(address_of(context, builder, signature.args, values, vector), align=1)

    return result(array, index, lanes), emit


@intrinsic
def load_chosen(typer: Any, array: Any, index: Any, mask: Any) -> Any:
    """Lanes that are not chosen are zero, and may lie past the end."""
    result = VectorType(array.dtype, mask.lanes)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = context.get_value_type(result)
        first = ir.VectorType(vector.element, 1)
        address = address_of(context, builder, signature.args, values, first)
        name = f"llvm.masked.load.{suffix(vector)}.p0"
        return call(builder, name, vector, address, _INT32(1), values[2], vector(None))

    return result(array, index, mask), emit


@intrinsic
def store(typer: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = address_of(context, builder, signature.args, values, values[2].type)
        builder.store(values[2], address, align=1)

    return (types.void(array, index, vector), emit) if array.dtype == vector.dtype else None


@intrinsic
def store_chosen(typer: Any, array: Any, index: Any, vector: Any, mask: Any) -> Any:
    """Store the chosen 32-bit lanes side by side, and count them. A whole vector may be written."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector, mask = values[2:]
        address = address_of(context, builder, signature.args, values, vector.type)
        address = builder.bitcast(address, _INT32.as_pointer())
        vector = builder.bitcast(vector, ir.VectorType(_INT32, vector.type.count))
        for part, chosen in zip(_split(builder, vector, 8), _split(builder, mask, 8), strict=True):
            if _has_avx2(context):
                order = _chosen_first(context, builder, chosen)
                packed = call(builder, "llvm.x86.avx2.permd", part.type, part, order)
                builder.store(packed, builder.bitcast(address, part.type.as_pointer()), align=1)
            else:
                call(
                    builder, "llvm.masked.compressstore.v8i32", ir.VoidType(), part, address, chosen
                )
            address = builder.gep(address, [_count_bits(builder, chosen)])
        return _count_bits(builder, mask)

    return (types.intp(array, index, vector, mask), emit) if array.dtype == vector.dtype else None


def _chosen_first(context: Any, builder: Any, mask: Any) -> Any:
    """The order of eight lanes that brings the chosen ones to the front, from a table."""
    orders = bytes(
        lane for bits in range(256) for lane in sorted(range(8), key=lambda i: ~bits >> i & 1)
    )
    table = context.insert_unique_const(builder.module, ".orders", cgutils.make_bytearray(orders))
    table = builder.bitcast(table, ir.VectorType(ir.IntType(8), 8).as_pointer())
    order = builder.load(builder.gep(table, [_mask_bits(builder, mask)]), align=1)
    return builder.zext(order, ir.VectorType(_INT32, 8))


@intrinsic
def prefetch(typer: Any, array: Any, index: Any) -> Any:
    """Only a hint, so the index may lie past the end."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        cell = builder.gep(data, [context.cast(builder, values[1], index, types.intp)])
        address = builder.bitcast(cell, ir.IntType(8).as_pointer())
        call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT32(0), _INT32(3), _INT32(1))

    return types.void(array, index), emit


@intrinsic
def item_bytes(typer: Any, array: Any) -> Any:
    """`array.itemsize`, as a constant."""
    return types.intp(array), lambda *_: _INT64(array.dtype.bitwidth // 8)


@intrinsic
def opaque(typer: Any, number: Any) -> Any:
    """The same number, at no cost. It keeps LLVM from turning one index into many pointers."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = values[0].type
        return builder.asm(ir.FunctionType(kind, [kind]), "", "=r,0", values, side_effect=False)

    return number(number), emit


@intrinsic
def splat(typer: Any, value: Any, lanes: Any) -> Any:
    """`value` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return repeat_scalar(builder, values[0], lanes.literal_value)

    return VectorType(types.unliteral(value), lanes.literal_value)(value, lanes), emit


@intrinsic
def lane_numbers(typer: Any, lanes: Any) -> Any:
    """`lanes` is a count, or a vector to match."""
    result = VectorType(types.int32, _count_of(lanes))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return ir.Constant(context.get_value_type(result), list(range(result.lanes)))

    return result(lanes), emit


@intrinsic
def count_lanes(typer: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _count_bits(builder, values[0])

    return types.int64(mask), emit


@intrinsic
def lane(typer: Any, vector: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.extract_element(*values)

    return vector.dtype(vector, number), emit


@intrinsic
def partners(typer: Any, vector: Any, bit: Any) -> Any:
    """Each lane swapped with the one whose number differs in this bit."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return shuffle(
            builder, values[0], values[0], (i ^ bit.literal_value for i in range(vector.lanes))
        )

    return vector(vector, bit), emit


@intrinsic
def halves(typer: Any, vector: Any) -> Any:
    result = types.UniTuple(VectorType(vector.dtype, vector.lanes // 2), 2)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.make_tuple(builder, result, _split(builder, values[0], vector.lanes // 2))

    return result(vector), emit


@intrinsic
def add_product(typer: Any, total: Any, first: Any, second: Any) -> Any:
    """`total + first * second`, rounded once or twice as the processor prefers. For screens only."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = values[0].type
        return call(builder, f"llvm.fmuladd.{suffix(kind)}", kind, *values[1:], values[0])

    return total(total, first, second), emit


@intrinsic
def lowest_bit(typer: Any, bits: Any) -> Any:
    """The position of the lowest set bit."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], ir.IntType(1)(1))

    return bits(bits), emit


@intrinsic
def convert(typer: Any, vector: Any, dtype: Any) -> Any:
    """Each lane as the nearest float of this type, or a float cut to an integer."""
    result = VectorType(dtype.instance_type, vector.lanes)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        from_whole, to_whole = (isinstance(v.dtype, types.Integer) for v in (vector, result))
        resize = builder.fpext if result.dtype.bitwidth > vector.dtype.bitwidth else builder.fptrunc
        change = builder.sitofp if from_whole else builder.fptosi if to_whole else resize
        return change(values[0], context.get_value_type(result))

    return result(vector, dtype), emit


@intrinsic
def reinterpret(typer: Any, vector: Any, dtype: Any) -> Any:
    """The same bits, as lanes of another type."""
    lane = dtype.instance_type
    result = VectorType(lane, vector.lanes * vector.dtype.bitwidth // lane.bitwidth)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(result))

    return result(vector, dtype), emit


@intrinsic
def where(typer: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(*values)

    return chosen(mask, chosen, otherwise), emit


def _lanewise(name: str) -> Any:
    @intrinsic
    def apply(typer: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return call(builder, f"llvm.{name}.{suffix(values[0].type)}", values[0].type, values[0])

        return vector(vector), emit

    return apply


def _reduction(name: str) -> Any:
    @intrinsic
    def reduce(typer: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            kind = values[0].type
            return call(
                builder, f"llvm.vector.reduce.{name}.{suffix(kind)}", kind.element, values[0]
            )

        return vector.dtype(vector), emit

    return reduce


magnitude, square_root, nearest_whole = _lanewise("fabs"), _lanewise("sqrt"), _lanewise("rint")
smallest_integer, largest_integer = _reduction("smin"), _reduction("smax")
integer_sum = _reduction("add")


@intrinsic
def real_sum(typer: Any, vector: Any) -> Any:
    """By adding the halves again and again, which is the reference distance's order."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        total = values[0]
        while total.type.count > 1:
            total = builder.fadd(*_split(builder, total, total.type.count // 2))
        return builder.extract_element(total, _INT32(0))

    return vector.dtype(vector), emit


@intrinsic
def multiply_pairs(typer: Any, first: Any, second: Any) -> Any:
    """Multiply int16 lanes, and add each two adjacent products into one int32 lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if _has_avx2(context):
            parts = zip(*(_split(builder, value, 16) for value in values), strict=True)
            sums = ir.VectorType(_INT32, 8)
            return _join(
                builder, [call(builder, "llvm.x86.avx2.pmadd.wd", sums, *two) for two in parts]
            )
        wide = ir.VectorType(_INT32, first.lanes)
        products = builder.mul(*(builder.sext(value, wide) for value in values))
        halves = (shuffle(builder, products, products, range(i, first.lanes, 2)) for i in (0, 1))
        return builder.add(*halves)

    return VectorType(types.int32, first.lanes // 2)(first, second), emit
