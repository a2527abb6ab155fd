"""The command line's first run against its later runs: `python -m benchmarks.startup [CASE ...]`."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

LATER_RUNS = 3
QUICK_COMMANDS = ("--help", "solve --distances 0.5,1,1.5,2 --responses 10,14,18,22 -k 3")


class Case(NamedTuple):
    rows: int
    columns: int
    queries: int
    is_mixed: bool = False  # a third of the columns are categories, and so is the target

    def __str__(self) -> str:
        kind = " mixed, class target" if self.is_mixed else ""
        return f"{self.rows:,} \N{MULTIPLICATION SIGN} {self.columns}{kind}, {self.queries:,}"


CASES = (
    Case(30, 4, 30),
    Case(3_000, 4, 20),
    Case(1_000, 8, 300),
    Case(3_000, 12, 1_000),
    Case(20_000, 3, 5_000),
    Case(20_000, 20, 5_000),
    Case(20_000, 12, 5_000, is_mixed=True),
    Case(100_000, 50, 2_000),
    Case(500_000, 6, 200_000),
)


def make_table(case: Case, rows: int, random: np.random.Generator) -> pl.DataFrame:
    """The target is `column_0`."""
    table = pl.DataFrame(random.normal(size=(rows, case.columns + 1)).round(5), orient="row")
    categories = table.columns[::3] if case.is_mixed else []
    levels = ["north", "south", "east", "west"]
    return table.with_columns(pl.Series(name, random.choice(levels, rows)) for name in categories)


def time_command(arguments: str, folder: str) -> float:
    """Wall time, with the files and the compiled code both in `folder`."""
    command = [sys.executable, "-m", "nearkin", *arguments.split()]
    environment = os.environ | {"NUMBA_CACHE_DIR": folder}
    started = time.perf_counter()
    subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
    return time.perf_counter() - started


def time_later_runs(arguments: str, folder: str) -> float:
    return min(time_command(arguments, folder) for _ in range(LATER_RUNS))


def time_case(case: Case) -> tuple[float, float]:
    random = np.random.default_rng(0)
    arguments = "predict train.csv new.csv --target column_0 -k 10 -o out.csv"
    with tempfile.TemporaryDirectory() as folder:
        make_table(case, case.rows, random).write_csv(Path(folder, "train.csv"))
        make_table(case, case.queries, random).write_csv(Path(folder, "new.csv"))
        return time_command(arguments, folder), time_later_runs(arguments, folder)


def main(numbers: list[str]) -> None:
    """`numbers` pick cases, counting from 0; by default all run."""
    print(
        "| Rows \N{MULTIPLICATION SIGN} columns, queries | First run, s | Later runs, s | Ratio |"
    )
    print("| --- | ---: | ---: | ---: |")
    for case in [CASES[int(number)] for number in numbers] or CASES:
        first, later = time_case(case)
        print(f"| {case} | {first:.1f} | {later:.2f} | {first / later:.1f} |", flush=True)
    print()
    with tempfile.TemporaryDirectory() as folder:
        for arguments in QUICK_COMMANDS:
            print(f"nearkin {arguments.split()[0]}: {time_later_runs(arguments, folder):.2f} s")


if __name__ == "__main__":
    main(sys.argv[1:])
