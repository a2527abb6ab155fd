"""A model whose training rows stay on the workers."""

import os
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NoReturn

import numpy as np
from dask.delayed import Delayed

from nearkin import _tables
from nearkin._model.explanation import Explanation
from nearkin._model.model import Model
from nearkin._model.schema import Schema
from nearkin._predictor import Estimates
from nearkin._runtime.arrays import Floats, Ints
from nearkin._tuning.calibration import HeldOut
from nearkin._tuning.every_k import sample_size
from nearkin._tuning.settings import Settings
from nearkin._tuning.textbook import Fitted
from nearkin.distributed.graphs import compute, constant, task
from nearkin.distributed.relay import Question, Relay, RelayedModel, Whole, batches, join_estimates
from nearkin.distributed.shards import Gathered, Plan, Shard, gather, join_shards
from nearkin.errors import NearkinError

HELD_OUT_ROWS = 20_000
# Fewer rows are held out as k grows, since each shard sends k rows for each.
_HELD_OUT_ENTRIES = 2_000_000
_CANNOT_LEAVE = (
    "A sharded model cannot be saved or pickled, as its rows are on the workers. Call "
    "distributed.fit again, which gives the same model, or use nearkin.fit on fewer rows."
)


@dataclass(frozen=True, eq=False)
class Spread:
    """The shards, a sample of their rows, and which of those, in a random order, may be held out."""

    shards: list[Delayed]
    rows: int
    sample: Shard
    spare: Ints

    def ask(self, plan: Plan, question: Question, codes: Floats, position: Ints) -> list[Any]:
        if not len(codes):
            return [question(Gathered(self.sample, plan), codes, position)]
        shared, answers = constant(plan), []
        for batch in batches(len(codes), plan.batch_size(codes.shape[1])):
            queries = constant(codes[batch])
            predictor = task(Gathered, gather(self.shards, shared, queries), shared)
            answers.append(task(question, predictor, queries, position[batch]))
        return compute(answers)

    def hold_out(self, plan: Plan) -> HeldOut:
        """Estimates for some of the sample, each from all the other rows of all the shards."""
        shared = constant(replace(plan, recipe=plan.recipe.for_own_queries(self.rows - 1)))
        rows, answers = self.spare[: sample_size(plan.neighbors, _HELD_OUT_ENTRIES)], []
        for batch in batches(len(rows), plan.batch_size(self.sample.training.codes.shape[1])):
            own = self.sample.take(rows[batch])
            gathered = gather(self.shards, shared, constant(own.training.codes), spare=1)
            answers.append(task(_estimate_without, constant(own), gathered, shared))
        estimates = join_estimates(compute(answers))
        return HeldOut(rows, estimates.mean, estimates.spread, "leave-one-out")


def _estimate_without(own: Shard, gathered: Shard, plan: Plan) -> Estimates:
    rows = join_shards([gathered, own])
    return Gathered(rows, plan).estimate(
        own.training.codes,
        np.searchsorted(rows.number, own.number),
        with_spread=own.training.labels is None,
    )


class ShardedModel(RelayedModel):
    """A model from `distributed.fit`. It predicts, explains and evaluates as any `Model` does.

    It lasts as long as its cluster: it cannot be saved or pickled.
    """

    def __init__(
        self,
        schema: Schema,
        settings: Settings,
        fitted: Fitted,
        whole: Whole,
        spread: Spread,
        plan: Plan,
    ) -> None:
        self.spread, self.plan = spread, plan
        relay = Relay(fitted.predictor.training, plan.recipe, partial(spread.ask, plan))
        super().__init__(schema, settings, replace(fitted, predictor=relay), whole)

    def explain(self, row: Any) -> Explanation:
        table = _tables.read_table(row)
        codes = _tables.encode(table, self.schema.features).codes[:1]
        used = self._around(codes, 0).explain(table).kin.row
        # The nearest row that was not used may lie beyond all those that were.
        return self._around(codes, len(used)).explain(table)

    def info(self) -> dict[str, Any]:
        return super().info() | {"rows": self.training_rows, "shards": len(self.spread.shards)}

    def report(self, *arguments: Any, **options: Any) -> NoReturn:
        raise NearkinError(
            "A report needs the training rows in one place, and a sharded model's are on the "
            "workers. Use evaluate, or report on a model from nearkin.fit."
        )

    def save(self, path: str | os.PathLike[str]) -> NoReturn:
        raise NearkinError(_CANNOT_LEAVE)

    def __reduce__(self) -> NoReturn:
        raise NearkinError(_CANNOT_LEAVE)

    @cached_property
    def held_out(self) -> HeldOut:
        return self.fitted.held_out or self.spread.hold_out(self.plan)

    def _around(self, codes: Floats, spare: int) -> Model:
        """An ordinary model of only the rows near these queries."""
        rows = self.spread.sample
        if len(codes):
            (rows,) = compute(
                [gather(self.spread.shards, constant(self.plan), constant(codes), spare)]
            )
        schema, fitted = replace(self.schema, ids=rows.ids), Fitted(Gathered(rows, self.plan))
        return RelayedModel(schema, self.settings, fitted, self.whole)
