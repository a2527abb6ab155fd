"""One encoding for all of a frame's partitions.

Kinds are judged on a sample. Each partition then offers a row for each level that the sample
lacks, and the sample and those rows together go through the same code as a table on one machine.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from dask.delayed import Delayed

from nearkin import _tables
from nearkin._model.schema import Schema
from nearkin._model.training_table import Roles, prepare, read_amounts
from nearkin._predictor import Training
from nearkin._runtime.arrays import Floats
from nearkin._tables import ReadOptions, Table
from nearkin._tables.column import count_levels
from nearkin._tables.header import no_rows
from nearkin._tables.identifiers import numeric_role
from nearkin.distributed.graphs import compute, constant, fold, keep, on_each, task
from nearkin.distributed.shards import Shard


@dataclass(frozen=True, eq=False)
class Encoding:
    """Turns rows, indexed by their numbers in the whole table, into shards."""

    schema: Schema
    options: ReadOptions

    def shard(self, rows: pd.DataFrame) -> Shard:
        schema = self.schema
        table, values = self._usable(rows)
        weight, exposure = (
            None if name is None else _tables.read_numbers(table, name)
            for name in (schema.sample_weight, schema.exposure)
        )
        codes, levels = _tables.encode(table, schema.features).codes, count_levels(schema.features)
        training = Training(codes, levels, values, weight=weight, exposure=exposure)
        if schema.classes is not None:
            labels, classes = values.astype(np.int32), (len(schema.classes),)
            training = replace(training, values=None, labels=labels, classes=classes)
        ids = table.row_numbers if schema.id is None else _tables.read_labels(table, schema.id)
        return Shard(training, table.row_numbers, ids)

    def novelties(self, rows: pd.DataFrame) -> pd.DataFrame:
        """A usable row for each level, blank or class that the schema does not have."""
        table, _ = self._usable(rows)
        columns = (*self.schema.features, *self.schema.targets)
        found = [np.empty(0, np.int64)]
        for column in [each for each in columns if each.has_levels]:
            for unseen in _tables.encode(table, [column]).unseen:
                found.append(unseen.rows[unseen.texts.arg_unique().to_numpy()])
        return rows.loc[table.row_numbers[np.unique(np.concatenate(found))]]

    def _usable(self, rows: pd.DataFrame) -> tuple[Table, Floats]:
        """The rows that have a target and count for something, and their targets."""
        table, schema = _as_table(rows, self.options), self.schema
        values = np.column_stack(
            [_tables.read_known_target(table, each) for each in schema.targets]
        )
        usable: Any = ~np.isnan(values).any(axis=1)
        for name in (schema.sample_weight, schema.exposure):
            if name is not None:
                usable &= read_amounts(table, name, usable) != 0
        return (table, values) if usable.all() else (table.take(usable), values[usable])


class Encoded(NamedTuple):
    schema: Schema
    shards: list[Delayed]
    sample: Shard
    table_rows: int  # counting those that were left out
    is_whole: bool  # whether the sample was the whole table


def encode_frame(frame: Any, roles: Roles, options: ReadOptions, size: int, seed: int) -> Encoded:
    """`size` rows are sampled, the same ones however the frame is partitioned."""
    partitions, total = _numbered_partitions(frame)
    drawn = np.sort(np.random.default_rng(seed).choice(total, min(size, total), replace=False)) + 1
    sample = pd.concat(compute(on_each(_rows_among, partitions, drawn)))
    table = _as_table(sample, options)
    if len(sample) < total and roles.features is None:
        roles = replace(roles, ignore=[*roles.ignore, *_row_indexes(table, roles, total)])
    schema = prepare(table, roles).schema
    if len(sample) < total:
        schema = _with_all_levels(Encoding(schema, options), sample, partitions, roles)
    encoding = Encoding(schema, options)
    shards = keep(on_each(_encode, partitions, encoding))
    return Encoded(schema, shards, encoding.shard(sample), total, len(sample) == total)


def _numbered_partitions(frame: Any) -> tuple[list[Delayed], int]:
    """The partitions that have rows, read once, and how many rows there are."""
    partitions = keep(frame.to_delayed())
    sizes = compute(on_each(len, partitions))
    if not sum(sizes):
        raise no_rows("the table")
    starts = (np.cumsum(sizes) - sizes).tolist()
    numbered = zip(partitions, starts, sizes, strict=True)
    return [task(_number, rows, start) for rows, start, size in numbered if size], sum(sizes)


def _number(rows: pd.DataFrame, before: int) -> pd.DataFrame:
    return rows.set_axis(pd.RangeIndex(before + 1, before + len(rows) + 1))


def _rows_among(rows: pd.DataFrame, numbers: Any) -> pd.DataFrame:
    return rows.loc[numbers[(rows.index[0] <= numbers) & (numbers <= rows.index[-1])]]


def _encode(rows: pd.DataFrame, encoding: Encoding) -> Shard:
    return encoding.shard(rows)


def _as_table(rows: pd.DataFrame, options: ReadOptions) -> Table:
    return replace(_tables.read_table(rows, options), row_numbers=np.array(rows.index, np.int64))


def _row_indexes(sample: Table, roles: Roles, total: int) -> list[str]:
    """Columns such as "index" that count the table's rows, which a sample's gaps would disguise."""
    names = []
    for column in sample.frame.iter_columns():
        is_named = column.name in roles.categorical or column.name in roles.ordinal
        if column.dtype.is_integer() and not is_named and column.is_between(0, total).all():
            ranks = column.rank("dense").to_numpy().astype(np.float64)
            if numeric_role(column.name, ranks, sample.frame.width - 2) == "a row index":
                names.append(column.name)
    return names


def _with_all_levels(
    encoding: Encoding, sample: pd.DataFrame, partitions: list[Delayed], roles: Roles
) -> Schema:
    schema, shared = encoding.schema, constant(encoding)
    found = fold(partitions, pd.concat, lambda rows: task(Encoding.novelties, shared, rows))
    rows = pd.concat([sample, *compute([found])])
    settled = replace(
        roles,
        features=[column.name for column in schema.features],
        categorical=[column.name for column in schema.features if column.kind == "category"],
    )
    complete = prepare(_as_table(rows, encoding.options), settled).schema
    # The sample's counts of rows that were left out are not the table's.
    notices = dict.fromkeys((*schema.notices, *complete.notices))
    return replace(
        complete, notices=tuple(each for each in notices if not each.startswith("Left out"))
    )
