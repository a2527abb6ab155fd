"""One page about a model, for whoever has to approve it.

Outside the examples, the page holds only names, counts and means over several rows.
"""

import os
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from nearkin import __version__, _tables
from nearkin._fitting import make_trial
from nearkin._model import plotting
from nearkin._model.answers import answer_table
from nearkin._model.evaluation import METRIC_TITLES, Evaluation
from nearkin._model.explanation import Explanation, explain_table_row, explain_training_row
from nearkin._model.model import Model
from nearkin._model.summary import feature_kind, part_text
from nearkin._predictor import ScaledSpace
from nearkin._render.document import Column, Heading, Paragraph, Table
from nearkin._render.html import Facts, Folded, PageBlock, Picture, to_page
from nearkin._render.plots import to_svg
from nearkin._render.wording import clipped, joined, number, numbers, percent
from nearkin._runtime.arrays import Floats
from nearkin._runtime.files import atomic_write
from nearkin._tables import printable, quote
from nearkin._tables.spelling import counted
from nearkin._tuning.curve import Curve
from nearkin._tuning.every_k import search_for_k
from nearkin._tuning.losses import in_units
from nearkin.errors import NearkinError
from nearkin.settings import LOSS_TITLES

_MOST_FEATURES, _MOST_CLASSES = 30, 12
_LEAST_ROWS_IN_A_MEAN = 10
_CANDIDATE_EXAMPLES = 200
_NO_EXAMPLES = "This copy leaves the examples out, and holds no training row."
_TIES = {
    "share": "Rows tied for the last place share it equally.",
    "all": "Rows tied for the last place all count in full.",
    "first": "Of rows tied for the last place, the earliest count.",
    "error": "A tie for the last place is refused.",
}
_VOTE_TIES = {
    "nearest": "A tied vote goes to the class with the nearest member.",
    "first": "A tied vote goes to the first class in sort order.",
    "random": "A tied vote is settled by a seeded draw.",
    "error": "A tied vote is refused.",
}


def write_report(
    model: Model, path: str | os.PathLike[str], test: Any, training_rows: bool
) -> None:
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise NearkinError(
            f"Cannot write {printable(os.fspath(path))}: end a report's name in .html."
        )
    _tables.check_output(path, [test], is_table=False)
    page = _page(model, test, training_rows)
    with atomic_write(path) as temporary:
        temporary.write_text(page, "utf-8")


def _page(model: Model, test: Any, training_rows: bool) -> str:
    table = None if test is None else _tables.read_table(test)
    evaluation = None if table is None else model.evaluate(table)
    info, targets = model.info(), [clipped(column.name) for column in model.schema.targets]
    blocks = [
        Paragraph(_verdict(model, info, evaluation), "answer"),
        Heading("The data"),
        *_data(model, info),
        Heading("The choices"),
        _choices(info),
        *_curve(plotting.settling_ties(model)),
        Heading("The columns that matter"),
        *_columns(model, info),
        Heading("Results on held-out rows"),
        *_results(model, info, evaluation),
        Heading("Examples"),
        *(_examples(model, table) if training_rows else [Paragraph(_NO_EXAMPLES)]),
        Paragraph(f"Made by nearkin {__version__}.", "footer"),
    ]
    return to_page(f"Predicting {joined(targets)} from nearest neighbours", blocks)


def _verdict(model: Model, info: dict[str, Any], evaluation: Evaluation | None) -> str:
    opening = (
        f"This model predicts from the most similar of {counted(info['rows'], 'training row')}."
    )
    if (error := info["held_out"]) is None:
        return opening
    name, rows = error["loss_name"], counted(error["rows"], "held-out training row")
    loss, baseline = error["loss"], error["baseline"]
    if evaluation is not None and name in evaluation.metrics:
        loss, baseline = evaluation.metrics[name], evaluation.baseline[name]
        rows = counted(evaluation.rows, "test row")
    ratio = loss / baseline if baseline else 1.0
    comparison = f"{number(100 * abs(1 - ratio), 3)}% {'less' if ratio < 1 else 'more'} than"
    if abs(1 - ratio) < 0.001:
        comparison = "about the same as"
    constant = "the classes' overall shares" if model.votes else "the overall mean"
    caution = " See the notes under the results." if evaluation and evaluation.notices else ""
    return (
        f"{opening} On {rows}, its {LOSS_TITLES[name]} is {comparison} that of always predicting "
        f"{constant}.{caution}"
    )


