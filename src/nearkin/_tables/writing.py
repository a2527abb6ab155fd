"""Results out, as CSV, TSV, Parquet or xlsx. No row is dropped or moved."""

import io
import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import polars as pl

from nearkin._runtime.files import atomic_write
from nearkin._tables.frames import INPUT_SUFFIX, as_text
from nearkin._tables.parquet import write_parquet
from nearkin._tables.spelling import fold
from nearkin._tables.table import Table
from nearkin.errors import NearkinError

PathLike = str | os.PathLike[str]

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_EXTENSIONS = (*_SEPARATORS, ".parquet", ".xlsx")
_FORMULA = r"^\s*[-+=@＝＋－＠]|^[\t\r]"
# A signed amount, or a dash standing for a blank, starts like a formula but can run nothing.
_HARMLESS = (
    r"^ *(-+|[-+] ?\p{Sc}?[0-9.,][0-9.,:'’\p{Zs}]*([eE][-+]?[0-9]+)?([%\p{Sc}]| \p{L}+)?) *$"
)
# One quick pass that clears most columns: it passes over words and plain negative numbers.
_WORTH_A_LOOK = r"^(?:$|[\s+=@＝＋－＠]|-[0-9.,]*[^0-9.,])"
_ROWS_AT_A_TIME = 100_000
_TERMINAL_CONTROLS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"


def check_output(
    path: PathLike | None, inputs: Iterable[Any] = (), *, is_table: bool = True
) -> None:
    """Refuse, before any work is done, an output that cannot or must not be written."""
    if path is None or (path == "-" and is_table):
        return
    target = Path(os.path.expanduser(path))
    for source in inputs:
        if isinstance(source, (str, os.PathLike)) and _is_same_file(source, target):
            raise NearkinError(f"{path} is also an input, and would be lost. Name another output.")
    if not is_table and (path == "-" or target.suffix.lower() in _EXTENSIONS):
        raise NearkinError(f"Cannot write {path}: this output is not a table. Name another file.")
    if is_table and target.suffix.lower() not in _EXTENSIONS:
        raise NearkinError(f"Cannot write {path}: its name must end in {', '.join(_EXTENSIONS)}.")
    if not os.path.isdir(target.parent):
        raise NearkinError(f"Cannot write {path}: there is no folder {target.parent}. Create it.")
    if os.path.isdir(target):
        raise NearkinError(f"Cannot write {path}: it is a folder. Name a file.")


def _is_same_file(source: PathLike, target: Path) -> bool:
    try:
        status = (
            os.fstat(sys.stdin.fileno()) if source == "-" else os.stat(os.path.expanduser(source))
        )
        return os.path.samestat(status, target.stat())
    except OSError:
        return False


def with_results(table: Table, results: pl.DataFrame) -> pl.DataFrame:
    """The input's columns, then the results. An input named as a result gains "_input"."""
    reserved = {fold(name) for name in results.columns}
    taken = reserved | {fold(name) for name in table.frame.columns}
    columns = {}
    for column in table.frame.iter_columns():
        name = column.name
        if fold(name) in reserved:
            while fold(name) in taken:
                name += INPUT_SUFFIX
            taken.add(fold(name))
        columns[name] = column
    return pl.DataFrame(columns | results.to_dict())


def write_table(frames: Iterable[pl.DataFrame], path: PathLike | None) -> None:
    """Write frames with the same columns as one table; to standard output if `path` is None."""
    if path is None or path == "-":
        _write_standard_output(frames)
        return
    check_output(path)
    extension = Path(path).suffix.lower()
    with atomic_write(path) as temporary:
        if extension == ".parquet":
            write_parquet(frames, temporary)
        elif extension == ".xlsx":
            from nearkin._tables.sheet_writing import write_sheet

            write_sheet(frames, temporary)
        else:
            with temporary.open("wb") as file:
                file.writelines(_delimited(frames, _SEPARATORS[extension]))


def _write_standard_output(frames: Iterable[pl.DataFrame]) -> None:
    for data in _delimited(frames, ","):
        if sys.stdout.isatty():
            data = re.sub(_TERMINAL_CONTROLS, "\ufffd", data.decode()).encode()
        try:
            sys.stdout.flush()
            if hasattr(sys.stdout, "buffer"):
                sys.stdout.buffer.write(data)
            else:
                sys.stdout.write(data.decode())
            sys.stdout.flush()
        except BrokenPipeError:
            raise
        except OSError as error:
            raise NearkinError(f"Cannot write to standard output: {error.strerror}.") from error


def _delimited(frames: Iterable[pl.DataFrame], separator: str) -> Iterator[bytes]:
    for number, frame in enumerate(frames):
        parts = list(frame.iter_slices(_ROWS_AT_A_TIME))
        if number == 0:
            header = {name: [name] for name in frame.columns}
            parts.insert(0, pl.DataFrame(header))
        for part in parts:
            buffer = io.BytesIO()
            _escaped(part).write_csv(buffer, separator=separator, include_header=False)
            yield buffer.getvalue()


def _escaped(frame: pl.DataFrame) -> pl.DataFrame:
    """The cells, with an apostrophe before any text that a spreadsheet would run."""
    cells = pl.DataFrame({str(at): _writable(column) for at, column in enumerate(frame)})
    checks = cells.select(pl.col(pl.String).str.contains(_WORTH_A_LOOK).any())
    text = pl.col([check.name for check in checks if check.item()])
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)
    # An empty text becomes null, or Polars would write it as two quotes.
    return cells.with_columns(
        pl.when(runs).then(text.str.replace("^", "'")).when(text != "").then(text)
    )


def _writable(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        return column.alias("cell").fill_nan(None)
    is_plain = column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Date, pl.Datetime)
    return column if is_plain else as_text(column)
