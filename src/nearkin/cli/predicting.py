"""`nearkin predict`."""

import argparse
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import nearkin
from nearkin import _tables
from nearkin.cli import options
from nearkin.cli.scheduling import add_scheduler, scheduled
from nearkin.cli.terminal import say
from nearkin.errors import NearkinError
from nearkin.settings import check_number

if TYPE_CHECKING:
    import polars as pl


def declare(add_command: Callable[..., argparse.ArgumentParser]) -> None:
    parser = add_command(
        "predict",
        "predict for each row of a table",
        "Give a saved model, or a training table and --target. The output has the new table's rows and "
        "columns, then prediction, any probabilities, and note.",
    )
    parser.usage = (
        "nearkin predict TRAIN NEW --target COLUMN [-k K] [options]\n"
        "       nearkin predict MODEL NEW [options]"
    )
    parser.add_argument(
        "source", metavar="TRAIN|MODEL", help="a table with known answers, or a saved model"
    )
    parser.add_argument("new", metavar="NEW", help="the rows to predict; - reads standard input")
    parser.add_argument(
        "-o",
        "--output",
        metavar="OUT",
        help=".csv, .tsv, .parquet or .xlsx (default: CSV on standard output)",
    )
    parser.add_argument(
        "--interval",
        type=float,
        metavar="0.9",
        help="add lower and upper (for classes, set) with this coverage",
    )
    add_scheduler(parser)
    options.add_fitting(parser)
    parser.set_defaults(run=_predict)


def _predict(parsed: argparse.Namespace) -> None:
    _tables.check_output(parsed.output, [parsed.source, parsed.new])
    if parsed.interval is not None:
        check_number("--interval", parsed.interval, 0.0, 1.0, inclusive=False)
    with scheduled(load_or_fit(parsed), parsed) as model:
        _tables.write_table(_results(model, parsed), parsed.output)


def load_or_fit(parsed: argparse.Namespace) -> Any:
    from nearkin._model.storage.file import is_model_file
    from nearkin._model.summary import describe, summarize

    if parsed.source == parsed.new == "-":
        raise NearkinError(
            "Standard input can be only one of the two tables. Name a file for the other."
        )
    settings = options.given(parsed, options.FITTING)
    if is_model_file(parsed.source):
        n_jobs = settings.pop("n_jobs", None)
        if settings:
            named = ", ".join(f"--{name.replace('_', '-')}" for name in settings)
            raise NearkinError(
                f"{parsed.source} is a fitted model, so {named} cannot change. Fit again with it."
            )
        return nearkin.load(parsed.source, n_jobs=n_jobs)
    model = nearkin.fit(parsed.source, **options.fit_arguments(parsed))
    say(describe(summarize(model, with_error=model.fitted.held_out is not None)))
    return model


def _results(model: Any, parsed: argparse.Namespace) -> "Iterator[pl.DataFrame]":
    from nearkin._model.checks import Summary
    from nearkin._model.results import tabulate

    summary = Summary()
    for table in _tables.read_batches(parsed.new, options.read_options(parsed)):
        say(*table.notices)
        results, findings = tabulate(model, table, parsed.interval)
        summary.add(findings)
        yield _tables.with_results(table, results)
    say(*summary.lines())
