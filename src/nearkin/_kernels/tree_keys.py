"""The tree's screen: float32 distances from one query to a vector of rows, or of boxes.

The error. Storing a coordinate moves it by at most u times its size, with u = 2^-24 (2^-53 in a
float64 tree). A row's coordinate is no larger than the query's plus their gap, so a gap is off by
at most 2u|query| plus a relative 2u: summed over columns, that is `margin`. Float32 arithmetic on
the gaps adds a relative error of one rounding a column, and a gap under 1e-18 may square to
nothing. A key that overflows is infinite, and truly beyond every finite limit. Boxes hold the
stored coordinates, so a box's key is the key of a point no farther than any row inside.

On the sphere the coordinates are stereographic, and a key is the squared chord,
4 gap^2 / (w(row) w(query)) with w = 1 + squared distance from the pole. As w >= 1, the gaps' margin
counts at most 2 / sqrt(w(query)) times. The centre is within `FARTHEST_CENTER` of the pole, so w has
only a relative error. A box takes its least gaps and its greatest w. The chord is a concave function
of the arc and no longer than it, so a tolerance or a radius for arcs is enough for chords.
"""

import math

import numpy as np

from nearkin._kernels import simd
from nearkin._kernels.distance import CHEBYSHEV, HAVERSINE, MANHATTAN, MINKOWSKI, SKIPPING_BLANKS
from nearkin._kernels.sphere import CHORD_ERROR, project
from nearkin._kernels.tree_build import BRANCHES, Frame
from nearkin._kernels.vector import Vector, greater, lesser
from nearkin._runtime.arrays import Array, Floats
from nearkin._runtime.jit import helper

_UNDERFLOW = 1e-18
_LARGEST_QUERY = 1e30
FARTHEST_CENTER = 4.0
_LOG2 = math.log(2.0)


@helper
def relative_error(norm: int, columns: int) -> float:
    """A bound on the keys' relative error, with a factor of two to spare."""
    return (columns + 8) * 2.0**-23 + (5e-4 if norm == MINKOWSKI else 4e-6 * (norm == HAVERSINE))


@helper
def _rounding(placed: Array) -> float:
    """Four times u: centring and scaling round too."""
    return 2.0**-22 if placed.itemsize == 4 else 2.0**-49


@helper
def _place_on_plane(query: Floats, frame: Frame, placed: Array) -> float:
    x, y = project(query[0], query[1])
    across, up = x - frame.center[0], y - frame.center[1]
    placed[0], placed[1] = across, up
    stretch = 2.0 / math.sqrt(1.0 + x * x + y * y)
    return (abs(across) + abs(up)) * _rounding(placed) * stretch + CHORD_ERROR


@helper
def place_query(norm: int, query: Floats, frame: Frame, placed: Array) -> float:
    """Write the query in the tree's coordinates; returns its margin."""
    if norm == HAVERSINE:
        return _place_on_plane(query, frame, placed)
    size = 0.0
    for column in range(len(query)):
        value = (query[column] - frame.center[column]) * frame.factor[column]
        is_huge = abs(value) > _LARGEST_QUERY
        placed[column] = 0.0 if is_huge else value
        # A category's coordinates are exact.
        if is_huge or (frame.cap[column] == math.inf and value == value):
            size += math.inf if is_huge else abs(value)
    margin = size * _rounding(placed) + len(query) * _UNDERFLOW
    return margin * math.sqrt(len(query)) if norm == SKIPPING_BLANKS else margin


@helper
def place_wide_query(query: Floats, frame: Frame, placed: Array) -> float:
    """The same in float32, for eight or more numbers. Columns placed twice only widen the margin."""
    sizes = simd.splat(0.0, 8)
    for first in range(0, len(query), 8):
        at = min(first, len(query) - 8)
        values = simd.load(query, at, 8) - simd.load(frame.center, at, 8)
        values = values * simd.load(frame.factor, at, 8)
        simd.store(placed, at, simd.convert(values, np.float32))
        sizes = sizes + simd.magnitude(values)
    size = simd.real_sum(sizes)
    return (
        size * _rounding(placed) + len(query) * _UNDERFLOW if size <= _LARGEST_QUERY else math.inf
    )


