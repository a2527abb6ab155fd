"""Dates as days since 1970, and times of day as seconds."""

from typing import NamedTuple

import numpy as np
import polars as pl

from nearkin._runtime.arrays import Bools, Floats
from nearkin._tables.cells import Cells, extract
from nearkin._tables.column import MICROSECONDS_A_DAY, Column
from nearkin._tables.spelling import option, quote
from nearkin.errors import NearkinError

_MONTH_NAMES = (
    "jan january januar janv janvier",
    "feb february februar févr février",
    "mar march mär märz mrz mars",
    "apr april avr avril",
    "may mai",
    "jun june juni juin",
    "jul july juli juil juillet",
    "aug august août",
    "sep sept september septembre",
    "oct october okt oktober octobre",
    "nov november novembre",
    "dec december dez dezember déc décembre",
)
_MONTHS = {name: at for at, names in enumerate(_MONTH_NAMES, start=1) for name in names.split()}
_MONTH = "|".join(_MONTHS)
_CLOCK = (
    r"(?<hour>[0-9]{1,3}):(?<minute>[0-5][0-9])(?::(?<second>[0-5][0-9](?:[.,][0-9]+)?))?"
    r"\s?(?<half>[ap])?(?:\.?m\.?)?"
)
_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?<first>[0-9]{{4}}|[0-9]{{1,2}}|{_MONTH})(?:st|nd|rd|th)?(?<joiner>[-/年]|\.? |\.)"
    rf"(?<middle>[0-9]{{1,2}}|{_MONTH})(?:st|nd|rd|th)?(?:[-/月]|[.,]? |\.)"
    r"(?<last>[0-9]{4}|[0-9]{1,2})[.日]?"
    rf"(?:(?:t|,?\s+){_CLOCK} ?(?:z|utc|gmt)?(?:(?<east>[-+][0-9]{{2}}):?(?<part>[0-9]{{2}})?)?)?$"
)


class Dates(NamedTuple):
    values: Floats
    order: str | None = None
    format: str | None = None


def to_dates(cells: Cells, remedy: str, trained: Column | None = None) -> Dates:
    """A column's dates, with NaN for a blank. A date with a time zone is taken in UTC."""
    if isinstance(cells.dtype, (pl.Date, pl.Datetime)):
        return Dates(_days(cells.values))
    named = cells.table.options.date_format
    days = formatted_dates(cells.distinct, named)
    used = named if not np.isnan(days).all() else None
    days = np.where(np.isnan(days), _iso_dates(cells.distinct), days)
    if not (np.isnan(days) & ~cells.blank_words).any():
        return Dates(cells.spread(days, np.nan), None, used)
    parts = _parts(cells.distinct)
    by_day, by_month = _assemble(parts, "day"), _assemble(parts, "month")
    if trained and trained.date_format and not named:
        # The training pattern must not override a table that settles its own order.
        remembered = formatted_dates(cells.distinct, trained.date_format)
        fits = not (np.isnan(remembered) & ~cells.blank_words).any()
        if fits and not _proven_order(cells, by_day, by_month):
            days = remembered
    rest = np.isnan(days)
    by_day[~rest] = by_month[~rest] = np.nan
    order = _date_order(cells, parts, by_day, by_month, trained)
    days = np.where(rest, by_month if order == "month" else by_day, days)
    if order:
        remedy = f"Dates were read {order} first ({option('date_format')}). {remedy}"
    return Dates(cells.complete(days, "a date", remedy), order, used)


def to_times(cells: Cells, remedy: str) -> Floats:
    """A column's times of day or durations, with NaN for a blank."""
    if cells.values.dtype == pl.Time:
        return cells.values.to_physical().to_numpy() // 1000 / 1e6
    if cells.values.dtype == pl.Duration:
        return cells.values.dt.total_microseconds().to_numpy() / 1e6
    parts = extract(_tidy(cells.distinct), f"^{_CLOCK}$")
    return cells.complete(parts.select(_clock()).to_series().to_numpy() / 1e6, "a time", remedy)


