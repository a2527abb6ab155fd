"""A document as Markdown, or as LaTeX that needs no package."""

import re
from collections.abc import Sequence

from nearkin._render.document import Block, Equations, Heading, Paragraph, Table
from nearkin._tables import printable

# Also what would make a bare address into a link.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>|$&~#@]|:(?=//)|(?<=www)\.", re.IGNORECASE)
_LATEX_SYNTAX = str.maketrans(
    {each: f"\\{each}" for each in "&%$#_{}"}
    | {each: f"{{{each}}}" for each in '[]*`"'}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)
# A tabular cannot break across pages.
_LATEX_ROWS = 40


def to_markdown(blocks: Sequence[Block]) -> str:
    return "\n\n".join(map(_markdown_block, blocks))


def to_latex(blocks: Sequence[Block]) -> str:
    return "\n\n".join(map(_latex_block, blocks))


def _markdown(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", printable(text))


def _markdown_block(block: Block) -> str:
    match block:
        case Heading():
            return f"{'#' * block.level} {_markdown(block.text)}"
        case Paragraph():
            text = _markdown(block.text)
            return f"**{text}**" if block.style == "answer" else text
        case Equations():
            return "\n\n".join(f"$${line.latex}$$" for line in block.lines)
        case Table():
            titles = [_markdown(column.title) for column in block.columns]
            rule = ["---:" if column.is_number else "---" for column in block.columns]
            rows = [titles, rule, *(map(_markdown, row) for row in block.rows)]
            return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _latex(text: str) -> str:
    return printable(text).translate(_LATEX_SYNTAX)


def _latex_block(block: Block) -> str:
    match block:
        case Heading():
            return rf"\subsection*{{{_latex(block.text)}}}"
        case Paragraph():
            text = re.sub(r'\{"\}(\w+)\{"\}', r"``\1''", _latex(block.text))
            return r"\noindent " + (rf"\textbf{{{text}}}" if block.style == "answer" else text)
        case Equations():
            # Inline mathematics may break across lines, which a display may not.
            lines = " \\\\\n".join(rf"$\displaystyle {line.latex}$" for line in block.lines)
            return f"\\begin{{quote}}\n{lines}\n\\end{{quote}}"
        case Table():
            starts = range(0, len(rows := block.rows), _LATEX_ROWS)
            return "\n\n".join(_tabular(block, rows[at : at + _LATEX_ROWS]) for at in starts)


def _tabular(table: Table, rows: list[tuple[str, ...]]) -> str:
    layout = "".join("r" if column.is_number else "l" for column in table.columns)
    titles = tuple(column.title for column in table.columns)
    head, *body = (" & ".join(map(_latex, row)) + r" \\" for row in [titles, *rows])
    opening = [r"\begin{center}", rf"\begin{{tabular}}{{{layout}}}", head, r"\hline"]
    return "\n".join([*opening, *body, r"\end{tabular}", r"\end{center}"])
