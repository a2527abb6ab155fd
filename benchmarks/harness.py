"""Races nearkin against its peers on one job, once their answers agree."""

import math
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
# Idle OpenMP threads spin for a while, and would slow whoever ran next.
PAUSE = 0.25
# A contestant is run again until it has had this long, within these counts; its best run counts.
SECONDS, FEWEST_RUNS, MOST_RUNS = 1.0, 2, 30
REMATCHES = 2


def assert_close(ours: Any, theirs: Any) -> None:
    np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-9)


@dataclass
class Job:
    """Each contestant does the whole job, fit included, and returns its answer."""

    name: str
    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]]
    check: Callable[[Any, Any], None] = assert_close  # given our answer and a peer's
    peak_bytes: Callable[[], int] | None = None  # where ours runs in another process


@dataclass
class Result:
    name: str
    seconds: float
    peers: dict[str, float]
    peak_megabytes: float

    @property
    def fastest_peer(self) -> str:
        return min(self.peers, key=self.peers.__getitem__)

    @property
    def lead(self) -> float:
        return self.peers[self.fastest_peer] / self.seconds


def race(job: Job) -> Result:
    time.sleep(PAUSE)
    answer = job.ours()
    seconds, peers = best_time(job.ours), {}
    for name, peer in job.peers.items():
        time.sleep(PAUSE)
        first, theirs = timed(peer)
        try:
            job.check(answer, theirs)
        except AssertionError as error:
            raise AssertionError(f"{job.name}: our answer and {name}'s differ. {error}") from None
        # A cold start cannot matter to a peer that is far behind another, or that takes seconds.
        is_hopeless = first > 0.5 + 2 * min(peers.values(), default=math.inf) or first > 5
        peers[name] = first if is_hopeless else min(first, best_time(peer))
    # The machine's speed drifts from second to second, so a close race is run again, in turns.
    for _ in range(REMATCHES if seconds < SECONDS and min(peers.values()) < 2 * seconds else 0):
        time.sleep(PAUSE)
        seconds = min(seconds, best_time(job.ours))
        for name in [name for name in peers if peers[name] < 2 * min(peers.values())]:
            time.sleep(PAUSE)
            peers[name] = min(peers[name], best_time(job.peers[name]))
    return Result(job.name, seconds, peers, (job.peak_bytes or (lambda: peak_of(job.ours)))() / 1e6)


def timed(run: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    answer = run()
    return time.perf_counter() - started, answer


def best_time(run: Callable[[], Any]) -> float:
    times: list[float] = []
    while len(times) < FEWEST_RUNS or (sum(times) < SECONDS and len(times) < MOST_RUNS):
        times.append(timed(run)[0])
    return min(times)


def peak_of(run: Callable[[], Any]) -> int:
    """The most that Python and NumPy hold at once. The kernels allocate nothing themselves."""
    tracemalloc.start()
    try:
        run()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def geometric_mean(values: list[float]) -> float:
    return math.exp(sum(map(math.log, values)) / len(values))
