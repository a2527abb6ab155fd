"""A table and its columns' roles -> training rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from nearkin import _tables
from nearkin._model.schema import Schema
from nearkin._predictor import Training
from nearkin._runtime.arrays import Array, Bools, Floats, Ints
from nearkin._tables import Column, Table, Target, quote
from nearkin._tables.column import count_levels
from nearkin._tables.spelling import counted, fold
from nearkin._tuning.settings import class_weights, cost_matrix
from nearkin.errors import NearkinError
from nearkin.settings import TASKS, check_choice


@dataclass(frozen=True)
class Roles:
    """Columns by name, and how to read the target. See `nearkin.fit`."""

    target: Any = None
    task: str | None = None
    features: Sequence[str] | None = None
    ignore: Sequence[str] = ()
    id: str | None = None
    categorical: Sequence[str] = ()
    ordinal: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    sample_weight: str | None = None
    exposure: str | None = None
    groups: str | None = None
    time: str | None = None
    class_weight: Any = None
    cost: Any = None

    def __post_init__(self) -> None:
        if self.task is not None:
            check_choice("task", self.task, TASKS)
        for role in ("id", "sample_weight", "exposure", "groups", "time"):
            if (name := getattr(self, role)) is not None:
                object.__setattr__(self, role, _column_name(role, name))
        if not isinstance(self.target, list | tuple | None):
            _column_name("target", self.target)
        for role in ("features", "ignore", "categorical"):
            if (given := getattr(self, role)) is not None:
                names = given if np.iterable(given) and not isinstance(given, str) else [given]
                object.__setattr__(self, role, [str(name) for name in names])


def _column_name(role: str, name: Any) -> str:
    """A data frame's columns may be named by numbers."""
    if not isinstance(name, str | Real):
        raise NearkinError(
            f"{role} must be the name of one of the table's columns, not a {type(name).__name__}."
        )
    return str(name)


class Prepared(NamedTuple):
    training: Training
    schema: Schema
    groups: Array | None
    time: Array | None
    kept: Bools  # which of the table's rows are training rows


def prepare(table: Table, roles: Roles) -> Prepared:
    notices, targets = list(table.notices), _read_targets(table, roles)
    usable = _usable_rows(table, roles, targets, notices)
    if not usable.all():
        # Read again, so that a class or a level seen only in a dropped row is forgotten.
        table = table.take(usable)
        targets = _read_targets(table, replace(roles, task=targets[0].task))
    reserved = [
        *(each.column.name for each in targets),
        roles.id,
        roles.sample_weight,
        roles.exposure,
    ]
    # A time or a group may describe a row too, but a group only if it is asked to.
    reserved += [roles.groups] if roles.features is None else []
    found = _tables.choose_features(
        table,
        features=roles.features,
        ignore=roles.ignore,
        reserved=reserved,
        categorical=roles.categorical,
        ordinal=roles.ordinal,
    )
    order = sorted(
        range(len(found.columns)),
        key=lambda i: (fold(found.columns[i].name), found.columns[i].name),
    )
    features = tuple(found.columns[i] for i in order)
    codes = found.codes if order == sorted(order) else found.codes.take(order, axis=1)
    training, by_class = _training(table, roles, targets, codes, features)
    classes = targets[0].classes
    schema = Schema(
        targets[0].task,
        features,
        tuple(np.argsort(order).tolist()),
        tuple(each.column for each in targets),
        classes,
        _row_ids(table.row_numbers)
        if roles.id is None
        else np.array(_tables.read_labels(table, roles.id)),
        id=roles.id and table.find(roles.id),
        sample_weight=roles.sample_weight and table.find(roles.sample_weight),
        exposure=roles.exposure and table.find(roles.exposure),
        class_weight=by_class,
        cost=None if classes is None else cost_matrix(roles.cost, classes),
        notices=(
            *notices,
            *(notice for each in targets for notice in each.notices),
            *found.notices,
        ),
    )
    groups = fold_key(table, roles.groups, is_group=True)
    return Prepared(training, schema, groups, fold_key(table, roles.time, is_group=False), usable)


def read_amounts(table: Table, name: str, needed: Array) -> Floats:
    """A column of weights or exposures, which in the `needed` rows must be filled and not negative."""
    amounts = _tables.read_numbers(table, name)
    if (bad := np.flatnonzero(needed & ~(amounts >= 0))).size:
        found = "is blank" if np.isnan(amounts[bad[0]]) else f"is {amounts[bad[0]]:g}"
        raise NearkinError(
            f"{table.where(bad[0], table.find(name))} {found}, but a weight or an exposure must be "
            "0 or more. Correct the cell; 0 leaves the row out."
        )
    return amounts


