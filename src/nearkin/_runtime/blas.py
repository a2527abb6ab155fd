"""Holding the linear algebra libraries to one thread."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib import import_module
from typing import Any

_lock, _limit = threading.Lock(), ExitStack()
_users = 0


@cache
def _thread_pools() -> Any:
    import_module("scipy.linalg")  # only libraries that are loaded can be limited
    return import_module("threadpoolctl").ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Rounding then does not depend on the cores, and no idle BLAS thread spins beside a search.

    The limit is the whole process's, so it lasts until the last of any concurrent users ends.
    """
    global _users
    with _lock:
        if not _users:
            _limit.enter_context(_thread_pools().limit(limits=1))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()
