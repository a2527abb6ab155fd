"""Learn without some rows, choose a blend on them, then learn again from all the rows."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from nearkin._learning.adjustment import Adjustment
from nearkin._learning.blend import choose_shares
from nearkin._learning.examples import Examples, Kind, relative, root_mean_square
from nearkin._learning.lesson import Lesson, repeatable_algebra
from nearkin._learning.menu import Menu, SpaceName
from nearkin._learning.rehearsal import Outcomes, Split, fold_numbers, plan_splits, try_rules
from nearkin._predictor import Part, Predictor, Recipe
from nearkin._predictor.recipe import Space
from nearkin._rule import Rule
from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._runtime.threads import count_threads, run_chunks
from nearkin._tuning.calibration import HeldOut
from nearkin._tuning.every_k import Trial
from nearkin._tuning.textbook import Fitted, choose_pull

Result = TypeVar("Result")

# More rows than this, or than hold this many cells, would add nothing but time.
_MOST_ROWS, _MOST_CELLS = 100_000, 10_000_000
# From this many rows on, the spaces that were tried are kept rather than learned again.
_PLENTY = 12_000


class _Blend(NamedTuple):
    shares: Floats  # (neighbourhoods, strengths)
    pull: float


def learn(trial: Trial) -> Fitted:
    """The best blend that the settings allow, with estimates for rows that took no part in it."""
    with repeatable_algebra():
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
        samples = [split.learned_from for split in self.splits] + [order] * relearns
        lessons = self._run([partial(self._study, rows) for rows in reversed(samples)])[::-1]
        # Judged on the first lesson alone, which has not seen the first held-out rows.
        searches = {
            name: self.menu.searches(name, lessons[0].signal()) for name in self.menu.spaces
        }
        neighborhoods = [
            (name, rule) for name in searches for rules in searches[name] for rule in rules
        ]
        judge = _Judge(self.trial, self.menu, self.splits, self._rehearse(lessons, searches))
        blend, final = judge.choose(slice(None)), lessons[-1]
        if not relearns:
            final.refit(self._examples(order))
        recipe = self._recipe(final, neighborhoods, blend)
        return Fitted(Predictor(self.training, recipe, self.settings.n_jobs), judge.held_out(blend))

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
        self, lesson: Lesson, neighborhoods: list[tuple[SpaceName, Rule]], blend: _Blend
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
        return lesson.adjustment if any(self.menu.strengths) else None


def _kind(trial: Trial) -> Kind:
    if trial.training.labels is not None:
        return "classes"
    return "rates" if trial.loss.name in ("poisson", "gamma") else "numbers"


def _join(outcomes: list[Outcomes], axis: int) -> Outcomes:
    return Outcomes(*(np.concatenate(arrays, axis) for arrays in zip(*outcomes, strict=True)))


class _Judge:
    """Chooses blends by the held-out rows."""

    def __init__(self, trial: Trial, menu: Menu, splits: list[Split], outcomes: Outcomes) -> None:
        self.trial, self.menu, self.spread = trial, menu, outcomes.spread
        self.rows = np.concatenate([split.held_out for split in splits])
        both = outcomes.plain, outcomes.adjusted
        self.estimates = np.stack([both[int(strength)] for strength in menu.strengths], axis=1)
        training = trial.training
        means = [training.take(split.learned_from[:_MOST_ROWS]).mean for split in splits]
        self.constant = np.repeat(means, [len(split.held_out) for split in splits], axis=0)
        errors = self.estimates - training.observed(self.rows)
        errors /= root_mean_square(errors.ravel())
        self.errors = errors * np.sqrt(self._precision())[:, None]

    def _precision(self) -> Floats:
        """Row weights under which squared error is close to the loss."""
        weights = relative(self.trial.loss.weights()[self.rows])
        power = {"poisson": 1, "gamma": 2}.get(self.trial.loss.name)
        if power is None:
            return weights
        typical = (self.estimates.mean(axis=(0, 1, 3)) + self.constant.mean() / 10).clip(1e-300)
        return weights * (typical.min() / typical) ** power

    def choose(self, among: Array | slice) -> _Blend:
        count, strengths = self.estimates.shape[:2]
        errors = self.errors[:, :, among].reshape(count * strengths, -1)
        shares = choose_shares(errors, np.arange(len(errors)) // strengths, self.menu.most_parts)
        blend = _Blend(shares.reshape(count, strengths), 0.0)
        settings = self.trial.settings
        if settings.k is None if settings.shrink is None else settings.shrink:
            so_far = HeldOut(self.rows[among], self._estimate(blend, among), None, "")
            return blend._replace(pull=choose_pull(self.trial, so_far, self.constant[among], 1))
        return blend

    def _estimate(self, blend: _Blend, among: Array | slice) -> Floats:
        mean = np.tensordot(blend.shares, self.estimates[:, :, among], 2)
        return mean + blend.pull * (self.constant[among] - mean)

    def held_out(self, final: _Blend) -> HeldOut:
        """Each fifth of the rows is estimated by the blend that the others choose."""
        mean, fifth = np.empty(self.constant.shape), np.arange(len(self.rows)) % 5
        for number in range(min(5, len(self.rows))):
            mean[fifth == number] = self._estimate(self.choose(fifth != number), fifth == number)
        # Intervals will be scaled by the final blend's spread, so they are calibrated on it too.
        spread = (
            final.shares.sum(axis=1) @ self.spread if self.trial.training.labels is None else None
        )
        return HeldOut(self.rows, mean, spread, _describe(self.trial))


def _describe(trial: Trial) -> str:
    kept = "kept from all learning"
    return kept if trial.folds.splits is None else f"{trial.folds.name}, {kept}"