@helper
def _log2(values: Vector) -> Vector:
    """Within 2e-5, by the series of atanh on the mantissa."""
    bits = simd.reinterpret(values, np.int32)
    mantissa = simd.reinterpret((bits & 0x007FFFFF) | 0x3F800000, np.float32)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    square = ratio * ratio
    series = ratio * (1.0 + square * (1 / 3 + square * (1 / 5 + square * (1 / 7))))
    return simd.convert((bits >> 23) - 127, np.float32) + series * (2.0 / _LOG2)


@helper
def _exp2(exponents: Vector) -> Vector:
    """Within a relative 6e-5, by Taylor's series on the fraction; at least 2^-120."""
    exponents = greater(exponents, -120.0)
    biased = simd.convert(exponents + 127.5, np.int32)
    rest = (exponents - simd.convert(biased - 127, np.float32)) * _LOG2
    series = 1.0 + rest * (1.0 + rest * (1 / 2 + rest * (1 / 6 + rest * (1 / 24))))
    return series * simd.reinterpret(biased << 23, np.float32)


@helper
def _gaps(
    capped: bool, zero: Vector, values: Array, at: int, coordinate: float, cap: float
) -> Vector:
    """One column's gaps; NaN where either side is blank."""
    gaps = simd.convert(simd.load(values, at, zero) - coordinate, np.float32)
    if values.ndim > 1:
        above = simd.convert(coordinate - simd.load(values, at + BRANCHES, zero), np.float32)
        gaps = greater(0.0, greater(gaps, above))
    else:
        gaps = simd.magnitude(gaps)
    return lesser(cap, gaps) if capped else gaps


@helper
def _squared_chords(
    zero: Vector, values: Array, at: int, stride: int, query: Array, center: Array
) -> Vector:
    squares, theirs, own = zero, zero + 1.0, 1.0
    for column in range(2):
        first = at + column * stride
        gaps = _gaps(False, zero, values, first, query[column], math.inf)
        reach = simd.magnitude(simd.load(values, first, zero) + center[column])
        if values.ndim > 1:
            reach = greater(simd.load(values, first + BRANCHES, zero) + center[column], reach)
        outward = simd.convert(reach, np.float32)
        squares, theirs = squares + gaps * gaps, theirs + outward * outward
        own += (query[column] + center[column]) ** 2
    # An empty box gives NaN.
    return lesser(squares / theirs * (4.0 / own), math.inf)


@helper
def screen_keys(
    norm: int,
    capped: bool,
    zero: Vector,
    values: Array,
    at: int,
    stride: int,
    query: Array,
    cap: Array,
    power: float,
) -> Vector:
    """Keys, as many as `zero` has lanes, from a tree's `boxes` or its flat `values`.

    The first column is at `at`, and the others follow `stride` apart. The sphere has no
    caps, and `cap` is instead the frame's centre.
    """
    if norm == HAVERSINE:
        return _squared_chords(zero, values, at, stride, query, cap)
    total = shared = zero
    for column in range(len(query)):
        gaps = _gaps(capped, zero, values, at + column * stride, query[column], cap[column])
        if norm == MANHATTAN:
            total = total + gaps
        elif norm in (CHEBYSHEV, MINKOWSKI):
            total = greater(gaps, total)
        elif norm == SKIPPING_BLANKS:
            total = total + greater(gaps * gaps, 0.0)
            shared = shared + simd.where(gaps == gaps, zero + 1.0, zero)
        else:
            total = total + gaps * gaps
    if norm == SKIPPING_BLANKS:
        return lesser(total * (len(query) / shared), math.inf)
    if norm == MINKOWSKI:
        # Powers are taken in units of the largest gap, so that no exponent overflows them.
        inverse, powers = 1.0 / greater(total, _UNDERFLOW), zero
        for column in range(len(query)):
            gaps = _gaps(capped, zero, values, at + column * stride, query[column], cap[column])
            powers = powers + _exp2(_log2(lesser(gaps * inverse, 1.0)) * power)
        return total * _exp2(_log2(greater(powers, 1.0)) * (1.0 / power))
    return total
