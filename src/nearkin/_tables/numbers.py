"""Numbers as people write them: decimal commas, thousands marks, brackets, currencies, units."""

from typing import NamedTuple

import numpy as np
import polars as pl

from nearkin._runtime.arrays import Bools, Floats
from nearkin._tables.cells import Cells, extract
from nearkin._tables.column import Column
from nearkin._tables.spelling import is_blank_word, option, quote
from nearkin.errors import NearkinError

_OTHER_MARK = {".": ",", ",": "."}
_LOOK_ALIKES = dict(
    zip("０１２３４５６７８９．，－＋％−–’\u00a0\u202f\u2009", "0123456789.,-+%--'   ", strict=True)
)
_CURRENCY = r"(?:US|[ACR])?\p{Sc}|(?:EUR|USD|GBP|CHF|JPY|CAD|AUD|INR|SEK|NOK|DKK|PLN|kr\.?|Fr\.) "
_UNIT = r" ?(?:[%\p{Sc}]|°[CF]?|k[gm]|[cm]m|m[gl²]|lbs?|EUR|USD|GBP|CHF)| \p{L}[\p{L}/²³]{0,11}\.?"
_NUMBER = (
    rf"^(?<open>\()?(?<sign>[-+])? ?(?<currency>{_CURRENCY})? ?(?<inner>[-+(])?"
    r"(?<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?[.,]?)(?<exponent>[eE][-+]?[0-9]{1,3})?"
    rf"(?<early>[-)])?(?<unit>{_UNIT})?(?<late>[-)])?$"
)
_SAME_UNITS = {"eur": "€", "usd": "$", "us$": "$", "gbp": "£", "fr": "chf"}
# So few cells are enough to rule a quick reading out, or to show a decimal mark.
_PROBE_ROWS = 200


class Numbers(NamedTuple):
    values: Floats
    decimal: str | None = None
    unit: str | None = None


def holds_numbers(cells: Cells) -> bool:
    """Whether the source typed the column as numbers, so that there is no text to read."""
    return cells.dtype.is_numeric() or isinstance(cells.dtype, (pl.Boolean, pl.Null))


def to_numbers(cells: Cells, remedy: str, trained: Column | None = None) -> Numbers:
    """A column's numbers, with NaN for a blank. Anything else is an error naming the cell."""
    if holds_numbers(cells):
        return _finite(cells, Numbers(cells.floats()))
    if plain := plain_numbers(cells, trained):
        return plain
    mark = _decimal_mark(cells, trained)
    parts = _parts(cells.distinct)
    values = _values(parts, mark or ".")
    unit = _one_unit(cells, parts["unit"], ~np.isnan(values), remedy, trained)
    failed = parts.filter(pl.Series(np.isnan(values)))
    if mark and not np.isnan(_values(failed, _OTHER_MARK[mark])).all():
        remedy = f"The decimal mark was taken to be {quote(mark)} ({option('decimal')}). {remedy}"
    return _finite(cells, Numbers(cells.complete(values, "a number", remedy), mark, unit))


def plain_numbers(cells: Cells, trained: Column | None = None) -> Numbers | None:
    """The quick reading of a column that holds only digits, signs and decimal marks."""
    probe = cells.text.head(_PROBE_ROWS)
    if not all(map(_may_be_plain, probe.to_list())):
        return None
    try:
        mark = _decimal_mark(cells, trained)
    except NearkinError:
        return None  # It may yet prove to be no column of numbers.
    values = _cast(cells.text, mark or ".")
    return None if values is None else _finite(cells, Numbers(values, mark))


def look_like_numbers(texts: pl.Series) -> Bools:
    """Which texts are numbers under one decimal mark or the other."""
    found = _tidy(texts).str.contains(_NUMBER).to_numpy().copy()
    if found.any():
        parts = _parts(texts.filter(pl.Series(found)))
        readable = ~(np.isnan(_values(parts, ".")) & np.isnan(_values(parts, ",")))
        # "12 Mill" and "3 Park" are not amounts of two things: one word at most can be a unit.
        units = parts["unit"]
        if units.drop_nulls().n_unique() > 3:
            readable &= ~units.str.contains(r"^\p{L}").fill_null(False).to_numpy()
        found[found.copy()] = readable
    return found


