"""When two texts are the same word, and how a user's text appears in a message."""

import re
import unicodedata
from collections.abc import Sequence

_SPREADSHEET_ERRORS = {"#n/a", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
# What programs write for a missing value.
BLANK_MARKERS = frozenset({"", "na", "n/a", "nan", "nat", "null", "<na>", "\\n"}).union(
    _SPREADSHEET_ERRORS
)
# Among numbers or dates these are blanks too; among words they may be real levels.
BLANK_WORDS = BLANK_MARKERS | {"none", "missing", "n.a.", "n.a", "-", "--", "–", "—", "?", "."}

YES_NO = {
    **dict.fromkeys(("yes", "y", "true", "t", "1", "ja", "wahr", "oui", "vrai"), "yes"),
    **dict.fromkeys(("no", "n", "false", "f", "0", "nein", "falsch", "non", "faux"), "no"),
}

_PLAIN_PUNCTUATION = str.maketrans("‘’“”–—−", "''\"\"---", "\u200b\ufeff\u00ad")
_ZERO_ENDINGS = (".0", ",0", ".00", ",00")
_WHOLE_WITH_DECIMALS = re.compile(r"(-?[0-9]+)[.,]00?")
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def fold(text: str) -> str:
    """The text without what must not split a name: case, spacing and Unicode form."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_PLAIN_PUNCTUATION)
    return " ".join(text.replace("\0", "").casefold().split())


def level_key(text: str, yes_no: bool = False) -> str:
    """What all the spellings of one level have in common."""
    key = text.lower() if text.isascii() and text.isalnum() else fold(text)
    if key.endswith(".") and key[-2:-1].isalpha():
        key = key[:-1]
    if key.endswith(_ZERO_ENDINGS) and (whole := _WHOLE_WITH_DECIMALS.fullmatch(key)):
        key = "0" if whole[1] == "-0" else whole[1]
    return YES_NO.get(key, key) if yes_no else key


def is_blank_word(text: str) -> bool:
    """Whether the text would mean a blank among numbers or dates."""
    return text.strip().lower() in BLANK_WORDS


def printable(text: str) -> str:
    """The text with anything that would act on a terminal spelt out."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def quote(text: object) -> str:
    """A user's text, shortened and made safe for a message."""
    whole = str(text)
    return f'"{printable(whole if len(whole) <= 60 else whole[:57] + "...")}"'


def listing(items: Sequence[str], most: int = 5) -> str:
    """The first few items, and how many more there are."""
    shown = ", ".join(items[:most])
    return f"{shown} and {len(items) - most:,} more" if len(items) > most else shown


def counted(count: int, noun: str) -> str:
    """A count with its noun: "1 row", "2,000 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def option(name: str) -> str:
    """An option as the command line and Python spell it."""
    return f"--{name.replace('_', '-')} / {name}="
