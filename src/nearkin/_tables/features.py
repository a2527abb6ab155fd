"""Choosing and typing the columns of a training table that distances are measured on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from nearkin._runtime.arrays import Floats
from nearkin._runtime.forks import needs_polars_threads
from nearkin._tables.cells import Cells, each_column
from nearkin._tables.codes import as_matrix
from nearkin._tables.column import Column
from nearkin._tables.header import no_rows
from nearkin._tables.identifiers import has_id_name, is_text_identifier, numeric_role, text_role
from nearkin._tables.kinds import is_whole, to_measure
from nearkin._tables.levels import Typed, declared_order, to_category, to_ordered
from nearkin._tables.spelling import listing, option, quote
from nearkin._tables.table import Table
from nearkin.errors import NearkinError

_REMEDY = f"Correct the cell, or name the column in {option('categorical')} or {option('ignore')}."


@dataclass(frozen=True)
class Features:
    """The chosen columns in the table's order, and the training rows' codes for them."""

    columns: list[Column]
    codes: Floats
    notices: list[str]


@needs_polars_threads
def choose_features(
    table: Table,
    *,
    features: Iterable[Any] | None = None,
    ignore: Iterable[Any] = (),
    reserved: Iterable[Any] = (),
    categorical: Iterable[Any] = (),
    ordinal: Mapping[Any, Sequence[Any]] | None = None,
    keep_all: bool = False,
) -> Features:
    """Type each column once, leaving out those that cannot describe a row.

    `reserved` names the columns that have another use, such as the target. `keep_all` leaves
    nothing out, as scikit-learn's estimators require.
    """
    if not len(table):
        raise no_rows(table.name)
    categories = _find_all(table, categorical)
    orders = {table.find(name): order for name, order in (ordinal or {}).items()}
    names = _candidates(table, features, ignore, reserved)

    def type_column(cells: Cells) -> Typed | str:
        if cells.name in orders:
            return to_ordered(cells, orders[cells.name])
        if cells.name in categories:
            return to_category(cells)
        return _infer(cells, keep_all or features is not None, len(names) - 1)

    outcomes = dict(zip(names, each_column(table, names, type_column), strict=True))
    chosen = [typed for typed in outcomes.values() if not isinstance(typed, str)]
    notices = _left_out(outcomes) + [notice for typed in chosen for notice in typed.notices]
    if not chosen:
        complaint = f"{table.name} has no column left to compare rows by."
        raise NearkinError(" ".join([complaint, *notices]))
    codes = as_matrix([typed.codes for typed in chosen], len(table))
    return Features([typed.column for typed in chosen], codes, notices)


def _left_out(outcomes: Mapping[str, Typed | str]) -> list[str]:
    reasons = [f"{quote(name)} ({why})" for name, why in outcomes.items() if isinstance(why, str)]
    advice = f"To use a column, name it in {option('features')} or {option('categorical')}."
    return [f"Not used as features: {listing(reasons, 12)}. {advice}"] if reasons else []


def _find_all(table: Table, names: Iterable[Any] | None) -> set[str]:
    names = [names] if isinstance(names, str) else () if names is None else names
    return {table.find(name) for name in names if name is not None}


def _candidates(
    table: Table, features: Iterable[Any] | None, ignore: Iterable[Any], reserved: Iterable[Any]
) -> list[str]:
    taken = _find_all(table, reserved)
    wanted = set(table.columns) if features is None else _find_all(table, features)
    if features is not None and wanted & taken:
        raise NearkinError(
            f"Column {quote(min(wanted & taken))} has another use, as the target, an id or a "
            f"weight, so it cannot be a feature too. Take it out of {option('features')}."
        )
    wanted -= taken | _find_all(table, ignore)
    return [name for name in table.columns if name in wanted]


def _infer(cells: Cells, keep: bool, other_features: int) -> Typed | str:
    """The typed column, or the reason for leaving it out."""
    dtype = cells.dtype
    if order := declared_order(cells):
        return to_ordered(cells, order)
    if dtype.is_nested() or isinstance(dtype, (pl.Binary, pl.Object)):
        if keep:
            raise NearkinError(
                f"{cells.table.name}, column {quote(cells.name)} holds {dtype} values, which "
                "cannot be compared. Give each number a column of its own, or leave it out."
            )
        return "not plain values"
    if not keep and is_text_identifier(cells):
        return "an identifier"
    typed = to_measure(cells, _REMEDY)
    if keep:
        return typed or to_category(cells)
    if typed is None:
        if cells.is_text and (role := text_role(cells)):
            return role
        typed = to_category(cells)
        return typed if typed.column.levels else "all blank"
    if np.isnan(typed.codes).all():
        return "all blank"
    return _judge_numbers(cells, typed, other_features) if typed.column.kind == "number" else typed


def _judge_numbers(cells: Cells, typed: Typed, other_features: int) -> Typed | str:
    if role := numeric_role(cells.name, typed.codes, other_features):
        return role
    if has_id_name(cells.name) and is_whole(typed.codes):
        # Store 12 is no nearer to store 13 than to store 90.
        typed = to_category(cells)
        typed.notices.append(f"Column {quote(cells.name)}: read as a category, from its name.")
    return typed
