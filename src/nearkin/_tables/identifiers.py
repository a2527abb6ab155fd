"""Columns that name a row rather than describe it. No rule here looks at the order of rows."""

import re

import numpy as np

from nearkin._runtime.arrays import Floats
from nearkin._tables.cells import Cells
from nearkin._tables.kinds import is_whole

_UNNAMED = re.compile(r"|unnamed: \d+|\.\.\.1|_c0|__index_level_\d+__|level_0|row[._ ]?names")
_ID_WORDS = {"id", "uuid", "guid", "identifier"}
# These also end the names of real quantities, so they need more rows to show themselves.
_SERIAL_WORDS = {"no", "nr", "num", "number", "code", "key", "ref", "#", "row", "obs"}
# policyid, casenum and idpol, but not paid, valid or idle.
_RUN_TOGETHER = re.compile(
    r"\w{3,}(num|number|(?<!a)(?<!val|lip|hum|rap|sol|iqu|ybr|flu)id)|id(?!le|ea)\w{3,}"
)
# Fewer rows than this can all differ by chance.
_FEW_ROWS, _MANY_ROWS = 5, 20


def has_id_name(name: str) -> bool:
    """Whether the name is like id, policy_id, PolicyID or id_number."""
    words = _words(name)
    return bool(words) and (words[-1] in _ID_WORDS or words[0] in _ID_WORDS)


def is_text_identifier(cells: Cells) -> bool:
    """Asked before typing, so that 1001, 1002, 1003A is not refused as a slip among numbers."""
    if not (cells.is_text and has_id_name(cells.name)):
        return False
    has_fractions = cells.text.str.contains(r"^-?[0-9]*[.,][0-9]*[1-9]0*$").any()
    return not has_fractions and text_role(cells) is not None


def numeric_role(name: str, values: Floats, other_features: int) -> str | None:
    """What a column of numbers is, if not a feature. Being unique or sorted is not enough."""
    lower, words = name.strip().lower(), _words(name)
    is_unnamed = _UNNAMED.fullmatch(lower) is not None
    last = words[-1] if words else ""
    is_serial = last in _SERIAL_WORDS or _RUN_TOGETHER.fullmatch(last)
    if not (is_unnamed or is_serial or has_id_name(name) or name in ("index", "X")):
        return None
    filled = values[~np.isnan(values)]
    if not is_whole(filled):
        return None
    distinct = len(np.unique(filled))
    all_differ = distinct == len(values)
    if is_unnamed:
        return "a row index" if name == "" or lower.endswith("0") or all_differ else None
    if name in ("index", "X"):
        # pandas and R give these names to an index that has been saved and read again.
        counts_rows = all_differ and filled.min() in (0, 1) and filled.max() <= len(values)
        is_likely = other_features > 0 if name == "index" else other_features > 1
        enough_rows = len(values) >= (_FEW_ROWS if name == "index" else _MANY_ROWS)
        return "a row index" if counts_rows and is_likely and enough_rows else None
    if has_id_name(name):
        return "an identifier" if distinct > 0.9 * len(filled) else None
    return "an identifier" if all_differ and distinct >= _MANY_ROWS else None


def text_role(cells: Cells) -> str | None:
    """What a column of words is, if not a feature: values that hardly ever repeat match nothing."""
    counts = cells.counts[~cells.blank_words]
    filled, once = counts.sum(), (counts == 1).sum()
    is_unnamed = _UNNAMED.fullmatch(cells.name.strip().lower()) is not None
    if once == filled > 1 and (is_unnamed or has_id_name(cells.name)):
        return "a row index" if is_unnamed else "an identifier"
    if filled < _FEW_ROWS or 2 * once <= filled:
        return None
    spaces = (
        cells.distinct.gather(cells.sample)
        .str.strip_chars()
        .str.count_matches(" ", literal=True)
        .to_numpy()
    )
    if spaces.mean() >= 3:
        return "free text"
    if once == filled or (filled >= _MANY_ROWS and once > 0.9 * filled):
        return "free text" if spaces.mean() >= 2 else "an identifier"
    return None


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
