"""The tree's screen: float32 distances from one query to a vector of rows, or of boxes.

The error. Storing a coordinate moves it by at most u times its size, with u = 2^-24 (2^-53 in a
float64 tree). A row's coordinate is no larger than the query's plus their gap, so a gap is off by
at most 2u|query| plus a relative 2u: summed over columns, that is `margin`. Float32 arithmetic on
the gaps adds a relative error of one rounding a column, and a gap under 1e-18 may square to
nothing. A key that overflows is infinite, and truly beyond every finite limit. Boxes hold the
stored coordinates, so a box's key is the key of a point no farther than any row inside.
"""

import math

import numpy as np

from nearkin._kernels import simd
from nearkin._kernels.distance import CHEBYSHEV, MANHATTAN, MINKOWSKI, SKIPPING_BLANKS
from nearkin._kernels.tree_build import BRANCHES, Frame
from nearkin._kernels.vector import Vector, greater, lesser
from nearkin._runtime.arrays import Array, Floats
from nearkin._runtime.jit import helper

_UNDERFLOW = 1e-18
_LARGEST_QUERY = 1e30
_LOG2 = math.log(2.0)


@helper
def relative_error(norm: int, columns: int) -> float:
    """A bound on the keys' relative error, with a factor of two to spare."""
    return (columns + 8) * 2.0**-23 + (5e-4 if norm == MINKOWSKI else 0.0)


@helper
def place_query(norm: int, query: Floats, frame: Frame, placed: Array) -> float:
    """Write the query in the tree's coordinates; returns its margin."""
    size = 0.0
    for column in range(len(query)):
        value = (query[column] - frame.center[column]) * frame.factor[column]
        is_huge = abs(value) > _LARGEST_QUERY
        placed[column] = 0.0 if is_huge else value
        # A category's coordinates are exact.
        if is_huge or (frame.cap[column] == math.inf and value == value):
            size += math.inf if is_huge else abs(value)
    # Four times u: centring and scaling round too.
    margin = size * (2.0**-22 if placed.itemsize == 4 else 2.0**-49) + len(query) * _UNDERFLOW
    return margin * math.sqrt(len(query)) if norm == SKIPPING_BLANKS else margin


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

    The first column is at `at`, and the others follow `stride` apart.
    """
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
