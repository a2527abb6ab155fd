"""Trying many neighbourhoods on held-out rows, from one search."""

from typing import NamedTuple

import numpy as np

from nearkin._learning.adjustment import Adjustment
from nearkin._learning.examples import Examples
from nearkin._learning.recipe import Placing
from nearkin._rule import Responses, Rule
from nearkin._rule.nearest import pair_with_points
from nearkin._rule.weighing import weigh_batch
from nearkin._runtime.arrays import Floats, Ints
from nearkin._search import Batch, Index, Reach


class Trial(NamedTuple):
    """Held-out rows, and the rows from which they are predicted."""

    pool: Examples
    queries: Floats
    own_rows: Ints | None  # where the queries stand in the pool, if they are in it


def try_rules(
    trial: Trial, space: Placing, adjustment: Adjustment, rules: list[Rule], threads: int
) -> Floats:
    """Predictions of shape (rules, 2, queries, outputs): without the adjustment, and with it."""
    pool = trial.pool
    index = Index(space.points(pool.codes, threads), space.metric, threads, copy=False)
    values = np.hstack([pool.responses, adjustment.expected(pool.codes, threads)])
    responses = Responses(index.groups, values, weight=pool.weights)
    left_out = pair_with_points(trial.own_rows, index.groups)
    rules = [_within(rule, len(pool) - (trial.own_rows is not None)) for rule in rules]
    weightings = [rule.weighting(index.columns) for rule in rules]
    totals = np.empty((len(rules), len(trial.queries), responses.columns))

    def weigh(batch: Batch) -> None:
        for number, rule in enumerate(rules):
            weighed = weigh_batch(
                batch, index.groups, responses, rule, weightings[number], left_out
            )
            totals[number, batch.position] = weighed[0].totals[:, 0]

    # Counting points rather than rows reaches past the ties of duplicates, as kernels need.
    reach = Reach(max(rule.k for rule in rules) + 2, rules[0].tie_tolerance, counts_rows=False)
    index.search(space.points(trial.queries, threads), reach, weigh, threads, responses.columns)
    actual, theirs = np.split(totals[..., :-1] / totals[..., -1:], 2, axis=-1)
    adjusted = adjustment.adjusted(actual, theirs, adjustment.expected(trial.queries, threads))
    return np.stack([actual, adjusted], axis=1)


def _within(rule: Rule, rows: int) -> Rule:
    from dataclasses import replace

    return replace(rule, k=min(rule.k, rows))
