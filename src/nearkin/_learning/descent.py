"""Learning a space by gradient descent on the error of soft, leave-one-out neighbourhoods."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nearkin._kernels.curves import MOST_AXES
from nearkin._kernels.learning import Cloud, Design, Slopes, add_slopes
from nearkin._learning.adjustment import Adjustment
from nearkin._learning.examples import Examples, root_mean_square
from nearkin._learning.inputs import KNOTS, Inputs
from nearkin._learning.space import Space
from nearkin._learning.splines import Spline, product, transposed_product
from nearkin._rule import nearest_k
from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._search import Index

# Each round finds the candidate neighbours of some rows anew, then takes steps on batches of them.
_CANDIDATES, _STEPS_PER_ROUND, _BATCHES_PER_ROUND = 48, 12, 6
# Every step moves all the rows that may be neighbours, so their cells are limited.
_CELLS, _LEAST_ROWS = 400_000, 8_000


class Parameters(NamedTuple):
    """All start at zero, and all but `mixing` and `trust` are logarithms of factors."""

    scale: Floats
    weights: Floats  # of the numbers, then of the categories
    stretch: Floats  # of each step between a number's slots
    mixing: Floats  # added to the map from numbers to axes
    trust: Floats  # added to how much of the neighbours' mean target is believed


class Adam:
    """Kingma and Ba's steps, with short memories and a rate that falls to zero."""

    def __init__(self, values: Parameters, rates: tuple[float, ...], steps: int) -> None:
        self.values, self.rates, self.steps, self.taken = values, rates, steps, 0
        self.moments = [(np.zeros_like(value), np.zeros_like(value)) for value in values]

    def step(self, slopes: Parameters) -> None:
        self.taken += 1
        pace = min(1.0, 2 * (1 - self.taken / (self.steps + 1))) / (1 - 0.7**self.taken)
        for value, slope, rate, (mean, square) in zip(
            self.values, slopes, self.rates, self.moments, strict=True
        ):
            if rate and value.size:
                mean += 0.3 * (slope - mean)
                square += 0.05 * (slope**2 - square)
                variance = square / (1 - 0.95**self.taken)
                # The shared term holds back parameters whose slopes are faint, and mostly noise.
                size = np.sqrt(variance) + 0.8 * np.sqrt(variance.mean()) + 1e-12
                value -= rate * pace * mean / size


