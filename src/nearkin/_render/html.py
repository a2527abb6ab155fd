"""A document as HTML: a piece for a notebook, or a whole page that loads nothing else."""

import base64
import html
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

from nearkin._render.document import Block, Column, Equations, Heading, Paragraph, Table
from nearkin._tables import printable

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


@dataclass(frozen=True)
class Picture:
    svg: bytes
    caption: str


@dataclass(frozen=True)
class Facts:
    """Short texts, each under a label."""

    items: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Folded:
    """Blocks that the reader opens."""

    title: str
    blocks: Sequence[Block]
    is_open: bool = False


PageBlock = Block | Picture | Facts | Folded


def to_html(blocks: Sequence[Block]) -> str:
    # The two other classes keep a notebook's MathJax away from users' dollar signs.
    classes = "nearkin tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}">{_style("blocks")}\n{_blocks(blocks)}</div>'


def to_page(title: str, blocks: Sequence[PageBlock]) -> str:
    return (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        f"<title>{html.escape(printable(title))}</title>\n"
        f"{_style('blocks')}\n{_style('page')}\n</head>\n"
        f'<body>\n<main class="nearkin">\n{_blocks([Heading(title, 1), *blocks])}\n</main>\n'
        "</body>\n</html>\n"
    )


def _style(name: str) -> str:
    return f"<style>\n{files(__package__).joinpath(f'{name}.css').read_text('utf-8')}</style>"


def _escape(text: str) -> str:
    # Jupyter looks for pairs of dollar signs within one run of text.
    return html.escape(printable(text)).replace("$", "<span>$</span>")


def _blocks(blocks: Sequence[PageBlock], depth: int = 0) -> str:
    return "\n".join(_block(block, depth) for block in blocks)


def _block(block: PageBlock, depth: int) -> str:
    match block:
        case Heading():
            return f"<h{block.level + depth}>{_escape(block.text)}</h{block.level + depth}>"
        case Paragraph():
            return f"<p{_class(block.style)}>{_escape(block.text)}</p>"
        case Equations():
            lines = (_escape(line.text.replace(" x ", " × ")) for line in block.lines)
            return "\n".join(f'<p class="sum">{line}</p>' for line in lines)
        case Table():
            return _table(block)
        case Picture():
            source = f"data:image/svg+xml;base64,{base64.b64encode(block.svg).decode()}"
            caption = f"<figcaption>{_escape(block.caption)}</figcaption>"
            return f'<figure><img alt="Chart" src="{source}">{caption}</figure>'
        case Facts():
            items = (
                f"<dt>{_escape(name)}</dt><dd>{_escape(text)}</dd>" for name, text in block.items
            )
            return f"<dl>{''.join(items)}</dl>"
        case Folded():
            opening = f"<details{' open' if block.is_open else ''}>"
            summary = f"<summary>{_escape(block.title)}</summary>"
            return f"{opening}{summary}\n{_blocks(block.blocks, depth + 1)}</details>"


def _table(table: Table) -> str:
    head = "".join(
        f"<th{_class('number' if column.is_number else '')}>{_escape(column.title)}"
        f"{' <small></small>' if column.remarks else ''}</th>"
        for column in table.columns
    )
    rows = "\n".join(
        f"<tr{_class(table.styles.get(at, ''))}>{''.join(_cell(c, at) for c in table.columns)}</tr>"
        for at in range(len(table.columns[0].cells))
    )
    whole = f"<table><thead><tr>{head}</tr></thead><tbody>\n{rows}</tbody></table>"
    return f'<div class="scroll">{whole}</div>'


def _cell(column: Column, row: int) -> str:
    names = ["number"] if column.is_number else []
    if column.bars is not None:
        names.append("bar")
    bar = "" if column.bars is None else f' style="background-size:{column.bars[row]:.1%} 70%"'
    remark = f" <small>{_escape(column.remarks[row])}</small>" if column.remarks else ""
    return f"<td{_class(' '.join(names))}{bar}>{_escape(column.cells[row])}{remark}</td>"


def _class(name: str) -> str:
    return f' class="{name}"' if name else ""
