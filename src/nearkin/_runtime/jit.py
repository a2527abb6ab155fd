"""The decorators that turn plain functions into machine code, importing Numba only on first use.

Compiled code cannot allocate: callers pass every array in. That removes reference counting, which
would otherwise dominate the small helpers.
"""

import gc
import hashlib
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial, update_wrapper
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])

# Loading Numba takes about as long as interpreting this much.
_INTERPRETED_CELLS = 20_000
_INTERPRETED_SECONDS = 0.3

_unregistered: list[Callable[..., Any]] = []
_interpreter = threading.local()


def helper(function: Function) -> Function:
    """Let kernels call `function`, inlined. From Python it stays the plain function."""
    _unregistered.append(function)
    return function


class kernel(Generic[Parameters, Result]):
    """A function that is compiled on first call, cached on disk, and run without the GIL.

    A kernel defined inside a factory is specialised on the plain values that it closes over.
    """

    def __init__(self, function: Callable[Parameters, Result]) -> None:
        self._function = function
        self._compiled: Callable[Parameters, Result] | None = None
        update_wrapper(self, function)

    def __call__(self, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        if self._compiled is None:
            if can_interpret(args):
                return _interpret(self._function, args)
            self._compiled = _dispatcher(self._function)
        return self._compiled(*args, **kwargs)


def hurried(call: partial[Result]) -> Callable[[], Result]:
    """A kernel's call without Numba's look-up of its argument types."""
    compiled: Any = call.func._compiled  # type: ignore[attr-defined]
    if compiled is None:
        return call
    return partial(compiled.compile(tuple(map(compiled.typeof_pyval, call.args))), *call.args)


@contextmanager
def interpreting_small_jobs() -> Iterator[None]:
    """Run kernels as plain Python while that is quicker than loading Numba; the bits are the same."""
    _interpreter.seconds_left = _INTERPRETED_SECONDS
    try:
        yield
    finally:
        _interpreter.seconds_left = 0.0


def is_interpreting() -> bool:
    """Whether a small job can still be done without loading Numba."""
    return getattr(_interpreter, "seconds_left", 0.0) > 0.0 and "numba" not in sys.modules


def can_interpret(arrays: Any) -> bool:
    """Whether a kernel would take this array, or tuple of them, without loading Numba."""
    return is_interpreting() and _count_cells(arrays) <= _INTERPRETED_CELLS


def _count_cells(value: Any) -> int:
    if isinstance(value, tuple):
        return sum(map(_count_cells, value))
    return int(getattr(value, "size", 0))


def _interpret(function: Callable[..., Result], args: tuple[Any, ...]) -> Result:
    started = time.perf_counter()
    with np.errstate(all="ignore"):
        result = function(*args)
    _interpreter.seconds_left -= time.perf_counter() - started
    return result


def _dispatcher(function: Any) -> Any:
    """What calls the machine code for the arguments' types, once it is loaded or compiled."""
    with _collector_paused():
        import numba
        from numba.core.compiler_lock import global_compiler_lock

        from nearkin._runtime.cache import KernelCache

    with global_compiler_lock:
        # The name becomes the machine-code symbol, so it must tell apart all that the code depends on.
        constants = [cell.cell_contents for cell in function.__closure__ or ()]
        identity = f"{constants} {_hash_sources(function.__module__)}".encode()
        function.__qualname__ = f"{function.__name__}_{hashlib.sha256(identity).hexdigest()[:16]}"
        dispatcher: Any = numba.njit(function)
        dispatcher._cache = KernelCache(function.__qualname__)
        dispatcher._compiler._compile_core = lambda arguments, _: _compile(function, arguments)
    return dispatcher


def _compile(function: Any, arguments: Any) -> Any:
    with _collector_paused():
        from nearkin._runtime import compiler

        while _unregistered:
            compiler.register_helper(_unregistered.pop())
        return compiler.compile_kernel(function, arguments)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Numba makes so many lasting objects that Python would keep searching them for garbage."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _hash_sources(module: str) -> str:
    """One hash of a kernel's file and of all that it imports, whose helpers it inlines."""
    modules = [__name__, module]
    for name in modules:
        modules += [other for other in _read_source(name)[1] if other not in modules]
    return _hash_compiler() + "".join(_read_source(name)[0] for name in modules)


@cache
def _hash_compiler() -> str:
    files = (Path(__file__).with_name(name) for name in ("compiler.py", "lowering.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


@cache
def _read_source(module: str) -> tuple[str, list[str]]:
    """The hash of a module's text, and the kernel modules that it imports."""
    text = Path(str(sys.modules[module].__file__)).read_text(encoding="utf-8")
    imported = re.findall(r"^from nearkin\._kernels(?:\.| import )(\w+)", text, re.MULTILINE)
    return hashlib.sha256(text.encode()).hexdigest(), [
        f"nearkin._kernels.{name}" for name in imported
    ]
