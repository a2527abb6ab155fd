"""Tables: file to file as a whole process, frames in memory, and one row at a time."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import nearkin
from benchmarks import table_peer
from benchmarks.harness import Job, assert_close

K = table_peer.K
LARGE, SMALL = (500_000, 200_000), (30, 30)
# An installed package has its bytecode, so both sides may keep theirs.
_ENVIRONMENT = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
# Linux counts what a process held before `exec`, so a small go-between starts the command.
_MEASURE_PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def make_table(kind: str, rows: int, seed: int, levels: int = 5) -> pd.DataFrame:
    """Six columns of numbers, or four and three of text. Exact ties are all but impossible."""
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=(rows, 6 if kind == "numeric" else 4))
    table = pd.DataFrame(
        {f"x{at}": (x * 10.0 ** (at % 3)).round(6) for at, x in enumerate(numbers.T)}
    )
    if kind == "mixed":
        for name, count in (("region", levels), ("body", 8), ("fuel", 3)):
            names = np.array([f"{name}_{level}" for level in range(count)])
            table[name] = names[rng.permutation(rows) % count]
    return table.assign(y=(numbers[:, 0] + numbers[:, 1] ** 2 + rng.normal(size=rows)).round(4))


def peak_of_command(command: list[str]) -> int:
    run = subprocess.run(
        [sys.executable, "-c", _MEASURE_PEAK, *command], capture_output=True, check=True
    )
    return int(run.stdout) * (1 if sys.platform == "darwin" else 1024)


def read_predictions(path: Path) -> pd.Series:
    return table_peer.read(os.fspath(path))["prediction"]


def file_job(folder: Path, kind: str, sizes: tuple[int, int], suffix: str, levels: int = 5) -> Job:
    stem = f"{kind}-{sizes[0]}-{levels}"
    train, new, ours, theirs = (
        folder / f"{stem}-{part}{suffix}" for part in ("train", "new", "ours", "theirs")
    )
    our_command = [str(Path(sys.executable).with_name("nearkin")), "predict", str(train), str(new)]
    our_command += ["--target", "y", "-k", str(K), "-o", str(ours)]

    @cache
    def write_inputs() -> None:
        table_peer.write(make_table(kind, sizes[0], 0, levels), str(train))
        table_peer.write(make_table(kind, sizes[1], 1, levels).drop(columns="y"), str(new))

    def run(command: list[str], output: Path) -> Path:
        write_inputs()
        subprocess.run(command, check=True, capture_output=True, env=_ENVIRONMENT)
        return output

    def peak_bytes() -> int:
        write_inputs()
        return peak_of_command(our_command)

    their_command = [sys.executable, table_peer.__file__, str(train), str(new), str(theirs)]
    return Job(
        f"{suffix[1:]} to {suffix[1:]}, {kind}, {sizes[0]:,} + {sizes[1]:,} rows"
        + f", {levels:,} levels" * (levels != 5),
        lambda: run(our_command, ours),
        {"scikit-learn": lambda: run(their_command, theirs)},
        lambda ours, theirs: assert_close(read_predictions(ours), read_predictions(theirs)),
        peak_bytes,
    )


def frame_job(kind: str, rows: int) -> Job:
    frame = make_table(kind, rows, 0)
    features, target = frame.drop(columns="y"), frame["y"]
    return Job(
        f"frame, {kind}, {rows:,} rows",
        lambda: nearkin.fit(frame, "y", k=K).predict(frame),
        {"scikit-learn": lambda: table_peer.fit(features, target).predict(features)},
    )


def single_rows_job() -> Job:
    frame = make_table("mixed", 20_000, 0)
    rows = make_table("mixed", 1_000, 1).drop(columns="y").to_dict("records")

    def ours() -> list[float]:
        model = nearkin.fit(frame, "y", k=K)
        return [model.predict(row)[0] for row in rows]

    def theirs() -> list[float]:
        pipeline = table_peer.fit(frame.drop(columns="y"), frame["y"], n_jobs=1)
        return [pipeline.predict(pd.DataFrame([row]))[0] for row in rows]

    return Job("1,000 single dict rows, mixed, 20,000 rows", ours, {"scikit-learn": theirs})


def jobs() -> Iterator[Job]:
    with tempfile.TemporaryDirectory() as name:
        for kind in ("numeric", "mixed"):
            yield file_job(Path(name), kind, SMALL, ".csv")
            yield file_job(Path(name), kind, LARGE, ".csv")
        yield file_job(Path(name), "numeric", LARGE, ".parquet")
        # Few new rows, because scikit-learn can search sparse one-hot rows only by brute force.
        for levels in (5, 50_000):
            yield file_job(Path(name), "mixed", (100_000, 500), ".csv", levels)
    for kind in ("numeric", "mixed"):
        for rows in (100, 1_000, 10_000, 100_000):
            yield frame_job(kind, rows)
    yield single_rows_job()
