"""Tells whoever is listening, in practice the command line, how long work is going."""

from collections.abc import Iterator
from contextlib import contextmanager


class Listener:
    """Hears nothing. Its methods may be called from any thread."""

    def compiling(self) -> None:
        """A kernel is about to be compiled."""

    def begin(self, queries: int) -> None:
        """A search for so many queries starts."""

    def advance(self, queries: int) -> None:
        """So many more queries are answered."""


_listeners = [Listener()]


def listener() -> Listener:
    return _listeners[-1]


@contextmanager
def listening(new: Listener) -> Iterator[None]:
    _listeners.append(new)
    try:
        yield
    finally:
        _listeners.remove(new)
