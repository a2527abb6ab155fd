"""A recipe applied to training rows."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nearkin._predictor.recipe import Part, Recipe, Space
from nearkin._predictor.scaled import ScaledSpace
from nearkin._predictor.tally import Tally
from nearkin._predictor.training import Training
from nearkin._rule import Vote, Weighed, weigh_neighborhoods
from nearkin._rule.nearest import Searchable, nearest_k
from nearkin._rule.quantiles import Quantiles
from nearkin._rule.single import SingleNearest, SingleWeighing
from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._runtime.threads import count_threads
from nearkin._search import Index
from nearkin.settings import check_k

_ALL = slice(None)
_CELLS_WORTH_THREADS = 10_000


class Estimates(NamedTuple):
    mean: Floats  # (queries, outputs): numbers, rates or probabilities
    nearest: Floats | None = None  # the distance to the first part's nearest row
    spread: Floats | None = None  # how much the neighbours' responses disagree


class Placed(NamedTuple):
    """A space, with the training rows indexed in it."""

    space: Any
    searched: Searchable
    tallies: dict[bool, Tally]  # by whether they measure the spread


class Predictor:
    """`index`, if given, is searched as it is with the queries as they come, for every part."""

    def __init__(
        self,
        training: Training,
        recipe: Recipe,
        n_jobs: int | None = None,
        index: Searchable | None = None,
    ) -> None:
        self.training, self.recipe, self.n_jobs = training, recipe, n_jobs
        self._placed: dict[Space, Placed] = {}
        if index is not None:
            self._placed = {part.space: Placed(None, index, {}) for part in recipe.parts}
        self._expected: Floats | None = None
        # Quick paths that no thread is using: by a part and the width of its totals, or for `nearest`.
        self._idle: dict[tuple[Part, int] | None, list[Any]] = {}
        self._last_k = 0

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_idle": {}}

    def expected(self) -> Floats | None:
        """The adjustment's trend at each training row."""
        if self._expected is None and self.recipe.adjustment is not None:
            self._expected = self.recipe.adjustment.expected(
                self.training.codes, count_threads(self.n_jobs)
            )
        return self._expected

    def place(self, space: Space, codes: Any = None) -> tuple[Placed, Any]:
        """The index of a part's space, built on first use, and these queries as its points."""
        placed = self._placed.get(space)
        current: Any = placed.space if placed else space
        is_scaled = isinstance(current, ScaledSpace)
        if is_scaled and current.blanks is None and codes is not None and _has_blank(codes):
            placed, current = None, current.allowing_blanks(self.training.codes)
        if placed is None:
            rows, metric = current.for_index(self.training.codes)
            index = Index(rows, metric, self.n_jobs, copy=False)
            placed = self._placed[space] = Placed(current, index, {})
        if codes is None or current is None:
            return placed, codes
        threads = count_threads(self.n_jobs) if codes.size > _CELLS_WORTH_THREADS else 1
        return placed, current.points(codes, threads, as_queries=True)

    def tally(self, placed: Placed, with_spread: bool = False) -> Tally:
        if with_spread not in placed.tallies:
            groups, others = placed.searched.groups, list(self._placed.values())
            known = [each.tallies[with_spread] for each in others if with_spread in each.tallies]
            placed.tallies[with_spread] = (
                known[0].regrouped(groups)
                if known
                else Tally(self.training, groups, self.expected(), with_spread)
            )
        return placed.tallies[with_spread]

    def weigh(
        self,
        part: Part,
        codes: Any,
        consume: Callable[[Weighed, Tally], object],
        own_rows: Ints | None = None,
        with_spread: bool = False,
        every_k: Ints | None = None,
        is_kept: bool = True,
    ) -> None:
        """Call `consume`, from any thread, with each batch of one part's neighbourhoods.

        Unless the batch `is_kept` after that call, its arrays may be used again.
        """
        self.weigh_parts(
            [part],
            codes,
            lambda _, *batch: consume(*batch),
            own_rows,
            with_spread,
            every_k,
            is_kept,
        )

    def weigh_parts(
        self,
        parts: list[Part],
        codes: Any,
        consume: Callable[[Part, Weighed, Tally], object],
        own_rows: Ints | None = None,
        with_spread: bool = False,
        every_k: Ints | None = None,
        is_kept: bool = True,
    ) -> None:
        """`weigh` for parts that one search can serve. Each query meets them in their order."""
        placed, points = self.place(parts[0].space, codes)
        tally = self.tally(placed, with_spread)
        dimensions = (codes if isinstance(placed.space, ScaledSpace) else points).shape[1]
        if codes.shape[0] > 1:
            self._idle.clear()  # they would keep an index that this search may replace
        elif codes.shape[0] and own_rows is None and not is_kept:
            while self._weigh_single(parts[0], placed.searched, tally, points, dimensions, consume):
                if not (parts := parts[1:]):
                    return

        def consume_all(batches: list[Weighed]) -> None:
            for part, weighed in zip(parts, batches, strict=True):
                consume(part, weighed, tally)

        weigh_neighborhoods(
            placed.searched, points, tally.responses, [part.rule for part in parts], consume_all,
            every_k=every_k, own_rows=own_rows, n_jobs=self.n_jobs,
            dimensions=dimensions if placed.space else None,
        )  # fmt: skip

    def _weigh_single(
        self,
        part: Part,
        index: Any,
        tally: Tally,
        point: Floats,
        dimensions: int,
        consume: Callable[[Part, Weighed, Tally], object],
    ) -> bool:
        if not _suits_single(index) or callable(part.rule.weights):
            return False
        idle = self._idle.setdefault((part, tally.responses.columns), [])
        single = _take_unspent(idle, index)
        if single is None or single.responses is not tally.responses:
            check_k(part.rule.k if part.rule.radius == np.inf else 1, index.rows)
            single = SingleWeighing(
                index, tally.responses, part.rule, dimensions, point, count_threads(self.n_jobs)
            )
        if weighed := single.weigh(point):
            consume(part, weighed, tally)
        idle.append(single)
        return weighed is not None

    def nearest(self, codes: Any, k: int, own_rows: Ints | None = None) -> tuple[Floats, Ints]:
        """`nearest_k` in the first part's space."""
        placed, points = self.place(self.recipe.parts[0].space, codes)
        index: Any = placed.searched
        check_k(k, index.rows, own_rows is not None)
        # Only a k that is asked for twice running is worth the arrays.
        is_repeated, self._last_k = k == self._last_k, k
        if is_repeated and points.shape[0] == 1 and own_rows is None and _suits_single(index):
            idle = self._idle.setdefault(None, [])
            single = _take_unspent(idle, index)
            if single is None or single.k != k:
                single = SingleNearest(index, int(k), points, count_threads(self.n_jobs))
            found = single.find(points)
            idle.append(single)
            if found:
                return found
        elif points.shape[0] > 1:
            self._idle.clear()
        return nearest_k(index, points, k, own_rows, self.n_jobs)

    def estimate(
        self,
        codes: Any,
        own_rows: Ints | None = None,
        with_nearest: bool = False,
        with_spread: bool = False,
    ) -> Estimates:
        """Estimates for C-contiguous coded rows; row i leaves out training row `own_rows[i]`."""
        recipe, count = self.recipe, codes.shape[0]
        mean = np.zeros((count, self.training.outputs))
        nearest = np.zeros(count) if with_nearest else None
        spread = np.zeros(count) if with_spread else None
        trend = (
            recipe.adjustment.expected(codes, count_threads(self.n_jobs))
            if recipe.adjustment
            else None
        )

        def add(part: Part, weighed: Weighed, tally: Tally) -> None:
            rows, totals = weighed.position if count > 1 else _ALL, weighed.totals[:, 0]
            actual = tally.mean(totals)
            if part.strength and recipe.adjustment and trend is not None:
                adjusted = recipe.adjustment.adjusted(actual, tally.trend(totals), trend[rows])
                actual = actual + part.strength * (adjusted - actual)
            mean[rows] = actual if len(recipe.parts) == 1 else mean[rows] + part.share * actual
            if nearest is not None and part is recipe.parts[0]:
                nearest[rows] = weighed.nearest_distance()
            if spread is not None:
                spread[rows] += part.share * tally.spread(totals)

        for parts in recipe.searches:
            self.weigh_parts(parts, codes, add, own_rows, with_spread, is_kept=False)
        if recipe.pull:
            mean = (1.0 - recipe.pull) * mean + recipe.pull * self.training.mean
        return Estimates(mean, nearest, spread)

    def winners(
        self, codes: Any, probabilities: Floats, votes: list[Vote], own_rows: Ints | None = None
    ) -> Ints:
        """Each target's predicted class, given the estimates of these rows: shape (rows, targets)."""

        def nearest(rows: Ints, outputs: slice) -> Floats:
            distances = np.empty((len(rows), self.training.outputs))

            def write(weighed: Weighed, tally: Tally) -> None:
                distances[weighed.position] = weighed.nearest_by_class()[:, tally.actual]

            self.weigh(
                self.recipe.parts[0],
                codes[rows],
                write,
                None if own_rows is None else own_rows[rows],
            )
            return distances[:, outputs]

        winners = np.empty((len(probabilities), len(votes)), np.int64)
        for target, (vote, outputs) in enumerate(
            zip(votes, self.training.class_slices, strict=True)
        ):
            winners[:, target] = vote.winners(
                probabilities[:, outputs],
                lambda rows, outputs=outputs: nearest(rows, outputs),  # type: ignore[misc]
                lambda rows: dense(codes[rows]),
                np.arange(len(probabilities)),
            )
        return winners

    def quantiles(self, codes: Floats, levels: Floats) -> Floats:
        """Weighted quantiles of the responses, or class numbers, in the first part's neighbourhood.

        Responses are not adjusted one by one, so the whole set is moved by what the adjustment,
        the blend and the pull did to the mean.
        """
        training, part = self.training, self.recipe.parts[0]
        values = (
            training.observed() if training.labels is None else training.labels.astype(np.float64)
        )
        quantiles = Quantiles(
            self.place(part.space, codes)[0].searched.groups, values[:, 0], training.mass
        )
        found, plain = np.empty((len(codes), len(levels))), np.empty((len(codes), training.outputs))

        def write(weighed: Weighed, tally: Tally) -> None:
            found[weighed.position] = quantiles.of(weighed, levels, part.rule.tie_tolerance)
            plain[weighed.position] = tally.mean(weighed.totals[:, 0])

        self.weigh(part, codes, write)
        if training.labels is not None or self.recipe.adjustment is None:
            return found
        mean = self.estimate(codes).mean
        if not training.is_never_negative:
            return found + (mean - plain)
        return np.where(
            plain > 0, found * (np.maximum(mean, 0.0) / np.where(plain > 0, plain, 1.0)), found
        )

    def with_recipe(self, recipe: Recipe) -> "Predictor":
        """A predictor that shares this one's indexes, where its spaces are the same."""
        other = Predictor(self.training, recipe, self.n_jobs)
        is_same = recipe.adjustment is self.recipe.adjustment
        for space in {part.space for part in recipe.parts} & self._placed.keys():
            other._placed[space] = (
                self._placed[space] if is_same else self._placed[space]._replace(tallies={})
            )
        return other

    def leaving_one_out(self) -> "Predictor":
        """For training rows as queries: k leaves room to omit one, and ties are never refused."""
        return self.with_recipe(self.recipe.for_own_queries(len(self.training) - 1))

    def with_rule(self, **changes: Any) -> "Predictor":
        """A one-part predictor with some of its rule's settings changed."""
        (part,) = self.recipe.parts
        return self.with_recipe(
            replace(self.recipe, parts=(replace(part, rule=replace(part.rule, **changes)),))
        )


def _suits_single(index: Searchable) -> bool:
    """Whether earlier queries show that the quick path may be worth setting up.

    It goes round `search`, so it cannot serve a subclass that checks the queries there.
    """
    return type(index) is Index and bool(index.planner.asked)


def _take_unspent(idle: list[Any], index: Index) -> Any:
    try:
        single = idle.pop()
    except IndexError:
        return None
    return single if single.search.uses > 0 and single.search.index is index else None


def _has_blank(codes: Floats) -> bool:
    # For a few numbers, Python's sum beats the cost of calling NumPy.
    return math.isnan(sum(codes.ravel().tolist()) if codes.size < 64 else codes.min())


def dense(rows: Any) -> Array:
    return rows if isinstance(rows, np.ndarray) else rows.toarray()
