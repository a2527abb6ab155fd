"""Encoding a table with the columns that a model remembers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from nearkin._runtime.arrays import Floats, Ints
from nearkin._runtime.forks import has_lost_threads, needs_polars_threads
from nearkin._tables.cells import Cells, each_column
from nearkin._tables.column import UNSEEN, Column
from nearkin._tables.dates import to_dates, to_times
from nearkin._tables.levels import level_codes
from nearkin._tables.numbers import holds_numbers, to_numbers
from nearkin._tables.spelling import quote
from nearkin._tables.table import Table
from nearkin.errors import NearkinError


@dataclass(frozen=True)
class Unseen:
    """The rows of one column whose level training never had. A blank's text is ""."""

    column: str
    rows: Ints
    texts: pl.Series


@dataclass(frozen=True)
class Encoded:
    """A row of codes for each row of a table, and the columns that had unseen levels."""

    codes: Floats
    unseen: list[Unseen]


def encode(table: Table, columns: Sequence[Column]) -> Encoded:
    """Read the named columns as the kinds that training found."""
    owners = _match_names(table, columns)
    if has_lost_threads() and not _are_typed(table, owners):
        encoded, readings = _encode_parsing(table, owners)
        table.readings.update(readings)
        return encoded
    return _encode_all(table, owners)


def _are_typed(table: Table, owners: dict[str, Column]) -> bool:
    return all(_is_typed(Cells(table, name), column) for name, column in owners.items())


def _is_typed(cells: Cells, column: Column) -> bool:
    """Whether the codes can be had with no parsing, and so without Polars' threads."""
    if column.has_levels:
        return holds_numbers(cells) or isinstance(cells.dtype, (pl.String, pl.Categorical, pl.Enum))
    if column.kind == "date":
        return isinstance(cells.dtype, (pl.Date, pl.Datetime))
    return column.kind == "number" and holds_numbers(cells)


@needs_polars_threads
def _encode_parsing(table: Table, owners: dict[str, Column]) -> tuple[Encoded, dict[str, str]]:
    return _encode_all(table, owners), table.readings


def _encode_all(table: Table, owners: dict[str, Column]) -> Encoded:
    encoded = each_column(table, list(owners), lambda cells: _encode(cells, owners[cells.name]))
    matrix = as_matrix([codes for codes, _ in encoded], len(table))
    return Encoded(matrix, [unseen for _, unseen in encoded if unseen])


def _encode(cells: Cells, column: Column) -> tuple[Floats, Unseen | None]:
    codes = column_codes(cells, column)
    if not column.has_levels:
        return codes, None
    is_new = codes == UNSEEN
    rows = np.flatnonzero(is_new if column.has_blank else is_new | (codes == column.blank_code))
    if column.kind == "ordered":
        codes[is_new] = np.nan
    if not len(rows):
        return codes, None
    texts = cells.text[rows].zip_with(pl.Series(is_new[rows]), pl.Series([""]))
    return codes, Unseen(column.name, rows, texts)


def column_codes(cells: Cells, column: Column) -> Floats:
    """One column's codes. A level that training never had is `UNSEEN`."""
    if column.has_levels:
        return level_codes(cells, column)
    remedy = f"In training this column held {column.kind}s. Correct the cell, or leave it blank."
    if column.kind == "date":
        return to_dates(cells, remedy, column).values
    if column.kind == "time":
        return to_times(cells, remedy)
    return to_numbers(cells, remedy, column).values


def as_matrix(columns: Sequence[Floats], height: int) -> Floats:
    """Columns side by side, in C order."""
    matrix = np.empty((height, len(columns)))
    # A band of rows stays in the cache while each column is written into it.
    band = max(1024, 32_768 // max(len(columns), 1))
    for start in range(0, height, band):
        for position, column in enumerate(columns):
            matrix[start : start + band, position] = column[start : start + band]
    return matrix


def _match_names(table: Table, columns: Sequence[Column]) -> dict[str, Column]:
    owners: dict[str, Column] = {}
    for column in columns:
        name = table.find(column.name)
        if name in owners:
            raise NearkinError(
                f"{table.name}: column {quote(name)} cannot stand for both "
                f"{quote(owners[name].name)} and {quote(column.name)}. Add the one that is missing."
            )
        owners[name] = column
    return owners
