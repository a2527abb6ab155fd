"""`distributed.predict`."""

import operator
from dataclasses import replace
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
from dask.delayed import Delayed

from nearkin import _tables
from nearkin._model.model import Model
from nearkin._model.results import tabulate
from nearkin._predictor import Predictor
from nearkin._runtime.arrays import Floats
from nearkin._tables import Column, Table
from nearkin._tuning.textbook import Fitted
from nearkin.distributed.graphs import check_frame, compute, constant, kept_constant, on_each, task
from nearkin.distributed.relay import Relay, RelayedModel, batches
from nearkin.distributed.sharded import ShardedModel
from nearkin.distributed.shards import Gathered, gather
from nearkin.errors import NearkinError


def predict(model: Model, frame: Any, interval: float | None = None) -> Any:
    """`model.predict_table` for each partition of a Dask data frame, as a lazy frame.

    The result has the frame's index and partitions. An ordinary model is sent to each worker once.
    For a sharded model the partitions' lengths are counted at once, to cut them into batches.

    Args:
        model: From `nearkin.fit`, `nearkin.load` or `distributed.fit`.
        frame: A Dask data frame with the model's features.
        interval: A coverage, which adds `lower` and `upper`, or `set` for classes.
    """
    if not isinstance(model, Model):
        raise NearkinError(
            f"The first argument must be a model from nearkin.fit, nearkin.load or distributed.fit, "
            f"not a {type(model).__name__}."
        )
    check_frame(frame, "model.predict_table")
    frame = _features_only(frame, model)
    # Answering no rows finds a bad coverage now, and gives the result's columns.
    meta = _tabulate(frame._meta, model, interval, 0, 0)
    # Calibrated here, or every worker would do it again.
    fitted = model.fitted if interval is None else replace(model.fitted, held_out=model.held_out)
    if isinstance(model, ShardedModel):
        frame = frame.optimize()  # which may join partitions
        results = _from_shards(model, fitted, frame.to_delayed(), interval, meta)
        return dd.from_delayed(results, meta, frame.divisions, verify_meta=False)
    copy = kept_constant(Model(model.schema, model.settings, fitted))
    # Dask makes reading and predicting one task, which goes to whichever worker is free.
    return frame.map_partitions(
        _tabulate_partition, copy, interval, meta=meta, enforce_metadata=False
    )


def _tabulate_partition(
    rows: pd.DataFrame, model: Model, interval: float | None, partition_info: Any = None
) -> pd.DataFrame:
    return _tabulate(rows, model, interval, partition_info["number"], 0)


def _features_only(frame: Any, model: Model) -> Any:
    """Not by projection, to which Dask responds by joining partitions that should be shared out."""
    header = _tables.read_table(pd.DataFrame(columns=frame.columns))
    wanted = {header.find(column.name) for column in model.schema.features}
    labels = [label for label in frame.columns if str(label) in wanted]
    return frame.map_partitions(operator.getitem, labels, meta=frame._meta[labels])


def _as_table(rows: pd.DataFrame, partition: int, before: int) -> Table:
    numbers = np.arange(before, before + len(rows)) + 1
    return replace(_tables.read_table(rows), name=f"partition {partition}", row_numbers=numbers)


def _tabulate(
    rows: pd.DataFrame, model: Model, interval: float | None, partition: int, before: int
) -> pd.DataFrame:
    results, _ = tabulate(model, _as_table(rows, partition, before), interval)
    found = _tables.like_caller(results, rows.iloc[:, :0])
    # pandas cannot tell that an empty column is one of text.
    texts = {column.name: "str" for column in results if column.dtype == pl.String}
    return found if len(rows) else found.astype(texts)


def _from_shards(
    model: ShardedModel,
    fitted: Fitted,
    partitions: list[Delayed],
    interval: float | None,
    meta: pd.DataFrame,
) -> list[Delayed]:
    on_sample = replace(fitted, predictor=Predictor(model.predictor.training, model.plan.recipe))
    parts = constant((model.schema, model.settings, on_sample, model.whole))
    plan, features = constant(model.plan), constant(model.schema.features)
    size, results = model.plan.batch_size(len(model.schema.features)), []
    for at, length in enumerate(compute(on_each(len, partitions))):
        answers = []
        for batch in batches(length, size):
            rows = task(pd.DataFrame.take, partitions[at], constant(range(length)[batch]))
            codes = task(_encode, rows, features, at, batch.start)
            gathered = task(Gathered, gather(model.spread.shards, plan, codes), plan)
            answers.append(
                task(_tabulate_gathered, rows, gathered, parts, interval, at, batch.start)
            )
        results.append(task(pd.concat, answers) if length else constant(meta))
    return results


def _encode(
    rows: pd.DataFrame, features: tuple[Column, ...], partition: int, before: int
) -> Floats:
    return _tables.encode(_as_table(rows, partition, before), features).codes


def _tabulate_gathered(
    rows: pd.DataFrame, gathered: Gathered, parts: tuple[Any, ...], *arguments: Any
) -> pd.DataFrame:
    """The model is made and used in one task, since it cannot move to another worker."""
    schema, settings, fitted, whole = parts
    relay = Relay(
        fitted.predictor.training,
        gathered.recipe,
        lambda question, codes, position: [question(gathered, codes, position)],
    )
    model = RelayedModel(schema, settings, replace(fitted, predictor=relay), whole)
    return _tabulate(rows, model, *arguments)
