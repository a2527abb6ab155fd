"""Polars after a fork.

A forked child has none of Polars' threads, cannot start them again, and would wait for them for
ever. So there, the calls that need them are made in one fresh process, which ends with the child.
"""

import io
import os
import sys
import threading
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from nearkin.errors import NearkinError

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_SERVE = "import sys; sys.path[:] = sys.argv[2:]; from nearkin._runtime.forks import serve; serve()"


class _Deputy:
    """The fresh process, started when it is first needed."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._connection: Any = None

    def call(self, *request: Any) -> Any:
        with self._lock:
            # An interrupted call drops the connection, so that its answer reaches no later one.
            connection, self._connection = self._connection, None
            try:
                connection = connection or self._start()
                connection.send_bytes(_pickled((os.getcwd(), *request)))
                result, error = connection.recv()
            except (EOFError, OSError) as failure:
                raise NearkinError(
                    "The process that reads tables for this forked one has stopped. Check the free "
                    'memory, or start workers with multiprocessing.get_context("spawn").'
                ) from failure
            self._connection = connection
        if error is not None:
            raise error
        return result

    def _start(self) -> Any:
        # Not multiprocessing.Process: a pool's workers may not start one.
        from multiprocessing import Pipe
        from subprocess import Popen

        ours, theirs = Pipe()
        with theirs:
            command = [sys.executable, "-c", _SERVE, str(theirs.fileno()), *map(str, sys.path)]
            self._process = Popen(command, pass_fds=[theirs.fileno()], start_new_session=True)
        return ours


_deputy: _Deputy | None = None


def has_lost_threads() -> bool:
    """Whether this process was forked from one that may have started Polars' threads."""
    return _deputy is not None


def needs_polars_threads(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Let a function work after a fork. There, it is given copies of its arguments."""

    @wraps(function)
    def call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        return function(*args, **kwargs) if _deputy is None else _deputy.call(call, args, kwargs)

    return call


def serve() -> None:
    """Answer the calls of the process that started this one, until it hangs up."""
    from contextlib import suppress
    from multiprocessing.connection import Connection

    with Connection(int(sys.argv[1])) as connection, suppress(EOFError, ConnectionError):
        while True:
            connection.send_bytes(_pickled(_outcome(*connection.recv())))


def _outcome(folder: str, function: Any, args: Any, kwargs: Any) -> tuple[Any, Exception | None]:
    try:
        os.chdir(folder)
        return function(*args, **kwargs), None
    except Exception as error:
        return None, error


def _pickled(value: Any) -> bytes:
    """Frames go column by column, each in one piece, or pickling them would take the threads too."""
    import copyreg
    import pickle

    from polars import DataFrame, Series

    pickler = pickle.Pickler(buffer := io.BytesIO(), pickle.HIGHEST_PROTOCOL)
    pickler.dispatch_table = {
        **copyreg.dispatch_table,
        DataFrame: lambda frame: (DataFrame, (frame.to_dict(),)),
        Series: lambda column: column.rechunk().__reduce_ex__(pickle.HIGHEST_PROTOCOL),
    }
    pickler.dump(value)
    return buffer.getvalue()


def _after_fork() -> None:
    global _deputy
    if "polars" in sys.modules:
        _deputy = _Deputy()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
