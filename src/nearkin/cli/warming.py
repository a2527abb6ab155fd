"""`nearkin warmup`."""

import argparse
from collections.abc import Callable

from nearkin.cli.terminal import say


def declare(add_command: Callable[..., argparse.ArgumentParser]) -> None:
    details = (
        "Run it when building a container, so that no request waits for the compiler. The result suits "
        "this kind of processor only. NUMBA_CACHE_DIR chooses the folder."
    )
    add_command("warmup", "compile everything now", details).set_defaults(run=_warm_up)


def _warm_up(parsed: argparse.Namespace) -> None:
    from nearkin._warmup import warm_up

    say(f"Compiled code is ready in {warm_up()}")
