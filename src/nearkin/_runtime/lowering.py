"""From typed functions to machine code, giving LLVM as little as possible to clear away."""

from collections import Counter
from types import SimpleNamespace
from typing import Any

from llvmlite import binding
from numba.core import callconv, cgutils, codegen, funcdesc, ir, lowering, types
from numba.core.analysis import compute_cfg_from_blocks, compute_use_defs
from numba.np import arrayobj


class LeanLower(lowering.Lower):
    """Keeps values off the stack. Numba would copy a whole array or tuple there at each use."""

    def _find_singly_assigned_variable(self) -> None:
        """Any variable needs no place on the stack if its one assignment precedes all its uses."""
        blocks = self.func_ir.blocks
        assigned = [
            (statement.target.name, label)
            for label, block in blocks.items()
            for statement in block.find_insts(ir.Assign)
        ]
        times = Counter(name for name, _ in assigned)
        home = {name: label for name, label in assigned if times[name] == 1}
        dominators = compute_cfg_from_blocks(blocks).dominators()
        for label, names in compute_use_defs(blocks).usemap.items():
            for name in names & home.keys():
                # Blocks are lowered in the order of their labels.
                if home[name] >= label or home[name] not in dominators.get(label, ()):
                    del home[name]
        self._singly_assigned_vars, self._blk_local_varmap = set(home), {}

    def lower_binop(self, resty: Any, expr: Any, op: Any) -> Any:
        """Numba would work out the operator's types afresh, where the typing context recalls them."""
        if expr.static_rhs is not ir.UNDEFINED:
            return super().lower_binop(resty, expr, op)
        typer, operands = self.context.typing_context, self.fndesc.calltypes[expr].args
        function = typer.resolve_value_type(op)
        signature = typer.resolve_function_type(function, operands, {})
        values = tuple(map(self._cast_var, (expr.lhs, expr.rhs), operands))
        result = self.context.get_function(function, signature)(self.builder, values)
        return self.context.cast(self.builder, result, signature.return_type, resty)

    def lower_getitem(self, resty: Any, expr: Any, value: Any, index: Any, signature: Any) -> Any:
        address = self._element(value, index, signature)
        if address is None:
            return super().lower_getitem(resty, expr, value, index, signature)
        item = arrayobj.load_item(self.context, self.builder, signature.args[0], address)
        return self.context.cast(self.builder, item, signature.return_type, resty)

    def lower_setitem(self, target: Any, index: Any, value: Any, signature: Any) -> None:
        address = self._element(target, index, signature)
        if address is None:
            super().lower_setitem(target, index, value, signature)
            return
        array_type, _, given = signature.args
        item = self._cast_var(value, given)
        item = self.context.cast(self.builder, item, given, array_type.dtype)
        arrayobj.store_item(self.context, self.builder, array_type, item, address)

    def _element(self, array: Any, index: Any, signature: Any) -> Any:
        """The address of `array[index]`, or None unless that is a single element."""
        context, builder, (kind, index_type, *_) = self.context, self.builder, signature.args
        is_tuple = isinstance(index_type, types.BaseTuple)
        axes = tuple(index_type) if is_tuple else (index_type,)
        if not isinstance(kind, types.Array) or len(axes) != kind.ndim:
            return None
        if not all(isinstance(axis, types.Integer) for axis in axes):
            return None
        whole, model = self._cast_var(array, kind), context.data_model_manager[kind]
        fields = {name: model.get(builder, whole, name) for name in ("data", "shape", "strides")}
        place = self._cast_var(index, index_type)
        places = cgutils.unpack_tuple(builder, place) if is_tuple else (place,)
        stated = self.typeof(index.name)
        axes = tuple(map(_index_type, axes, stated if is_tuple else (stated,)))
        parts, checked = SimpleNamespace(**fields), context.enable_boundscheck
        return arrayobj.basic_indexing(context, builder, kind, parts, axes, places, checked)[0]


def _index_type(axis: Any, stated: Any) -> Any:
    """Only a constant counts from the end. Any other index is spared the test for a negative one."""
    is_from_end = isinstance(stated, types.IntegerLiteral) and stated.literal_value < 0
    return axis if is_from_end else types.uintp


