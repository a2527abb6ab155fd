"""Fit plus search, through `NearestNeighbors`: a fixed table of workloads, and random shapes."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import nearkin
from benchmarks.data import DISTRIBUTIONS, clusters, public
from benchmarks.harness import Job
from benchmarks.peers import search_peers
from nearkin._runtime.arrays import Array

# Distribution, rows, columns, queries.
WORKLOADS: list[tuple[str, Callable[..., Array], int, int, int]] = [
    ("clusters", clusters, 1_000_000, 2, 300_000),
    ("clusters", clusters, 500_000, 4, 100_000),
    ("clusters", clusters, 200_000, 8, 20_000),
    ("clusters, decay 0.5", partial(clusters, decay=0.5), 100_000, 20, 10_000),
    ("clusters, decay 0.7", partial(clusters, decay=0.7), 100_000, 54, 5_000),
    ("clusters", clusters, 50_000, 128, 5_000),
    ("no clusters", DISTRIBUTIONS["normal"], 100_000, 12, 10_000),
    ("no clusters", DISTRIBUTIONS["normal"], 50_000, 100, 5_000),
    ("skewed columns", DISTRIBUTIONS["skewed"], 200_000, 10, 20_000),
    ("ten huge outliers", DISTRIBUTIONS["outliers"], 100_000, 32, 5_000),
    ("clusters, float32", lambda *shape: clusters(*shape).astype(np.float32), 100_000, 40, 5_000),
]
PUBLIC = ("optdigits", "zip", "mnist")


def search_job(name: str, rows: Array, queries: Array, k: int = 10, p: int = 2) -> Job:
    def ours() -> Any:
        return nearkin.NearestNeighbors(n_neighbors=k, p=p).fit(rows).kneighbors(queries)[0]

    def check(found: Array, theirs: Array) -> None:
        # Peers may be inexact: float32 dot products lose digits in proportion to the rows' lengths,
        # and intelex's tree misses some neighbours. So plain arithmetic settles a dispute.
        slack = 2e-3 * np.linalg.norm(queries, axis=1, keepdims=True)
        is_alike = np.abs(found - theirs.reshape(found.shape)) <= 1e-4 * found + slack
        assert is_alike.mean() > 0.8
        disputed = np.flatnonzero(~is_alike.all(axis=1))[:20]
        for query in (*range(0, len(queries), 1 + len(queries) // 3), *disputed):
            exact = np.sort(np.linalg.norm(rows - queries[query].astype(float), p, axis=1))[:k]
            np.testing.assert_allclose(
                found[query], exact, rtol=1e-6 if found.dtype == np.float32 else 1e-12
            )

    title = (
        f"{name}: {rows.shape[0]:,} x {rows.shape[1]}, {len(queries):,} queries"
        + f", k = {k}" * (k != 10)
    )
    return Job(title, ours, search_peers(rows, queries, k, p), check)


def drawn(
    make: Callable[..., Array], rows: int, columns: int, queries: int, seed: Any = 0
) -> list[Array]:
    return np.split(make(np.random.default_rng(seed), rows + queries, columns), [rows])


def jobs() -> Iterator[Job]:
    for name, make, *shape in WORKLOADS:
        yield search_job(name, *drawn(make, *shape))
    for name in PUBLIC:
        if found := public(name):
            yield search_job(name, *found)


def size_jobs() -> Iterator[Job]:
    """The same kind of data at each power of ten."""
    for columns, largest in ((3, 7), (24, 6)):
        for rows in (10**power for power in range(2, largest + 1)):
            yield search_job(
                "clusters",
                *drawn(clusters, rows, columns, max(100, min(rows // 10, 10**7 // columns**2))),
            )


def random_jobs(count: int, seed: int) -> Iterator[Job]:
    return (search_job(*shape) for shape in random_shapes(count, seed))


def random_shapes(count: int, seed: int) -> Iterator[tuple[str, Array, Array, int]]:
    rng = np.random.default_rng(seed)

    def between(low: float, high: float) -> int:
        return round(np.exp(rng.uniform(np.log(low), np.log(high))))

    for _ in range(count):
        name, columns = str(rng.choice(list(DISTRIBUTIONS))), between(1, 300)
        rows = between(100, min(1e6, 2e7 / columns))
        queries = between(1, min(1e5, 1e10 / (rows * columns)))
        k, dtype = between(1, min(rows, 200)), rng.choice(["float64", "float32"])
        training, new = drawn(DISTRIBUTIONS[name], rows, columns, queries, rng)
        yield f"{name}, {dtype}", training.astype(dtype), new.astype(dtype), k
