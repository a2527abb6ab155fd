"""The options that settle what a file leaves ambiguous."""

import io
from dataclasses import dataclass

from nearkin._tables.spelling import option
from nearkin.errors import NearkinError

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " "}


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table. Whatever is None is worked out from the table."""

    sheet: str | int | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    date_format: str | None = None

    def __post_init__(self) -> None:
        if self.separator is not None:
            separator = _SEPARATOR_NAMES.get(str(self.separator), str(self.separator))
            if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
                raise NearkinError(f'{option("separator")} takes one character, or "tab".')
            object.__setattr__(self, "separator", separator)
        if self.decimal is not None and str(self.decimal) not in (".", ","):
            raise NearkinError(f'{option("decimal")} takes "." or ",".')
        if self.date_format is not None and "%" not in str(self.date_format):
            raise NearkinError(f"{option('date_format')} takes a pattern such as %d/%m/%Y.")
        if self.encoding is not None:
            try:
                io.TextIOWrapper(io.BytesIO(), encoding=self.encoding)
            except (LookupError, TypeError, ValueError):
                raise NearkinError(
                    f"{self.encoding!r} is not a text encoding. "
                    f"{option('encoding')} takes a name such as utf-8 or cp1252."
                ) from None
