"""Parquet files, read and written a part at a time."""

import os
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import polars as pl

from nearkin._tables.table import check_width
from nearkin.errors import NearkinError

BATCH_ROWS, BATCH_CELLS = 200_000, 4_000_000
_STANDARD_ERROR = 2
_diverting = threading.Lock()


def read_parquet(data: Path | BinaryIO, name: str, in_batches: bool) -> Iterator[pl.DataFrame]:
    with _refusing_damage(name):
        scan = pl.scan_parquet(data, glob=False, hive_partitioning=False)
        width = len(scan.collect_schema())
        height = scan.select(pl.len()).collect().item()
    check_width(width, name)
    step = min(BATCH_ROWS, BATCH_CELLS // max(width, 1)) if in_batches else height
    # Slices, because Polars' own batches are read far ahead of a slow consumer.
    for start in range(0, height, max(step, 1)):
        with _refusing_damage(name):
            frame = scan.slice(start, step).collect()
        yield frame


@contextmanager
def _refusing_damage(name: str) -> Iterator[None]:
    try:
        with _holding_standard_error():
            yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise NearkinError(
            f"{name} cannot be read as Parquet: it is damaged or cut short. Export it again."
        ) from error


@contextmanager
def _holding_standard_error() -> Iterator[None]:
    """Pass on what is written there only if all goes well: Rust prints a panic before raising it."""
    with _diverting, ExitStack() as stack:
        held = None
        # Without a standard error or a temporary folder, the file is read all the same.
        with suppress(OSError):
            original = stack.enter_context(open(os.dup(_STANDARD_ERROR), "wb"))
            held = stack.enter_context(tempfile.TemporaryFile())
            stack.callback(os.dup2, original.fileno(), _STANDARD_ERROR)
            os.dup2(held.fileno(), _STANDARD_ERROR)
        yield
        if held:
            held.seek(0)
            original.write(held.read())


def write_parquet(frames: Iterable[pl.DataFrame], path: Path) -> None:
    """Polars cannot append to a file, so each frame waits on disk to be joined to the others."""
    parts = []
    try:
        for number, frame in enumerate(frames):
            parts.append(path.with_name(f"{number}.part"))
            frame.write_parquet(parts[-1])
        if len(parts) == 1:
            parts[0].replace(path)
        else:
            scans = [pl.scan_parquet(part, glob=False, hive_partitioning=False) for part in parts]
            pl.concat(scans or [pl.LazyFrame()], how="vertical_relaxed").sink_parquet(path)
    except pl.exceptions.ComputeError as error:
        raise OSError(str(error)) from error  # Polars reports a full disk in this way.
