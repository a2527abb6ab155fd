"""Deciding what kind of values a training column holds."""

import re

import numpy as np
import polars as pl

from nearkin._runtime.arrays import Bools, Floats
from nearkin._tables.cells import Cells
from nearkin._tables.column import Column
from nearkin._tables.dates import (
    formatted_dates,
    look_like_dates,
    look_like_times,
    to_dates,
    to_times,
)
from nearkin._tables.levels import Typed, blank_notices
from nearkin._tables.numbers import Numbers, look_like_numbers, plain_numbers, to_numbers

# Leading zeros, or more digits than a float holds, mark a code rather than an amount.
_CODE = r"^\s*(0[0-9]{2,}|[0-9]{17,})\s*$"
# Words, and names such as B12 or zone_3, need not be tried as numbers, dates and times.
_NAME = re.compile(r"\D*|[A-Za-z]\w*")
_FEW_VALUES, _MANY_REPEATS = 20, 10


def to_measure(cells: Cells, remedy: str) -> Typed | None:
    """The column as numbers, dates or times; None if it holds words or codes."""
    dtype = cells.dtype
    if cells.is_text:
        return _measure_from_text(cells, remedy)
    if dtype.is_numeric() or dtype == pl.Null:
        return _number_column(cells, to_numbers(cells, remedy))
    if dtype in (pl.Date, pl.Datetime):
        return _date_column(cells, remedy)
    if dtype in (pl.Time, pl.Duration):
        return _time_column(cells, remedy)
    return None


def is_whole(values: Floats) -> bool:
    """Whether every value that is not blank is a whole number."""
    return not any(
        (part != np.floor(part))[~np.isnan(part)].any() for part in (values[:50], values)
    )


def are_few_and_repeated(values: Floats) -> bool:
    """Whether whole numbers could as well be labels as amounts."""
    filled = values[~np.isnan(values)]
    distinct = len(np.unique(filled))
    return 1 < distinct <= _FEW_VALUES and len(filled) >= _MANY_REPEATS * distinct


def _measure_from_text(cells: Cells, remedy: str) -> Typed | None:
    date_format = cells.table.options.date_format
    if date_format and _mostly(
        cells, ~np.isnan(formatted_dates(cells.sample_texts, date_format)), 0.9
    ):
        return _date_column(cells, remedy)
    if numbers := plain_numbers(cells):
        if is_whole(numbers.values) and (_are_codes(cells.text) or _are_labels(cells, numbers)):
            return None
        return _number_column(cells, numbers)
    texts = cells.sample_texts
    if not date_format and all(map(_NAME.fullmatch, texts.to_list())):
        return None
    if _mostly(cells, look_like_dates(texts, date_format)):
        return _date_column(cells, remedy)
    if _mostly(cells, look_like_times(texts)):
        return _time_column(cells, remedy)
    if _mostly(cells, look_like_numbers(texts)) and not _are_codes(texts):
        return _number_column(cells, to_numbers(cells, remedy))
    return None


def _are_codes(texts: pl.Series) -> bool:
    return bool(texts.str.contains(_CODE).any() and not texts.str.contains(r"\d[.,]\d").any())


def _are_labels(cells: Cells, numbers: Numbers) -> bool:
    """Whether a source that has real numbers chose to hold these few as text."""
    table = cells.table
    has_numbers = table.has_nulls and any(dtype.is_numeric() for dtype in table.frame.dtypes)
    return has_numbers and are_few_and_repeated(numbers.values)


def _mostly(cells: Cells, matches: Bools, share: float = 0.5) -> bool:
    """Whether so much of the sample matches that the rest is more likely slips than levels."""
    filled, counts = ~cells.blank_words[cells.sample], cells.counts[cells.sample]
    if counts[matches].sum() > share * counts[filled].sum():
        return True
    # Many different amounts beside one word, however common the word.
    return bool(matches.sum() >= 10 and matches.sum() > 0.9 * filled.sum())


def _number_column(cells: Cells, numbers: Numbers) -> Typed:
    column = Column(cells.name, "number", unit=numbers.unit, decimal=numbers.decimal)
    return _typed(cells, column, numbers.values)


def _date_column(cells: Cells, remedy: str) -> Typed:
    dates = to_dates(cells, remedy)
    column = Column(cells.name, "date", date_order=dates.order, date_format=dates.format)
    return _typed(cells, column, dates.values)


def _time_column(cells: Cells, remedy: str) -> Typed:
    return _typed(cells, Column(cells.name, "time"), to_times(cells, remedy))


def _typed(cells: Cells, column: Column, values: Floats) -> Typed:
    if not cells.is_text or (blank := np.isnan(values)).sum() == cells.text.null_count():
        return Typed(column, values, [])
    markers = cells.text.filter(pl.Series(blank)).drop_nulls().unique()
    return Typed(column, values, blank_notices(cells, markers))
