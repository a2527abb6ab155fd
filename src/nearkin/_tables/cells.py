"""One column of a table on its way to being typed. The costly views of it are made once."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
import polars as pl

from nearkin._runtime.arrays import Array, Bools, Floats, Ints
from nearkin._runtime.forks import has_lost_threads
from nearkin._tables.frames import as_text
from nearkin._tables.spelling import is_blank_word, quote
from nearkin._tables.table import Table, as_series
from nearkin.errors import NearkinError

Result = TypeVar("Result")

_NUMPY_KINDS = {"b": pl.Boolean(), "i": pl.Int64(), "u": pl.UInt64(), "f": pl.Float64()}
_SAMPLE_SIZE = 2000
# Python goes through fewer cells than this sooner than Polars plans a query.
_FEW_CELLS = 2000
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
        return as_series(self.table.columns[self.name]).alias("cell")

    @_once
    def dtype(self) -> pl.DataType:
        """For NumPy's numbers, the widest type of their kind."""
        given = self.table.columns[self.name]
        return given.dtype if isinstance(given, pl.Series) else _NUMPY_KINDS[given.dtype.kind]

    def floats(self) -> Floats:
        """The values of a column that its source typed as numbers, with NaN for a blank."""
        given = self.table.columns[self.name]
        if isinstance(given, pl.Series):
            return given.cast(pl.Float64).to_numpy()
        return np.ascontiguousarray(given, np.float64)

    @property
    def is_text(self) -> bool:
        return isinstance(self.dtype, pl.String)

    @_once
    def text(self) -> pl.Series:
        if self.dtype.is_float():
            return as_text(pl.Series("cell", self.values.to_numpy(), nan_to_null=True))
        return as_text(self.values)

    @property
    def _suits_python(self) -> bool:
        return len(self.table) < _FEW_CELLS or has_lost_threads()

    @_once
    def _text_list(self) -> list[str | None]:
        return self.text.to_list()

    @_once
    def _tally(self) -> tuple[list[str] | pl.Series, Ints]:
        if self._suits_python:
            counts: Counter[Any] = Counter(self._text_list)
            del counts[None]
            return list(counts), np.array(list(counts.values()), np.int64)
        texts, numbers = self.text.drop_nulls().value_counts().get_columns()
        return texts, numbers.to_numpy().astype(np.int64)

    @_once
    def distinct(self) -> pl.Series:
        """The distinct texts, in no particular order."""
        return pl.Series("cell", self._tally[0], pl.String)

    @_once
    def distinct_list(self) -> list[str]:
        texts = self._tally[0]
        return texts if isinstance(texts, list) else texts.to_list()

    @property
    def counts(self) -> Ints:
        return self._tally[1]

    @_once
    def blank_words(self) -> Bools:
        """Which distinct texts would mean a blank among numbers or dates."""
        if len(self.counts) < _FEW_CELLS:
            return np.array([is_blank_word(text) for text in self.distinct_list], bool)
        # A text with a digit is none, bar #DIV/0!; that rules most of a long list out quickly.
        suspects = ~self.distinct.str.contains("^[^#]*[0-9]")
        found = suspects.to_numpy(writable=True)
        found[suspects.to_numpy()] = list(map(is_blank_word, self.distinct.filter(suspects)))
        return found

    @_once
    def sample(self) -> Ints:
        """Enough positions in `distinct` to judge the column by, whatever its rows' order."""
        if len(self.counts) <= _SAMPLE_SIZE:
            return np.arange(len(self.counts))
        return np.argpartition(self.distinct.hash().to_numpy(), _SAMPLE_SIZE)[:_SAMPLE_SIZE]

    @_once
    def sample_texts(self) -> pl.Series:
        return self.distinct if len(self.counts) <= _SAMPLE_SIZE else self.distinct[self.sample]

    @_once
    def _positions(self) -> Ints:
        if self._suits_python:
            known = {text: at for at, text in enumerate([*self.distinct_list, None])}
            return np.fromiter(map(known.__getitem__, self._text_list), np.int64, len(self.table))
        positions = self.text.cast(pl.Enum(self.distinct)).to_physical().cast(pl.Int64)
        return (
            positions.fill_null(len(self.counts)) if positions.has_nulls() else positions
        ).to_numpy()

    def spread(self, per_distinct: Array | Sequence[float], blank: float) -> Array:
        """A value for each row, from a value for each distinct text."""
        return np.concatenate([per_distinct, [blank]])[self._positions]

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


def extract(texts: pl.Series, pattern: str) -> pl.DataFrame:
    """A column for each named group of the pattern. The lazy engine uses every core."""
    groups = pl.col("cell").str.extract_groups(pattern)
    return texts.to_frame("cell").lazy().select(groups).unnest("cell").collect()
