"""Messages and progress on standard error; figures on standard output."""

import json
import sys
import threading
import time
from typing import Any

from nearkin._runtime.progress import Listener

_QUIET_SECONDS, _REDRAW_SECONDS, _BAR = 1.0, 0.1, 30
_ERASE_LINE = "\r\x1b[K"


def say(*lines: str) -> None:
    for line in lines:
        print(_ERASE_LINE + line if sys.stderr.isatty() else line, file=sys.stderr)


def show(result: Any, data: Any, as_json: bool) -> None:
    """Print a result as text, or its plain data as JSON."""
    if as_json:
        # JSON has no infinity or NaN, so those become null.
        result = json.dumps(json.loads(json.dumps(data), parse_constant=lambda _: None), indent=2)
    print(result)


class Terminal(Listener):
    """Draws a bar on a terminal, once the command has run long enough for anyone to wonder."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._has_bar = self._has_compiled = False
        self._draw_after = (
            time.monotonic() + _QUIET_SECONDS if sys.stderr.isatty() else float("inf")
        )
        self._done = self._total = 0
        self._compiler: Any = None

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *error: object) -> None:
        if self._compiler:
            self._compiler.kill()
            self._compiler.wait()
        if self._has_bar:
            sys.stderr.write(_ERASE_LINE)

    def compiling(self) -> None:
        if not self._has_compiled:
            self._has_compiled = True
            from nearkin._warmup import start_compiling_rule

            say("Compiling for this processor; that happens only once.")
            self._compiler = start_compiling_rule()

    def begin(self, queries: int) -> None:
        self._done, self._total = 0, queries

    def advance(self, queries: int) -> None:
        with self._lock:
            self._done += queries
            if time.monotonic() < self._draw_after:
                return
            self._draw_after, self._has_bar = time.monotonic() + _REDRAW_SECONDS, True
            share = min(1.0, self._done / max(self._total, 1))
            bar = "#" * round(share * _BAR)
            sys.stderr.write(
                f"{_ERASE_LINE}Searching [{bar:{_BAR}}] {share:4.0%} of {self._total:,} rows"
            )
            sys.stderr.flush()
