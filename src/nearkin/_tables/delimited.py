"""CSV and its relatives: the separator, the header, and rows of the right width."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain
from typing import BinaryIO

import numpy as np

from nearkin._tables.header import HEAD_ROWS, Header, Row, extent, find_header
from nearkin._tables.layout import Grid, data_rows, skipped_titles
from nearkin._tables.limits import MAX_PADDED_CELLS
from nearkin._tables.options import ReadOptions
from nearkin._tables.records import Records, read_lines, split_records
from nearkin._tables.spelling import counted, option
from nearkin._tables.table import check_width
from nearkin.errors import NearkinError

_SEPARATORS = ",;\t|"
_SEPARATOR_LINE = re.compile(rb'"?sep=([ -!#-~\t])"?[,;\t]*\n', re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"-?[0-9.]+(,[0-9]+)?")
_SAMPLE_BYTES = 16_000
# Below the longest field that clevercsv accepts.
_LONGEST_SAMPLE = 100_000


def read_delimited(
    stream: BinaryIO, options: ReadOptions, source: str
) -> tuple[Header, str, Iterator[Grid]]:
    """The header, the separator, and the data rows in blocks."""
    lines = read_lines(stream, options.encoding, source)
    first = next(lines, b"\n")
    if hint := _SEPARATOR_LINE.match(first):
        first = first[hint.end() - 1 :]
    separator = options.separator or (hint[1].decode() if hint else _detect_separator(first))
    blocks = split_records(chain([first], lines), separator, source)
    opening = next(blocks)
    head = _head(opening, source)
    header = find_header(head, source)
    header, field_counts = _fit_to_body(header, head, opening)
    blocks = _within_limit(chain([opening], blocks), max(field_counts), source)
    grids = _grids(blocks, header, field_counts)
    body = _checked(data_rows(grids, header.names), header, source)
    return header, separator, _with_titles(body, header, head)


def _detect_separator(data: bytes) -> str:
    # However wide the table, the sample reaches into its third line.
    end = max(_SAMPLE_BYTES, data.find(b"\n", data.find(b"\n") + 1) + _SAMPLE_BYTES // 4)
    sample = data[: data.find(b"\n", end) + 1 or None][:_LONGEST_SAMPLE]
    text = sample.decode(errors="ignore").replace("\0", "")
    lines = [line for line in re.sub(r'"[^"\n]*"', "q", text).split("\n") if line.strip()]
    reach = {mark: sum(mark in line for line in lines) for mark in _SEPARATORS}
    widest = max(reach, key=reach.__getitem__)
    candidates = [mark for mark in _SEPARATORS if 2 * reach[mark] > reach[widest]]
    if (
        candidates == [","]
        and "," not in lines[0]
        and all(map(_DECIMAL_COMMA.fullmatch, lines[1:]))
    ):
        return ";"  # One column of numbers with decimal commas.
    if len(candidates) < 2:
        return widest
    from clevercsv import Detector

    dialect = Detector().detect(text, delimiters=candidates)
    return dialect.delimiter if dialect and dialect.delimiter else widest


def _head(records: Records, source: str) -> list[Row]:
    counts = records.field_counts[:HEAD_ROWS]
    check_width(counts.max(), source)
    cells = records.cells(counts.max(), stop=len(counts))
    return [[(cell or "").strip() for cell in row] for row in cells.iter_rows()]


def _fit_to_body(header: Header, head: list[Row], records: Records) -> tuple[Header, list[int]]:
    """The header with a name for every column, and the field counts that a row may have."""
    below = [at for at in range(header.body_start, len(head)) if any(head[at])]
    own = int(records.field_counts[max(header.body_start - (not header.is_invented), 0)])
    counts = Counter(int(records.field_counts[at]) for at in below)
    usual = counts.most_common(1)[0][0] if below else own
    used = max((extent(head[at]) for at in below), default=0)
    names = header.names + [""] * (min(used, own) - len(header.names))
    indexes = {head[at][0] for at in below if head[at][0].isdigit()}
    if used == usual == own + 1 and len(indexes) == len(below) and records.data.startswith(b'"'):
        # R's write.table gives its row names no field in the header.
        return header._replace(names=["", *names]), [usual]
    return header._replace(names=names), [own, max(usual, len(names))]


def _within_limit(blocks: Iterable[Records], width: int, source: str) -> Iterator[Records]:
    """A short line becomes a full row of blanks, so a small file could fill the memory."""
    for records in blocks:
        if width * len(records.field_counts) - len(records.data) > MAX_PADDED_CELLS:
            raise NearkinError(
                f"{source}: most lines from line {records.first_line} on are empty, or far "
                f"shorter than the header's {width:,} columns. Remove them."
            )
        yield records


def _grids(blocks: Iterable[Records], header: Header, field_counts: list[int]) -> Iterator[Grid]:
    """Each block is cut into cells while the next is read."""
    start, rows_before, waiting = header.body_start, 0, None
    with ThreadPoolExecutor(1) as worker:
        for records in blocks:
            ready, width = waiting, len(header.names)
            waiting = worker.submit(_grid, records, start, rows_before, width, field_counts)
            start, rows_before = 0, rows_before + len(records.field_counts)
            if ready:
                yield ready.result()
    if waiting:
        yield waiting.result()


def _grid(
    records: Records, start: int, rows_before: int, width: int, field_counts: list[int]
) -> Grid:
    counts = records.field_counts[start:]
    cells = records.cells(max(*field_counts, width), start)
    wrong = ~np.isin(counts, field_counts)
    for position in range(width, cells.width):
        wrong |= (cells.to_series(position).str.strip_chars() != "").fill_null(False).to_numpy()
    misfits = np.zeros((len(counts), 2), dtype=np.int64)
    if wrong.any():
        misfits[wrong] = np.column_stack([counts, records.lines()[start:]])[wrong]
    row_numbers = np.arange(start, start + len(counts)) + rows_before + 1
    return Grid(cells[:, :width], row_numbers, misfits)


def _checked(grids: Iterable[Grid], header: Header, source: str) -> Iterator[Grid]:
    """Refuse a row with too many or too few fields: its cells may be in the wrong columns."""
    for grid in grids:
        for count, line in grid.misfits[grid.misfits[:, 0] > 0][:1]:
            remedy = (
                "Put quotes around any text that holds the separator"
                if count > len(header.names)
                else "Give each blank cell its separator"
            )
            raise NearkinError(
                f"{source}, line {line} has {counted(count, 'field')}, but the header names "
                f"{counted(len(header.names), 'column')}. {remedy}, or pass "
                f"{option('separator')} if the wrong one was assumed."
            )
        yield grid


def _with_titles(grids: Iterator[Grid], header: Header, head: list[Row]) -> Iterator[Grid]:
    first = next(grids)
    yield replace(first, skipped=skipped_titles(header, head, 1) + first.skipped)
    yield from grids
