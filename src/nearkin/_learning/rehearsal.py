"""Which rows are kept from learning, and how each candidate neighbourhood predicts them."""

from typing import NamedTuple

import numpy as np

from nearkin._predictor import Part, Predictor
from nearkin._predictor.tally import Tally
from nearkin._rule import Rule, Weighed
from nearkin._runtime.arrays import Floats, Ints
from nearkin._tuning.folds import Folds

# Learning is repeated until this many rows are held out, which pins a 90% interval to about 1%.
_ENOUGH_ROWS, _MOST_ROWS = 1200, 8000
_QUARTERS, _MOST_SPLITS = 4, 5


class Split(NamedTuple):
    """Both are in the canonical order."""

    learned_from: Ints
    held_out: Ints


def plan_splits(folds: Folds) -> list[Split]:
    order = folds.order
    if folds.splits is None:
        size = min(-(-len(order) // _QUARTERS), max(len(order) // 8, 2500), _MOST_ROWS)
        parts = [
            slice(start, start + size) for start in range(0, min(len(order), _ENOUGH_ROWS), size)
        ]
        return [Split(np.delete(order, part), order[part]) for part in parts]
    splits: list[Split] = []
    usable, wanted = np.ones(len(order), bool), np.zeros(len(order), bool)
    # Last first, since in time order those have the most to learn from. Small folds are joined.
    for remaining, (train, test) in reversed(list(enumerate(folds.splits))):
        if usable[train].any():
            usable &= np.bincount(train, minlength=len(order)) > 0
            wanted[test] = True
        if 8 * wanted.sum() >= len(order) or not remaining:
            splits.append(Split(order[usable[order]], order[wanted[order]][:_MOST_ROWS]))
            usable[:], wanted[:] = True, False
            held = sum(len(split.held_out) for split in splits)
            if len(splits) == _MOST_SPLITS or (held >= _ENOUGH_ROWS and len(splits) > 1):
                break
    return splits


def fold_numbers(folds: Folds) -> Ints:
    """For each row, a number that it shares with the rows that it is held out with."""
    numbers = np.zeros(len(folds.order), np.int64)
    for number, (_, test) in enumerate(folds.splits or ()):
        numbers[test] = 1 + number % _MOST_SPLITS
    return numbers


class Outcomes(NamedTuple):
    """What each of some rules gave for held-out rows."""

    plain: Floats  # (rules, rows, outputs)
    adjusted: Floats
    spread: Floats  # (rules, rows); zero for classes


def try_rules(
    predictor: Predictor, rules: list[Rule], codes: Floats, own_rows: Ints | None
) -> Outcomes:
    """Apply all the rules to one search, in the space of the predictor's only part."""
    training, adjustment = predictor.training, predictor.recipe.adjustment
    rules = [rule.for_own_queries(len(training) - (own_rows is not None)) for rule in rules]
    searched = max(rules, key=lambda rule: rule.reach().k)
    weightings = [rule.weighting(codes.shape[1]) for rule in rules]
    plain, trend = np.empty((2, len(rules), len(codes), training.outputs))
    spread, with_spread = np.zeros(plain.shape[:2]), training.labels is None

    def record(first: Weighed, tally: Tally) -> None:
        for number, (rule, weighting) in enumerate(zip(rules, weightings, strict=True)):
            weighed = first if rule is searched else first.under(rule, weighting)
            at, totals = (number, first.position), weighed.totals[:, 0]
            plain[at] = tally.mean(totals)
            if adjustment:
                trend[at] = tally.trend(totals)
            if with_spread:
                spread[at] = tally.spread(totals)

    predictor.weigh(
        Part(predictor.recipe.parts[0].space, searched), codes, record, own_rows, with_spread
    )
    adjusted = (
        adjustment.adjusted(plain, trend, adjustment.expected(codes)) if adjustment else plain
    )
    return Outcomes(plain, adjusted, spread)


def final_spread(predictor: Predictor, rows: Ints) -> Floats | None:
    """The spread as new rows will see it: smaller, since the trend has now seen every neighbour."""
    return (
        predictor.leaving_one_out()
        .estimate(predictor.training.codes[rows], rows, with_spread=True)
        .spread
    )