class _WholeArguments:
    """Numba would take each array and tuple apart for a call, and put it together again inside."""

    def __init__(self, context: Any, kinds: Any) -> None:
        self.argument_types = [context.get_value_type(kind) for kind in kinds]

    def as_arguments(self, builder: Any, values: Any) -> Any:
        return values

    from_arguments = as_arguments


class _HelperConvention(callconv.CPUCallConv):
    def _get_arg_packer(self, argtypes: Any) -> _WholeArguments:
        return _WholeArguments(self.context, argtypes)

    def declare(self, module: Any, description: Any) -> Any:
        kind = self.get_function_type(description.restype, description.argtypes)
        function = cgutils.get_or_insert_function(module, kind, description.mangled_name)
        function.attributes.add("alwaysinline")
        return function


class _HelperLower(LeanLower):
    @property
    def call_conv(self) -> _HelperConvention:
        return _HelperConvention(self.context)

    def setup_function(self, fndesc: Any) -> None:
        self.function = self.call_conv.declare(self.module, fndesc)
        self.entry_block = self.function.append_basic_block("entry")
        self.builder = lowering.IRBuilder(self.entry_block)

    def emit_environment_object(self) -> None:
        """A helper handles no Python object."""


class Fragment:
    """A helper's unoptimised code and the libraries that it calls. It stands in for a library."""

    def __init__(self, context: Any, description: Any) -> None:
        self.create_ir_module, self.description = context.create_module, description
        self.callees: list[Any] = []
        self.add_linking_library = self.callees.append

    def add_ir_module(self, module: Any) -> None:
        self.module = binding.parse_assembly(str(module))


def lower_helper(state: Any) -> Fragment:
    context = state.targetctx
    description = funcdesc.PythonFunctionDescriptor.from_specialized_function(
        state.func_ir,
        state.typemap,
        state.return_type,
        state.calltypes,
        mangler=lambda name, *_, uid, **__: f"{name}.{uid}",
        inline=True,
        noalias=False,
        abi_tags=(),
    )
    fragment = Fragment(context, description)
    with context.push_code_library(fragment):
        _HelperLower(context, fragment, description, state.func_ir, state.metadata).lower()
    return fragment


def call_helper(context: Any, builder: Any, fragment: Fragment, values: Any) -> Any:
    convention, description = _HelperConvention(context), fragment.description
    context.add_linking_libs([fragment])
    function = convention.declare(builder.module, description)
    status, result = convention.call_function(
        builder, function, description.restype, description.argtypes, values
    )
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return result


class KernelLibrary(codegen.JITCodeLibrary):
    """Links in each helper once, and optimises only the whole."""

    def __init__(self, generator: Any, name: str) -> None:
        super().__init__(generator, name)
        self.enable_object_caching()
        self._fragments: list[Fragment] = []

    def add_linking_library(self, library: Any) -> None:
        if not isinstance(library, Fragment):
            super().add_linking_library(library)
        elif library not in self._fragments:
            self._fragments.append(library)
            for callee in library.callees:
                self.add_linking_library(callee)

    def finalize(self) -> None:
        for fragment in self._fragments:
            self._final_module.link_in(fragment.module, preserve=True)
        for fragment in self._fragments:
            self.get_function(fragment.description.mangled_name).linkage = "internal"
        super().finalize()

    def serialize_using_object_code(self) -> Any:
        """No kernel is inlined into another, so loading one needs only the names of its functions."""
        names = (function.name for function in self.get_defined_functions())
        stubs = "".join(f'define void @"{name}"() {{ ret void }}\n' for name in names)
        code = self._get_compiled_object(), binding.parse_assembly(stubs).as_bitcode()
        return self.name, "object", code

    def _optimize_functions(self, module: Any) -> None:
        """Left to the passes over the whole."""
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        """Without Numba's first round of passes, which serves only to prune reference counts."""
        manager, builder = self._codegen._module_pass_manager()
        manager.run(self._final_module, builder)
