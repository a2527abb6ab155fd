"""The columns that are not features: the target, weights and identifiers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from nearkin._runtime.arrays import Array, Floats
from nearkin._runtime.forks import needs_polars_threads
from nearkin._tables.cells import Cells
from nearkin._tables.codes import column_codes
from nearkin._tables.column import Column, level_number
from nearkin._tables.kinds import are_few_and_repeated, is_whole, to_measure
from nearkin._tables.levels import Typed, declared_order, to_category, to_ordered
from nearkin._tables.limits import MAX_CLASSES
from nearkin._tables.numbers import to_numbers
from nearkin._tables.spelling import level_key, option, quote
from nearkin._tables.table import Table
from nearkin.errors import NearkinError
from nearkin.settings import TASKS

_REMEDY = f"Correct the cell, or pass classification as {option('task')}."


@dataclass(frozen=True)
class Target:
    """What is to be predicted: numbers, or positions in `classes`. A blank is NaN."""

    task: str
    values: Floats
    classes: Array | None
    column: Column
    notices: list[str]


@needs_polars_threads
def read_numbers(table: Table, name: Any) -> Floats:
    """A column that must hold numbers, with NaN for a blank."""
    return np.array(to_numbers(Cells(table, table.find(name)), "Correct the cell.").values)


@needs_polars_threads
def read_labels(table: Table, name: Any) -> Array:
    """Identifiers as they were given: numbers if the source typed them so, otherwise text."""
    cells = Cells(table, table.find(name))
    if cells.dtype.is_numeric() and not cells.values.has_nulls():
        numbers = cells.values.to_numpy()
        if (numbers == numbers).all():
            return numbers
    return cells.text.str.strip_chars().fill_null("").to_numpy()


@needs_polars_threads
def read_target(
    table: Table,
    name: Any,
    task: str | None = None,
    order: Sequence[Any] | None = None,
    has_exposure: bool = False,
) -> Target:
    """The training table's target, and the task that follows from it unless one is named."""
    if task is not None and task not in TASKS:
        raise NearkinError(f"{option('task')} takes {', '.join(TASKS)}, not {quote(task)}.")
    cells = Cells(table, table.find(name))
    if order is None and task in (None, "ordinal"):
        order = declared_order(cells)
    task = task or ("regression" if has_exposure else "ordinal" if order is not None else None)
    if task == "regression":
        target = _regression(cells)
    elif task is None:
        target = _inferred(cells)
    else:
        target = _classes(
            cells, task, to_category(cells) if order is None else to_ordered(cells, order)
        )
        if task == "ordinal" and order is None:
            target = _in_natural_order(cells, target)
    if np.isnan(target.values).all():
        raise NearkinError(f"{_place(cells)} is blank in every row, so there is nothing to learn.")
    return target


@needs_polars_threads
def read_known_target(table: Table, column: Column) -> Floats:
    """A test table's target, coded as training's was. A class that training never had is -1."""
    codes = np.array(column_codes(Cells(table, table.find(column.name)), column))
    if column.has_levels:
        codes[codes == column.blank_code] = np.nan
    return codes


def _place(cells: Cells) -> str:
    return f"{cells.table.name}, column {quote(cells.name)}"


def _regression(cells: Cells) -> Target:
    numbers = to_numbers(cells, _REMEDY)
    column = Column(cells.name, "number", unit=numbers.unit, decimal=numbers.decimal)
    return Target("regression", np.array(numbers.values), None, column, [])


def _inferred(cells: Cells) -> Target:
    typed = to_measure(cells, _REMEDY)
    if typed is None:
        return _classes(cells, "classification", to_category(cells))
    if typed.column.kind != "number":
        raise NearkinError(
            f"{_place(cells)} holds {typed.column.kind}s, which cannot be predicted. Turn them "
            f"into numbers, such as days elapsed, or pass classification as {option('task')}."
        )
    if is_whole(typed.codes):
        distinct = np.unique(typed.codes[~np.isnan(typed.codes)])
        if np.isin(distinct, (0, 1)).all():
            return _classes(cells, "classification", to_category(cells))
        if are_few_and_repeated(typed.codes):
            raise NearkinError(
                f"{_place(cells)} holds {len(distinct)} whole numbers, from {distinct[0]:.0f} to "
                f"{distinct[-1]:.0f}, which could be amounts or labels. Pass regression, "
                f"classification or ordinal as {option('task')}."
            )
    return Target("regression", np.array(typed.codes), None, typed.column, typed.notices)


def _classes(cells: Cells, task: str, typed: Typed) -> Target:
    column, codes, notices = typed
    if len(column.levels) > MAX_CLASSES:
        raise NearkinError(
            f"{_place(cells)} has {len(column.levels):,} classes, and the limit is "
            f"{MAX_CLASSES:,}. Check the target's name, or pass regression as {option('task')}."
        )
    values = np.where(codes == column.blank_code, np.nan, codes)
    return Target(task, values, _natural_labels(cells, column.levels), column, notices)


def _in_natural_order(cells: Cells, target: Target) -> Target:
    column = target.column
    if not column.yes_no and None in (level_number(level_key(text)) for text in column.levels):
        raise NearkinError(
            f"{_place(cells)} holds words, whose order is not known. "
            f"List them from lowest to highest with {option('ordinal')}."
        )
    return replace(target, column=replace(column, kind="ordered"))


def _natural_labels(cells: Cells, levels: Sequence[str]) -> Array:
    """The classes in the type that the caller would expect back."""
    dtype = cells.dtype
    keys = [level_key(level) for level in levels]
    if dtype == pl.Boolean or (not cells.is_text and keys == ["false", "true"]):
        return np.array([level_key(level, yes_no=True) == "yes" for level in levels])
    texts = pl.Series(keys, dtype=pl.String)
    if dtype.is_float() and not texts.cast(pl.Float64, strict=False).has_nulls():
        return texts.cast(pl.Float64).to_numpy()
    # Text that a frame holds as text stays text; a file cannot say, so there 7 is a number.
    if not (cells.is_text and cells.table.has_nulls):
        whole = texts.cast(pl.Int64, strict=False)
        if whole.cast(pl.String).equals(texts):
            return whole.to_numpy()
    return np.array(levels, dtype=object)