def _data(model: Model, info: dict[str, Any]) -> list[PageBlock]:
    schema = model.schema
    targets = joined([clipped(column.name) for column in schema.targets])
    per = f", per unit of {clipped(schema.exposure)}" if schema.exposure else ""
    facts = [
        ("Task", f"{schema.task} of {targets}{per}"),
        ("Training rows", f"{info['rows']:,}"),
        ("Features", joined([clipped(name) for name in model.features], _MOST_FEATURES)),
    ]
    if schema.classes is not None:
        facts.append(
            ("Classes", joined([clipped(label) for label in schema.classes], _MOST_CLASSES))
        )
    if schema.sample_weight:
        facts.append(("Row weights", clipped(schema.sample_weight)))
    for title, amounts in (("Class weights", schema.class_weight), ("Costs", schema.cost)):
        if amounts is not None and len(amounts) <= _MOST_CLASSES:
            lines = (", ".join(number(each, 4) for each in line) for line in np.atleast_2d(amounts))
            facts.append((title, "; ".join(lines)))
    return [Facts(facts), *_notes(model, info["notices"])]


def _notes(model: Model, notices: list[str]) -> list[PageBlock]:
    """Without the cells that they quote or the training range, which single out rows."""
    columns = (*model.schema.features, *model.schema.targets)
    names = "|".join(re.escape(quote(column.name)) for column in columns)
    notes: list[PageBlock] = []
    for notice in notices:
        if not notice.startswith(("Not used as features", "Left out")):
            notice = re.sub(r"(?<=outside the training range), .*(?=; check)", "", notice)
            # A cell may itself hold quotation marks, so all that follows the first one goes.
            kept = re.match(f'(?:[^"]|{names})*', notice)
            if kept and kept[0] != notice:
                notice = f"{kept[0]}... (the cells are not shown here)."
        notes.append(Paragraph(notice, "note"))
    return notes


def _choices(info: dict[str, Any]) -> Facts:
    parts = [part_text(part) for part in info["neighborhoods"]]
    facts = [
        (f"Neighbourhood {at}" if len(parts) > 1 else "Neighbourhood", text)
        for at, text in enumerate(parts, 1)
    ]
    if any(part["adjust"] for part in info["neighborhoods"]):
        facts.append(
            ("Adjustment", "A neighbour's response is corrected for how it differs from the query.")
        )
    if info["pull"]:
        facts.append(("Pull", f"{100 * info['pull']:.2g}% of the way to the overall mean"))
    votes = f" {_VOTE_TIES[info['vote_ties']]}" if info["classes"] else ""
    how = "Chosen on the training rows alone." if info["k_was_chosen"] else "Named, not tuned."
    return Facts([*facts, ("Ties", _TIES[info["ties"]] + votes), ("k", how)])


def _curve(model: Model) -> list[PageBlock]:
    if len(model.predictor.training) < 3:
        return []
    curve = model.curve or _curve_around_named_k(model)
    caption = (
        f"The textbook rule at each k, on {counted(curve.rows_scored, 'training row')} "
        f"({curve.validation}). Its least {curve.loss_title} is "
        f"{number(curve.best_loss, 5)}; a constant, held out in the same way, has "
        f"{number(curve.baseline, 5)}."
    )
    if any(
        part.strength or not isinstance(part.space, ScaledSpace)
        for part in model.predictor.recipe.parts
    ):
        caption += " This model learns more than k, so its own error is under the results."
    return [Picture(to_svg(curve.plot), caption)]


def _curve_around_named_k(model: Model) -> Curve:
    weights = model.predictor.recipe.parts[0].rule.weights
    settings = replace(model.settings, k=None, weights="uniform" if callable(weights) else weights)
    return search_for_k(make_trial(model.predictor.training, settings, model.votes))


def _columns(model: Model, info: dict[str, Any]) -> list[PageBlock]:
    importance = model.importance
    features = sorted(info["features"], key=lambda each: -importance[each["name"]])[:_MOST_FEATURES]
    shares = [importance[each["name"]] for each in features]
    columns = [
        Column("column", [clipped(each["name"]) for each in features], is_number=False),
        Column("kind", [feature_kind(each) for each in features], is_number=False),
        Column("importance", [*map(percent, shares)], bars=[s / (shares[0] or 1) for s in shares]),
    ]
    text = (
        "Each column's share of the change in predictions when its values are shuffled. "
        "It shows what the model uses, not what causes the response."
    )
    if len(features) < len(importance):
        text += f" These are the first {len(features)} of {len(importance):,}."
    return [Paragraph(text), Table(columns)]


