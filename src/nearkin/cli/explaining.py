"""`nearkin explain` and `nearkin report`."""

import argparse
import re
from collections.abc import Callable
from typing import TYPE_CHECKING

import nearkin
from nearkin import _tables
from nearkin.cli import options
from nearkin.cli.predicting import load_or_fit
from nearkin.cli.terminal import say, show
from nearkin.errors import NearkinError

if TYPE_CHECKING:
    from nearkin._model.model import Model
    from nearkin._tables import Table


def declare(add_command: Callable[..., argparse.ArgumentParser]) -> None:
    parser = add_command(
        "explain",
        "show the rows and the arithmetic behind one prediction",
        "Give a saved model, or a training table and --target.",
    )
    parser.usage = (
        "nearkin explain MODEL NEW --row 1 [options]\n"
        "       nearkin explain TRAIN NEW --target COLUMN [-k K] --row 1 [options]"
    )
    parser.add_argument(
        "source", metavar="MODEL|TRAIN", help="a saved model, or a table with known answers"
    )
    parser.add_argument(
        "new", metavar="NEW", help="a table that holds the row; - reads standard input"
    )
    parser.add_argument(
        "--row",
        default="1",
        metavar="N",
        help="1 (the default) is the first row under the header; or an id that is no row's number",
    )
    parser.add_argument(
        "--plot", metavar="FILE", help="draw the neighbours to a .png, .svg or .pdf"
    )
    options.add_json(parser)
    options.add_fitting(parser)
    parser.set_defaults(run=_explain)

    parser = add_command("report", "write one HTML page about a model, for a reviewer")
    parser.usage = "nearkin report MODEL [TEST] -o report.html [options]"
    parser.add_argument("model", metavar="MODEL", help="a saved model")
    parser.add_argument(
        "test", nargs="?", metavar="TEST", help="a table with the target, not used in fitting"
    )
    parser.add_argument("-o", "--output", metavar="FILE", required=True, help="the page to write")
    parser.add_argument(
        "--no-training-rows",
        dest="training_rows",
        action="store_false",
        help="leave out the example explanations, which alone show training rows",
    )
    options.add_reading(parser)
    parser.set_defaults(run=_report)


def _explain(parsed: argparse.Namespace) -> None:
    if parsed.plot:
        from nearkin._render import plots

        plots.check_plot_path(parsed.plot)
        _tables.check_output(parsed.plot, [parsed.source, parsed.new], is_table=False)
    model = load_or_fit(parsed)
    table = _read(parsed.new, parsed)
    say(*table.notices)
    from nearkin._model.explanation import explain_table_row

    explanation = explain_table_row(model, table, _position(model, table, parsed.row.strip()))
    show(explanation, explanation.to_dict() if parsed.json else None, parsed.json)
    if parsed.plot:
        plots.save_plot(explanation.plot, parsed.plot)


def _read(path: str, parsed: argparse.Namespace) -> "Table":
    return _tables.read_table(path, options.read_options(parsed))


def _position(model: "Model", table: "Table", row: str) -> int:
    advice = f"Give --row a number from 1 to {len(table)}"
    # An id such as 007 is not the seventh row.
    if re.fullmatch(r"[1-9][0-9]{0,17}", row) and int(row) <= len(table):
        return int(row) - 1
    name = model.schema.id
    ids = list(map(str, _tables.read_labels(table, name))) if name and table.has(name) else []
    if row not in ids and row.removeprefix("-").isdecimal():
        raise NearkinError(f"{table.name} has no row {row[:20]}. {advice}.")
    if ids.count(row) != 1:
        raise NearkinError(
            f"{table.name} has {ids.count(row) or 'no'} rows with the id {_tables.quote(row)}. {advice}."
        )
    return ids.index(row)


def _report(parsed: argparse.Namespace) -> None:
    _tables.check_output(parsed.output, filter(None, [parsed.model, parsed.test]), is_table=False)
    model = nearkin.load(parsed.model)
    test = None if parsed.test is None else _read(parsed.test, parsed)
    model.report(parsed.output, test, training_rows=parsed.training_rows)
    say(f"Wrote {parsed.output}")
