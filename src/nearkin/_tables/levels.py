"""The levels of a category: which spellings are one level, and in what order they come."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from nearkin._runtime.arrays import Floats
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
    texts = cells.distinct.to_list()
    keys = [level_key(text) for text in texts]
    yes_no = _is_yes_no(set(keys) - BLANK_WORDS)
    if yes_no:
        keys = [YES_NO.get(key, key) for key in keys]
    blanks = BLANK_WORDS if yes_no else _blank_keys(cells, texts, keys)
    spellings: dict[str, list[tuple[int, str]]] = {}
    for text, key, count in zip(texts, keys, cells.counts.tolist(), strict=True):
        if key not in blanks:
            spellings.setdefault(key, []).append((-count, text))
    ordered = sorted(spellings, key=_natural_order)
    levels = tuple(unicodedata.normalize("NFC", min(spellings[key])[1].strip()) for key in ordered)
    positions = {key: float(code) for code, key in enumerate(ordered)}
    codes = cells.spread([positions.get(key, len(levels)) for key in keys], float(len(levels)))
    column = Column(cells.name, "category", levels, yes_no, bool((codes == len(levels)).any()))
    merged = [[text for _, text in sorted(spellings[key])] for key in ordered]
    markers = [text for text, key in zip(texts, keys, strict=True) if key and key in blanks]
    return Typed(column, codes, _merge_notices(cells, merged) + blank_notices(cells, markers))


def to_ordered(cells: Cells, order: Sequence[Any]) -> Typed:
    """A column as positions in the given order of levels."""
    levels = (
        () if isinstance(order, str) else tuple((cell_text(level) or "").strip() for level in order)
    )
    keys = {level_key(level) for level in levels}
    if not levels or "" in keys or len(keys) < len(levels):
        raise NearkinError(
            f"The order of {quote(cells.name)} must be a list of its levels, each named once."
        )
    column = Column(cells.name, "ordered", levels, len(keys) <= 2 and _is_yes_no(keys))
    codes = level_codes(cells, column)
    if (codes == UNSEEN).any():
        raise cells.error(
            codes == UNSEEN,
            f"is not among the ordered levels {listing([quote(level) for level in levels], 12)}. "
            "Correct the cell, or add it to the order.",
        )
    spellings: dict[float, list[str]] = {}
    for text in sorted(cells.distinct):
        if (code := column.code_of(text)) >= 0:
            spellings.setdefault(code, []).append(text)
    return Typed(column, codes, _merge_notices(cells, spellings.values()))


def level_codes(cells: Cells, column: Column) -> Floats:
    """Each row's code among known levels: a position, the blank code, or `UNSEEN`."""
    codes = np.array([column.code_of(text) for text in cells.distinct.to_list()], dtype=float)
    return cells.spread(codes, column.blank_code)


def blank_notices(cells: Cells, markers: Iterable[str]) -> list[str]:
    shown = sorted({quote(marker.strip()) for marker in markers if marker.strip()})
    return [f"Column {quote(cells.name)}: read {listing(shown)} as blank."] if shown else []


def _merge_notices(cells: Cells, spellings: Iterable[list[str]]) -> list[str]:
    groups = [" = ".join(map(quote, texts[:4])) for texts in spellings if len(texts) > 1]
    return [f"Column {quote(cells.name)}: merged spellings {listing(groups)}."] if groups else []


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
    are_codes = all(re.fullmatch(r"\s*[A-Z]{2,5}\s*", text) for text in others)
    if are_codes and any(len(text.strip()) <= 4 for text in others):
        return BLANK_MARKERS - {"na"}
    return BLANK_MARKERS


def _natural_order(key: str) -> tuple[bool, float, str]:
    number = level_number(key)
    return number is None, number or 0.0, key
