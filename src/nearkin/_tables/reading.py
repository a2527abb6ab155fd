"""From any source to a `Table`, whole or in batches."""

import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from nearkin._runtime.forks import has_lost_threads, needs_polars_threads
from nearkin._runtime.rounds import Readings, Result, cut, has_rows, in_rounds
from nearkin._tables.delimited import read_delimited
from nearkin._tables.frames import SOURCE, columns_of
from nearkin._tables.header import Header, no_rows
from nearkin._tables.layout import Grid, describe, join
from nearkin._tables.options import ReadOptions
from nearkin._tables.parquet import read_parquet
from nearkin._tables.spelling import listing, printable
from nearkin._tables.table import Table, Values, check_names
from nearkin.errors import NearkinError

_DEFAULTS = ReadOptions()
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook",
    b"\x1f\x8b": "a gzip archive",
    b"%PDF": "a PDF document",
    b"ARROW1": "an Arrow file",
}


def read_table(source: Any, options: ReadOptions = _DEFAULTS) -> Table:
    """All the rows of a path, of standard input ("-"), or of a table in memory."""
    if isinstance(source, Table):
        return source
    if isinstance(source, (str, os.PathLike)):
        return _read_whole_file(source, options)
    columns = columns_of(source)
    height = len(next(iter(columns.values()), ()))
    return Table(columns, SOURCE, np.arange(1, height + 1), options)


def read_batches(source: Any, options: ReadOptions = _DEFAULTS) -> Iterator[Table]:
    """The rows that `read_table` gives, a part of a long CSV or Parquet file at a time."""
    if isinstance(source, (str, os.PathLike)) and not has_lost_threads():
        yield from _read_file(source, options, in_batches=True)
    else:
        yield read_table(source, options)


def read_round(source: Any, readings: Readings) -> Table:
    table = read_table(source)
    return table if readings is None else replace(table, readings=readings, may_guess=False)


def read_in_rounds(
    source: Any, columns: int, answer: Callable[[Iterator[Table]], Result]
) -> Result:
    """`answer`, given the rows in tables of bounded size. After an error it is called again."""

    def read(parts: Iterable[Any], readings: Readings) -> Result:
        return answer(read_round(part, readings) for part in parts)

    # A pipe cannot be read twice.
    if isinstance(source, (str, os.PathLike)) and source != "-" and os.path.isfile(source):
        return in_rounds(read, read_batches(source), source)
    source = source if has_rows(source) else read_table(source)
    return in_rounds(read, cut(source, columns), source)


@needs_polars_threads
def _read_whole_file(source: Any, options: ReadOptions) -> Table:
    (table,) = _read_file(source, options, in_batches=False)
    return table


def _read_file(source: Any, options: ReadOptions, in_batches: bool) -> Iterator[Table]:
    name = "standard input" if source == "-" else printable(os.fsdecode(source))
    is_empty = True
    for table in _read_path(source, name, options, in_batches):
        is_empty &= not len(table)
        if not is_empty:
            yield table
    if is_empty:
        raise no_rows(name)


def _read_path(source: Any, name: str, options: ReadOptions, in_batches: bool) -> Iterator[Table]:
    path = None if source == "-" else Path(os.path.expanduser(source)).absolute()
    try:
        stream: Any
        with path.open("rb") if path else nullcontext(sys.stdin.buffer) as stream:
            stream = stream if hasattr(stream, "peek") else io.BufferedReader(stream)
            start = stream.peek(8)
            for signature, kind in _OTHER_FORMATS.items():
                if start.startswith(signature):
                    raise NearkinError(f"{name} is {kind}. Save it as CSV, xlsx or Parquet.")
            if start.startswith(b"PAR1\x15") or (path and path.suffix.lower() == ".parquet"):
                data = path if path and path.is_file() else io.BytesIO(stream.read())
                yield from _read_parquet(data, name, options, in_batches)
            elif start.startswith(b"PK\x03\x04"):
                yield _read_sheet(io.BytesIO(stream.read()), name, options)
            else:
                yield from _read_text(stream, name, options, in_batches)
    except OSError as error:
        raise NearkinError(
            f"Cannot read {name}: {error.strerror or error}. Check the path."
        ) from error


def _read_text(
    stream: BinaryIO, name: str, options: ReadOptions, in_batches: bool
) -> Iterator[Table]:
    header, separator, grids = read_delimited(stream, options, name)
    readings: dict[str, str] = {}
    for number, grid in enumerate(grids if in_batches else [join(list(grids))]):
        table = _table(header, grid, name, options, is_first=number == 0)
        yield replace(table, separator=separator, readings=readings)


def _read_sheet(stream: BinaryIO, name: str, options: ReadOptions) -> Table:
    from nearkin._tables.workbook import read_workbook

    header, grid, notices = read_workbook(stream, options.sheet, name)
    table = _table(header, grid, name, options, is_first=True)
    return replace(table, notices=notices + table.notices)


def _table(header: Header, grid: Grid, name: str, options: ReadOptions, is_first: bool) -> Table:
    # A blank name can stay blank only once; the others are named as pandas names them.
    names = [label or (f"Unnamed: {at}" if at else "") for at, label in enumerate(header.names)]
    check_names(names, name)
    columns: dict[str, Values] = dict(zip(names, grid.cells.get_columns(), strict=True))
    notices = describe(grid.skipped, name)
    if header.is_invented and is_first:
        notices.insert(0, f"{name} has no header row, so its columns are named {listing(names)}.")
    return Table(columns, name, grid.row_numbers, options, notices, has_nulls=False)


def _read_parquet(
    data: Path | BinaryIO, name: str, options: ReadOptions, in_batches: bool
) -> Iterator[Table]:
    readings: dict[str, str] = {}
    start = 1
    for frame in read_parquet(data, name, in_batches):
        yield Table(
            columns_of(frame), name, np.arange(frame.height) + start, options, readings=readings
        )
        start += frame.height
