"""The one thread runner.

The caller works too, so Ctrl-C is felt as soon as its current chunk ends. It never waits for a
thread that has not begun, so no lost or late thread can hang a call.
"""

import math
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TypeVar

Result = TypeVar("Result")

# Calling on a thread costs about as much as touching this many cells.
_CELLS_WORTH_A_THREAD = 50_000
_CELLS_PER_CHUNK = 2_000_000
# A thread waits this long for more work, since waking one takes a fifth as long as starting one.
_SECONDS_IDLE = 0.05

# The inbox of each waiting thread. A forked child has none of them.
_idle: list[SimpleQueue[Callable[[], None]]] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def count_threads(n_jobs: int | None) -> int:
    """How many threads `n_jobs` stands for; negative values count back from all cores."""
    if n_jobs is not None:
        return n_jobs if n_jobs > 0 else max(1, _count_cores() + 1 + n_jobs)
    stated = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
    if stated.isdecimal() and int(stated) > 0:
        return min(int(stated), _count_cores())
    return 1 if _is_inside_worker() else _count_cores()


def _count_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(allowed or 1, _container_quota())


@cache
def _container_quota() -> int:
    with suppress(OSError, ValueError):
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return math.ceil(int(quota) / int(period))
    return sys.maxsize


def _is_inside_worker() -> bool:
    """Whether joblib or Dask has already spread the work over the cores."""
    dask = sys.modules.get("distributed.utils")
    if dask and hasattr(dask.thread_state, "execution_state"):
        return True
    joblib = sys.modules.get("joblib.parallel")
    return bool(joblib and joblib.get_active_backend()[0].nesting_level)


def _serve(inbox: SimpleQueue[Callable[[], None]]) -> None:
    with suppress(Empty):
        while True:
            _next_task(inbox)()
            _idle.append(inbox)


def _next_task(inbox: SimpleQueue[Callable[[], None]]) -> Callable[[], None]:
    try:
        return inbox.get(timeout=_SECONDS_IDLE)
    except Empty:
        with suppress(ValueError):
            _idle.remove(inbox)
            raise
    # A caller has just taken the inbox, and will fill it unless it is interrupted.
    return inbox.get(timeout=_SECONDS_IDLE)


def _hand_over(task: Callable[[], None]) -> None:
    try:
        _idle.pop().put(task)
    except IndexError:
        inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()
        inbox.put(task)
        threading.Thread(target=_serve, args=(inbox,), name="nearkin", daemon=True).start()


def run_chunks(work: Callable[[int, int], object], count: int, chunk: int, threads: int) -> None:
    """Call `work(start, stop)` over `range(count)`; raise the error of the earliest failed chunk."""
    if 0 < count <= chunk:
        work(0, count)
        return
    starts = iter(range(0, count, chunk))
    failures: list[tuple[int, BaseException]] = []

    def take_chunks() -> None:
        start = -1
        try:
            while not failures and (start := next(starts, count)) < count:
                work(start, min(start + chunk, count))
        except BaseException as error:
            failures.append((start if isinstance(error, Exception) else -1, error))

    def join_in(place: threading.Lock) -> None:
        if place.acquire(blocking=False):
            take_chunks()
            place.release()

    places = [threading.Lock() for _ in range(min(threads, -(-count // chunk)) - 1)]
    try:
        for place in places:
            _hand_over(partial(join_in, place))
        take_chunks()
        for place in places:
            place.acquire()
    except BaseException as error:
        failures.append((-1, error))
    if failures:
        raise min(failures, key=lambda failure: failure[0])[1]


def run_rows(work: Callable[[int, int], object], rows: int, cost: float, threads: int) -> None:
    """`run_chunks` for even work that touches about `cost` cells a row; small jobs run inline."""
    if rows * cost < 2 * _CELLS_WORTH_A_THREAD:
        work(0, rows)
        return
    chunks = threads * math.ceil(rows * cost / (_CELLS_PER_CHUNK * threads))
    run_chunks(work, rows, -(-rows // chunks), threads)


def run_aside(work: Callable[[], Result], cells: int) -> Result:
    """Make a long call that cannot be cut up, such as a sort, while this thread listens for Ctrl-C.

    The call must release the GIL. After an interrupt it finishes unobserved.
    """
    if cells < _CELLS_PER_CHUNK:
        return work()
    from concurrent.futures import Future

    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    while thread.is_alive():
        thread.join(0.1)  # a wait with no limit can be deaf to signals
    return outcome.result()
