"""The levels of a category: which spellings are one level, and in what order they come."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nearkin._runtime.arrays import Array, Floats
from nearkin._tables.cells import Cells
from nearkin._tables.column import UNSEEN, Column, level_number
from nearkin._tables.frames import cell_text
from nearkin._tables.spelling import BLANK_MARKERS, BLANK_WORDS, YES_NO, level_key, listing, quote
from nearkin.errors import NearkinError


class Typed(NamedTuple):
    """A training column, its codes, and what the user should know about how it was read."""

    column: Column
    codes: Floats
    notices: list[str]


def to_category(cells: Cells) -> Typed:
    """A column as unordered levels, each named by its commonest spelling."""
    texts = cells.distinct_list
    keys = [level_key(text) for text in texts]
    yes_no = _is_yes_no(set(keys) - BLANK_WORDS)
    if yes_no:
        keys = [YES_NO.get(key, key) for key in keys]
    blanks = BLANK_WORDS if yes_no else _blank_keys(cells, texts, keys)
    ordered = _in_order(set(keys) - blanks)
    positions = {key: code for code, key in enumerate(ordered)}
    level_of = np.array([positions.get(key, len(ordered)) for key in keys], dtype=np.int64)
    commonest, notices = _spellings(cells, level_of, len(ordered))
    levels = tuple(unicodedata.normalize("NFC", text.strip()) for text in commonest)
    markers = [texts[at] for at in np.flatnonzero(level_of == len(ordered))]
    has_blank = bool(markers) or cells.text.has_nulls()
    column = Column(cells.name, "category", levels, yes_no, has_blank)
    codes = cells.spread(level_of, float(len(ordered)))
    return Typed(column, codes, notices + blank_notices(cells, markers))


def to_ordered(cells: Cells, order: Sequence[Any]) -> Typed:
    """A column as positions in the given order of levels."""
    levels = (
        () if isinstance(order, str) else tuple((cell_text(level) or "").strip() for level in order)
    )
    keys = {level_key(level) for level in levels}
    if not levels or "" in keys or len(set(levels)) < len(levels):
        raise NearkinError(
            f"The order of {quote(cells.name)} must be a list of its levels, each named once."
        )
    column = Column(
        cells.name,
        "ordered",
        levels,
        _is_yes_no(keys) and len({YES_NO[key] for key in keys}) == len(levels),
    )
    codes = level_codes(cells, column)
    if (codes == UNSEEN).any():
        raise cells.error(
            codes == UNSEEN,
            f"is not among the ordered levels {listing([quote(level) for level in levels], 12)}. "
            "Correct the cell, or add it to the order.",
        )
    _, notices = _spellings(cells, _distinct_codes(cells, column), len(levels))
    return Typed(column, codes, notices)


def declared_order(cells: Cells) -> list[str] | None:
    """The levels of an ordered pandas categorical or a Polars Enum."""
    if not isinstance(cells.dtype, pl.Enum):
        return None
    levels = [level.strip() for level in cells.dtype.categories.to_list()]
    return [level for level in dict.fromkeys(levels) if level] or None


def level_codes(cells: Cells, column: Column) -> Floats:
    """Each row's code among known levels: a position, the blank code, or `UNSEEN`."""
    return cells.spread(_distinct_codes(cells, column), column.blank_code)


def blank_notices(cells: Cells, markers: Iterable[str]) -> list[str]:
    shown = sorted({quote(marker.strip()) for marker in markers if marker.strip()})
    return [f"Column {quote(cells.name)}: read {listing(shown)} as blank."] if shown else []


def _distinct_codes(cells: Cells, column: Column) -> Floats:
    return np.array([column.code_of(text) for text in cells.distinct_list], dtype=float)


def _spellings(cells: Cells, codes: Array, level_count: int) -> tuple[list[str], list[str]]:
    """The commonest spelling of each level that occurs, and a notice of those that have several."""
    texts, level_of = cells.distinct_list, codes.tolist()
    order = np.argsort(codes)[: np.count_nonzero(codes < level_count)].tolist()
    commonest, merged = [], []
    for _, group in groupby(order, key=level_of.__getitem__):
        if len(same := list(group)) > 1:
            same.sort(key=lambda at: (-cells.counts[at], texts[at]))
            merged.append(" = ".join(quote(texts[at]) for at in same[:4]))
        commonest.append(texts[same[0]])
    notice = f"Column {quote(cells.name)}: merged spellings {listing(merged)}."
    return commonest, [notice] if merged else []


def _is_yes_no(keys: set[str]) -> bool:
    if not keys or not keys <= YES_NO.keys():
        return False
    # Single letters may be other codes: F and N, or T and Y, are not two ways to say one thing.
    if all(len(key) == 1 for key in keys):
        return keys in ({"y", "n"}, {"t", "f"}, {"0", "1"}) or {"y", "n"} < keys <= set("yn01")
    return True


def _blank_keys(cells: Cells, texts: list[str], keys: list[str]) -> frozenset[str]:
    """The texts that mean a blank in this category, rather than a level."""
    if cells.table.has_nulls:
        return frozenset({""})
    # Among codes such as EU and APAC, NA is one more.
    others = [text for text, key in zip(texts, keys, strict=True) if key not in BLANK_MARKERS]
    if others and all(re.fullmatch(r"\s*[A-Z]{2,5}\s*", text) for text in others):
        return BLANK_MARKERS - {"na"}
    return BLANK_MARKERS


def _in_order(keys: set[str]) -> list[str]:
    """Numbers by their size, then words."""
    numbered = {key: level_number(key) for key in keys if key[:1] in "-.,0123456789"}
    numbers = sorted((number, key) for key, number in numbered.items() if number is not None)
    first = [key for _, key in numbers]
    return first + sorted(keys.difference(first))
