"""A table's cells, with what is needed to say where each one came from."""

import difflib
import re
import signal
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from nearkin._runtime.arrays import Array, Ints
from nearkin._tables.limits import MAX_COLUMNS
from nearkin._tables.options import ReadOptions
from nearkin._tables.spelling import fold, listing, option, quote
from nearkin.errors import NearkinError

# Polars' handler makes the system resume a wait, on standard input say, that Ctrl-C should end.
if hasattr(signal, "siginterrupt"):
    signal.siginterrupt(signal.SIGINT, True)

# A caller's numbers stay in NumPy: handing a short column to Polars takes longer than using it.
Values = pl.Series | Array


@dataclass(eq=False)
class Table:
    """Rows of a file or a frame. `columns` holds the cells as they were given."""

    columns: dict[str, Values]
    name: str
    # Counted from 1, and in a text file or a workbook as a spreadsheet counts them.
    row_numbers: Ints
    options: ReadOptions = field(default_factory=ReadOptions)
    notices: list[str] = field(default_factory=list)
    # None unless the source is delimited text.
    separator: str | None = None
    # Whether the source has a null of its own, so that the text "NA" is not one.
    has_nulls: bool = True
    # Each column's decimal mark or date order once settled. A file's batches share one dict.
    readings: dict[str, str] = field(default_factory=dict)
    # False for one round of a longer table, whose other rows might overturn a likely reading.
    may_guess: bool = True

    def __len__(self) -> int:
        return len(self.row_numbers)

    def __getitem__(self, rows: slice | Ints) -> "Table":
        columns = {name: values[rows] for name, values in self.columns.items()}
        return replace(self, columns=columns, row_numbers=self.row_numbers[rows])

    @cached_property
    def frame(self) -> pl.DataFrame:
        return pl.DataFrame({name: as_series(values) for name, values in self.columns.items()})

    def where(self, row: int, column: str | None = None) -> str:
        """The place of the row at this position, or of one of its cells, for a message."""
        place = f"{self.name}, row {self.row_numbers[row]}"
        return place if column is None else f"{place}, column {quote(column)}"

    def take(self, rows: Array | Sequence[int]) -> "Table":
        """The rows at these positions, or under this mask. They keep their row numbers."""
        rows = np.asarray(rows)
        return self[np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.int64)]

    def has(self, name: object) -> bool:
        """Whether `find` would find this column."""
        return len(self._matches(str(name))) == 1

    def find(self, name: object) -> str:
        """The table's own spelling of a column's name."""
        matches = self._matches(str(name))
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise NearkinError(
                f"{self.name}: {quote(name)} could be any of the columns "
                f"{listing([quote(match) for match in matches])}. Spell it exactly, or rename one."
            )
        raise NearkinError(f"{self.name} has no column {quote(name)}. {self._advice(str(name))}")

    def _matches(self, name: str) -> list[str]:
        if name in self.columns:
            return [name]
        for spell in (fold, _without_joiners):
            if spell not in self._names:
                names = self._names[spell] = {}
                for column in self.columns:
                    names.setdefault(spell(column), []).append(column)
            if matches := self._names[spell].get(spell(name)):
                return matches
        return []

    @cached_property
    def _names(self) -> dict[Callable[[str], str], dict[str, list[str]]]:
        return {}

    def _advice(self, name: str) -> str:
        columns = {fold(column): column for column in self.columns}
        if closest := difflib.get_close_matches(fold(name), columns, n=1):
            advice = f"Did you mean {quote(columns[closest[0]])}?"
        else:
            advice = f"Its columns are {listing([quote(c) for c in self.columns], 12)}."
        if self.separator and len(self.columns) == 1:
            advice += f" If that is several columns, pass {option('separator')}."
        return " ".join([advice, *self.notices[:1]])


def as_series(values: Values) -> pl.Series:
    if isinstance(values, pl.Series):
        return values
    dtype = values.dtype.newbyteorder("=") if values.itemsize <= 8 else np.float64
    return pl.Series(np.ascontiguousarray(values, dtype), nan_to_null=True)


def _without_joiners(name: str) -> str:
    """The name in a form that start_date, start.date and "Start date" share."""
    return re.sub(r"(?<=\w)[ _.-]+(?=[^\W\d])", "", fold(name))


def check_names(names: Sequence[str], source: str) -> None:
    """Refuse a header that is too wide, or that repeats a name."""
    check_width(len(names), source)
    if len(set(names)) < len(names):
        name, count = Counter(names).most_common(1)[0]
        raise NearkinError(
            f"{source}: {count} columns are named {quote(name)}. Give each a name of its own."
        )


def check_width(width: int, source: str) -> None:
    if width > MAX_COLUMNS:
        raise NearkinError(
            f"{source} has {width:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Keep only the columns that you need."
        )
