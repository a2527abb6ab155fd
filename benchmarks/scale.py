"""The figures of docs/scaling.md: `python -m benchmarks.scale csv parquet spread shards interrupts`.

`--size 0.1` runs at a tenth of the rows.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import nearkin
from benchmarks.harness import timed

# A child's own high-water mark; getrusage would count that of the process it was forked from.
MEASURED_COMMAND = """
import re, sys
from nearkin.cli import main
assert main(sys.argv[1:]) == 0
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def invent(rows: float, columns: int, seed: int) -> pl.DataFrame:
    """Uniform columns, and a smooth target with noise."""
    random = np.random.default_rng(seed)
    table = pl.DataFrame({f"x{at}": random.random(int(rows)).round(6) for at in range(columns)})
    return table.with_columns(y=(6 * table["x0"]).sin() + random.normal(0, 0.3, len(table)))


def memory(extension: str, size: float, folder: Path) -> None:
    nearkin.fit(invent(100_000, 3, 0), "y", k=5).save(folder / "model")
    block, peaks = invent(1_000_000 * size, 3, 1).drop("y").lazy(), []
    new, out = folder / f"new.{extension}", folder / f"out.{extension}"
    for copies in (2, 20):
        getattr(pl.concat([block] * copies), f"sink_{extension}")(new)
        command = [sys.executable, "-c", MEASURED_COMMAND, "predict", folder / "model", new]
        started = time.perf_counter()
        peaks.append(int(subprocess.check_output([*command, "-o", out])) / 1000)
        seconds = time.perf_counter() - started
        print(f"{extension}, {copies * size:g} million rows: {peaks[-1]:.0f} MB, {seconds:.1f} s")
    print(f"{extension}: ten times the rows take {peaks[1] / peaks[0]:.2f} times the memory")


@contextmanager
def two_workers() -> Iterator[None]:
    from distributed import Client, LocalCluster

    local = "127.0.0.1"
    ports = {"dashboard_address": f"{local}:0", "worker_dashboard_address": f"{local}:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host=local, **ports) as cluster,
        Client(cluster),
    ):
        yield


def as_dask(table: pl.DataFrame, partitions: int, path: Path) -> Any:
    """From Parquet files, so that the workers read the rows themselves."""
    import dask.dataframe as dd

    path.mkdir()
    for number, part in enumerate(table.iter_slices(-(-len(table) // partitions))):
        part.write_parquet(path / f"{number:03}.parquet")
    return dd.read_parquet(path)


def spread(size: float, folder: Path) -> None:
    from nearkin import distributed

    train, new = invent(200_000, 16, 0), invent(400_000 * size, 16, 1)
    frame = as_dask(new, 8, folder / "queries")
    model = nearkin.fit(train, "y", k=10, n_jobs=2)
    model.save(folder / "model")
    nearkin.load(folder / "model").predict(new[:20_000])  # loads the kernels
    alone, expected = timed(lambda: model.predict_table(pl.read_parquet(folder / "queries")))
    with two_workers():
        model = nearkin.load(folder / "model")
        distributed.predict(model, as_dask(new[:20_000], 4, folder / "few")).compute()
        seconds, found = timed(lambda: distributed.predict(model, frame).compute())
    assert np.array_equal(found["prediction"], expected["prediction"])
    print(f"{len(new):,} queries: one process {alone:.1f} s, two workers {seconds:.1f} s")
    print(f"two workers have {alone / seconds:.0%} of the throughput of one process")


def shards(size: float, folder: Path) -> None:
    from nearkin import distributed

    def run(fit: Callable[[], Any], new: pl.DataFrame) -> tuple[str, Any]:
        fitting, model = timed(fit)
        predicting, found = timed(lambda: model.predict(new))
        return f"fit {fitting:.2f} s, predict {predicting:.2f} s", found

    with two_workers():
        for columns, queries in ((4, 100_000), (32, 5000)):
            train, new = invent(1_000_000 * size, columns, 0), invent(queries * size, columns, 1)
            warm = as_dask(train[:100_000], 2, folder / f"warm-{columns}")
            distributed.fit(warm, "y", k=10).predict(new[:5000])
            nearkin.fit(train[:100_000], "y", k=10).predict(new[:5000])
            times, expected = run(lambda train=train: nearkin.fit(train, "y", k=10), new)
            print(f"{len(train):,} x {columns}, {len(new):,} queries, one process: {times}")
            for count in (2, 8):
                frame = as_dask(train, count, folder / f"train-{columns}-{count}")
                times, found = run(lambda frame=frame: distributed.fit(frame, "y", k=10), new)
                np.testing.assert_allclose(found, expected, rtol=1e-12)
                print(f"  {count} shards: {times}")


def delay(job: Callable[[], Any], after: float) -> float | None:
    """From a real SIGINT to the KeyboardInterrupt; None if the job ended first."""
    sender = subprocess.Popen(["sh", "-c", f"sleep {after} && kill -INT {os.getpid()}"])
    sent = time.perf_counter() + after
    try:
        job()
        sender.kill()
        sender.wait()
    except KeyboardInterrupt:
        return time.perf_counter() - sent
    return None


def interrupts(size: float, folder: Path) -> None:
    from nearkin._rule import nearest_k
    from nearkin._search import Index, Metric

    table = invent(5_000_000 * size, 8, 0)
    rows = table.drop("y").to_numpy(order="c", writable=True)
    table.write_csv(folder / "train.csv")
    jobs: dict[str, Callable[[], Any]] = {
        engine: lambda engine=engine: nearest_k(Index(rows, Metric(), engine=engine), rows, 10)
        for engine in ("sweep", "scan", "tree")
    } | {
        "reading": lambda: nearkin.fit(folder / "train.csv", "y", k=5),
        "choose_k": lambda: nearkin.choose_k(table, target="y", k=range(1, 101)),
        "automatic fit": lambda: nearkin.fit(table, "y"),
    }
    for name, job in jobs.items():
        delays = [delay(job, after) for after in (0.3, 0.8, 1.5, 2.5)]
        print(f"{name}: at most {max(filter(None, delays), default=0):.2f} s")


SUITES: dict[str, Callable[[float, Path], None]] = {
    "csv": lambda size, folder: memory("csv", size, folder),
    "parquet": lambda size, folder: memory("parquet", size, folder),
    "spread": spread,
    "shards": shards,
    "interrupts": interrupts,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", choices=SUITES)
    parser.add_argument("--size", type=float, default=1.0)
    parsed = parser.parse_args()
    for suite in parsed.suites:
        with tempfile.TemporaryDirectory() as scratch:
            SUITES[suite](parsed.size, Path(scratch))
