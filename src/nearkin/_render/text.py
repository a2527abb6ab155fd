"""A document as text for a terminal, 80 columns wide."""

import re
import textwrap
import unicodedata
from collections.abc import Sequence

from nearkin._render.document import Block, Column, Equations, Heading, Paragraph, Table
from nearkin._tables import printable

_WIDTH, _INDENT, _GAP = 80, "  ", "  "


def to_text(blocks: Sequence[Block]) -> str:
    pieces = [_block(block) + ("\n" if isinstance(block, Heading) else "\n\n") for block in blocks]
    return "".join(pieces).rstrip()


def _block(block: Block) -> str:
    match block:
        case Heading():
            title = _fill(block.text)
            return f"{title}\n{'-' * min(_width(title), _WIDTH)}"
        case Paragraph():
            return _fill(block.text)
        case Equations():
            return "\n".join(_equation(line.text) for line in block.lines)
        case Table():
            return _table(block)


def _fill(text: str, first: str = "", later: str = "") -> str:
    return textwrap.fill(
        printable(text),
        _WIDTH,
        initial_indent=first,
        subsequent_indent=later,
        break_on_hyphens=False,
    )


def _equation(text: str) -> str:
    """A line too long is broken at its equals signs, and then before plus signs."""
    if len(_INDENT + text) <= _WIDTH:
        return _INDENT + text
    name, *sides = text.split(" = ")
    margin, lines = " " * len(f"{_INDENT}{name} "), []
    for at, side in enumerate(sides):
        start = f"{margin}= " if at else f"{_INDENT}{name} = "
        unbreakable = re.sub(r" (?!\+)", "\xa0", side)
        lines.append(_fill(unbreakable, start, margin + "  ").replace("\xa0", " "))
    return "\n".join(lines)


def _table(table: Table) -> str:
    """A table too wide is continued below, with its first column again."""
    first, *others = (_padded(column) for column in table.columns)
    panels = [[first]]
    for column in others:
        width = len(_INDENT) + sum(_width(each[0] + _GAP) for each in panels[-1])
        if width + _width(column[0]) > _WIDTH and len(panels[-1]) > 1:
            panels.append([first])
        panels[-1].append(column)
    return "\n\n".join(_panel(panel, table) for panel in panels)


def _panel(columns: list[list[str]], table: Table) -> str:
    head, *rows = (_INDENT + _GAP.join(cells) for cells in zip(*columns, strict=True))
    lines = [head]
    for at, row in enumerate(rows):
        if table.styles.get(at) == "total":
            lines.append(_INDENT + "-" * (_width(head) - len(_INDENT)))
        lines.append(row)
    return "\n".join(line.rstrip() for line in lines)


def _padded(column: Column) -> list[str]:
    title, cells = printable(column.title), [printable(cell) for cell in column.cells]
    if column.remarks and any(column.remarks):
        pairs = zip(_aligned(cells, column.is_number), _aligned(column.remarks, True), strict=True)
        cells = [f"{cell} {remark}" for cell, remark in pairs]
        # The title belongs over the values, as far as it fits.
        title += " " * min(len(max(column.remarks, key=len)) + 1, _width(cells[0]) - _width(title))
    return _aligned([title, *cells], column.is_number)


def _aligned(cells: Sequence[str], to_right: bool) -> list[str]:
    widest = max(map(_width, cells))
    spaces = (" " * (widest - _width(cell)) for cell in cells)
    return [s + cell if to_right else cell + s for cell, s in zip(cells, spaces, strict=True)]


def _width(text: str) -> int:
    """In a terminal's cells, where an accent takes none and a Chinese character two."""
    return sum(
        1 + (unicodedata.east_asian_width(each) in "WF")
        for each in text
        if not unicodedata.combining(each)
    )
