"""What a model remembers about one column. Plain data, with no import of Polars."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from datetime import date, datetime, timedelta
from functools import cached_property
from typing import Any

import numpy as np

from nearkin._runtime.arrays import Ints
from nearkin._tables.spelling import BLANK_WORDS, level_key, quote
from nearkin.errors import ModelFileError

UNSEEN = -1
MICROSECONDS_A_DAY = 86_400e6
_EPOCH = datetime(1970, 1, 1)
_ISO_DATE = re.compile(r"[12][0-9]{3}-[0-9]{2}-[0-9]{2}")
_CHOICES = {
    "kind": ("number", "date", "time", "category", "ordered"),
    "decimal": (None, ".", ","),
    "date_order": (None, "day", "month"),
}


@dataclass(frozen=True)
class Column:
    """A column's name and kind, and how the training table spelt it."""

    name: str
    kind: str
    levels: tuple[str, ...] = ()
    yes_no: bool = False
    has_blank: bool = False
    unit: str | None = None
    # These three are consulted only where a later table does not settle the matter itself.
    decimal: str | None = None
    date_order: str | None = None
    date_format: str | None = None

    @property
    def has_levels(self) -> bool:
        return self.kind in ("category", "ordered")

    @property
    def blank_code(self) -> float:
        return float(len(self.levels)) if self.kind == "category" else math.nan

    @cached_property
    def exact_codes(self) -> dict[str, float]:
        return {level: float(code) for code, level in enumerate(self.levels)}

    @cached_property
    def _codes_by_key(self) -> dict[str, float]:
        return {level_key(level, self.yes_no): code for level, code in self.exact_codes.items()}

    @cached_property
    def _codes_by_number(self) -> dict[float, float]:
        codes: dict[float, float] = {}
        for key, code in self._codes_by_key.items():
            if (number := level_number(key)) is not None:
                codes[number] = UNSEEN if number in codes else code
        return codes

    def code_of(self, text: str) -> float:
        """The code of a level however it is spelt, `blank_code`, or `UNSEEN`."""
        if text in self.exact_codes:
            return self.exact_codes[text]
        key = level_key(text, self.yes_no)
        if key in self._codes_by_key:
            return self._codes_by_key[key]
        if key in BLANK_WORDS:
            return self.blank_code
        # A spreadsheet turns the level 01234 into 1234, and 1.5 into 1,5.
        number = level_number(key)
        return UNSEEN if number is None else self._codes_by_number.get(number, UNSEEN)

    def value(self, code: float) -> float | str | None:
        """What a code stands for, as JSON can hold it. A blank or an unseen level is None."""
        code = float(code)
        if not math.isfinite(code):
            return None
        if self.has_levels:
            return self.levels[int(code)] if 0 <= code < len(self.levels) else None
        if self.kind == "date":
            return _date_text(code)
        if self.kind == "time":
            return _time_text(code)
        return int(code) if code.is_integer() and abs(code) < 2**53 else code

    def show(self, code: float) -> str:
        """What a code stands for, as a person would write it."""
        value = self.value(code)
        if value is None:
            return "(unseen)" if self.has_levels and code == UNSEEN else "(blank)"
        return f"{value:.10g}" if isinstance(value, float) else str(value)

    def to_json(self) -> dict[str, Any]:
        data = {field.name: getattr(self, field.name) for field in fields(self)}
        return data | {"levels": list(self.levels)}

    @classmethod
    def from_json(cls, data: Any) -> "Column":
        """The column that `to_json` described, checked because it comes from a file."""
        if not isinstance(data, dict) or set(data) != {field.name for field in fields(cls)}:
            raise ModelFileError("The model file is damaged: a column's description is wrong.")
        levels = data["levels"]
        sound = (
            _is_text(data["name"])
            and all(data[key] in choices for key, choices in _CHOICES.items())
            and all(isinstance(data[key], bool) for key in ("yes_no", "has_blank"))
            and all(data[key] is None or _is_text(data[key]) for key in ("unit", "date_format"))
            and isinstance(levels, list)
            and all(map(_is_text, levels))
            and len(set(levels)) == len(levels)
            and (not levels or data["kind"] in ("category", "ordered"))
        )
        if not sound:
            raise ModelFileError(
                f"The model file is damaged: column {quote(data['name'])} is described wrongly."
            )
        checked: dict[str, Any] = data | {"levels": tuple(levels)}
        return cls(**checked)


def count_levels(columns: Sequence[Column]) -> Ints:
    """Each category's levels, a blank among them; 0 for any other column."""
    return np.array([len(each.levels) + 1 if each.kind == "category" else 0 for each in columns])


def encode_row(row: Mapping[Any, Any], columns: Sequence[Column]) -> list[float] | None:
    """Codes for plain values, known levels and blanks; None if the row needs `encode`."""
    codes, blanks = [], 0
    for column in columns:
        if column.name not in row:
            return None
        value: Any = row[column.name]
        if value is None or (isinstance(value, float) and value != value):
            code = column.blank_code if column.has_blank or column.kind != "category" else None
            blanks += 1
        elif column.kind == "number":
            is_plain = isinstance(value, (float, int, np.integer)) and -1e300 < value < 1e300
            code = float(value) if is_plain else None
        else:
            code = _plain_date(value) if column.kind == "date" else _known_level(value, column)
        if code is None:
            return None
        codes.append(code)
    return codes if blanks < len(codes) else None


def _known_level(value: Any, column: Column) -> float | None:
    if not column.has_levels or not isinstance(value, (str, int)):
        return None
    code = column.code_of(str(value).lower() if isinstance(value, bool) else str(value))
    return code if 0 <= code < len(column.levels) else None


def _plain_date(value: Any) -> float | None:
    if isinstance(value, str) and _ISO_DATE.fullmatch(value):
        with suppress(ValueError):
            value = date.fromisoformat(value)
    if type(value) is date:
        return float(value.toordinal() - _EPOCH.toordinal())
    if type(value).__name__ in ("datetime", "Timestamp") and value.tzinfo is None:
        return (value - _EPOCH) // timedelta(microseconds=1) / MICROSECONDS_A_DAY
    return None


def level_number(key: str) -> float | None:
    """The number that a level spells, if it is short enough to be exact."""
    digits = key.removeprefix("-").replace(",", ".").replace(".", "", 1)
    if digits.isascii() and digits.isdigit() and len(digits) <= 15:
        return float(key.replace(",", "."))
    return None


def _is_text(value: Any) -> bool:
    # JSON can spell half of a surrogate pair, which no table can hold.
    return isinstance(value, str) and value.encode(errors="replace").decode() == value


def _date_text(days: float) -> str:
    try:
        moment = _EPOCH + timedelta(milliseconds=round(days * 86_400_000))
    except OverflowError:
        return f"{days:.10g} days after 1970"
    return moment.date().isoformat() if days.is_integer() else moment.isoformat(" ")


def _time_text(seconds: float) -> str:
    minutes, rest = divmod(round(abs(seconds), 3), 60)
    hours, minutes = divmod(int(minutes), 60)
    text = f"{'-' if seconds < 0 else ''}{hours:02}:{minutes:02}:{rest:06.3f}"
    return text.removesuffix(".000")
