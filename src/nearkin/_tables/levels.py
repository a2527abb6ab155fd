"""The levels of a category: which spellings are one level, and in what order they come."""

import re
from collections.abc import Iterable, Sequence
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
    texts = cells.distinct.to_list()
    keys = [level_key(text) for text in texts]
    yes_no = _is_yes_no(set(keys) - BLANK_WORDS)
    if yes_no:
        keys = [YES_NO.get(key, key) for key in keys]
    blanks = BLANK_WORDS if yes_no else _blank_keys(cells, texts, keys)
    ordered = _in_order(set(keys) - blanks)
    positions = {key: code for code, key in enumerate(ordered)}
    level_of = np.array([positions.get(key, len(ordered)) for key in keys], dtype=np.int64)
    spellings = _spellings(cells, level_of, len(ordered))
    commonest = spellings.list.first().str.strip_chars().str.normalize("NFC")
    codes = cells.spread(level_of, float(len(ordered)))
    has_blank = bool((codes == len(ordered)).any())
    column = Column(cells.name, "category", tuple(commonest.to_list()), yes_no, has_blank)
    markers = cells.distinct.filter(pl.Series(level_of == len(ordered)))
    return Typed(column, codes, _merge_notices(cells, spellings) + blank_notices(cells, markers))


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
    spellings = _spellings(cells, _distinct_codes(cells, column), len(levels))
    return Typed(column, codes, _merge_notices(cells, spellings))


def declared_order(cells: Cells) -> list[str] | None:
    """The levels of an ordered pandas categorical or a Polars Enum."""
    dtype = cells.values.dtype
    if not isinstance(dtype, pl.Enum):
        return None
    levels = dtype.categories.str.strip_chars()
    return [level for level in dict.fromkeys(levels) if level] or None


def level_codes(cells: Cells, column: Column) -> Floats:
    """Each row's code among known levels: a position, the blank code, or `UNSEEN`."""
    return cells.spread(_distinct_codes(cells, column), column.blank_code)


def blank_notices(cells: Cells, markers: Iterable[str]) -> list[str]:
    shown = sorted({quote(marker.strip()) for marker in markers if marker.strip()})
    return [f"Column {quote(cells.name)}: read {listing(shown)} as blank."] if shown else []


def _distinct_codes(cells: Cells, column: Column) -> Floats:
    return np.array([column.code_of(text) for text in cells.distinct.to_list()], dtype=float)


def _spellings(cells: Cells, codes: Array, level_count: int) -> pl.Series:
    """For each level that occurs, its spellings from the commonest down."""
    frame = pl.DataFrame({"code": codes, "rarity": -cells.counts, "text": cells.distinct})
    frame = frame.filter(pl.Series(codes < level_count)).sort("code", "rarity", "text")
    return frame.group_by("code", maintain_order=True).agg("text")["text"]


def _merge_notices(cells: Cells, spellings: pl.Series) -> list[str]:
    merged = spellings.filter(spellings.list.len() > 1).to_list()
    groups = [" = ".join(map(quote, texts[:4])) for texts in merged]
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
    if others and all(re.fullmatch(r"\s*[A-Z]{2,5}\s*", text) for text in others):
        return BLANK_MARKERS - {"na"}
    return BLANK_MARKERS


def _in_order(keys: set[str]) -> list[str]:
    """Numbers by their size, then words."""
    numbered = {key: level_number(key) for key in keys if key[:1] in "-.,0123456789"}
    numbers = sorted((number, key) for key, number in numbered.items() if number is not None)
    first = [key for _, key in numbers]
    return first + sorted(keys.difference(first))
