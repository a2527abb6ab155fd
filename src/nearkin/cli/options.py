"""The options that several commands share. Each has the name of its setting in Python."""

import argparse
import csv
import json
from typing import TYPE_CHECKING, Any

from nearkin.settings import (
    CLASS_LOSSES,
    METRICS,
    NUMBER_LOSSES,
    SCALES,
    TASKS,
    TIES,
    VOTE_TIES,
    WEIGHTS,
)

if TYPE_CHECKING:
    from nearkin._tables import ReadOptions


def _names(text: str) -> list[str]:
    """Between commas. As in CSV, double quotes go around a name that holds one."""
    names = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))
    return [name.strip() for name in names if name.strip()]


def _whole_or_word(text: str) -> int | str:
    return int(text) if text.lstrip("-").isdecimal() else text


def _ordering(text: str) -> tuple[str, list[str]]:
    name, _, levels = text.partition("=")
    if not _names(levels):
        raise argparse.ArgumentTypeError(
            "give a column and its levels in order, such as size=S,M,L"
        )
    return name, _names(levels)


def _class_weight(text: str) -> Any:
    if text == "balanced":
        return text
    pairs = (pair.rsplit("=", 1) for pair in _names(text))
    try:
        return {label: float(weight) for label, weight in pairs}
    except ValueError:
        raise argparse.ArgumentTypeError("give balanced, or weights such as yes=5,no=1") from None


def _matrix(text: str) -> Any:
    try:
        return (
            json.loads(text)
            if text.lstrip()[:1] in "[{"
            else [[float(cell) for cell in line.split(",")] for line in text.split(";")]
        )
    except ValueError:
        raise argparse.ArgumentTypeError('give rows of numbers, such as "0,1;5,0"') from None


def _one_of(choices: tuple[str, ...], meaning: str) -> dict[str, Any]:
    return {"metavar": "NAME", "help": f"{meaning}: {', '.join(choices)}"}


_LIST: dict[str, Any] = {"type": _names, "action": "extend", "metavar": "A,B"}
_SWITCH: dict[str, Any] = {"action": argparse.BooleanOptionalAction}

COLUMNS: dict[str, dict[str, Any]] = {
    "target": {"metavar": "COLUMN", "help": "the column to predict"},
    "task": _one_of(TASKS, "by default it follows from the target"),
    "features": _LIST | {"help": "the only columns to compare rows by"},
    "ignore": _LIST | {"help": "columns to leave out"},
    "id": {"metavar": "COLUMN", "help": "names the rows in explanations"},
    "categorical": _LIST | {"help": "columns of codes that only look like numbers"},
    "ordinal": {
        "type": _ordering,
        "action": "append",
        "metavar": "COLUMN=LOW,HIGH",
        "help": "a column's levels, in order",
    },
    "sample_weight": {"metavar": "COLUMN", "help": "scales each row's vote"},
    "exposure": {
        "metavar": "COLUMN",
        "help": "makes the target a total, and the prediction a rate",
    },
}
RULE: dict[str, dict[str, Any]] = {
    "weights": _one_of((*WEIGHTS, "auto"), "the kernel"),
    "metric": _one_of(METRICS, "the distance"),
    "p": {"type": float, "help": "the power of the minkowski distance"},
    "scale": _one_of(SCALES, "what a difference is divided by (default standard)"),
    "ties": _one_of(TIES, "rows tied at the k-th distance (default share)"),
    "tie_tolerance": {
        "type": float,
        "metavar": "X",
        "help": "relative difference that counts as a tie (1e-10)",
    },
    "vote_ties": _one_of(VOTE_TIES, "classes tied in a vote (default nearest)"),
    "class_weight": {
        "type": _class_weight,
        "metavar": "A=5,B=1",
        "help": "each class's weight, or balanced",
    },
    "cost": {
        "type": _matrix,
        "metavar": "0,1;5,0",
        "help": "a row for each true class, a column for each predicted",
    },
}
AUTOMATIC: dict[str, dict[str, Any]] = {
    "k": {
        "type": _whole_or_word,
        "help": "neighbours, under the textbook rule; without it, all is chosen",
    },
    "adjust": _SWITCH | {"help": "correct each neighbour for how it differs from the query"},
    "shrink": _SWITCH | {"help": "pull toward the overall mean, by a tuned amount"},
}
VALIDATION: dict[str, dict[str, Any]] = {
    "loss": _one_of(NUMBER_LOSSES + CLASS_LOSSES, "what choices minimise"),
    "cv": {
        "type": _whole_or_word,
        "metavar": "N",
        "help": "a number of folds, or loo (the default)",
    },
    "groups": {"metavar": "COLUMN", "help": "rows of one group are held out together"},
    "time": {"metavar": "COLUMN", "help": "later rows are held out from earlier ones"},
    "random_state": {
        "type": int,
        "metavar": "N",
        "help": "the seed of samples, folds and random votes (0)",
    },
    "n_jobs": {"type": int, "metavar": "N", "help": "threads (default: all cores)"},
}
READING: dict[str, dict[str, Any]] = {
    "sheet": {"metavar": "NAME", "help": "the workbook's sheet"},
    "encoding": {"metavar": "NAME", "help": "such as utf-8 or cp1250"},
    "separator": {"metavar": "CHAR", "help": "between fields, such as ; or tab"},
    "decimal": {"metavar": "CHAR", "help": "the decimal mark: . or ,"},
    "date_format": {"metavar": "FORMAT", "help": "such as %%d/%%m/%%Y"},
}
FITTING = COLUMNS | AUTOMATIC | RULE | VALIDATION


def add_options(
    parser: argparse.ArgumentParser, title: str, options: dict[str, dict[str, Any]]
) -> None:
    group = parser.add_argument_group(title)
    for name, details in options.items():
        flag = f"--{name.replace('_', '-')}"
        group.add_argument(*([f"-{name}", flag] if len(name) == 1 else [flag]), **details)


def add_fitting(
    parser: argparse.ArgumentParser, rule: dict[str, dict[str, Any]] = AUTOMATIC | RULE
) -> None:
    targets = {
        "action": "append",
        "help": "the column to predict; repeat it for several of numbers",
    }
    add_options(parser, "columns", COLUMNS | {"target": COLUMNS["target"] | targets})
    add_options(parser, "the rule", rule)
    add_options(parser, "choosing", VALIDATION)
    add_reading(parser)


def add_reading(parser: argparse.ArgumentParser) -> None:
    add_options(parser, "reading files, where they are ambiguous", READING)


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")


def given(parsed: argparse.Namespace, options: dict[str, Any]) -> dict[str, Any]:
    """Those of these options that were given, as Python's keyword arguments."""
    values = {name: value for name in options if (value := getattr(parsed, name, None)) is not None}
    return values | ({"ordinal": dict(values["ordinal"])} if "ordinal" in values else {})


def read_options(parsed: argparse.Namespace) -> "ReadOptions":
    from nearkin._tables import ReadOptions

    return ReadOptions(**given(parsed, READING))


def fit_arguments(parsed: argparse.Namespace) -> dict[str, Any]:
    return {"target": parsed.target} | given(parsed, FITTING | READING)
