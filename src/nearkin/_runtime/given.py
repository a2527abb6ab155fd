"""A caller's own numbers and functions, with errors that say what was expected."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from nearkin._runtime.arrays import Array, Floats
from nearkin.errors import NearkinError


def refuse_complex(values: Array, name: str) -> None:
    """NumPy would drop the imaginary parts, with no more than a warning."""
    types = set(map(type, values.flat)) if values.dtype == object else {values.dtype.type}
    if any(issubclass(each, complex | np.complexfloating) for each in types):
        raise NearkinError(
            f"Complex data not supported: {name} must hold real numbers. "
            "Pass the real parts, or the magnitudes."
        )


def as_floats(values: Any, name: str) -> Floats:
    """A C-contiguous copy, with NaN where a value is masked."""
    try:
        array = np.asarray(values)
        refuse_complex(array, name)
        floats = np.array(values if array.dtype.kind == "U" else array, np.float64, order="C")
    except NearkinError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        raise NearkinError(f"{name} must hold numbers: {error}") from error
    if hasattr(values, "recordmask"):
        floats[values.mask] = np.nan
    return floats


@contextmanager
def explaining_signature(
    function: Callable[..., Any], arguments: int, expected: str
) -> Iterator[None]:
    """Around calls of `function`. A TypeError from inside it passes through as it is."""
    try:
        yield
    except TypeError as error:
        try:
            inspect.signature(function).bind(*range(arguments))
        except (TypeError, ValueError):
            raise NearkinError(f"{expected}, but the call failed: {error}") from error
        raise
