"""Ordering a short list by comparing every entry with every other, which mispredicts no branch."""

import numpy as np

from nearkin._kernels import simd
from nearkin._kernels.arena import on_stack
from nearkin._kernels.casts import int32, uint32
from nearkin._kernels.rank import SHORT_LIST, count_descents
from nearkin._runtime.arrays import Floats, Ints
from nearkin._runtime.jit import helper

_LANES = 16


@helper
def find_places(keys: Ints, numbers: Ints, size: int, place: Ints) -> None:
    """Each entry's place in order of (key, number). The arrays are int32, and SHORT_LIST long."""
    zero = simd.splat(int32(0), _LANES)
    for first in range(0, size, _LANES):
        own_keys, own_numbers = simd.load(keys, first, zero), simd.load(numbers, first, zero)
        earlier = zero
        for other in range(size):
            raised = own_keys + simd.where(own_numbers > numbers[other], zero + 1, zero)
            earlier = earlier + simd.where(raised > keys[other], zero + 1, zero)
        simd.store(place, first, earlier)


@helper
def presort(distance: Floats, point: Ints) -> None:
    """Order a short list by the distances' leading bits, then by point. `rank` mends the rest."""
    size = len(point)
    if not 2 < size <= SHORT_LIST or (size > 2 * _LANES and not count_descents(distance, point)):
        return
    keys, numbers = on_stack(SHORT_LIST, int32), on_stack(SHORT_LIST, int32)
    place, given = on_stack(SHORT_LIST, int32), on_stack(SHORT_LIST, np.float64)
    for i in range(size):
        given[i], numbers[i] = distance[i], point[i]
        keys[i] = np.float64(distance[i]).view(np.int64) >> 32
    find_places(keys, numbers, size, place)
    for i in range(size):
        distance[uint32(place[i])], point[uint32(place[i])] = given[i], numbers[i]
