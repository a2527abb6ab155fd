"""Tables: reading them, typing and encoding their columns, and writing results.

Cells are read as text and left as they are; each column is typed once, when it is used.
Names load on first use, so that `Column` and `ReadOptions` cost no import of Polars.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nearkin._tables.codes import Encoded as Encoded
    from nearkin._tables.codes import Unseen as Unseen
    from nearkin._tables.codes import encode as encode
    from nearkin._tables.column import Column as Column
    from nearkin._tables.column import encode_row as encode_row
    from nearkin._tables.features import Features as Features
    from nearkin._tables.features import choose_features as choose_features
    from nearkin._tables.frames import like_caller as like_caller
    from nearkin._tables.options import ReadOptions as ReadOptions
    from nearkin._tables.reading import read_batches as read_batches
    from nearkin._tables.reading import read_in_rounds as read_in_rounds
    from nearkin._tables.reading import read_round as read_round
    from nearkin._tables.reading import read_table as read_table
    from nearkin._tables.spelling import printable as printable
    from nearkin._tables.spelling import quote as quote
    from nearkin._tables.table import Table as Table
    from nearkin._tables.target import Target as Target
    from nearkin._tables.target import read_known_target as read_known_target
    from nearkin._tables.target import read_labels as read_labels
    from nearkin._tables.target import read_numbers as read_numbers
    from nearkin._tables.target import read_target as read_target
    from nearkin._tables.writing import check_output as check_output
    from nearkin._tables.writing import with_results as with_results
    from nearkin._tables.writing import write_table as write_table

_NAMES = {
    "codes": ("Encoded", "Unseen", "encode"),
    "column": ("Column", "encode_row"),
    "features": ("Features", "choose_features"),
    "frames": ("like_caller",),
    "options": ("ReadOptions",),
    "reading": ("read_batches", "read_in_rounds", "read_round", "read_table"),
    "spelling": ("printable", "quote"),
    "table": ("Table",),
    "target": ("Target", "read_known_target", "read_labels", "read_numbers", "read_target"),
    "writing": ("check_output", "with_results", "write_table"),
}


def __getattr__(name: str) -> Any:
    for module, names in _NAMES.items():
        if name in names:
            globals()[name] = getattr(import_module(f"{__name__}.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
