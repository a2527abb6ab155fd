"""The command line: arguments in, calls out."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence

from nearkin.cli.parser import build_parser
from nearkin.cli.terminal import Terminal, say
from nearkin.errors import NearkinError

_BAD_INPUT, _INTERRUPTED, _CLOSED_PIPE = 2, 130, 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command; returns the exit status."""
    # Python's last search for garbage, through all of Numba, takes longer than many a prediction.
    atexit.register(gc.freeze)
    if sys.stdout is sys.__stdout__ and sys.stdout and isinstance(sys.stdout.buffer, io.FileIO):
        # Under PYTHONUNBUFFERED, a write that a full disk cut short would pass for a whole one.
        buffer = os.fdopen(sys.stdout.fileno(), "wb", closefd=False)
        sys.stdout = io.TextIOWrapper(buffer, sys.stdout.encoding, sys.stdout.errors)
    try:
        parsed = build_parser().parse_args(arguments)
        from nearkin._runtime.jit import interpreting_small_jobs
        from nearkin._runtime.progress import listening

        with Terminal() as terminal, listening(terminal), interpreting_small_jobs():
            parsed.run(parsed)
        sys.stdout.flush()
    except NearkinError as error:
        say(f"nearkin: {error}")
        return _BAD_INPUT
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        return _CLOSED_PIPE
    except (OSError, MemoryError) as error:
        say(f"nearkin: {str(error) or 'There is not enough memory. Use fewer rows or columns.'}")
        return _BAD_INPUT
    finally:
        _flush_or_drop_output()
    return 0


def _flush_or_drop_output() -> None:
    """Python would otherwise try to flush again at exit, and complain."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
