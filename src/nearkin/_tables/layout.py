"""Telling data rows from the empty rows, totals and footers that people put among them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from nearkin._runtime.arrays import Array, Bools, Ints
from nearkin._tables.header import FIGURE, Header, Row, is_figure
from nearkin._tables.numbers import spelt_numbers
from nearkin._tables.spelling import BLANK_WORDS, counted, fold, listing, quote

# The most rows that a footer may have.
FOOTER_ROWS = 30
# The rows that show what a column usually holds. As many are held back from each block, so
# that a footer is judged beside real rows even if it falls at the start of the last block.
_SAMPLE_ROWS = 200

_TOTAL = (
    r"(?i)^\s*((grand|sub)[ -]?)?(totals?|totale|totaal|sum|summe|gesamt|gesamtsumme"
    r"|gesamtergebnis|average|mean)([ :(].*)?$|\s(sub)?total:?\s*$"
)
_REMARK = re.compile(
    r"(?i)[#*©`]|\(?\d+ (rows|records)|(source|notes?|quelle)\b.*:"
    r"|(exported|generated|printed|created|copyright|confidential|end of|page \d)\b"
)


class Skipped(NamedTuple):
    kind: str
    row_number: int
    text: str


@dataclass(frozen=True)
class Grid:
    """Rows of text cells, and the rows that were taken out from among them."""

    cells: pl.DataFrame
    row_numbers: Ints
    # For a record with the wrong number of fields, that number and its line; otherwise zeros.
    misfits: Ints
    skipped: list[Skipped] = field(default_factory=list)

    def __len__(self) -> int:
        return self.cells.height

    def part(self, start: int, stop: int) -> "Grid":
        rows = slice(start, stop)
        skipped = self.skipped if start == 0 else []
        return Grid(self.cells[rows], self.row_numbers[rows], self.misfits[rows], skipped)

    def row(self, position: int) -> list[str]:
        return [(cell or "").strip() for cell in self.cells.row(int(position))]

    def without(self, positions: Sequence[int] | Ints, kind: str) -> "Grid":
        if not len(positions):
            return self
        keep = np.ones(len(self), dtype=bool)
        keep[positions] = False
        skipped = [
            Skipped(kind, self.row_numbers[at], "" if kind == "empty row" else _label(self.row(at)))
            for at in positions
        ]
        cells = self.cells.filter(pl.Series(keep))
        return Grid(cells, self.row_numbers[keep], self.misfits[keep], self.skipped + skipped)


def join(grids: Sequence[Grid]) -> Grid:
    return Grid(
        pl.concat([grid.cells for grid in grids]),
        np.concatenate([grid.row_numbers for grid in grids]),
        np.concatenate([grid.misfits for grid in grids]),
        [skipped for grid in grids for skipped in grid.skipped],
    )


def skipped_titles(header: Header, head: Sequence[Row], first_row: int) -> list[Skipped]:
    return [Skipped("title", first_row + at, _label(head[at])) for at in header.titles]


def describe(skipped: Sequence[Skipped], source: str) -> list[str]:
    """One notice for each kind of row that was skipped."""
    places: dict[str, list[str]] = {}
    for kind, row_number, text in sorted(skipped, key=lambda item: item.row_number):
        places.setdefault(kind, []).append(
            f"row {row_number} {quote(text) if text else ''}".strip()
        )
    return [
        f"{source}: skipped {counted(len(rows), kind)}: {listing(rows)}."
        for kind, rows in places.items()
    ]


def data_rows(grids: Iterable[Grid], names: Sequence[str]) -> Iterator[Grid]:
    """The blocks of a table's body, with only their data rows left in."""
    held, is_whole = None, True
    for grid in grids:
        if len(names) > 1:
            grid = grid.without(np.flatnonzero(_empty_rows(grid.cells)), "empty row")
            grid = grid.without(_repeated_headers(grid, names), "repeated header")
        if held is not None:
            cut = max(len(held) - _SAMPLE_ROWS, 0)
            if cut:
                yield _without_totals(held.part(0, cut), is_last=False, is_whole=False)
                is_whole = False
            grid = join([held.part(cut, len(held)), grid])
        held = grid
    if held is not None:
        yield _without_totals(_without_footer(held), is_last=True, is_whole=is_whole)


def _label(row: Row) -> str:
    return next((cell for cell in row if cell), "")


def _empty_rows(cells: pl.DataFrame) -> Bools:
    """The rows with nothing in them but spaces, or the dashes that rule off a header."""
    empty = np.ones(cells.height, dtype=bool)
    for column in cells.iter_columns():
        suspects = column if empty.all() else column.filter(pl.Series(empty))
        empty[empty.copy()] = (suspects.str.strip_chars("- \t\u00a0\x1a") == "").fill_null(True)
        if not empty.any():
            break
    return empty


def _repeated_headers(grid: Grid, names: Sequence[str]) -> list[int]:
    """Where files were joined end to end, header and all."""
    suspects = (grid.cells.to_series(len(names) - 1) == names[-1]).arg_true()
    return [at for at in suspects if grid.row(at)[: len(names)] == list(names)]


