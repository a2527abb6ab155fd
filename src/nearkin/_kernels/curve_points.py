"""A row's point in a learned space: the bits of its spline, quickly enough to place each candidate."""

import numpy as np

from nearkin._kernels import simd
from nearkin._kernels.arena import on_stack
from nearkin._kernels.curves import AXES_TOGETHER, MOST_AXES, MOST_KNOTS, Curves, locate, value_of
from nearkin._runtime.arrays import Floats
from nearkin._runtime.jit import helper, kernel


@helper
def follow_curves(curves: Curves, row: Floats, out: Floats) -> None:
    sums, (count, slots, width) = on_stack(MOST_AXES, np.float64), curves.table.shape
    simd.store(sums, 0, simd.splat(0.0, MOST_AXES))
    for curve in range(count):
        levels = curves.level_start[curve], curves.level_start[curve + 1]
        value = value_of(row[curves.column[curve]], curves.level_values, levels[0], levels[1])
        knots = curves.knots[curve]
        passed = simd.count_lanes(simd.load(knots, 0, MOST_KNOTS) <= value)
        slot, share = locate(value, knots, passed, curves.last[curve], curves.blank[curve])
        line, axis = (curve * slots + slot) * width, curves.moved[curve, 0]
        while axis < curves.moved[curve, 1]:
            low = simd.load(curves.table, line + axis, AXES_TOGETHER)
            high = simd.load(curves.table, line + width + axis, low)
            simd.store(sums, axis, simd.load(sums, axis, low) + low * (1.0 - share) + high * share)
            axis += AXES_TOGETHER
    for axis in range(curves.axes):
        out[axis] = sums[axis]
    for category in range(len(curves.categories)):
        out[curves.axes + category] = row[curves.categories[category]]


@kernel
def follow_rows(curves: Curves, rows: Floats, out: Floats) -> None:
    for row in range(len(rows)):
        follow_curves(curves, rows[row], out[row])
