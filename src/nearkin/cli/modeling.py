"""`nearkin fit`, `choose-k`, `evaluate` and `info`."""

import argparse
from collections.abc import Callable

import nearkin
from nearkin import _tables
from nearkin.cli import options
from nearkin.cli.terminal import say, show

_MOST_K = 1_000_000


def declare(add_command: Callable[..., argparse.ArgumentParser]) -> None:
    parser = add_command(
        "fit",
        "fit a model and save it",
        "Without -k, whatever is not named is chosen on the training rows.",
    )
    parser.usage = "nearkin fit TRAIN --target COLUMN -o MODEL [options]"
    parser.add_argument("train", metavar="TRAIN", help="a table with known answers")
    parser.add_argument(
        "-o",
        "--output",
        metavar="MODEL",
        required=True,
        help="the model file, which will contain the training rows",
    )
    options.add_json(parser)
    options.add_fitting(parser)
    parser.set_defaults(run=_fit)

    parser = add_command(
        "choose-k",
        "score every k on held-out rows",
        "It scores the textbook rule, from one search.",
    )
    parser.usage = "nearkin choose-k TRAIN --target COLUMN [options]"
    parser.add_argument("train", metavar="TRAIN", help="a table with known answers")
    parser.add_argument("--plot", metavar="FILE", help="draw the curve to a .png, .svg or .pdf")
    parser.add_argument(
        "--sample", type=int, metavar="N", help="score at most so many rows, each against all"
    )
    options.add_json(parser)
    k = {
        "type": values_of_k,
        "metavar": "1-50,75",
        "help": "the values to score (default: a range that widens by itself)",
    }
    options.add_fitting(parser, {"k": k} | options.RULE)
    parser.set_defaults(run=_choose_k)

    parser = add_command("evaluate", "measure a model on rows with known answers")
    parser.usage = "nearkin evaluate MODEL TEST [options]"
    parser.add_argument("model", metavar="MODEL", help="a saved model")
    parser.add_argument("test", metavar="TEST", help="a table with the target, not used in fitting")
    parser.add_argument(
        "--interval", type=float, default=0.9, metavar="0.9", help="the coverage to check"
    )
    options.add_json(parser)
    options.add_reading(parser)
    parser.set_defaults(run=_evaluate)

    parser = add_command("info", "say what a model read and chose, and how well it does")
    parser.add_argument("model", metavar="MODEL", help="a saved model")
    options.add_json(parser)
    parser.set_defaults(run=_info)


def values_of_k(text: str) -> list[int]:
    try:
        spans = [
            [int(end) for end in part.replace("..", "-").replace(":", "-").split("-", 1)]
            for part in text.split(",")
        ]
    except ValueError:
        raise argparse.ArgumentTypeError(
            "give whole numbers and ranges, such as 1-50,75,100"
        ) from None
    if any(not span[0] <= span[-1] <= _MOST_K for span in spans):
        raise argparse.ArgumentTypeError(f"a range must go upward, to at most {_MOST_K:,}")
    return [k for span in spans for k in range(span[0], span[-1] + 1)]


def _fit(parsed: argparse.Namespace) -> None:
    _tables.check_output(parsed.output, [parsed.train], is_table=False)
    model = nearkin.fit(parsed.train, **options.fit_arguments(parsed))
    model.save(parsed.output)
    say(repr(model), f"Saved {parsed.output}")
    if parsed.json:
        show(model, model.info(), as_json=True)


def _choose_k(parsed: argparse.Namespace) -> None:
    _tables.check_output(parsed.plot, [parsed.train], is_table=False)
    curve = nearkin.choose_k(parsed.train, sample=parsed.sample, **options.fit_arguments(parsed))
    say(*curve.notices)
    show(curve, curve.to_dict(), parsed.json)
    if parsed.plot:
        from nearkin._render.plots import save_plot

        save_plot(curve.plot, parsed.plot)


def _evaluate(parsed: argparse.Namespace) -> None:
    model = nearkin.load(parsed.model)
    table = _tables.read_table(parsed.test, options.read_options(parsed))
    evaluation = model.evaluate(table, parsed.interval)
    show(evaluation, evaluation.to_dict(), parsed.json)


def _info(parsed: argparse.Namespace) -> None:
    model = nearkin.load(parsed.model)
    show(model, model.info(), parsed.json)
