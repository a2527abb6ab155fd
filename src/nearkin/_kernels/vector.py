"""A SIMD vector type for kernels, with Python's arithmetic and comparison operators.

A scalar operand is converted to the lanes' type and repeated. Vectors may be wider than the
processor's registers; LLVM splits them.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

Vector = Any  # how signatures name a value of VectorType


class VectorType(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


def shuffle(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    """The listed lanes of two vectors laid end to end."""
    picks = list(lanes)
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(picks)), picks)
    return builder.shuffle_vector(first, second, mask)


def repeat_scalar(builder: Any, value: Any, lanes: int) -> Any:
    single = ir.Constant(ir.VectorType(value.type, 1), ir.Undefined)
    single = builder.insert_element(single, value, ir.IntType(32)(0))
    return shuffle(builder, single, single, [0] * lanes)


def call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """Call an LLVM intrinsic."""
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def suffix(vector: Any) -> str:
    """How LLVM's intrinsics name a vector type."""
    return f"v{vector.count}{vector.element.intrinsic_name}"


def _is_real(value: Any) -> bool:
    return not isinstance(value.type.element, ir.IntType)


def _arithmetic(real: str | None, whole: str | None) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, str(real if _is_real(a) else whole))(a, b)


def _comparison(symbol: str) -> Callable[..., Any]:
    def compare(builder: Any, a: Any, b: Any) -> Any:
        return (builder.fcmp_ordered if _is_real(a) else builder.icmp_signed)(symbol, a, b)

    return compare


def _extreme(symbol: str) -> Callable[..., Any]:
    # As the x86 instructions do, this gives the second operand when either is NaN.
    return lambda builder, a, b: builder.select(_comparison(symbol)(builder, a, b), a, b)


def _define(operation: Any, emit: Callable[..., Any], gives_mask: bool = False) -> None:
    def vector_among(*operands: Any) -> Any:
        return next((each for each in operands if isinstance(each, VectorType)), None)

    @type_callable(operation)
    def type_operation(context: Any) -> Any:
        def typer(a, b):  # type: ignore[no-untyped-def]
            vector = vector_among(a, b)
            return VectorType(types.boolean, vector.lanes) if vector and gives_mask else vector

        return typer

    @lower_builtin(operation, VectorType, VectorType)
    @lower_builtin(operation, VectorType, types.Number)
    @lower_builtin(operation, VectorType, types.Boolean)
    @lower_builtin(operation, types.Number, VectorType)
    def lower_operation(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = vector_among(*signature.args)
        operands = [
            value
            if isinstance(kind, VectorType)
            else repeat_scalar(
                builder, context.cast(builder, value, kind, vector.dtype), vector.lanes
            )
            for value, kind in zip(values, signature.args, strict=True)
        ]
        return emit(builder, *operands)


def lesser(a: Vector, b: Vector) -> Vector:
    """The smaller operand, lane by lane; `b` where either is NaN."""
    return a if a < b else b


def greater(a: Vector, b: Vector) -> Vector:
    """The larger operand, lane by lane; `b` where either is NaN."""
    return a if a > b else b


_define(operator.add, _arithmetic("fadd", "add"))
_define(operator.sub, _arithmetic("fsub", "sub"))
_define(operator.mul, _arithmetic("fmul", "mul"))
_define(operator.truediv, _arithmetic("fdiv", None))
_define(operator.and_, _arithmetic(None, "and_"))
_define(operator.or_, _arithmetic(None, "or_"))
_define(operator.xor, _arithmetic(None, "xor"))
_define(operator.lshift, _arithmetic(None, "shl"))
_define(operator.rshift, _arithmetic(None, "ashr"))
_define(lesser, _extreme("<"))
_define(greater, _extreme(">"))
_define(operator.lt, _comparison("<"), gives_mask=True)
_define(operator.le, _comparison("<="), gives_mask=True)
_define(operator.gt, _comparison(">"), gives_mask=True)
_define(operator.ge, _comparison(">="), gives_mask=True)
_define(operator.eq, _comparison("=="), gives_mask=True)
