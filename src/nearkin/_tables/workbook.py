"""One sheet of an xlsx workbook."""

import re
import zipfile
import zlib
from typing import IO, Any, BinaryIO

import numpy as np
import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from nearkin._tables.frames import cell_text, series_of
from nearkin._tables.header import HEAD_ROWS, Header, extent, find_header
from nearkin._tables.layout import Grid, data_rows, skipped_titles
from nearkin._tables.limits import MAX_WORKBOOK_BYTES, MAX_WORKBOOK_CELLS
from nearkin._tables.spelling import fold, listing, option, quote
from nearkin.errors import NearkinError

# The address of a cell that is not written as an empty element.
_ADDRESS = re.compile(rb"""<(?:\w+:)?c [^<>]*?\br=["']([A-Za-z]+)([0-9]{1,10})[^<>]*(?<!/)>""")
_DAMAGE = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)


def read_workbook(
    stream: BinaryIO, sheet: str | int | None, source: str
) -> tuple[Header, Grid, list[str]]:
    """The header, the data rows with the types that the workbook gave them, and notices."""
    try:
        _check_expansion(stream, source)
        stream.seek(0)
        book = CalamineWorkbook.from_filelike(stream)
        rows, first_row, notices = _sheet_rows(book, sheet, source)
    except NearkinError:
        raise
    except _DAMAGE as error:
        raise NearkinError(
            f"{source} cannot be read as a workbook: it is damaged, or of another kind. "
            "Save it again as xlsx or CSV."
        ) from error
    head = [[(cell_text(cell) or "").strip() for cell in row] for row in rows[:HEAD_ROWS]]
    header = find_header(head, source)
    named = len(header.names)
    beyond = ([cell != "" for cell in row[named:]] for row in rows[header.body_start :])
    used = named + max(map(extent, beyond), default=0)
    header = header._replace(names=header.names + [""] * (used - named))
    grid = _body(rows, header, first_row)
    grid.skipped[:0] = skipped_titles(header, head, first_row)
    return header, grid, notices


def _body(rows: list[list[Any]], header: Header, first_row: int) -> Grid:
    body = rows[header.body_start :]
    columns = [[row[position] for row in body] for position in range(len(header.names))]
    texts = {
        str(at): [cell_text(cell) or None for cell in cells] for at, cells in enumerate(columns)
    }
    row_numbers = np.arange(len(body)) + first_row + header.body_start
    cells = pl.DataFrame(texts, schema=dict.fromkeys(texts, pl.String))
    (grid,) = data_rows([Grid(cells, row_numbers, np.zeros((len(body), 2), int))], header.names)
    kept = (grid.row_numbers - first_row - header.body_start).tolist()
    typed = {
        name: series_of([_typed(cells[row]) for row in kept])
        for name, cells in zip(texts, columns, strict=True)
    }
    return Grid(pl.DataFrame(typed), grid.row_numbers, grid.misfits, grid.skipped)


def _typed(cell: Any) -> Any:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)
    return None if cell == "" else cell


def _sheet_rows(
    book: CalamineWorkbook, sheet: str | int | None, source: str
) -> tuple[list[list[Any]], int, list[str]]:
    sheets = [item for item in book.sheets_metadata if item.typ == SheetTypeEnum.WorkSheet]
    if sheet is None:
        names = [item.name for item in sheets if item.visible == SheetVisibleEnum.Visible]
    else:
        names = [_named_sheet([item.name for item in sheets], sheet, source)]
    chosen = None
    for name in names:
        found = book.get_sheet_by_name(name, load_merged_cells=False)
        # A cover sheet with a few lines of text gives way to a later sheet with a table.
        is_table = found.height > 1 and found.width > 1
        if is_table or (chosen is None and found.start is not None):
            chosen = found
        if is_table:
            break
    if chosen is None or chosen.start is None:
        return [], 1, []
    others = listing([quote(name) for name in names if name != chosen.name])
    notice = f"{source}: read sheet {quote(chosen.name)}. For {others}, pass {option('sheet')}."
    return chosen.to_python(), chosen.start[0] + 1, [notice] if others else []


def _named_sheet(names: list[str], sheet: str | int, source: str) -> str:
    for number, name in [*zip(names, names, strict=True), *enumerate(names, start=1)]:
        if fold(str(number)) == fold(str(sheet)):
            return name
    raise NearkinError(
        f"{source} has no sheet {quote(sheet)}. "
        f"Its sheets, numbered from 1, are {listing([quote(name) for name in names], 12)}."
    )


def _check_expansion(stream: BinaryIO, source: str) -> None:
    with zipfile.ZipFile(stream) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise NearkinError(
                f"{source} unpacks to more than the limit of {MAX_WORKBOOK_BYTES:,} bytes. "
                "Save the sheet as CSV."
            )
        for member in archive.infolist():
            with archive.open(member) as part:
                if _cells_spanned(part) > MAX_WORKBOOK_CELLS:
                    raise NearkinError(
                        f"{source} has a sheet that spans more than the limit of "
                        f"{MAX_WORKBOOK_CELLS:,} cells. Clear any stray cells far from the table, "
                        "or save it as CSV."
                    )


def _cells_spanned(part: IO[bytes]) -> int:
    """The size of the rectangle from A1 to the last row and column that hold anything."""
    height = width = 0
    overlap = b""
    while height * width <= MAX_WORKBOOK_CELLS and (block := part.read(1 << 20)):
        addresses = _ADDRESS.findall(overlap + block)
        overlap = block[-1000:]
        height = max([height, *map(int, {row for _, row in addresses})])
        width = max([width, *map(_column_number, {letters for letters, _ in addresses})])
    return height * width


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters.upper()[:-9:-1]))