def _column_kinds(cells: pl.DataFrame) -> Array:
    """Whether each column mostly holds "figures" or "words", or is mostly "blank"."""
    text = pl.all().str.strip_chars()
    sample = cells.tail(_SAMPLE_ROWS)
    figures = np.array(sample.select(text.str.contains(FIGURE).sum()).row(0))
    filled = np.array(sample.select((text != "").sum()).row(0))
    kinds = np.where(2 * figures > filled, "figures", "words")
    return np.where((kinds == "words") & (2 * filled <= sample.height), "blank", kinds)


def _without_footer(grid: Grid) -> Grid:
    if grid.cells.width == 1:
        # In a single column an empty line is a blank value, unless it only ends the file.
        filled = grid.cells.to_series().is_not_null().arg_true()
        return grid.without(range(filled[-1] + 1 if len(filled) else 0, len(grid)), "empty row")
    start = len(grid)
    while start > max(len(grid) - FOOTER_ROWS, 1) and _may_be_footer(grid, start - 1):
        start -= 1
    while start < len(grid) and not _starts_footer(grid, start):
        start += 1
    return grid.without(range(start, len(grid)), "footer row")


def _may_be_footer(grid: Grid, position: int) -> bool:
    row = grid.row(position)
    filled = sum(map(bool, row))
    if is_figure(_label(row)):
        return False
    return filled == 1 or bool(grid.misfits[position, 0]) or (filled == 2 and row[0].endswith(":"))


def _starts_footer(grid: Grid, position: int) -> bool:
    """Whether a nearly empty row at the end is a remark, rather than data with many blanks."""
    row = grid.row(position)
    text = _label(row)
    above = grid.cells.head(position)
    column = above.to_series(row.index(text))
    if fold(text) in BLANK_WORDS or (column.str.strip_chars() == text).any():
        return False
    if (_REMARK.match(text) and not _REMARK.match(column[-1] or "")) or text.endswith(":"):
        return True
    if any(map(is_figure, row)):
        return False
    words = len(text.split())
    usual_words = column.tail(_SAMPLE_ROWS).str.strip_chars().str.count_matches(r"\s+").to_list()
    is_wordier = words > max((count + 1 for count in usual_words if count is not None), default=1)
    set_apart = grid.row_numbers[position] > grid.row_numbers[position - 1] + 1
    among_figures = _column_kinds(column.to_frame())[0] == "figures"
    out_of_place = set_apart or among_figures or bool(grid.misfits[position, 0])
    return bool((row[0] and is_wordier and out_of_place) or (set_apart and among_figures))


def _without_totals(grid: Grid, is_last: bool, is_whole: bool) -> Grid:
    if grid.cells.width == 1 or len(grid) < 2:
        return grid
    labelled = grid.cells.to_series(0).str.contains(_TOTAL).fill_null(False).to_numpy().copy()
    last = grid.row(len(grid) - 1)
    labelled[-1] |= is_last and any(re.search(_TOTAL, cell) for cell in last)
    suspects = np.flatnonzero(labelled)
    if not len(suspects) and is_last and is_whole and not last[0] and len(grid) > 3:
        # An unlabelled total is known only by its arithmetic.
        above = grid.cells.head(-1)
        filled = [column for column, cell in enumerate(last) if cell]
        if len(filled) > 1 and all(_sums(above, last, column, True) for column in filled):
            return grid.without([len(grid) - 1], "total")
    if not len(suspects) or labelled.all():
        return grid
    body = grid.cells.filter(pl.Series(~labelled))
    return grid.without(_totals(grid, suspects, body, is_last, is_whole), "total")


def _totals(
    grid: Grid, suspects: Ints, body: pl.DataFrame, is_last: bool, is_whole: bool
) -> list[int]:
    """The rows labelled as totals that are totals, and not members of a category "Total"."""
    kinds = _column_kinds(body)
    totals: dict[int, str] = {}
    real_labels: set[str] = set()
    for position in suspects:
        if real_labels and grid.cells.item(int(position), 0) in real_labels:
            continue
        row = grid.row(position)
        words = [at for at, cell in enumerate(row) if cell and not is_figure(cell)]
        label = row[words[0]]
        others = np.delete(kinds, words[0])
        ends_table = is_last and position >= len(grid) - 3
        is_total = len(words) == 1 and (
            (kinds[words[0]] == "figures" and any(map(is_figure, row)))
            or (words[0] == 0 and "words" in others and label.split()[0] == label.split()[-1])
            or (ends_table and any(_sums(body, row, at, is_whole) for at in range(len(row))))
        )
        if is_total and not (body.to_series(words[0]) == label).any():
            totals[position] = label
        else:
            real_labels.add(label)
    return [position for position, label in totals.items() if label not in real_labels]


def _sums(body: pl.DataFrame, row: Row, column: int, is_whole: bool) -> bool:
    """Whether a cell is the sum of the column above it, give or take rounding."""
    if not is_figure(row[column]) or body.height < 2:
        return False
    cells = pl.concat([body.to_series(column), pl.Series([row[column]])])
    for mark in ".,":
        values = spelt_numbers(cells, mark)
        total, stated = float(pl.Series(values[:-1]).drop_nans().sum()), float(values[-1])
        # When earlier blocks have gone by, all that is known is that the total is larger.
        is_larger = not is_whole and stated > total
        if total and (is_larger or abs(stated - total) <= 1e-3 * abs(total)):
            return True
    return False
