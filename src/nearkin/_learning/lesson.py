"""All that is learned from one set of rows: a trend, and two spaces."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib import import_module
from itertools import islice
from typing import Any

from nearkin._learning.descent import learn_space
from nearkin._learning.examples import Examples
from nearkin._learning.inputs import list_inputs
from nearkin._learning.menu import is_faint
from nearkin._learning.screening import rank_columns
from nearkin._learning.space import Space
from nearkin._learning.trend import Trend

# Terms, penalties and starting points are chosen on this many rows.
_SHAPING_ROWS = 16_000
_MOST_COLUMNS = 1000


class Lesson:
    """The trend is fitted at once, and each space when it is asked for."""

    def __init__(self, examples: Examples) -> None:
        self._examples, sample = examples, examples.first(_SHAPING_ROWS)
        columns = dict(islice(rank_columns(examples).items(), _MOST_COLUMNS))
        self.trend = Trend(sample, columns)
        if is_faint(self.trend) and len(examples) > len(sample):
            self.trend = Trend(
                examples, columns
            )  # a faint signal needs every row to show its shape
        elif len(examples) > len(sample):
            self.trend.refit(examples)
        self._inputs = list_inputs(sample, columns, self.trend)

    def space(self, mixed: bool, adjusts: bool, threads: int) -> Space:
        """The mixed space looks for like responses, and the other for what the trend has missed."""
        trend = self.trend.adjustment if adjusts and not mixed else None
        return learn_space(self._examples, self._inputs, mixed, trend, threads)


_blas_lock, _blas_limit, _blas_users = threading.Lock(), ExitStack(), []  # type: ignore[var-annotated]


@cache
def _thread_pools() -> Any:
    import_module("scipy.linalg")  # only libraries that are loaded can be limited
    return import_module("threadpoolctl").ThreadpoolController()


@contextmanager
def repeatable_algebra() -> Iterator[None]:
    """Keep BLAS to one thread, since its rounding depends on how many it has.

    The limit is the whole process's, so it lasts until the last of any concurrent fits ends.
    """
    with _blas_lock:
        if not _blas_users:
            _blas_limit.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
        _blas_users.append(None)
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users.pop()
            if not _blas_users:
                _blas_limit.close()
