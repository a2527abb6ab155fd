"""The largest inputs that are accepted. docs/tables.md states each of these."""

MAX_COLUMNS = 100_000
MAX_CELL_BYTES = 1_000_000
MAX_LINE_BYTES = 16_000_000
# Cells that the empty and short lines in one block of a text file may stand for.
MAX_PADDED_CELLS = 20_000_000
MAX_CLASSES = 10_000

# A workbook is a zip archive, and its reader holds a sheet as a full rectangle of cells.
MAX_WORKBOOK_BYTES = 2_000_000_000
MAX_WORKBOOK_CELLS = 50_000_000

# Set by the xlsx format.
SHEET_ROWS = 1_048_576
SHEET_COLUMNS = 16_384
SHEET_CELL_CHARACTERS = 32_767
