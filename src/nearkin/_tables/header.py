"""Finding the row that names the columns, below any titles."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from nearkin._tables.spelling import BLANK_WORDS, fold
from nearkin.errors import NearkinError

# How far down a header is looked for.
HEAD_ROWS = 100

# A cell that looks like a number, a date or a time, rather than like a word.
FIGURE = r"^[-+−(]?[$€£¥]? ?[-+−]?[.,]?[0-9][-+0-9.,:/'’ \u00a0\u202feETZ]*[%$€£¥]?\)?$"
_YEAR = re.compile(r"(19|20)[0-9]{2}")

Row = Sequence[str]


class Header(NamedTuple):
    """The columns' names, and the position of the first row below them."""

    names: list[str]
    body_start: int
    titles: list[int]
    is_invented: bool


def find_header(rows: Sequence[Row], source: str) -> Header:
    """The header among a table's first rows, whose cells are stripped and "" if blank."""
    filled = [position for position, row in enumerate(rows) if any(row)]
    if not filled:
        raise no_rows(source)
    position = _header_position(rows, filled)
    titles = [title for title in filled if title < position]
    below = [rows[later] for later in filled if later > position]
    if _is_data(rows[position], below):
        width = max(extent(row) for row in (rows[position], *below))
        return Header([f"x{column}" for column in range(width)], position, titles, True)
    return Header(list(rows[position][: extent(rows[position])]), position + 1, titles, False)


def no_rows(source: str) -> NearkinError:
    return NearkinError(f"{source} has no rows. It needs a row of column names, then the data.")


def is_figure(cell: str) -> bool:
    return re.match(FIGURE, cell) is not None


def extent(row: Sequence[object]) -> int:
    """The row's width without its trailing blanks."""
    return next((len(row) - back for back, cell in enumerate(reversed(row)) if cell), 0)


def _fullness(row: Row) -> int:
    # pandas and R leave the name of their row index blank.
    return sum(map(bool, row)) + (len(row) > 1 and not row[0] and bool(row[1]))


def _is_words(row: Row) -> bool:
    return not any(is_figure(cell) or fold(cell) in BLANK_WORDS for cell in row if cell)


def _header_position(rows: Sequence[Row], filled: list[int]) -> int:
    fullness = {position: _fullness(rows[position]) for position in filled}
    usual = sorted(fullness.values())[len(filled) * 3 // 4]
    wide = [position for position in filled if 2 * fullness[position] > usual]
    header = wide[0]
    for position, following in pairwise(wide[1:]):
        if _is_words(rows[position]) and _outranks(rows, position, header, following):
            header = position
        elif fullness[position] >= usual and not _is_remark(rows[position]):
            break
    return header


def _is_remark(row: Row) -> bool:
    return row[0].startswith("#") or row[0].endswith(":")


def _outranks(rows: Sequence[Row], position: int, header: int, following: int) -> bool:
    """Whether a row of words is the header, and the wide row above it only a title."""
    gain = _fullness(rows[position]) - _fullness(rows[header])
    # Words in a column that goes on with figures are a name, not data.
    heads_figures = any(
        is_figure(below) and cell
        for cell, below in zip(rows[position], rows[following], strict=True)
    )
    set_apart = not any(rows[position - 1]) or _is_remark(rows[header])
    if not _is_words(rows[header]) and gain > 0:
        return True
    # One sign alone is not enough: a header may have an unnamed column, or a gap below it.
    return (gain > 0) + (gain > 1) + heads_figures + set_apart > 1


def _is_data(row: Row, below: Sequence[Row]) -> bool:
    """Whether the first row has figures wherever the rows below it do."""
    figures = [cell for cell in row if is_figure(cell)]
    if not figures or _are_numbered_names(figures, below):
        return False
    for column, cell in enumerate(row):
        if fold(cell) not in BLANK_WORDS and not is_figure(cell):
            cells = [later[column] for later in below if later[column]]
            if not below or 2 * sum(map(is_figure, cells)) > len(cells):
                return False
    return True


def _are_numbered_names(cells: list[str], below: Sequence[Row]) -> bool:
    """Whether these are pandas' default names 0, 1, 2..., or years above other figures."""
    if all(map(_YEAR.fullmatch, cells)):
        return not below or not any(map(_YEAR.fullmatch, below[0]))
    return len(cells) > 1 and cells == [str(number) for number in range(len(cells))]
