"""One column of a table on its way to being typed. The costly views of it are made once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from nearkin._runtime.arrays import Array, Bools, Floats, Ints
from nearkin._tables.frames import as_text
from nearkin._tables.spelling import BLANK_WORDS, quote
from nearkin._tables.table import Table
from nearkin.errors import NearkinError


@dataclass(eq=False)
class Cells:
    """A column, and its distinct values: whatever is slow is done once for each of those."""

    table: Table
    name: str

    @cached_property
    def values(self) -> pl.Series:
        # Polars would take a name such as "*" or "^a$" for a pattern.
        values = self.table.frame.get_column(self.name).alias("cell")
        return values.fill_nan(None) if values.dtype.is_float() else values

    @property
    def is_text(self) -> bool:
        return self.values.dtype == pl.String

    @cached_property
    def text(self) -> pl.Series:
        return as_text(self.values)

    @cached_property
    def _value_counts(self) -> pl.DataFrame:
        return self.text.drop_nulls().value_counts()

    @cached_property
    def distinct(self) -> pl.Series:
        """The distinct texts, in no particular order."""
        return self._value_counts.to_series(0)

    @cached_property
    def counts(self) -> Ints:
        return self._value_counts.to_series(1).to_numpy().astype(np.int64)

    @cached_property
    def blank_words(self) -> Bools:
        """Which distinct texts would mean a blank among numbers or dates."""
        return is_blank_word(self.distinct).to_numpy()

    @cached_property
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


def is_blank_word(texts: pl.Series) -> pl.Series:
    return texts.str.strip_chars().str.to_lowercase().is_in(list(BLANK_WORDS))