def look_like_dates(texts: pl.Series, date_format: str | None) -> Bools:
    found = _tidy(texts).str.contains(_DATE).to_numpy().copy()
    if found.any():
        parts = _parts(texts)
        found = ~(np.isnan(_assemble(parts, "day")) & np.isnan(_assemble(parts, "month")))
    return found | ~np.isnan(formatted_dates(texts, date_format))


def look_like_times(texts: pl.Series) -> Bools:
    return _tidy(texts).str.contains(f"^{_CLOCK}$").to_numpy()


def formatted_dates(texts: pl.Series, date_format: str | None) -> Floats:
    """The dates that follow a strptime pattern, and NaN for the rest."""
    if date_format is None:
        return np.full(len(texts), np.nan)
    try:
        moments = texts.str.strip_chars().str.to_datetime(
            date_format, time_unit="us", strict=False, cache=False
        )
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise NearkinError(
            f"{quote(date_format)} is not a date pattern. "
            f"{option('date_format')} takes one such as %d/%m/%Y."
        ) from error
    # %Y accepts the 24 of 01/02/24 as the year 24.
    return np.where(moments.dt.year().to_numpy() >= 1000, _days(moments), np.nan)


def _iso_dates(texts: pl.Series) -> Floats:
    """The quick reading of the commonest spellings, which leave nothing open."""
    for pattern in ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f"):
        if not np.isnan(formatted_dates(texts.head(20), pattern)).all():
            return formatted_dates(texts, pattern)
    return np.full(len(texts), np.nan)


def _days(moments: pl.Series) -> Floats:
    return (moments.to_numpy().astype("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")


def _tidy(texts: pl.Series) -> pl.Series:
    """Lower case, with a month such as 2024-03 or Mar 2024 given its first day."""
    texts = texts.alias("cell").str.strip_chars().str.to_lowercase()
    texts = texts.str.replace(r"^([12][0-9]{3}-(?:0[1-9]|1[0-2]))$", "${1}-01")
    texts = texts.str.replace(r"^(0[1-9]|1[0-2])/([12][0-9]{3})$", "${2}-${1}-01")
    # SAS writes 31JAN2024, and a colon before any time.
    texts = texts.str.replace(r"^([0-9]{2})([a-z]{3})([0-9]{2,4})(?::|$)", "${1}-${2}-${3} ")
    return texts.str.strip_chars_end().str.replace(rf"^((?:{_MONTH})\.?[ -][0-9]{{4}})$", "1 ${1}")


def _clock() -> pl.Expr:
    """Microseconds since midnight."""
    hour, half = pl.col("hour").cast(pl.Int64), pl.col("half")
    twelve_hour = pl.when(hour <= 12).then(hour % 12 + 12 * (half == "p").cast(pl.Int64))
    hour = pl.when(half.is_null()).then(hour).otherwise(twelve_hour)
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64).fill_null(0)
    minutes = hour * 60 + pl.col("minute").cast(pl.Int64)
    return minutes * 60_000_000 + (second * 1e6).round().cast(pl.Int64)


def _parts(texts: pl.Series) -> pl.DataFrame:
    """The three numbers of each date, what is known of their order, and its time in UTC."""
    parts = extract(_tidy(texts), _DATE)
    first, middle, last, east = map(pl.col, ("first", "middle", "last", "east"))
    year_first = first.str.contains("^[0-9]{4}$")
    part = pl.concat_str(east.str.head(1), pl.col("part")).cast(pl.Int64).fill_null(0)
    offset = (east.cast(pl.Int64).fill_null(0) * 60 + part) * 60_000_000
    months = {name: str(number) for name, number in _MONTHS.items()}
    return parts.select(
        pl.col("first", "middle", "last").replace(months).cast(pl.Int64).fill_null(0),
        "joiner",
        order=pl.when(year_first)
        .then(pl.lit("year"))
        .when(last.str.len_bytes() == 1)
        .then(pl.lit("none"))
        .when(first.is_in(list(months)))
        .then(pl.lit("month"))
        .when(middle.is_in(list(months)))
        .then(pl.lit("day"))
        .when(pl.col("joiner") == " ")
        .then(pl.lit("none"))
        .otherwise(pl.lit("open")),
        clock=pl.when(pl.col("hour").is_null()).then(0).otherwise(_clock() - offset),
    )


