"""A caller's own weights function, as scikit-learn calls it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nearkin._rule import Responses, Rule, Weighed
from nearkin._rule.weighing import ask_weights, weigh_batch
from nearkin._runtime.arrays import Floats, Ints
from nearkin._search import Batch, Groups
from nearkin.errors import NearkinError
from nearkin.estimators._within import list_rows
from nearkin.settings import WEIGHTS, check_choice


def read_weights(weights: Any) -> Any:
    if callable(weights):
        return _Checked(weights)
    if weights is not None:
        check_choice("weights", weights, (*WEIGHTS, "auto"))
    return weights or "uniform"


@dataclass(frozen=True)
class _Checked:
    function: Callable[[Floats], Any]

    def __call__(self, distances: Floats) -> Floats:
        given = ask_weights(self.function, distances)
        weights = np.ones_like(distances) if given is None else given
        if weights.shape != distances.shape:
            return weights
        # As with weights="distance": where some weights are infinite, only those rows count.
        is_infinite = weights == np.inf
        weights = np.where(is_infinite.any(axis=1, keepdims=True), is_infinite, weights)
        if not weights.any(axis=1).all():
            raise NearkinError(
                "All neighbors of some sample is getting zero weights. Please modify 'weights' to "
                "avoid this case if you are using a user-defined function."
            )
        return weights


def weigh_ragged(
    batch: Batch, groups: Groups, responses: Responses, rule: Rule, left_out: Ints, columns: int
) -> Iterator[Weighed]:
    """`weigh_batch` for lists that may hold fewer than k rows.

    A weights function takes a rectangle, so it gets the lists of each length apart.
    """
    if not callable(rule.weights):
        yield weigh_batch(batch, groups, responses, rule, rule.weighting(columns), left_out)[0]
        return
    position, lists = batch
    own_rows = left_out[position, 0] if len(left_out) else np.full(len(position), -1)
    members = list_rows(lists, groups, own_rows, np.full(len(position), np.inf), 0.0)
    rows = np.minimum(members.stop - members.start, rule.k)
    for count in np.unique(rows).tolist():
        same = rows == count
        part = Batch(position[same], lists._replace(start=lists.start[same], stop=lists.stop[same]))
        own = replace(rule, k=count) if count else replace(rule, weights="uniform")
        yield weigh_batch(part, groups, responses, own, own.weighting(columns), left_out)[0]
