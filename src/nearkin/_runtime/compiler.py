"""A shorter way through Numba's compiler, taken by kernels and their helpers alone.

Left to itself, Numba optimises each helper and turns it into machine code, then does both again in
every caller. Here a helper stops at unoptimised LLVM, and only the whole kernel goes further.
Nothing of Numba's is patched, so other code compiles as it always does.
"""

import copy
import operator
from collections.abc import Callable
from functools import cache
from typing import Any

from numba import types
from numba.core import compiler, cpu, ir, typed_passes, typing, untyped_passes
from numba.core.compiler_machinery import LoweringPass, PassManager, register_pass
from numba.core.registry import cpu_target
from numba.core.targetconfig import ConfigStack
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.cpython.builtins import do_minmax
from numba.extending import lower_builtin

from nearkin._runtime.lowering import Fragment, KernelLibrary, LeanLower, call_helper, lower_helper

# fastmath is stated because it would otherwise be inherited from a compilation under way.
_OPTIONS = {
    "nopython": True,
    "fastmath": False,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}

_signatures: dict[Any, Any] = {}


class _Typing(typing.Context):
    """Inference asks the same again and again, and Numba would try each overload every time."""

    resolve_getattr = cache(typing.Context.resolve_getattr)
    resolve_setitem = cache(typing.Context.resolve_setitem)

    def refresh(self) -> None:
        """Done once for each kernel."""

    def resolve_function_type(self, func: Any, args: Any, kws: Any) -> Any:
        if func == "static_getitem":  # its arguments hold a value, which may be a slice
            return super().resolve_function_type(func, args, kws)
        key = func, tuple(args), tuple(dict(kws).items())
        if _signatures.get(key) is None:
            _signatures[key] = super().resolve_function_type(func, args, kws)
        return _signatures[key]


class _Target(cpu.CPUContext):
    def load_additional_registries(self) -> None:
        """Called at each look-up that fails, when only an intrinsic can have added anything."""
        for registry in self._registries:
            self.install_registry(registry)


# Shallow copies, so they share all that is registered with Numba's own, now or later.
_TYPING: Any = copy.copy(cpu_target.typing_context)
_TARGET: Any = cpu_target.target_context.subtarget(typing_context=_TYPING)
_TYPING.__class__, _TARGET.__class__ = _Typing, _Target


def _define(function: Any, infer: Callable[..., Any], emit: Callable[..., Any]) -> None:
    """Teach Numba a function. `infer` gives its result's type from its arguments' types."""

    class Template(AbstractTemplate):
        key = staticmethod(function)

        def generic(self, args: Any, kws: Any) -> Any:
            result = None if kws else infer(*args)
            return None if result is None else result(*args)

    infer_global(function, types.Function(Template))
    lower_builtin(function, types.VarArg(types.Any))(emit)


def _extreme(beats: Any) -> Callable[..., None]:
    """Numba's `min` or `max` of numbers, less the function it compiles for each mix of types."""

    def extreme() -> None: ...

    def infer(*kinds: Any) -> Any:
        return _TYPING.unify_types(*kinds) if len(kinds) > 1 else None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return do_minmax(context, builder, signature.args, values, beats)

    _define(extreme, infer, emit)
    return extreme


_EXTREMES = {"min": _extreme(operator.lt), "max": _extreme(operator.gt)}


@register_pass(mutates_CFG=False, analysis_only=False)
class _SwapExtremes(LoweringPass):
    _name = "nearkin_swap_extremes"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for source in (statement.value for statement in block.find_insts(ir.Assign)):
                if isinstance(source, ir.Global) and (source.value is min or source.value is max):
                    source.value = _EXTREMES[source.value.__name__]
        return True


@register_pass(mutates_CFG=False, analysis_only=False)
class _LowerKernel(typed_passes.BaseNativeLowering):
    _name: Any = "nearkin_lower_kernel"
    lowering_class = LeanLower


@register_pass(mutates_CFG=False, analysis_only=True)
class _ReturnState(LoweringPass):
    _name = "nearkin_return_state"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        state.cr = state
        return False


# Numba's own, less those for `with`, inner functions, comprehensions and array expressions.
_TYPING_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.RewriteSemanticConstants,
    untyped_passes.DeadBranchPrune,
    untyped_passes.GenericRewrites,
    _SwapExtremes,
    untyped_passes.ReconstructSSA,
    untyped_passes.DeadBranchPrune,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
)


class _Pipeline(compiler.CompilerBase):
    def __init__(self, arguments: Any, flags: Any, *last_passes: type) -> None:
        super().__init__(_TYPING, _TARGET, None, arguments, None, flags, {})
        self._passes = *_TYPING_PASSES, *last_passes

    def define_pipelines(self) -> list[Any]:
        manager = PassManager("nearkin")
        for step in self._passes:
            manager.add_pass(step)
        manager.finalize()
        return [manager]


def _flags(**options: bool) -> Any:
    flags = compiler.Flags()
    cpu_target.options.parse_as_flags(flags, _OPTIONS | options)
    return flags


def compile_kernel(function: Any, arguments: Any) -> Any:
    """Numba's compile result for these argument types."""
    cpu_target.target_context.refresh()
    pipeline = _Pipeline(arguments, _flags(nogil=True), _LowerKernel, typed_passes.NoPythonBackend)
    pipeline.state.library = KernelLibrary(_TARGET.codegen(), function.__name__)
    return pipeline.compile_extra(function)


def register_helper(function: Any) -> None:
    """Inference tries argument types that it later widens, so lowering waits for a real call."""

    @cache
    def typed(*arguments: Any) -> Any:
        return _Pipeline(arguments, _flags(forceinline=True), _ReturnState).compile_extra(function)

    @cache
    def lowered(*arguments: Any) -> Fragment:
        state = typed(*arguments)
        with ConfigStack().enter(state.flags):
            return lower_helper(state)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return call_helper(context, builder, lowered(*signature.args), values)

    _define(function, lambda *arguments: typed(*arguments).return_type, emit)