def _results(model: Model, info: dict[str, Any], evaluation: Evaluation | None) -> list[PageBlock]:
    blocks: list[PageBlock] = []
    if error := info["held_out"]:
        name = error["loss_name"]
        advice = " A separate test table would be a stronger check." if evaluation is None else ""
        blocks += [
            Paragraph(
                f"On {counted(error['rows'], 'training row')}, each predicted without its own "
                f"response ({error['validation']}).{advice}"
            ),
            _scores({name: error["loss"]}, {name: error["baseline"]}, error["unit"]),
        ]
    if evaluation is not None:
        blocks += _test_results(model, evaluation)
    if not blocks:
        return [Paragraph("With one training row, none can be held out.")]
    outcomes = plotting.outcomes_of(model, evaluation)
    if len(outcomes.weight) >= 2 * _LEAST_ROWS_IN_A_MEAN:
        draw = partial(plotting.plot_calibration, model, outcomes, least_rows=_LEAST_ROWS_IN_A_MEAN)
        caption = (
            f"Predicted against actual. Each point is a group of {'test' if evaluation else 'held-out'} "
            "rows with similar predictions; the bars reach two standard errors each way."
        )
        blocks.append(Picture(to_svg(draw), caption))
    return blocks


def _scores(metrics: dict[str, float], baseline: dict[str, float], unit: float = 1.0) -> Table:
    pairs = []
    for name in metrics:
        # R squared is read against 1, so digits far below that are noise.
        pair = [round(v, 4) if name == "r2" else v for v in (metrics[name], baseline[name])]
        pairs.append(
            [text or "n/a" for text in numbers(v if np.isfinite(v) else None for v in pair)]
        )
    titles = Column(
        "measure", [METRIC_TITLES[name] + in_units(unit) for name in metrics], is_number=False
    )
    ours, theirs = zip(*pairs, strict=True)
    return Table([titles, Column("model", ours), Column("constant", theirs)])


def _test_results(model: Model, evaluation: Evaluation) -> list[PageBlock]:
    blocks: list[PageBlock] = [
        Paragraph(f"On {counted(evaluation.rows, 'test row')}."),
        _scores(evaluation.metrics, evaluation.baseline),
    ]
    if coverage := evaluation.coverage:
        kind, size = ("sets", "size") if evaluation.classes else ("intervals", "width")
        blocks.append(
            Paragraph(
                f"The {coverage['asked']:.0%} {kind} cover {coverage['observed']:.1%} of these rows, "
                f"with a mean {size} of {number(coverage['mean_size'], 3)}."
            )
        )
    if evaluation.confusion is not None and 0 < len(evaluation.classes or ()) <= _MOST_CLASSES:
        names = [clipped(label, 16) for label in evaluation.classes or ()]
        counts = [
            Column(name, [f"{count:,}" for count in line])
            for name, line in zip(names, evaluation.confusion.T.tolist(), strict=True)
        ]
        blocks.append(Paragraph("Counts of test rows, with the predicted class across."))
        blocks.append(Table([Column("true class", names, is_number=False), *counts]))
    return blocks + _notes(model, evaluation.notices)


def _examples(model: Model, table: "_tables.Table | None") -> list[PageBlock]:
    model = plotting.settling_ties(model)
    source = (
        "Test rows"
        if table is not None
        else "Training rows, each left out of its own neighbourhood"
    )
    examples = _training_examples(model) if table is None else _test_examples(model, table)
    if not examples:
        return [Paragraph("There are too few rows for an example. Add a test table.")]
    return [
        Paragraph(f"{source}. Only this section shows training rows."),
        *(
            Folded(title, explanation.blocks(), is_open=not at)
            for at, (title, explanation) in enumerate(examples.items())
        ),
    ]


def _training_examples(model: Model) -> dict[str, Explanation]:
    if max(part.rule.k for part in model.predictor.recipe.parts) >= len(model.predictor.training):
        return {}
    rows = model.held_out.rows
    picks = _picks(model, model.held_out.mean)
    return {title: explain_training_row(model, int(rows[at])) for at, title in picks.items()}


def _test_examples(model: Model, table: "_tables.Table") -> dict[str, Explanation]:
    candidates = np.arange(0, len(table), -(-len(table) // _CANDIDATE_EXAMPLES))
    answers = answer_table(model, table.take(candidates))
    rows, picks = candidates[answers.answered], _picks(model, answers.estimates.mean)
    return {title: explain_table_row(model, table, int(rows[at])) for at, title in picks.items()}


def _picks(model: Model, estimates: Floats) -> dict[int, str]:
    """Up to three positions, which span the predictions."""
    order = np.argsort(estimates.max(axis=1) if model.votes else estimates[:, 0], kind="stable")
    low, high = ("An uncertain", "A confident") if model.votes else ("A low", "A high")
    picks: dict[int, str] = {}
    for title, place in (("A typical", 0.5), (low, 0.05), (high, 0.95))[: len(order)]:
        picks.setdefault(int(order[int(place * len(order))]), f"{title} prediction")
    return picks
