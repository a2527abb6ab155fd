"""Answering a long input a round at a time, so that working memory does not grow with it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

from nearkin._runtime.arrays import Array
from nearkin.errors import NearkinError

Result = TypeVar("Result")

_MOST_CELLS, _FEWEST_ROWS, _MOST_ROWS = 4_000_000, 10_000, 500_000


def rows_per_round(columns: int) -> int:
    """How many queries to convert at a time: few enough to bound memory, and enough to sort well."""
    return max(_FEWEST_ROWS, min(_MOST_CELLS // columns, _MOST_ROWS))


def has_rows(source: Any) -> bool:
    """Whether this is a list, an array or a frame, whose slices are its rows."""
    return isinstance(source, list) or (hasattr(source, "__len__") and _axes(source) == 2)


def _axes(source: Any) -> int:
    return 0 if hasattr(source, "nnz") else len(getattr(source, "shape", ()))


def cut(source: Any, columns: int) -> Iterator[Any] | None:
    """The rows in rounds; None if they fit in one."""
    size = rows_per_round(columns)
    if len(source) <= size:
        return None
    rows = getattr(source, "iloc", source)
    return (rows[start : start + size] for start in range(0, len(source), size))


def in_rounds(
    answer: Callable[[Iterable[Any]], Result], rounds: Iterable[Any] | None, whole: Any
) -> Result:
    """`answer(rounds)`, or after an error `answer([whole])`.

    Only the whole can number the row at fault, or settle text that one round finds ambiguous.
    """
    if rounds is not None:
        with suppress(NearkinError):
            return answer(rounds)
    return answer([whole])


def stacked(rounds: Iterable[tuple[Array, ...]]) -> tuple[Array, ...]:
    """Each round's arrays after those of the last. They grow in place, so no output is held twice."""
    outputs: tuple[Array, ...] = ()
    for number, arrays in enumerate(rounds):
        if number == 1:
            outputs = tuple(each.copy() for each in outputs)
        for output, array in zip(outputs, arrays, strict=False):
            output.resize((len(output) + len(array), *array.shape[1:]), refcheck=False)
            output[len(output) - len(array) :] = array
        outputs = outputs or arrays
    return outputs