def spelt_numbers(texts: pl.Series, mark: str) -> Floats:
    """Each text's value under this decimal mark, or NaN."""
    return _values(_parts(texts), mark)


def _may_be_plain(text: str | None) -> bool:
    try:
        float((text or "0").replace(",", "."))
    except ValueError:
        return is_blank_word(text or "")
    return True


def _cast(texts: pl.Series, mark: str) -> Floats | None:
    if mark == ",":
        if texts.str.contains(".", literal=True).any():
            return None
        texts = texts.str.replace(",", ".", literal=True)
    values = texts.cast(pl.Float64, strict=False)
    if values.null_count() > texts.null_count():
        texts = texts.str.strip_chars()
        values = texts.cast(pl.Float64, strict=False)
        if not all(map(is_blank_word, texts.filter(values.is_null()).drop_nulls().unique())):
            return None
    return values.to_numpy()


def _finite(cells: Cells, numbers: Numbers) -> Numbers:
    infinite = np.isinf(numbers.values)
    if np.count_nonzero(infinite):
        raise cells.error(infinite, "is infinite. Correct the cell, or leave it blank.")
    return numbers


def _tidy(texts: pl.Series) -> pl.Series:
    texts = texts.str.replace_many(_LOOK_ALIKES).str.strip_chars()
    # The accounting format shows zero as a dash beside the currency.
    return texts.str.replace(r"^(?:(\p{Sc}) *-|- *(\p{Sc}))$", "0 ${1}${2}")


def _parts(texts: pl.Series) -> pl.DataFrame:
    """Each text's digits, sign, exponent and unit; null digits where it is not a number."""
    parts = extract(_tidy(texts), _NUMBER)
    signs = pl.concat_str("open", "sign", "inner", "early", "late", ignore_nulls=True)
    unit = pl.concat_str("currency", "unit", ignore_nulls=True).str.to_lowercase()
    unit = unit.str.strip_chars(" .").replace(_SAME_UNITS).str.replace(r"(\p{L}{2})s$", "$1")
    return parts.select(
        digits=pl.when(signs.is_in(["", "+", "-", "()"])).then("digits"),
        negative=signs.is_in(["-", "()"]),
        exponent=pl.col("exponent").str.slice(1).cast(pl.Int32).fill_null(0),
        unit=pl.when(unit != "").then(unit),
    )


def _values(parts: pl.DataFrame, mark: str) -> Floats:
    group = f"[{_OTHER_MARK[mark]}' ]"
    # India groups by twos before the last three digits.
    grouped = rf"[1-9][0-9]{{0,2}}({group}[0-9]{{3}})+|[1-9][0-9]?(,[0-9]{{2}})+,[0-9]{{3}}"
    digits = pl.col("digits")
    sound = digits.str.contains(rf"^([0-9]*|{grouped})([{mark}][0-9]*)?$")
    # Moving the exponent, rather than dividing, makes 12.3% the very same number as 0.123.
    exponent = pl.col("exponent") - 2 * (pl.col("unit") == "%").fill_null(False).cast(pl.Int32)
    plain = digits.str.replace_all(group, "").str.replace(",", ".", literal=True)
    value = pl.concat_str(plain, pl.lit("e"), exponent).cast(pl.Float64, strict=False)
    signed = pl.when("negative").then(-value).otherwise(value)
    return parts.select(pl.when(sound).then(signed)).to_series().to_numpy()


def _one_unit(
    cells: Cells, units: pl.Series, is_number: Bools, remedy: str, trained: Column | None
) -> str | None:
    """The column's currency or unit. Amounts of two different things cannot be compared."""
    marked = is_number & units.is_not_null().to_numpy()
    if not marked.any():
        return None
    tally = pl.DataFrame({"unit": units, "rows": cells.counts}).filter(pl.Series(marked))
    usual = tally.group_by("unit").sum().sort("rows", "unit")["unit"][-1]
    known = trained.unit if trained else None
    # Bare numbers are taken to be in the column's currency. Beside them, 40% or "5 million"
    # may be on another scale; and so may "5 lb" in a column that was trained without a unit.
    is_word = usual.isalpha() and usual != "chf"
    is_rare = 2 * tally["rows"].sum() <= cells.counts[is_number].sum()
    if (is_word and not known) if trained else (is_rare and (is_word or usual == "%")):
        raise cells.error(cells.spread(marked, False), f"is not a plain number. {remedy}")
    usual = cells.table.readings.setdefault(f"unit {cells.name}", known or usual)
    odd = marked & (units != usual).fill_null(False).to_numpy()
    if odd.any():
        complaint = f"is not in the column's unit, {quote(usual)}. {remedy}"
        raise cells.error(cells.spread(odd, False), complaint)
    return usual


