"""The few ways in which Dask is used.

Nothing is scattered: whatever a lost worker held, the scheduler can work out again.
"""

import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import dask
import dask.dataframe as dd
from dask.delayed import Delayed
from distributed import futures_of

from nearkin.errors import NearkinError

# How many workers' results one task takes in, which bounds the memory that it needs.
_FAN_IN = 8


def task(function: Callable[..., Any], *arguments: Any) -> Delayed:
    """A call to be made on a worker. Dask looks inside the arguments, so wrap any by `constant`."""
    return dask.delayed(function, pure=False)(*arguments)


def constant(value: Any) -> Delayed:
    """A value that each worker receives once, however many tasks use it."""
    return dask.delayed(value, traverse=False, pure=False)


def compute(tasks: Iterable[Any]) -> list[Any]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return list(dask.compute(*tasks, optimize_graph=False))


def keep(tasks: Iterable[Delayed]) -> list[Delayed]:
    """Start the tasks, and leave their results on the workers."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return list(dask.persist(*tasks, optimize_graph=False))


def kept_constant(value: Any) -> Any:
    """A `constant` for `map_partitions`, which would copy a delayed one anew for each `compute`."""
    (kept,) = keep([constant(value)])
    return next(iter(futures_of(kept)), kept)


def on_each(function: Callable[..., Any], pieces: Sequence[Delayed], *shared: Any) -> list[Delayed]:
    constants = [constant(value) for value in shared]
    return [task(function, piece, *constants) for piece in pieces]


def fold(
    pieces: list[Delayed], join: Callable[[list[Any]], Any], thin: Callable[[Delayed], Delayed]
) -> Delayed:
    """Thin each piece and join them, a few at a time, thinning again between the rounds."""
    while True:
        pieces = [thin(piece) for piece in pieces]
        pieces = [task(join, pieces[at : at + _FAN_IN]) for at in range(0, len(pieces), _FAN_IN)]
        if len(pieces) == 1:
            return pieces[0]


def check_frame(frame: Any, instead: str) -> None:
    if not isinstance(frame, dd.DataFrame):
        raise NearkinError(
            f"This needs a Dask data frame, not a {type(frame).__name__}. Make one with "
            f"dask.dataframe.read_parquet or from_pandas, or use {instead}."
        )
