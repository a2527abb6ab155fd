"""The hot loops of learning: products with a sparse design, and the gradient of a soft neighbourhood."""

import math
from typing import NamedTuple

from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._runtime.jit import helper, kernel

# Neighbours with less weight than this hardly move the gradient, and most have less.
_NEGLIGIBLE_WEIGHT = 1e-3


class Design(NamedTuple):
    """A sparse matrix whose row i holds `value[i]` in the columns `slot[i]`, which ascend."""

    slot: Ints  # uint32
    value: Floats


@kernel
def multiply(design: Design, table: Floats, out: Floats) -> None:
    """Add `design @ table` to `out`. Unlike BLAS, a row gets the same bits in any batch."""
    slot, value = design
    for row in range(len(slot)):
        if out.shape[1] <= 2:
            for output in range(out.shape[1]):
                total = out[row, output]
                for entry in range(slot.shape[1]):
                    total += value[row, entry] * table[slot[row, entry], output]
                out[row, output] = total
            continue
        for entry in range(slot.shape[1]):
            factor, source = value[row, entry], slot[row, entry]
            for output in range(out.shape[1]):
                out[row, output] += factor * table[source, output]


@kernel
def multiply_transposed(design: Design, rows: Floats, out: Floats) -> None:
    """Add `rows.T @ design` to `out`."""
    slot, value = design
    for row in range(len(slot)):
        for output in range(len(out)):
            factor = rows[row, output]
            for entry in range(slot.shape[1]):
                out[output, slot[row, entry]] += factor * value[row, entry]


@kernel
def add_lower_gram(design: Design, weights: Floats, out: Floats) -> None:
    """Add the lower triangle of `design.T @ diag(weights) @ design` to `out`."""
    for row in range(len(weights)):
        slot, value = design.slot[row], design.value[row]
        for first in range(len(slot)):
            factor, target = value[first] * weights[row], out[slot[first]]
            if factor != 0.0:
                for second in range(first + 1):
                    target[slot[second]] += factor * value[second]


class Cloud(NamedTuple):
    """Rows as points. An axis's gap is `min(abs(difference), cap)`, so a cap weighs a category."""

    points: Array  # float32
    cap: Array  # float32
    targets: Floats
    weights: Floats
    euclidean: bool


class Slopes(NamedTuple):
    """The loss's derivatives, and room for one row's work."""

    points: Array  # float32
    cap: Array  # float32
    trust: Floats  # one number
    distance: Floats  # one per candidate
    weight: Floats  # one per candidate
    mean: Floats  # one per target


@helper
def _weigh_candidates(cloud: Cloud, row: int, candidates: Ints, slopes: Slopes) -> None:
    points, cap, nearest = cloud.points, cloud.cap, math.inf
    for i in range(len(candidates)):
        other, total = candidates[i], 0.0
        for axis in range(len(cap)):
            gap = min(abs(points[row, axis] - points[other, axis]), cap[axis])
            total += gap * gap if cloud.euclidean else gap
        # The small term keeps the root differentiable between identical rows.
        slopes.distance[i] = math.sqrt(total + 1e-6) if cloud.euclidean else total
        nearest = min(nearest, slopes.distance[i])
    total = 0.0
    for i in range(len(candidates)):
        slopes.weight[i] = math.exp(nearest - slopes.distance[i]) * cloud.weights[candidates[i]]
        total += slopes.weight[i]
    for i in range(len(candidates)):
        slopes.weight[i] /= total


@helper
def _add_pair_slopes(cloud: Cloud, row: int, other: int, slope: float, slopes: Slopes) -> None:
    for axis in range(len(cloud.cap)):
        difference, cap = cloud.points[row, axis] - cloud.points[other, axis], cloud.cap[axis]
        if abs(difference) > cap:
            slopes.cap[axis] += slope * cap if cloud.euclidean else slope
            continue
        sign = (difference > 0) - (difference < 0)
        push = slope * difference if cloud.euclidean else slope * sign
        slopes.points[row, axis] += push
        slopes.points[other, axis] -= push


@kernel
def add_slopes(cloud: Cloud, trust: float, rows: Ints, candidates: Ints, slopes: Slopes) -> None:
    """Differentiate half the squared error of predicting `rows` from their candidates.

    The prediction is `trust` times the mean of their targets, weighted by exp(-distance).
    """
    targets, mean = cloud.targets, slopes.mean
    for position in range(len(rows)):
        row, others = rows[position], candidates[position]
        _weigh_candidates(cloud, row, others, slopes)
        for target in range(len(mean)):
            total = 0.0
            for i in range(len(others)):
                total += slopes.weight[i] * targets[others[i], target]
            mean[target] = total
            slopes.trust[0] += cloud.weights[row] * (trust * total - targets[row, target]) * total
        for i in range(len(others)):
            if slopes.weight[i] < _NEGLIGIBLE_WEIGHT:
                continue
            slope = 0.0
            for target in range(len(mean)):
                error = trust * mean[target] - targets[row, target]
                slope += error * (mean[target] - targets[others[i], target])
            slope *= trust * slopes.weight[i] * cloud.weights[row]
            if cloud.euclidean:
                slope /= slopes.distance[i]
            _add_pair_slopes(cloud, row, others[i], slope, slopes)
