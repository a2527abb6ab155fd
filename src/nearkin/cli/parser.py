"""The list of commands. Each module declares its own, and imports the library only to run one."""

import argparse

from nearkin import __version__
from nearkin.cli import explaining, modeling, predicting, solving, warming

_MODULES = (predicting, modeling, explaining, solving, warming)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="nearkin",
        description="Predict from the k most similar rows of a table, exactly, and show which they are.",
        epilog="Example: nearkin predict sold.csv new.csv --target price -k 5",
    )
    parser.add_argument("--version", action="version", version=f"nearkin {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add_command(name: str, summary: str, details: str = "") -> argparse.ArgumentParser:
        description = f"{summary[0].upper()}{summary[1:]}. {details}"
        return commands.add_parser(name, help=summary, description=description, allow_abbrev=False)

    for module in _MODULES:
        module.declare(add_command)
    return parser
