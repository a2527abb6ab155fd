"""Results as an xlsx workbook, in which text is always a string cell and never a formula."""

import math
from collections.abc import Iterable
from datetime import date, time, timedelta
from pathlib import Path
from typing import Any

import polars as pl
from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from nearkin._tables.frames import as_text
from nearkin._tables.limits import SHEET_CELL_CHARACTERS, SHEET_COLUMNS, SHEET_ROWS
from nearkin._tables.spelling import quote
from nearkin.errors import NearkinError

_PLAIN_NUMBER = r"^-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?$"
_REMEDY = "Write CSV or Parquet instead."
_DATE_FORMATS = {
    "date": "yyyy-mm-dd",
    "datetime": "yyyy-mm-dd hh:mm:ss",
    "time": "hh:mm:ss",
    "timedelta": "[h]:mm:ss",
}


def write_sheet(frames: Iterable[pl.DataFrame], path: Path) -> None:
    frames = _within_limits(frames)
    frame = pl.concat(frames, how="vertical_relaxed") if frames else pl.DataFrame()
    columns = [_sheet_column(column) for column in frame.iter_columns()]
    try:
        with Workbook(path, {"constant_memory": True, "tmpdir": path.parent}) as book:
            formats = {
                kind: book.add_format({"num_format": text}) for kind, text in _DATE_FORMATS.items()
            }
            sheet = book.add_worksheet()
            sheet.freeze_panes(1, 0)
            for position, name in enumerate(frame.columns):
                sheet.set_column(position, position, min(max(len(name) + 2, 12), 40))
                _write_cell(sheet, 0, position, name, formats)
            for row, cells in enumerate(zip(*columns, strict=True), start=1):
                for position, cell in enumerate(cells):
                    _write_cell(sheet, row, position, cell, formats)
    except FileCreateError as error:
        raise OSError(str(error)) from error


def _within_limits(frames: Iterable[pl.DataFrame]) -> list[pl.DataFrame]:
    """All the frames, gathered first so that too many rows are refused before the slow part."""
    gathered, rows = [], 1
    for frame in frames:
        rows += frame.height
        if rows > SHEET_ROWS or frame.width > SHEET_COLUMNS:
            raise NearkinError(
                f"A sheet holds at most {SHEET_ROWS:,} rows and {SHEET_COLUMNS:,} columns, "
                f"and the output has more. {_REMEDY}"
            )
        gathered.append(frame)
    return gathered


def _sheet_column(column: pl.Series) -> pl.Series:
    """The column in a type that a sheet can hold without changing a value."""
    name, column = column.name, column.alias("cell")
    dtype = column.dtype
    if dtype.is_float() or dtype in (pl.Boolean, pl.Time, pl.Duration):
        return column
    # A sheet knows no time zones, and no dates before 1900.
    is_local = dtype == pl.Date or (isinstance(dtype, pl.Datetime) and not dtype.time_zone)
    if is_local and column.dt.year().is_between(1901, 9999).all():
        return column
    text = as_text(column)
    if text.str.contains(_PLAIN_NUMBER).all() and not _may_be_grouped(text):
        return text.cast(pl.Float64)
    too_long = (text.str.len_chars() > SHEET_CELL_CHARACTERS).arg_true()
    if len(too_long):
        raise NearkinError(
            f"Output row {too_long[0] + 1}, column {quote(name)} is longer than the "
            f"{SHEET_CELL_CHARACTERS:,} characters that a sheet's cell holds. {_REMEDY}"
        )
    return text


def _may_be_grouped(text: pl.Series) -> bool:
    """Whether every point could be a thousands mark, as in 1.234."""
    pointed = text.filter(text.str.contains(".", literal=True))
    return not pointed.is_empty() and pointed.str.contains(r"^-?[1-9][0-9]{0,2}\.[0-9]{3}$").all()


def _write_cell(sheet: Any, row: int, position: int, cell: Any, formats: dict[str, Any]) -> None:
    if isinstance(cell, float):
        if math.isinf(cell):
            sheet.write_string(row, position, str(cell))
        elif not math.isnan(cell):
            sheet.write_number(row, position, cell)
    elif isinstance(cell, bool):
        sheet.write_boolean(row, position, cell)
    elif isinstance(cell, (date, time, timedelta)):
        sheet.write_datetime(row, position, cell, formats[type(cell).__name__])
    elif cell and cell.startswith("<r>") and cell.endswith("</r>"):
        # XlsxWriter would copy such a string into the file as markup.
        sheet.write_rich_string(row, position, cell[:1], cell[1:2], cell[2:])
    elif cell:
        sheet.write_string(row, position, cell)
