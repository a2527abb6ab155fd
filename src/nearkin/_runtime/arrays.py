"""Names for the array types that the signatures use, and the alignment of arrays."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike, boundary: int) -> Array:
    """An array that starts on a multiple of so many bytes, and whose memory runs on to another."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.empty(size + -size % boundary + boundary, np.uint8)
    skip = -room.__array_interface__["data"][0] % boundary
    return room[skip : skip + size].view(dtype).reshape(shape)
