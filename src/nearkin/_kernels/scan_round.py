"""Rounding rows to the scan's grid of 16-bit integers."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from nearkin._kernels import simd
from nearkin._kernels.casts import uint32
from nearkin._kernels.distance import MANHATTAN
from nearkin._kernels.vector import Vector
from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._runtime.jit import helper, kernel

# Twice this length, squared, still fits an int32.
LONGEST = 23_000.0
ROTATIONS = (8, 32)


class Grid(NamedTuple):
    """Rounding is of `(value - center) * factor`. A category has a place for each of its levels."""

    center: Floats
    factor: Floats
    place: Ints  # int64: each column's first place, and the end; empty where all are numbers
    order: Ints  # uint32: the places, most varied first; empty to leave them as they come
    rotated: int = (
        0  # Euclidean only: one of ROTATIONS, if runs of so many numbers are rotated first
    )


class Rounded(NamedTuple):
    pairs: Ints  # int32 (rows, pairs): two int16 coordinates each
    size: Ints  # int32
    length: Array  # float32, in the scan's norm
    residual: Array  # float32; infinite for a row too long to round, which is stored as zeros


@helper
def _mix(values: Vector, other: Vector, bit: int) -> Vector:
    return simd.where((simd.lane_numbers(values) & bit) == 0, values + other, other - values)


@helper
def _rotate_eights(values: Vector) -> Vector:
    """The Walsh-Hadamard transform: it keeps distances, and gathers what like columns share."""
    values = _mix(values, simd.partners(values, 1), 1)
    values = _mix(values, simd.partners(values, 2), 2)
    return _mix(values, simd.partners(values, 4), 4) * math.sqrt(1 / 8)


@helper
def _scaled(row: Array, grid: Grid, at: int, lanes: Vector) -> Vector:
    gaps = simd.convert(simd.load(row, at, lanes), np.float64) - simd.load(grid.center, at, lanes)
    exact = gaps * simd.load(grid.factor, at, lanes)
    return _rotate_eights(exact) if grid.rotated else exact


@helper
def _round_run(norm: int, exact: Vector, places: Ints, at: int) -> tuple[Vector, Vector]:
    """A value that is too long stores nonsense, but shows in its square."""
    nearest = simd.nearest_whole(exact)
    simd.store(places, at, simd.convert(nearest, np.int16))
    rest = exact - nearest
    return nearest * nearest, simd.magnitude(rest) if norm == MANHATTAN else rest * rest


@helper
def _quartered(values: Vector) -> Vector:
    first, second = simd.halves(values)
    first, second = simd.halves(first + second)
    return first + second


@helper
def _round_numbers(norm: int, row: Array, grid: Grid, places: Ints) -> tuple[float, float]:
    """Returns the squared length, and the residual's length to the norm's power."""
    lengths = residuals = simd.splat(0.0, 8)
    long, whole = len(row) & -32, len(row) & -8
    for i in range(0, long, 32):
        exact = _scaled(row, grid, i, simd.splat(0.0, 32))
        if grid.rotated == 32:
            exact = _mix(exact, simd.partners(exact, 8), 8)
            exact = _mix(exact, simd.partners(exact, 16), 16) * 0.5
        squares, rest = _round_run(norm, exact, places, i)
        lengths, residuals = lengths + _quartered(squares), residuals + _quartered(rest)
    for i in range(long, whole, 8):
        more, rests = _round_run(norm, _scaled(row, grid, i, lengths), places, i)
        lengths, residuals = lengths + more, residuals + rests
    length, residual = simd.real_sum(lengths), simd.real_sum(residuals)
    for i in range(whole, len(row)):
        length, residual = _round_one(
            norm, (row[i] - grid.center[i]) * grid.factor[i], places, i, length, residual
        )
    return length, residual


@helper
def _round_one(
    norm: int, exact: float, places: Ints, place: int, length: float, residual: float
) -> tuple[float, float]:
    nearest = np.rint(min(max(exact, -LONGEST - 1.0), LONGEST + 1.0))
    places[place] = nearest
    rest = abs(exact - nearest)
    return length + nearest * nearest, residual + (rest if norm == MANHATTAN else rest * rest)


@helper
def _round_mixed(norm: int, row: Floats, grid: Grid, places: Ints) -> tuple[float, float]:
    length = residual = 0.0
    for place in range(len(places)):
        places[place] = 0
    for column in range(len(row)):
        place, spare = grid.place[column], grid.place[column + 1] - grid.place[column] - 1
        value = row[column] - grid.center[column]
        if spare:
            # Levels that training never saw share the last place.
            place, value = place + int(value if 0 <= value < spare else spare), 1.0
        length, residual = _round_one(
            norm, value * grid.factor[column], places, place, length, residual
        )
    return length, residual


@helper
def _reorder(values: Ints, order: Ints, out: Ints) -> None:
    """Two at a time, which the compiler leaves as plain loads where it would use a slow gather."""
    for place in range(uint32(0), uint32(len(order)), uint32(2)):
        first, second = values[order[place]], values[order[place + uint32(1)]]
        out[place], out[place + uint32(1)] = first, second


@cache
def round_for(norm: int) -> Callable[..., Any]:
    @kernel
    def round_rows(
        points: Floats, grid: Grid, places: Ints, rounded: Rounded, scratch: Ints
    ) -> None:
        """Fill `rounded`, whose pairs are `places` seen as int32, and zero at first.

        `scratch` is as a row of `places`.
        """
        for row in range(len(points)):
            mine = scratch if len(grid.order) else places[row]
            if len(grid.place):
                squares, rest = _round_mixed(norm, points[row], grid, mine)
            else:
                squares, rest = _round_numbers(norm, points[row], grid, mine)
            if not squares <= LONGEST * LONGEST:
                squares, rest = 0.0, math.inf
                for place in range(len(mine)):
                    mine[place] = 0
            _reorder(mine, grid.order, places[row])
            if norm == MANHATTAN:
                total = length = 0
                for place in range(len(mine)):
                    total, length = total + mine[place], length + abs(mine[place])
                rounded.size[row], rounded.length[row], rounded.residual[row] = total, length, rest
            else:
                rounded.size[row], rounded.length[row] = squares, math.sqrt(squares)
                rounded.residual[row] = math.sqrt(rest)

    return round_rows
