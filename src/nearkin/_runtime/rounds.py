"""Answering a long input a round at a time, so that working memory does not grow with it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np

from nearkin._runtime.arrays import Array
from nearkin.errors import NearkinError

Result = TypeVar("Result")
# The decimal marks and date orders that rounds have proved so far; None for a whole input.
Readings = dict[str, str] | None

_FRAMES = ("pandas", "polars", "pyarrow")
_MOST_CELLS, _FEWEST_ROWS, _MOST_ROWS = 4_000_000, 10_000, 500_000


def rows_per_round(columns: int) -> int:
    """How many queries to convert at a time: few enough to bound memory, and enough to sort well."""
    return max(_FEWEST_ROWS, min(_MOST_CELLS // columns, _MOST_ROWS))


def has_rows(source: Any) -> bool:
    """Whether this is a list, an array or a frame in memory, whose slices are its rows."""
    is_known = isinstance(source, np.ndarray) or type(source).__module__.startswith(_FRAMES)
    return isinstance(source, list) or (is_known and len(getattr(source, "shape", ())) == 2)


def cut(source: Any, columns: int) -> Iterator[Any] | None:
    """The rows in rounds; None if they fit in one."""
    size = rows_per_round(columns)
    if len(source) <= size:
        return None
    rows = getattr(source, "iloc", source)
    return (rows[start : start + size] for start in range(0, len(source), size))


def in_rounds(
    answer: Callable[[Iterable[Any], Readings], Result], rounds: Iterable[Any] | None, whole: Any
) -> Result:
    """Answer the rounds, or after an error the whole.

    Only the whole can number the row at fault, or settle text that one round finds ambiguous.
    """
    if rounds is not None:
        with suppress(NearkinError):
            return answer(rounds, {})
    return answer([whole], None)


def stacked(rounds: Iterator[tuple[Array, ...]]) -> tuple[Array, ...]:
    """Each round's arrays after those of the last. They grow in place, so no output is held twice."""
    outputs = next(rounds)
    for number, arrays in enumerate(rounds):
        if number == 0:  # only an array that owns its memory can grow
            outputs = tuple(each.copy() for each in outputs)
        for output, array in zip(outputs, arrays, strict=True):
            output.resize((len(output) + len(array), *array.shape[1:]), refcheck=False)
            output[len(output) - len(array) :] = array
    return outputs
