"""One column of a table on its way to being typed. The costly views of it are made once."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
import polars as pl

from nearkin._runtime.arrays import Array, Bools, Floats, Ints
from nearkin._tables.frames import as_text
from nearkin._tables.spelling import BLANK_WORDS, quote
from nearkin._tables.table import Table
from nearkin.errors import NearkinError

Result = TypeVar("Result")

_SAMPLE_SIZE = 2000
_ROWS_WORTH_THREADS = 20_000


class _once(Generic[Result]):
    """`cached_property` without the lock that, in Python 3.11, all instances wait on."""

    def __init__(self, compute: Callable[["Cells"], Result]) -> None:
        self.compute = compute

    def __get__(self, cells: "Cells", owner: type) -> Result:
        value = vars(cells)[self.compute.__name__] = self.compute(cells)
        return value


@dataclass(eq=False)
class Cells:
    """A column, and its distinct values: whatever is slow is done once for each of those."""

    table: Table
    name: str

    @_once
    def values(self) -> pl.Series:
        # Polars would take a name such as "*" or "^a$" for a pattern.
        values = self.table.frame.get_column(self.name).alias("cell")
        return values.fill_nan(None) if values.dtype.is_float() else values

    @property
    def is_text(self) -> bool:
        return self.values.dtype == pl.String

    @_once
    def text(self) -> pl.Series:
        return as_text(self.values)

    @_once
    def _value_counts(self) -> pl.DataFrame:
        return self.text.drop_nulls().value_counts()

    @_once
    def distinct(self) -> pl.Series:
        """The distinct texts, in no particular order."""
        return self._value_counts.to_series(0)

    @_once
    def counts(self) -> Ints:
        return self._value_counts.to_series(1).to_numpy().astype(np.int64)

    @_once
    def blank_words(self) -> Bools:
        """Which distinct texts would mean a blank among numbers or dates."""
        # A text with a digit is none, bar #DIV/0!; that rules most of a long list out quickly.
        suspects = ~self.distinct.str.contains("^[^#]*[0-9]")
        found = suspects.to_numpy(writable=True)
        found[suspects.to_numpy()] = is_blank_word(self.distinct.filter(suspects)).to_numpy()
        return found

    @_once
    def sample(self) -> Ints:
        """Enough positions in `distinct` to judge the column by, whatever its rows' order."""
        if len(self.distinct) <= _SAMPLE_SIZE:
            return np.arange(len(self.distinct))
        return np.argpartition(self.distinct.hash().to_numpy(), _SAMPLE_SIZE)[:_SAMPLE_SIZE]

    @_once
    def _positions(self) -> Ints:
        positions = self.text.cast(pl.Enum(self.distinct)).to_physical().cast(pl.Int64)
        return positions.fill_null(len(self.distinct)).to_numpy()

    def spread(self, per_distinct: Array | Sequence[float], blank: float) -> Array:
        """A value for each row, from a value for each distinct text."""
        return np.append(per_distinct, blank)[self._positions]

    def complete(self, per_distinct: Floats, expected: str, remedy: str) -> Floats:
        """Spread parsed values over the rows, refusing a text that is not blank and has none."""
        failed = np.isnan(per_distinct) & ~self.blank_words
        if failed.any():
            others = int(self.counts[~np.isnan(per_distinct)].sum())
            contrast = f", unlike {others:,} other values" if others > 1 else ""
            raise self.error(self.spread(failed, False), f"is not {expected}{contrast}. {remedy}")
        return self.spread(per_distinct, np.nan)

    def error(self, rows: Bools, complaint: str) -> NearkinError:
        """An error about the first of the marked rows."""
        row = int(np.argmax(rows))
        return NearkinError(
            f"{self.table.where(row, self.name)}: {quote(self.text[row])} {complaint}"
        )


def each_column(
    table: Table, names: Sequence[str], work: Callable[[Cells], Result]
) -> list[Result]:
    """The work's result for each column. Those of a long table are shared among the cores."""
    if len(table) < _ROWS_WORTH_THREADS:
        return [work(Cells(table, name)) for name in names]
    with ThreadPoolExecutor(pl.thread_pool_size()) as workers:
        return list(workers.map(lambda name: work(Cells(table, name)), names))


def is_blank_word(texts: pl.Series) -> pl.Series:
    return texts.str.strip_chars().str.to_lowercase().is_in(list(BLANK_WORDS))


def extract(texts: pl.Series, pattern: str) -> pl.DataFrame:
    """A column for each named group of the pattern. The lazy engine uses every core."""
    groups = pl.col("cell").str.extract_groups(pattern)
    return texts.to_frame("cell").lazy().select(groups).unnest("cell").collect()