def _proofs(texts: pl.Series, mark: str) -> int:
    """How many texts are numbers that make sense only with this decimal mark."""
    own, other = f"[{mark}]", f"[{_OTHER_MARK[mark]}]"
    start, end = r"^[^\d.,]*", r"([eE][-+]?\d+)?[^\d,]*$"
    proof = (
        rf"{start}([\d'’\s]|{other})*\d{own}(\d{{1,2}}|\d{{4,}}|\d+[eE][-+]?\d+){end}"
        rf"|{start}(0?|\d{{4,}}|\d+(({other}|['’\s])\d+)+){own}\d{{3}}{end}"
        rf"|{start}{own}\d+{end}|{start}\d+({other}\d{{2,3}})+{other}\d{{3}}{end}"
    )
    return int(texts.str.contains(proof).sum())


def _proven_mark(texts: pl.Series) -> str | None:
    points, commas = _proofs(texts, "."), _proofs(texts, ",")
    return None if not points and not commas else "." if points >= commas else ","


def _decimal_mark(cells: Cells, trained: Column | None) -> str | None:
    """The column's decimal mark; None if it has no mark at all."""
    table, key = cells.table, f"decimal {cells.name}"
    if settled := table.options.decimal or table.readings.get(key):
        return settled
    mark = _proven_mark(cells.text.head(_PROBE_ROWS))
    if mark is None:
        marked = cells.text.filter(cells.text.str.contains(r"[.,．，]\d"))
        if marked.is_empty():
            return None
        # A comma is the more doubtful mark, so it speaks for a column that has both.
        example = marked[marked.str.contains("[,，]").arg_max() or 0]
        mark = _proven_mark(_tidy(marked)) or _likely_mark(cells, example, trained)
    table.readings[key] = mark
    return mark


def _likely_mark(cells: Cells, example: str, trained: Column | None) -> str:
    """The mark of a column in which every cell, like 1.234, can be read in two ways."""
    separator, has_point = cells.table.separator, "." in example
    elsewhere = _mark_of_other_columns(cells)
    remembered = trained.decimal if trained else None
    if not cells.table.may_guess:
        mark: str | None = None
    elif example.strip(" -(").startswith(("$", "£", "¥", "₹")):
        mark = elsewhere or "."
    elif has_point and separator in (",", None):
        mark = "." if elsewhere != "," else None
    elif separator == ";" and remembered == ".":
        mark = elsewhere or ("." if has_point else None)
    else:
        mark = elsewhere or remembered or ("." if has_point and separator != ";" else None)
    if mark:
        return mark
    low, high = sorted(spelt_numbers(pl.Series([example]), mark)[0] for mark in ".,")
    if np.isnan(low + high):
        return "."  # Not a number either way, which is reported as such.
    raise cells.error(
        (cells.text == example).fill_null(False).to_numpy(),
        f"could be {low:.10g} or {high:.10g}, and no other cell settles it. "
        f'Pass the decimal mark, "." or ",", as {option("decimal")}.',
    )


def _mark_of_other_columns(cells: Cells) -> str | None:
    readings = cells.table.readings
    if "table decimal" not in readings:
        marks = set()
        for column in cells.table.frame.head(5 * _PROBE_ROWS).iter_columns():
            if column.dtype == pl.String:
                texts = column.alias("cell").drop_nulls()
                if 2 * _tidy(texts).str.contains(_NUMBER).sum() > len(texts):
                    marks.add(_proven_mark(texts) or "")
        readings["table decimal"] = "".join(marks)
    return readings["table decimal"] if len(readings["table decimal"]) == 1 else None
