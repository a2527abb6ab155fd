"""Places as (latitude, longitude) in radians: the reference arc, and the plane that screens them."""

import math

from nearkin._kernels.casts import uint32
from nearkin._runtime.arrays import Floats, Ints
from nearkin._runtime.jit import helper, kernel

LARGEST_ANGLE = 1000.0
# How far a chord from the projection can be from that of the reference arc. Sums and differences of
# two angles are rounded; all else errs by far less.
CHORD_ERROR = 16 * LARGEST_ANGLE * 2.0**-53
# An arc this small is rounding: 180 degrees east is 180 west.
_SAME_PLACE = 2e-15
_SMALL_ANGLE = 2.0**-7
# The south pole is put this far out, where float32 still holds the square.
_EDGE_OF_PLANE = 1e15


@helper
def project(latitude: float, longitude: float) -> tuple[float, float]:
    """Stereographic, with the north pole at the origin and the equator on the unit circle."""
    radius = math.tan(0.25 * math.pi - 0.5 * latitude)
    radius = max(-_EDGE_OF_PLANE, min(radius, _EDGE_OF_PLANE))
    return radius * math.cos(longitude), radius * math.sin(longitude)


@kernel
def project_rows(places: Floats, out: Floats) -> None:
    for row in range(len(places)):
        out[row, 0], out[row, 1] = project(places[row, 0], places[row, 1])


@helper
def _sine(angle: float) -> float:
    """Neighbours are mostly near, and there a short series is exact to rounding and far quicker."""
    if abs(angle) > _SMALL_ANGLE:
        return math.sin(angle)
    square = angle * angle
    return angle - angle * square * (1 / 6 - square * (1 / 120 - square * (1 / 5040)))


@helper
def _arcsine(sine: float) -> float:
    if sine > _SMALL_ANGLE:
        return math.asin(min(sine, 1.0))
    square = sine * sine
    return sine + sine * square * (1 / 6 + square * (3 / 40 + square * (15 / 336)))


@helper
def measure_arcs(places: Floats, query: Floats, rows: Ints, out: Floats) -> None:
    """The haversine formula, rearranged so that no term is negative at any latitude."""
    latitude, longitude = query[0], query[1]
    cosine, sine = math.cos(latitude), math.sin(latitude)
    for i in range(len(rows)):
        place = places[uint32(rows[i])]
        half_gap, half_turn = 0.5 * (place[0] - latitude), 0.5 * (place[1] - longitude)
        north, east = _sine(half_gap), _sine(half_turn) ** 2
        # Past a pole, near places are half a turn apart, and subtracting would lose their gap.
        rest = 1.0 - east if east < 0.99 else math.cos(half_turn) ** 2
        # The cosine of the middle latitude.
        across = cosine * (1.0 - 2.0 * _sine(0.5 * half_gap) ** 2) - sine * north
        arc = 2.0 * _arcsine(math.sqrt(north * north * rest + across * across * east))
        out[i] = arc if arc > _SAME_PLACE else 0.0
