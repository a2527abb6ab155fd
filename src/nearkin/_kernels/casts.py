"""Numba's casts, typed as the plain numbers that they stand for.

An unsigned index spares the test for a negative one.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

int64: Callable[[Any], int] = np.int64  # type: ignore[assignment]
uint32: Callable[[Any], int] = np.uint32  # type: ignore[assignment]
uint64: Callable[[Any], int] = np.uint64  # type: ignore[assignment]
int32: Any = np.int32
float32: Any = np.float32
