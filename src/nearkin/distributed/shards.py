"""Training rows in shards, and how a batch of queries gets an exact answer from them.

Each shard gives up every row that could be a neighbour of any query in the batch: its own k
nearest, their ties, and the next row beyond where the kernel needs it. A row that is not among
those in its shard cannot be among them overall. So the ordinary predictor, on the gathered rows in
their original order, answers as it would on all the rows, and there is no second tie rule.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from dask.delayed import Delayed

from nearkin._predictor import Predictor, Recipe, Training
from nearkin._predictor.training import PER_ROW
from nearkin._rule import Responses, Weighed, weigh_neighborhoods
from nearkin._rule.weighing import RefusedTie
from nearkin._runtime.arrays import Array, Bools, Floats, Ints
from nearkin._search.groups import entries_of, for_each_row
from nearkin._tables import printable
from nearkin.distributed.graphs import fold, task

# What one shard may give to a batch, ties aside, in cells and in rows.
_CELLS_PER_BATCH, _ROWS_PER_BATCH = 4_000_000, 200_000


@dataclass(frozen=True, eq=False)
class Overall:
    """What a prediction needs to know of all the rows together."""

    mean: Floats
    is_never_negative: bool
    class_weight: Floats | None

    def stand_in(self, training: Training) -> Training:
        """Some of the rows, weighted by class, and with the whole table's mean as their own."""
        weight = training.weight
        if self.class_weight is not None and training.labels is not None:
            weight = self.class_weight[training.labels[:, 0]] * (1.0 if weight is None else weight)
        training = replace(training, weight=weight)
        vars(training).update(mean=self.mean, is_never_negative=self.is_never_negative)
        return training


@dataclass(frozen=True, eq=False)
class Plan:
    recipe: Recipe
    overall: Overall
    n_jobs: int | None

    @property
    def neighbors(self) -> int:
        return sum(int(part.rule.k) for part in self.recipe.parts)

    def batch_size(self, columns: int) -> int:
        return max(1, min(_ROWS_PER_BATCH, _CELLS_PER_BATCH // columns) // self.neighbors)


class Shard:
    """Some training rows. `number` is each one's place in the whole table, and ascends."""

    def __init__(self, training: Training, number: Ints, ids: Array) -> None:
        self.training, self.number, self.ids = training, number, ids
        self._indexed: Predictor | None = None

    def __len__(self) -> int:
        return len(self.number)

    def __reduce__(self) -> tuple[Any, ...]:
        return Shard, (self.training, self.number, self.ids)

    def __sizeof__(self) -> int:
        """Tells Dask to bring the queries here, and not the other way round."""
        return 8 * len(self) * (self.training.codes.shape[1] + 3)

    def take(self, rows: Any) -> "Shard":
        return Shard(self.training.take(rows), self.number[rows], self.ids[rows])

    def candidates(self, plan: Plan, codes: Floats, spare: int) -> "Shard":
        """The rows that could be neighbours, were `spare` of them to be left out."""
        if self._indexed is None:
            # Every plan that a shard meets has the same spaces, so its indexes can stay.
            self._indexed = Predictor(self.training, plan.recipe, plan.n_jobs)
        wanted = np.zeros(len(self), bool)
        for own, planned in zip(self._indexed.recipe.parts, plan.recipe.parts, strict=True):
            if (k := planned.rule.k + spare) >= len(self):
                return self
            weights = "uniform" if callable(planned.rule.weights) else planned.rule.weights
            rule = replace(planned.rule, k=k, weights=weights, ties="all")
            placed, points = self._indexed.place(own.space, codes)
            wanted |= _reached(placed.searched, points, rule, plan.n_jobs)
        return self.take(np.flatnonzero(wanted))


def _reached(index: Any, points: Floats, rule: Any, n_jobs: int | None) -> Bools:
    """Which rows the rule looks at, for any of the queries."""
    reached = np.zeros(index.rows, bool)

    def mark(weighed: list[Weighed]) -> None:
        lists = weighed[0].lists
        reached[lists.point[entries_of(lists.start, lists.stop - lists.start)]] = True

    weigh_neighborhoods(index, points, Responses(index.groups), [rule], mark, n_jobs=n_jobs)
    return for_each_row(reached, index.groups)


def join_shards(shards: list[Shard]) -> Shard:
    """Each row once, in the table's order."""
    number, order = np.unique(np.concatenate([each.number for each in shards]), return_index=True)
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(each.training, name) for each in shards])[order]
        for name in PER_ROW
        if getattr(shards[0].training, name) is not None
    }
    ids = np.concatenate([each.ids for each in shards])[order]
    return Shard(replace(shards[0].training, **arrays), number, ids)


def gather(shards: list[Delayed], plan: Delayed, codes: Delayed, spare: int = 0) -> Delayed:
    """A task for one shard that holds every neighbour of these queries."""
    return fold(
        shards, join_shards, lambda shard: task(Shard.candidates, shard, plan, codes, spare)
    )


class _NamedTie(RefusedTie):
    """Its rows are ids already."""

    def describe(self, query: str, name_row: Callable[[int], str]) -> str:
        return super().describe(query, lambda name: printable(str(name)))


class Gathered(Predictor):
    """Answers, as all the rows would, the queries that `rows` were gathered for."""

    def __init__(self, rows: Shard, plan: Plan) -> None:
        super().__init__(plan.overall.stand_in(rows.training), plan.recipe, plan.n_jobs)
        self._ids = rows.ids

    def weigh_parts(self, *arguments: Any, **options: Any) -> None:
        try:
            super().weigh_parts(*arguments, **options)
        except RefusedTie as tie:
            raise _NamedTie(tie.query, self._ids[tie.rows], tie.places, tie.distance) from None