def _assemble(parts: pl.DataFrame, assumed: str) -> Floats:
    """Days since 1970, with the day or the month first wherever the text leaves that open."""
    first, middle, last = (parts[name].to_numpy() for name in ("first", "middle", "last"))
    order = parts["order"].replace("open", assumed)
    year_first, day_first = (order == "year").to_numpy(), (order == "day").to_numpy()
    # Two-digit years follow strptime: 69 is 1969 and 68 is 2068.
    year = np.where(year_first, first, last + np.select([last < 69, last < 100], [2000, 1900]))
    month = np.where(year_first | day_first, middle, first)
    day = np.select([year_first, day_first], [last, first], middle)
    months = ((year - 1970) * 12 + month - 1).astype("M8[M]")
    days = months.astype("M8[D]") + (day - 1)
    sound = (order != "none").to_numpy() & (month >= 1) & (month <= 12)
    sound &= (days.astype("M8[M]") == months) & (year >= 1000)
    moments = days.astype(np.int64) * MICROSECONDS_A_DAY + parts["clock"].to_numpy()
    return np.where(sound, moments / MICROSECONDS_A_DAY, np.nan)


def _proven_order(cells: Cells, by_day: Floats, by_month: Floats) -> str | None:
    day, month = (cells.counts[~np.isnan(days)].sum() for days in (by_day, by_month))
    if day == month and np.array_equal(np.isnan(by_day), np.isnan(by_month)):
        return None
    return "day" if day >= month else "month"


def _date_order(
    cells: Cells, parts: pl.DataFrame, by_day: Floats, by_month: Floats, trained: Column | None
) -> str | None:
    """Whether the day or the month comes first; None if it makes no difference."""
    table, key = cells.table, f"order {cells.name}"
    pattern = table.options.date_format or ""
    if "%d" in pattern and "%m" in pattern and not pattern.startswith(("%Y", "%y")):
        return "day" if pattern.index("%d") < pattern.index("%m") else "month"
    order = table.readings.get(key) or _proven_order(cells, by_day, by_month)
    differing = (by_day != by_month) & ~np.isnan(by_day)
    if order is None and differing.any():
        # Nobody writes month.day.year.
        dotted = parts["joiner"].filter(pl.Series(differing)).str.starts_with(".").all()
        order = "day" if dotted else _order_of_other_columns(cells)
        order = order or (trained.date_order if trained else None)
        if order is None or not table.may_guess:
            raise _ambiguous(cells, differing, by_day, by_month)
    if order:
        table.readings[key] = order
    return order


def _order_of_other_columns(cells: Cells) -> str | None:
    orders = set()
    for name, dtype in cells.table.frame.schema.items():
        other = Cells(cells.table, name)
        if dtype == pl.String and _tidy(other.text.head(1000)).str.contains(_DATE).any():
            parts = _parts(other.distinct)
            orders.add(_proven_order(other, _assemble(parts, "day"), _assemble(parts, "month")))
    orders.discard(None)
    return orders.pop() if len(orders) == 1 else None


def _ambiguous(cells: Cells, differing: Bools, by_day: Floats, by_month: Floats) -> NearkinError:
    rows = cells.spread(differing, False)
    day, month = (
        np.datetime64(int(cells.spread(days, np.nan)[np.argmax(rows)] // 1), "D").item()
        for days in (by_day, by_month)
    )
    return cells.error(
        rows,
        f"could be {day.day} {day:%B %Y} (day first) or {month.day} {month:%B %Y} (month first), "
        f"and no other date settles it. Pass %d/%m/%Y or %m/%d/%Y as {option('date_format')}.",
    )
