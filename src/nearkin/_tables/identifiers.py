"""Columns that name a row rather than describe it. No rule here looks at the order of rows."""

import re
from functools import lru_cache

import numpy as np

from nearkin._runtime.arrays import Floats
from nearkin._tables.cells import Cells
from nearkin._tables.kinds import is_whole

_UNNAMED = re.compile(r"|unnamed: \d+|\.\.\.1|_c0|__index_level_\d+__|level_0|row[._ ]?names")
_COUNTERS = {"index", "row", "obs", "observation", "case", "no", "nr", "#"}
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
    lower = name.strip().lower()
    last_word = "".join(_words(name)[-1:])
    is_unnamed = _UNNAMED.fullmatch(lower)
    # R names a saved index X when it reads it again, but so might anyone name a variable.
    is_counter = lower.rstrip(".") in _COUNTERS or (
        name == "X" and other_features > 1 and len(values) >= _MANY_ROWS
    )
    is_serial = last_word in _SERIAL_WORDS or _RUN_TOGETHER.fullmatch(last_word)
    if not (is_unnamed or is_counter or is_serial or has_id_name(name)) or not is_whole(values):
        return None
    filled = values[~np.isnan(values)]
    distinct = len(np.unique(filled))
    all_differ = distinct == len(values)
    counts_rows = all_differ and filled.min() in (0, 1) and np.ptp(filled) == distinct - 1
    if is_unnamed and (all_differ or lower in ("", "unnamed: 0")):
        return "a row index"
    if is_counter and counts_rows and other_features and distinct > 2:
        return "a row index"
    if has_id_name(name) and distinct > 0.9 * len(filled):
        return "an identifier"
    return "an identifier" if is_serial and all_differ and distinct >= _MANY_ROWS else None


def text_role(cells: Cells) -> str | None:
    """What a column of words is, if not a feature: values that hardly ever repeat match nothing."""
    counts = cells.counts[~cells.blank_words]
    filled, once = counts.sum(), (counts == 1).sum()
    is_unnamed = _UNNAMED.fullmatch(cells.name.strip().lower()) is not None
    if once == filled > 1 and (is_unnamed or has_id_name(cells.name)):
        return "a row index" if is_unnamed else "an identifier"
    if filled < _FEW_ROWS or 2 * once <= filled:
        return None
    spaces = np.array([text.strip().count(" ") for text in cells.sample_texts.to_list()])
    if spaces.mean() >= 3:
        return "free text"
    if once == filled or (filled >= _MANY_ROWS and once > 0.9 * filled):
        return "free text" if spaces.mean() >= 2 else "an identifier"
    return None


@lru_cache(maxsize=1024)
def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
