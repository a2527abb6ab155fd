"""The reference distances that are angles: cosine and correlation."""

import math

from nearkin._kernels.neighborhoods import Neighborhoods
from nearkin._runtime.arrays import Floats, Ints
from nearkin._runtime.jit import helper, kernel

# Angles this small are rounding: (0.1, 0.2) is parallel to (3, 6).
PARALLEL = 1e-13
# Under this chord, half its square is the more accurate cosine distance. Over it, one less the dot
# product is as good, and is exactly 1 for rows that share no column.
_WIDE_CHORD = 1.3


@helper
def _sum_in_any_order(values: Floats, squares: bool, columns: int) -> float:
    """The same bits for any order of at most `columns` terms, none above 1 in size.

    Each term is cut into a coarse and a fine part, on grids where sums are exact.
    """
    room = math.ldexp(1.0, math.frexp(columns)[1] + 1)
    coarse_shift, fine_shift = 1.5 * room, 1.5 * room * room * 2.0**-52
    coarse = fine = 0.0
    for i in range(len(values)):
        term = values[i] * values[i] if squares else values[i]
        part = (term + coarse_shift) - coarse_shift
        coarse += part
        fine += ((term - part) + fine_shift) - fine_shift
    return coarse + fine


@helper
def _to_unit_length(values: Floats, columns: int, out: Floats) -> bool:
    """Whether there is a direction. Exact multiples agree in every bit after the first division."""
    largest = 0.0
    for i in range(len(values)):
        largest = abs(values[i]) if abs(values[i]) > largest else largest
    for i in range(len(values)):
        out[i] = values[i] / (largest if largest else 1.0)
    factor = 1.0 / math.sqrt(_sum_in_any_order(out, True, columns)) if largest else 0.0
    for i in range(len(out)):
        out[i] = out[i] * factor + 0.0
    return largest > 0.0


@helper
def _center(values: Floats, out: Floats) -> None:
    """Map onto 0 to 1 first, so that an offset costs no accuracy and a constant row becomes zeros."""
    low = high = values[0]
    for i in range(len(values)):
        low, high = min(low, values[i]), max(high, values[i])
    extent = 0.5 * high - 0.5 * low
    for i in range(len(values)):
        out[i] = (0.5 * values[i] - 0.5 * low) / (extent if extent else 1.0)
    mean = _sum_in_any_order(out, False, len(out)) / len(out)
    for i in range(len(out)):
        out[i] -= mean


@kernel
def find_directions(rows: Floats, centers: bool, scratch: Floats, out: Floats) -> int:
    """Write unit vectors to the first columns of `out`. Counts the rows that stay zero."""
    zeros, columns = 0, rows.shape[1]
    for row in range(len(rows)):
        if centers:
            _center(rows[row], scratch)
            zeros += not _to_unit_length(scratch, columns, out[row, :columns])
        else:
            zeros += not _to_unit_length(rows[row], columns, out[row, :columns])
    return zeros


@kernel
def find_sparse_directions(start: Ints, values: Floats, columns: int, out: Floats) -> None:
    for row in range(len(start) - 1):
        first, last = start[row], start[row + 1]
        _to_unit_length(values[first:last], columns, out[first:last])


@helper
def is_narrow(chord: float) -> bool:
    return chord < _WIDE_CHORD


@helper
def cosine_distance(chord: float, dot: float) -> float:
    """Between two unit vectors. `dot` is read only if the chord is not narrow."""
    if is_narrow(chord):
        return 0.5 * chord * chord if chord > PARALLEL else 0.0
    return min(1.0 - dot, 2.0)


@kernel
def chords_to_cosines(points: Floats, queries: Floats, at: Ints, lists: Neighborhoods) -> None:
    """Turn each distance of the lists, which belong to `queries[at]`, into the cosine distance."""
    for number in range(len(at)):
        query, is_zero = queries[at[number]], True
        for column in range(len(query)):
            is_zero &= query[column] == 0.0
        for entry in range(lists.start[number], lists.stop[number]):
            chord, point, dot = lists.distance[entry], points[lists.point[entry]], 0.0
            for column in range(0 if is_zero or is_narrow(chord) else len(query)):
                dot += point[column] * query[column]
            lists.distance[entry] = 1.0 if is_zero else cosine_distance(chord, dot)
