"""`nearkin solve`."""

import argparse
import re
from collections.abc import Callable
from typing import Any

import nearkin
from nearkin.cli import options
from nearkin.cli.modeling import values_of_k
from nearkin.cli.terminal import show
from nearkin.errors import NearkinError

_USAGE = """\
nearkin solve --distances 0.5,1,1.5,2 --responses 10,14,18,22 -k 3
       nearkin solve --points "0,3; 2,0" --query -1,2 --responses red,green -k 1
       nearkin solve TABLE --target COLUMN --query 0,0 -k 1,3"""
_TYPED: dict[str, dict[str, Any]] = {
    name: {"nargs": "+", "metavar": example, "help": meaning}
    for name, example, meaning in [
        ("distances", "0.5,1", "each row's distance from the query, or the table's column of them"),
        ("points", "0,3;2,0", "each row's coordinates, with a semicolon or brackets between rows"),
        ("query", "0,0", "the coordinates to predict at; for a table, also COLUMN=VALUE,..."),
        ("responses", "A,B", "each row's number or class"),
        ("ids", "P,Q", "a name for each row (default 1, 2, ...)"),
    ]
}
_COLUMNS = {name: options.COLUMNS[name] for name in ("target", "id", "features")}
_RULE: dict[str, dict[str, Any]] = {
    "task": {"metavar": "NAME", "help": "regression or classification; words and 0/1 are classes"},
    "metric": {"metavar": "NAME", "help": "euclidean (default), manhattan, chebyshev or minkowski"},
    "p": options.RULE["p"],
    "scale": {"metavar": "NAME", "help": "none (default), standard, range or robust"},
    "weights": {"metavar": "NAME", "help": "uniform (default), distance, or another kernel"},
    **{name: options.RULE[name] for name in ("ties", "tie_tolerance", "vote_ties")},
    "random_state": {"type": int, "metavar": "N", "help": "the seed of a random vote (0)"},
}
_BRACKETS = re.compile(r"[(\[]([^()\[\]]*)[)\]]")


def declare(add_command: Callable[..., argparse.ArgumentParser]) -> None:
    parser = add_command(
        "solve",
        "work a small problem step by step",
        "It uses the textbook rule, with no scaling unless asked, and names any tie.",
    )
    parser.usage = _USAGE
    # Before Python 3.14, argparse takes -1 for a value but -1,2 for an option.
    parser._negative_number_matcher = re.compile(r"-\.?\d")
    parser.add_argument(
        "table", nargs="?", metavar="TABLE", help="a small table, in place of typed rows"
    )
    parser.add_argument(
        "-k", "--k", type=values_of_k, required=True, metavar="1,3", help="one value, or several"
    )
    parser.add_argument(
        "--why", action="store_true", help="show that the mean, or the vote, has the least error"
    )
    parser.add_argument("--format", choices=("text", "markdown", "latex"), default="text")
    options.add_json(parser)
    options.add_options(parser, "the problem", _TYPED | _COLUMNS)
    options.add_options(parser, "the rule", _RULE)
    options.add_reading(parser)
    parser.set_defaults(run=_solve)


def _solve(parsed: argparse.Namespace) -> None:
    typed = {name: _read(name, parsed) for name in options.given(parsed, _TYPED)}
    working = nearkin.solve(
        parsed.table,
        k=parsed.k if len(parsed.k) > 1 else parsed.k[0],
        why=parsed.why,
        **typed,
        **options.given(parsed, _COLUMNS | _RULE | options.READING),
    )
    write = {"text": working.__repr__, "markdown": working.to_markdown, "latex": working.to_latex}
    show(write[parsed.format](), working.to_dict(), parsed.json)


def _read(name: str, parsed: argparse.Namespace) -> Any:
    text = " ".join(getattr(parsed, name)).strip()
    if name == "points":
        return _points(text, len(_list(" ".join(parsed.query or ()), "query")))
    if name == "distances" and parsed.table:
        return text
    items = _list(text, name)
    if name == "query" and parsed.table and all("=" in item for item in items):
        return {column.strip(): cell for column, cell in (item.split("=", 1) for item in items)}
    return items


def _list(text: str, name: str) -> list[str]:
    """Items between semicolons, where a comma is a decimal mark; or else commas; or else spaces."""
    text = whole[1] if (whole := _BRACKETS.fullmatch(text)) else text
    separator = next((mark for mark in ";," if mark in text), None)
    items = [item.strip().strip("'\"") for item in text.strip(" ,;").split(separator)]
    for item in items:
        # 1,500 could be one and a half, fifteen hundred, or two items.
        grouped = r"-?[1-9]\d{0,2},\d{3}" if separator == ";" else r"0\d\d(\.\d+)?"
        if name != "ids" and re.fullmatch(grouped, item):
            raise NearkinError(
                f"--{name} has {item}, where a comma may group thousands. "
                "Write numbers without grouping, such as 1500 or 1.5."
            )
    return [re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", item) for item in items]


def _points(text: str, columns: int) -> list[list[str]]:
    if rows := _BRACKETS.findall(text):
        if stray := _BRACKETS.sub("", text).strip(" ,;()[]"):
            raise NearkinError(
                f"--points has {stray!r} outside brackets. Put each point in a pair."
            )
    elif ";" in text:
        return [_list(row, "points") for row in text.strip(" ;").split(";")]
    elif columns == 1:
        rows = [text]
    else:
        rows = re.sub(r"\s*,\s*", ",", text).split()
    points = [_list(row, "points") for row in rows]
    return [[item] for item in points[0]] if columns == len(points) == 1 else points
