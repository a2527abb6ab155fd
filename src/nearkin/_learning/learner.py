"""Learn without some rows, choose a blend on them, then learn again from all the rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from nearkin._learning.adjustment import Adjustment
from nearkin._learning.blend import Blend, Judge
from nearkin._learning.examples import Examples, Kind
from nearkin._learning.lesson import Lesson
from nearkin._learning.menu import Menu, SpaceName
from nearkin._learning.rehearsal import (
    Outcomes,
    Split,
    final_spread,
    fold_numbers,
    plan_splits,
    try_rules,
)
from nearkin._predictor import Part, Predictor, Recipe
from nearkin._predictor.recipe import Space
from nearkin._rule import Rule
from nearkin._runtime.arrays import Ints
from nearkin._runtime.blas import one_blas_thread
from nearkin._runtime.threads import count_threads, run_chunks
from nearkin._tuning.every_k import Trial
from nearkin._tuning.textbook import Fitted

Result = TypeVar("Result")

# More rows than this, or than hold this many cells, would add nothing but time.
_MOST_ROWS, _MOST_CELLS = 100_000, 10_000_000
# From this many rows on, the spaces that were tried are kept rather than learned again.
_PLENTY = 12_000


def learn(trial: Trial) -> Fitted:
    """The best blend that the settings allow, with estimates for rows that took no part in it."""
    with one_blas_thread():
        return _Learner(trial).fit()


class _Learner:
    def __init__(self, trial: Trial) -> None:
        self.trial, self.training, self.settings = trial, trial.training, trial.settings
        self.menu = Menu(trial.settings, len(trial.training))
        self.splits, self.folds = plan_splits(trial.folds), fold_numbers(trial.folds)
        self.threads = count_threads(trial.settings.n_jobs)
        self.spaces: dict[tuple[Lesson, SpaceName], Space] = {}

    def fit(self) -> Fitted:
        order = self.trial.folds.order
        relearns = len(order) < _PLENTY or self.trial.folds.splits is not None
        samples = [split.learned_from for split in self.splits]
        if relearns:
            samples.append(order)
        lessons = self._run([partial(self._study, rows) for rows in reversed(samples)])[::-1]
        trend = lessons[0].trend
        searches = {name: self.menu.searches(name, trend) for name in self.menu.spaces}
        neighborhoods = [
            (name, rule) for name in searches for rules in searches[name] for rule in rules
        ]
        judge = Judge(self.trial, self.menu, self.splits, self._rehearse(lessons, searches), trend)
        blend, final = judge.choose(), lessons[-1]
        if not relearns:
            final.trend.refit(self._examples(order))
        recipe = self._recipe(final, neighborhoods, blend)
        predictor = Predictor(self.training, recipe, self.settings.n_jobs)
        held_out = judge.held_out(blend)
        if relearns and self.trial.folds.splits is None and held_out.spread is not None:
            held_out = replace(held_out, spread=final_spread(predictor, held_out.rows))
        return Fitted(predictor, held_out)

    def _run(self, jobs: Sequence[Callable[[int], Result]]) -> list[Result]:
        """Run the jobs side by side; each is told how many threads it may use itself."""
        results: list[Any] = [None] * len(jobs)

        def run(number: int, _: int) -> None:
            results[number] = jobs[number](-(-self.threads // len(jobs)))

        run_chunks(run, len(jobs), 1, self.threads)
        return results

    def _examples(self, rows: Ints) -> Examples:
        training = self.training
        count = min(_MOST_ROWS, _MOST_CELLS // (training.codes.shape[1] + training.outputs))
        return Examples.of(training, rows[: max(count, 2000)], self.folds, _kind(self.trial))

    def _study(self, rows: Ints, threads: int) -> Lesson:
        return Lesson(self._examples(rows))

    def _space(self, lesson: Lesson, name: SpaceName, threads: int) -> Space:
        if name == "named":
            return self.trial.whole.recipe.parts[0].space
        if (lesson, name) not in self.spaces:
            self.spaces[lesson, name] = lesson.space(
                name == "mixed", any(self.menu.strengths), threads
            )
        return self.spaces[lesson, name]

    def _rehearse(
        self, lessons: list[Lesson], searches: dict[SpaceName, list[list[Rule]]]
    ) -> Outcomes:
        """Every neighbourhood's estimates for all the held-out rows."""

        def rehearse(split: Split, lesson: Lesson, name: SpaceName, threads: int) -> Outcomes:
            space, pool, own_rows = self._space(lesson, name, threads), self.training, None
            if self.trial.folds.splits is None:
                own_rows = split.held_out  # other held-out rows may serve as neighbours
            else:
                pool = pool.take(np.sort(split.learned_from))
                space = self.settings.space(pool) if name == "named" else space
            predictor = Predictor(
                pool, Recipe((Part(space, Rule(1)),), self._adjustment(lesson)), threads
            )
            codes = self.training.codes[split.held_out]
            return _join(
                [try_rules(predictor, rules, codes, own_rows) for rules in searches[name]], 0
            )

        pairs = list(zip(self.splits, lessons, strict=False))
        found = self._run([partial(rehearse, *pair, name) for name in searches for pair in pairs])
        return _join(
            [_join(found[i : i + len(pairs)], 1) for i in range(0, len(found), len(pairs))], 0
        )

    def _recipe(
        self, lesson: Lesson, neighborhoods: list[tuple[SpaceName, Rule]], blend: Blend
    ) -> Recipe:
        shares = blend.shares.sum(axis=1)
        used = [i for i in np.argsort(-shares.round(9), kind="stable") if shares[i]]
        names = list(dict.fromkeys(neighborhoods[i][0] for i in used))
        spaces = dict(
            zip(names, self._run([partial(self._space, lesson, n) for n in names]), strict=True)
        )
        parts = []
        for i in used:
            name, rule = neighborhoods[i]
            strength = float(blend.shares[i] @ self.menu.strengths / shares[i])
            parts.append(Part(spaces[name], rule, strength, round(float(shares[i]), 9)))
        return Recipe(tuple(parts), self._adjustment(lesson), blend.pull)

    def _adjustment(self, lesson: Lesson) -> Adjustment | None:
        """Kept even if no part applies it, since intervals scale with the spread around its trend."""
        return lesson.trend.adjustment if any(self.menu.strengths) else None


def _kind(trial: Trial) -> Kind:
    if trial.training.labels is not None:
        return "classes"
    return "rates" if trial.loss.name in ("poisson", "gamma") else "numbers"


def _join(outcomes: list[Outcomes], axis: int) -> Outcomes:
    return Outcomes(*(np.concatenate(arrays, axis) for arrays in zip(*outcomes, strict=True)))
