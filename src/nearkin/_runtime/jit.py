"""The decorators that turn plain functions into machine code, importing Numba only on first use.

Compiled code cannot allocate: callers pass every array in. That removes reference counting, which
would otherwise dominate the small helpers.
"""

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

# fastmath is stated because a helper would otherwise inherit it from its first caller.
_OPTIONS: dict[str, Any] = {
    "fastmath": False,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}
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
            if _is_worth_interpreting(args):
                return _interpret(self._function, args)
            self._compiled = _compile(self._function)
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


def _is_worth_interpreting(args: tuple[Any, ...]) -> bool:
    if getattr(_interpreter, "seconds_left", 0.0) <= 0.0 or "numba" in sys.modules:
        return False
    return _count_cells(args) <= _INTERPRETED_CELLS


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


def _compile(function: Any) -> Any:
    import numba
    from numba.core.compiler_lock import global_compiler_lock
    from numba.extending import register_jitable

    from nearkin._runtime.cache import KernelCache

    with global_compiler_lock:
        while _unregistered:
            register_jitable(forceinline=True, **_OPTIONS)(_unregistered.pop())
        # The name becomes the machine-code symbol, so it must tell apart all that the code depends on.
        constants = [cell.cell_contents for cell in function.__closure__ or ()]
        identity = f"{constants} {_hash_sources(function.__module__)}".encode()
        function.__qualname__ = f"{function.__name__}_{hashlib.sha256(identity).hexdigest()[:16]}"
        compiled: Any = numba.njit(nogil=True, **_OPTIONS)(function)
        compiled._cache = KernelCache(function.__qualname__)
    return compiled


def _hash_sources(module: str) -> str:
    """One hash of a kernel's file and of all that it imports, whose helpers it inlines."""
    modules = [__name__, module]
    for name in modules:
        modules += [other for other in _read_source(name)[1] if other not in modules]
    return "".join(_read_source(name)[0] for name in modules)


@cache
def _read_source(module: str) -> tuple[str, list[str]]:
    """The hash of a module's text, and the kernel modules that it imports."""
    text = Path(str(sys.modules[module].__file__)).read_text(encoding="utf-8")
    imported = re.findall(r"^from nearkin\._kernels(?:\.| import )(\w+)", text, re.MULTILINE)
    return hashlib.sha256(text.encode()).hexdigest(), [
        f"nearkin._kernels.{name}" for name in imported
    ]