def learn_space(
    examples: Examples, inputs: Inputs, mixed: bool, trend: Adjustment | None, threads: int
) -> Space:
    """A space in which near rows have like responses, or like departures from `trend`.

    A mixed space is Euclidean, after stretching each column and a linear map. The other is
    Manhattan with a weight for each column.
    """
    if not mixed:
        inputs = inputs._replace(numbers=inputs.numbers[:MOST_AXES])
    examples = examples.first(max(_CELLS // len(inputs.numbers), _LEAST_ROWS))
    layout = _Layout(examples, inputs, mixed, trend)
    rounds, size = (3, 256) if len(examples) < 5000 else (4, 512)
    size = min(size, len(examples))
    # Many small changes to the map add up, so it moves more slowly the larger it is.
    mixing_rate = 0.04 * min(1.0, np.sqrt(20 / len(inputs.numbers)))
    rates = 0.25, 0.25, 0.125 * mixed, mixing_rate * mixed, 0.075
    adam = Adam(layout.parameters, rates, rounds * _STEPS_PER_ROUND)
    count = min(size * _BATCHES_PER_ROUND, len(examples))
    for number in range(rounds if len(examples) > 1 else 0):
        rows = np.arange(number * count, (number + 1) * count) % len(examples)
        candidates = layout.find_candidates(rows, threads)
        for step in range(_STEPS_PER_ROUND):
            batch = np.arange(step * size, (step + 1) * size) % count
            adam.step(layout.differentiate(rows[batch], candidates[batch]))
    return layout.space()


class _Layout:
    """The rows' points as a function of the parameters."""

    def __init__(
        self, examples: Examples, inputs: Inputs, mixed: bool, trend: Adjustment | None
    ) -> None:
        self.examples, self.inputs, self.mixed = examples, inputs, mixed
        self.residual = trend is not None
        center = trend.expected(examples.codes) if trend else examples.mean()
        targets = (examples.responses - center) / examples.spread()
        self.targets = np.ascontiguousarray(targets / root_mean_square(targets.ravel()))
        count = len(inputs.numbers)
        self.steps = np.zeros((count, KNOTS))
        slot = np.empty((len(examples), count, 2), np.uint32)
        value = np.empty(slot.shape)
        for i, number in enumerate(inputs.numbers):
            self.steps[i, : len(number.steps)] = number.steps
            slot[:, i], value[:, i] = number.ruler.place(examples.codes)
            slot[:, i] += i * (KNOTS + 1)
        self.design = Design(slot.reshape(-1, 2), value.reshape(-1, 2))
        self.first_weights = self._guess_weights()
        axes = min(count, MOST_AXES)
        shapes: tuple = 1, len(self.first_weights), self.steps.shape, (count, axes), 1
        self.parameters = Parameters(*map(np.zeros, shapes))
        self.first_map = np.eye(count)
        if count > axes:
            numbers = self._numbers()
            self.first_map = np.linalg.eigh(np.cov(numbers.T))[1][:, ::-1][:, :axes]
        self.points = np.empty((len(examples), axes + len(inputs.categories)), np.float32)
        # So far apart that the gap between two levels is always capped.
        self.points[:, axes:] = examples.codes[:, inputs.categories] * 1024

    def _guess_weights(self) -> Floats:
        promise = np.append([n.promise for n in self.inputs.numbers], self.inputs.category_promise)
        weights = np.sqrt(promise + 1e-12)
        size = np.sqrt(weights @ weights)
        return weights * (6 / size if self.mixed else 8 / np.sqrt(size * weights.sum()))

    def _weights(self) -> Floats:
        return self.first_weights * np.exp(self.parameters.scale + self.parameters.weights)

    def _steps(self) -> Floats:
        return (
            self.steps * np.exp(self.parameters.stretch) * self._weights()[: len(self.steps), None]
        )

    def _heights(self) -> Floats:
        heights = np.zeros((len(self.steps), KNOTS + 1))
        np.cumsum(self._steps(), axis=1, out=heights[:, 1:])
        return heights

    def _numbers(self) -> Array:
        numbers = product(self.design, self._heights().reshape(-1, 1))
        return numbers.reshape(-1, len(self.steps)).astype(np.float32)

    def space(self) -> Space:
        mapping, heights = self.first_map + self.parameters.mixing, self._heights()
        rulers = [number.ruler for number in self.inputs.numbers]
        table = np.vstack(
            [np.outer(heights[i, : r.slots], mapping[i]) for i, r in enumerate(rulers)]
        )
        placement = Spline(tuple((ruler,) for ruler in rulers), table)
        weights = self._weights()[len(rulers) :]
        return Space(2.0 if self.mixed else 1.0, placement, self.inputs.categories, weights)

    def find_candidates(self, rows: Ints, threads: int) -> Ints:
        space = self.space()
        points = space.points(self.examples.codes, threads)
        folds, metric = self.examples.folds, replace(space.metric, placing=None)
        if not np.ptp(folds):
            index = Index(points, metric, threads, copy=False)
            count = min(_CANDIDATES, len(points) - 1)
            return nearest_k(index, points[rows], count, rows, threads)[1]
        count = min(_CANDIDATES, len(folds) - np.bincount(folds).max())
        candidates = np.empty((len(rows), count), np.int64)
        for fold in np.unique(folds[rows]):
            others, inside = np.flatnonzero(folds != fold), folds[rows] == fold
            index = Index(points[others], metric, threads, copy=False)
            _, nearest = nearest_k(index, points[rows[inside]], count, None, threads)
            candidates[inside] = others[nearest]
        return candidates

    def differentiate(self, rows: Ints, candidates: Ints) -> Parameters:
        count, axes = self.parameters.mixing.shape
        numbers, weights = self._numbers(), self._weights()
        mapping = (self.first_map + self.parameters.mixing).astype(np.float32)
        self.points[:, :axes] = numbers @ mapping if self.mixed else numbers
        cap = np.append(np.full(axes, np.inf), weights[count:]).astype(np.float32)
        cloud = Cloud(self.points, cap, self.targets, self.examples.weights, self.mixed)
        scratch = map(np.empty, (candidates.shape[1], candidates.shape[1], self.targets.shape[1]))
        slopes = Slopes(np.zeros_like(self.points), np.zeros_like(cap), np.zeros(1), *scratch)
        trust = min(max(0.7 + self.parameters.trust[0], 0.2), 1.2) if self.residual else 1.0
        add_slopes(cloud, trust, rows, candidates, slopes)

        by_number, by_mixing = slopes.points[:, :axes], self.parameters.mixing
        if self.mixed:
            by_number, by_mixing = by_number @ mapping.T, numbers.T @ by_number
        by_number = by_number.astype(np.float64).reshape(-1, 1)
        by_height = transposed_product(self.design, by_number, count * (KNOTS + 1)).reshape(
            count, -1
        )
        # A step raises every slot after it.
        by_stretch = np.cumsum(by_height[:, :0:-1], axis=1)[:, ::-1] * self._steps()
        by_weight = np.append(by_stretch.sum(axis=1), slopes.cap[axes:] * weights[count:])
        return Parameters(
            by_weight.sum(keepdims=True), by_weight, by_stretch, by_mixing, slopes.trust
        )