def _read_targets(table: Table, roles: Roles) -> list[Target]:
    names = list(roles.target) if isinstance(roles.target, list | tuple) else [roles.target]
    if roles.target is None or not names:
        raise NearkinError("Name the column to predict, with --target or target=.")
    if len({table.find(name) for name in names}) < len(names):
        raise NearkinError("A target is named twice. Name each once.")
    if roles.task is not None:
        check_task(roles.task, roles.exposure)
    if not isinstance(roles.ordinal, Mapping):
        raise NearkinError(
            'ordinal must give each column its levels in order: {"size": ["S", "M", "L"]}.'
        )
    orders = {table.find(name): order for name, order in roles.ordinal.items()}
    targets = [
        _tables.read_target(
            table, name, roles.task, orders.get(table.find(name)), roles.exposure is not None
        )
        for name in names
    ]
    if len(targets) > 1 and any(each.task != "regression" for each in targets):
        raise NearkinError(
            "Several targets must all be numbers. Fit a model for each target of classes."
        )
    check_task(targets[0].task, roles.exposure, roles.class_weight, roles.cost)
    return targets


def check_task(task: str, exposure: Any, class_weight: Any = None, cost: Any = None) -> None:
    """Refuse the settings that would have no effect on this task."""
    if task != "regression" and exposure is not None:
        raise NearkinError(
            f"An exposure makes the prediction a rate, so the task cannot be {task}."
        )
    if task == "regression" and (class_weight is not None or cost is not None):
        raise NearkinError(
            "class_weight and cost need a target of classes, and this task is regression."
        )


def _usable_rows(table: Table, roles: Roles, targets: list[Target], notices: list[str]) -> Array:
    usable = ~np.any([np.isnan(each.values) for each in targets], axis=0)
    dropped = {"a blank target": np.count_nonzero(~usable)}
    for name in (roles.sample_weight, roles.exposure):
        if name is not None:
            is_zero = usable & (read_amounts(table, name, usable) == 0)
            dropped[f"{quote(table.find(name))} of 0"] = np.count_nonzero(is_zero)
            usable &= ~is_zero
    left_out = [
        f"Left out {counted(int(count), 'row')} with {why}."
        for why, count in dropped.items()
        if count
    ]
    notices += left_out
    if not usable.any():
        raise NearkinError(" ".join([f"{table.name} has no rows to learn from.", *left_out]))
    return usable


def _row_ids(numbers: Ints) -> Ints | int:
    is_consecutive = numbers[-1] - numbers[0] == len(numbers) - 1 and (np.diff(numbers) > 0).all()
    return int(numbers[0]) if is_consecutive else np.array(numbers, np.int32)


def _training(
    table: Table, roles: Roles, targets: list[Target], codes: Floats, features: Sequence[Column]
) -> tuple[Training, Floats | None]:
    """The training rows, and the weight of each class if there are any."""
    weight, exposure = (
        None if name is None else _tables.read_numbers(table, name)
        for name in (roles.sample_weight, roles.exposure)
    )
    values = np.column_stack([each.values for each in targets])
    classes, levels = targets[0].classes, count_levels(features)
    if classes is None:
        return Training(codes, levels, values, weight=weight, exposure=exposure), None
    labels, by_class = values.astype(np.int32), None
    if roles.class_weight is not None:
        by_class = class_weights(roles.class_weight, classes, labels[:, 0], weight)
        weight = by_class[labels[:, 0]] * (1.0 if weight is None else weight)
    return Training(codes, levels, labels=labels, classes=(len(classes),), weight=weight), by_class


def fold_key(table: Table, name: str | None, is_group: bool) -> Array | None:
    """A column of groups or of times, as numbers."""
    if name is None:
        return None
    found = _tables.choose_features(table, features=[name], categorical=[name] if is_group else [])
    if not is_group and found.columns[0].kind == "category":
        raise NearkinError(
            f"{table.name}, column {quote(name)} has no order. time needs dates or numbers."
        )
    if (blank := np.flatnonzero(np.isnan(found.codes[:, 0]))).size:
        raise NearkinError(
            f"{table.where(blank[0], table.find(name))} is blank, so the row has no place in time. "
            "Fill it in."
        )
    return found.codes[:, 0]
