"""An explanation as something to read."""

from typing import TYPE_CHECKING

import numpy as np

from nearkin._model.summary import part_text, summarize
from nearkin._render import arithmetic as write
from nearkin._render.document import Block, Column, Equations, Heading, Math, Paragraph, Table
from nearkin._render.wording import (
    clipped,
    digits_to_tell_apart,
    joined,
    last_places,
    number,
    numbers,
    percent,
)
from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._tables.spelling import counted

if TYPE_CHECKING:
    from nearkin._model.explanation import Explanation

_ROWS_IN_FULL, _ROWS_OF_EACH_KIND = 12, 5
_MOST_COLUMNS, _MOST_CLASSES, _MOST_TARGETS = 8, 8, 4
_NAME = 24
_ADJUSTING = (
    "Adjusting corrects for how the neighbours differ from the query, along a trend fitted to all "
    "the training rows."
)


def explanation_blocks(explanation: "Explanation") -> list[Block]:
    shown, query = _rows_to_show(explanation), explanation.query
    target = clipped(explanation.model.schema.targets[0].name)
    arithmetic = _class_totals if explanation.model.votes else _sums
    return [
        Paragraph(_headline(explanation), "answer"),
        *([Paragraph(f"Note: {query.note}.", "note")] if query.note else []),
        *(
            [Paragraph(f"The actual value of {target} is {clipped(query.actual)}.")]
            if query.actual
            else []
        ),
        Heading("The neighbours"),
        Paragraph(_rule(explanation)),
        *_summary(explanation, shown),
        _neighbor_table(explanation, shown),
        Paragraph(_left_out(explanation)),
        Heading("The arithmetic"),
        *arithmetic(explanation),
        Heading("How they differ from the query"),
        *_comparison(explanation, shown),
    ]


def _rows_to_show(explanation: "Explanation") -> Ints:
    """Positions among the neighbours: all, or the nearest and those that matter most."""
    kin = explanation.kin
    if len(kin.row) <= _ROWS_IN_FULL:
        return np.arange(len(kin.row))
    labels = explanation.model.predictor.training.labels
    # Leaving a row out would move the estimate by about its weight times its disagreement.
    if labels is None:
        disagreement = np.abs(kin.adjusted - explanation.estimate).sum(axis=1)
    else:
        disagreement = (1.0 - explanation.estimate[labels[kin.row, 0]]) * kin.adjusted[:, 0]
    influence = (kin.weight * disagreement)[_ROWS_OF_EACH_KIND:]
    strongest = np.argsort(-influence, kind="stable")[:_ROWS_OF_EACH_KIND] + _ROWS_OF_EACH_KIND
    return np.concatenate([np.arange(_ROWS_OF_EACH_KIND), np.sort(strongest)])


def _headline(explanation: "Explanation") -> str:
    schema, estimate = explanation.model.schema, explanation.estimate
    if schema.classes is None:
        said = [
            f"{clipped(c.name)} = {number(v)}"
            for c, v in zip(schema.targets, estimate, strict=True)
        ]
        answer = joined(said) + (
            f" per unit of {clipped(schema.exposure)}" if schema.exposure else ""
        )
    else:
        chance = estimate[schema.classes.tolist().index(explanation.prediction)]
        answer = (
            f"{clipped(schema.targets[0].name)} = {clipped(explanation.prediction)}, "
            f"with probability {number(chance, 4)}"
        )
    return f"Prediction for {clipped(explanation.query.name)}: {answer}"


def _rule(explanation: "Explanation") -> str:
    model, used = explanation.model, len(explanation.kin.row)
    parts = [part_text(part) for part in summarize(model, with_error=False)["neighborhoods"]]
    text = f"{used:,} of the {counted(model.training_rows, 'training row')}: {'; '.join(parts)}."
    first = explanation.parts[0]
    if len(first.row) > model.k:
        tied = int(first.is_tied.sum())
        last = last_places(first.places)
        outcome = "share" if first.tie_share.min() < 1 else "all count, in"
        text += (
            f" {tied:,} rows tie at distance {number(first.distance[-1], 4)} and {outcome} {last}."
        )
    if len(parts) > 1:
        text += " Each row is listed once, with its total weight and its distance in the first."
    if model.schema.id is None:
        text += " Rows go by their numbers in the training table, where a file's header counts."
    return text


def _summary(explanation: "Explanation", shown: Ints) -> list[Block]:
    kin = explanation.kin
    if len(shown) == len(kin.row):
        return []
    heaviest = np.cumsum(np.sort(kin.weight)[::-1])
    half = int(np.searchsorted(heaviest, heaviest[-1] * (0.5 - 1e-9))) + 1
    nearest, farthest = (number(each, 4) for each in kin.distance[[0, -1]])
    span = (
        f"all at distance {nearest}"
        if nearest == farthest
        else f"from {nearest} to {farthest} away"
    )
    return [
        Paragraph(
            f"They lie {span}, and half of the weight is in {half:,} of them. Here are the "
            f"{_ROWS_OF_EACH_KIND} nearest, then the {_ROWS_OF_EACH_KIND} others that sway the "
            "prediction most."
        )
    ]


def _names(explanation: "Explanation", rows: Ints) -> list[str]:
    return [clipped(name, _NAME) for name in explanation.model.schema.ids_of(rows)]


def _name_title(explanation: "Explanation") -> str:
    return clipped(explanation.model.schema.id or "row", _NAME)


def _neighbor_table(explanation: "Explanation", shown: Ints) -> Table:
    kin, training = explanation.kin, explanation.model.predictor.training
    rows, rest = kin.row[shown], np.ones(len(kin.row), bool)
    rest[shown] = False
    footers = [f"{rest.sum():,} others", "total"] if rest.any() else ["total"]

    def listed(title: str, values: Floats, digits: int = 5) -> Column:
        return Column(title, numbers(values, digits) + [""] * len(footers))

    def summed(title: str, values: Floats, digits: int = 5) -> Column:
        sums = [values[rest].sum(), values.sum()][-len(footers) :]
        # The total is far larger than any row of a wide neighbourhood, whose digits must show too.
        extra = (len(values) >= 100) + (len(values) >= 1000)
        return Column(title, numbers([*values[shown], *sums], digits + extra))

    columns = [
        Column(_name_title(explanation), _names(explanation, rows) + footers, is_number=False),
        listed("distance", kin.distance[shown], _distance_digits(explanation)),
    ]
    if (kin.tie_share[shown] < 1).any():
        columns.append(listed("tie share", kin.tie_share[shown], 4))
    for title, amounts in (("row weight", training.weight), ("exposure", training.exposure)):
        if amounts is not None:
            columns.append(listed(title, amounts[rows], 4))
    is_adjusted = explanation.model.predictor.recipe.is_adjusted
    targets = explanation.model.schema.targets[:_MOST_TARGETS]
    digits = 7 if training.exposure is None else 4
    if training.labels is not None:
        labels = [clipped(label, _NAME) for label in explanation.responses(rows)]
        columns.append(Column(clipped(targets[0].name, _NAME), labels + [""] * len(footers), False))
        if is_adjusted:
            columns.append(listed("adjusted vote", kin.adjusted[shown, 0], 4))
    for at, target in enumerate(targets if training.labels is None else ()):
        title = "rate" if training.exposure is not None and len(targets) == 1 else target.name
        columns.append(listed(clipped(title, _NAME), training.observed(rows)[:, at], digits))
        if is_adjusted:
            columns.append(listed("adjusted", kin.adjusted[shown, at]))
    columns.append(summed("weight", kin.weight, 4))
    for at, target in enumerate(targets if is_adjusted or training.labels is None else ()):
        title = f"to {clipped(target.name, _NAME)}" if len(targets) > 1 else "contribution"
        columns.append(summed(title, kin.contribution[:, at]))
    return Table(columns, {len(shown) + len(footers) - 1: "total"})


def _distance_digits(explanation: "Explanation") -> int:
    """Enough that the first row left out looks tied with the last one in only if it is."""
    if explanation.left_out is None:
        return 4
    edge = (float(explanation.parts[0].distance[-1]), explanation.left_out[1])
    return digits_to_tell_apart(edge, explanation.model.settings.tie_tolerance)


def _left_out(explanation: "Explanation") -> str:
    if explanation.left_out is None:
        return "No row is left out."
    row, distance = explanation.left_out
    schema, rows = explanation.model.schema, np.array([row])
    (response,) = explanation.responses(rows)
    if schema.classes is None:
        response = joined([number(each, 7) for each in np.atleast_1d(response)])
    first, tolerance = explanation.parts[0], explanation.model.settings.tie_tolerance
    is_tied = distance <= first.distance[-1] * (1 + tolerance)
    (name,) = _names(explanation, rows)
    name = f"row {name}" if schema.id is None else name
    tie = ' It ties for the last place, and ties="first" keeps the earlier rows.' if is_tied else ""
    return (
        f"The first left out is {name}, at "
        f"distance {number(distance, _distance_digits(explanation))}, with "
        f"{'rate' if schema.exposure else 'response'} {clipped(response)}.{tie}"
    )


def _sums(explanation: "Explanation") -> list[Block]:
    model, pull = explanation.model, explanation.model.predictor.recipe.pull
    is_adjusted = model.predictor.recipe.is_adjusted
    used = "rate" if model.schema.exposure else "response"
    used = f"adjusted {used}" if is_adjusted else used
    sentences = [f"A contribution is a row's weight times its {used}."]
    if model.schema.exposure:
        sentences.append(
            "A rate is its total over its exposure, and more exposure has more weight."
        )
    if is_adjusted:
        sentences.append(_ADJUSTING)
    if pull:
        sentences.append(f"The rest of the weight, {number(pull, 4)}, goes to the overall mean.")
    targets = range(min(len(model.schema.targets), _MOST_TARGETS))
    return [Paragraph(" ".join(sentences)), *(Equations(_sum(explanation, at)) for at in targets)]


def _sum(explanation: "Explanation", target: int) -> list[Math]:
    kin, predictor = explanation.kin, explanation.model.predictor
    estimate, pull = explanation.estimate[target], predictor.recipe.pull
    name, total = write.word("prediction"), write.value(kin.contribution[:, target].sum())
    if pull:
        baseline = write.value(explanation.pulled[target])
        product = write.times(write.value(pull), write.operand(predictor.training.mean[target]))
        named = write.chain("+", [write.word("baseline"), write.word("contributions")])
        added = write.chain("+", [baseline, write.operand(kin.contribution[:, target].sum())])
        lines = [
            write.equal(write.word("baseline"), product, baseline),
            write.equal(name, named, added, write.value(estimate)),
        ]
    elif 1 < len(kin.row) <= _ROWS_IN_FULL and np.ptp(kin.weight) == 0:
        terms = [write.operand(each, 7) for each in kin.adjusted[:, target]]
        lines = [write.equal(name, write.over(terms, write.value(len(terms))), total)]
    else:
        lines = [write.equal(name, write.word("the sum of the contributions"), total)]
    if (exposure := explanation.query.exposure) is not None:
        product = write.times(write.value(estimate), write.value(exposure))
        label = write.word("over the query's exposure")
        lines.append(write.equal(label, product, write.value(estimate * exposure)))
    return lines


def _class_totals(explanation: "Explanation") -> list[Block]:
    model, kin, estimate = explanation.model, explanation.kin, explanation.estimate
    vote, labels = model.votes[0], model.predictor.training.output_labels(kin.row)[:, 0]
    order = np.argsort(-estimate, kind="stable")
    groups = [order[at : at + 1] for at in range(min(len(order), _MOST_CLASSES))]
    names = [clipped(vote.classes[group[0]], _NAME) for group in groups]
    if len(order) > _MOST_CLASSES:
        groups[-1] = order[_MOST_CLASSES - 1 :]
        names[-1] = f"{len(groups[-1]):,} others"

    def column(title: str, values: Array) -> Column:
        return Column(title, numbers((values[group].sum() for group in groups), 4))

    counts = np.bincount(labels, minlength=len(order))
    columns = [
        Column(clipped(model.schema.targets[0].name, _NAME), names, is_number=False),
        Column("rows", [f"{counts[group].sum():,}" for group in groups]),
    ]
    how = "A class's probability is the total of its rows' weights"
    if model.predictor.recipe.is_adjusted:
        how += f", each times its adjusted vote. {_ADJUSTING[:-1]}"
    if pull := model.predictor.recipe.pull:
        how += f". The rest of the weight, {number(pull, 4)}, follows the classes' overall shares"
        totals = np.bincount(labels, kin.contribution[:, 0], len(order))
        columns += [column("from rows", totals), column("baseline", explanation.pulled)]
    columns.append(column("probability", estimate))
    if vote.cost is not None:
        costs = estimate @ vote.cost
        columns.append(Column("expected cost", numbers((costs[g].min() for g in groups), 4)))
    return [Paragraph(f"{how}."), Table(columns), Paragraph(_decision(explanation))]


def _decision(explanation: "Explanation") -> str:
    vote, winner = explanation.model.votes[0], clipped(explanation.prediction)
    if vote.cost is not None:
        merit = "the least expected cost"
    else:
        merit = "the median place in the order" if vote.is_ordinal else "the largest total"
    leaders = [clipped(each) for each in vote.classes[vote.leaders(explanation.estimate[None])[0]]]
    if len(leaders) == 1:
        return f"The prediction is {winner}, which has {merit}."
    tie = f"There is a tie for {merit}, between {joined(leaders)}"
    return f'{tie}; vote_ties="{vote.vote_ties}" picks {winner}.'


def _comparison(explanation: "Explanation", shown: Ints) -> list[Block]:
    schema, rows = explanation.model.schema, explanation.kin.row[shown]
    styles = {0: "query"}
    if explanation.left_out:
        rows = np.append(rows, explanation.left_out[0])
        styles[len(rows)] = "outside"
    names = _names(explanation, rows)
    if explanation.left_out:
        names[-1] += " (out)"
    split, codes = explanation.split(rows), explanation.model.predictor.training.codes[rows]
    largest = np.argsort(-split.sum(axis=0), kind="stable")[:_MOST_COLUMNS]
    columns = [Column(_name_title(explanation), ["query", *names], is_number=False)]
    for at in (at for at in schema.table_order if at in largest):
        feature = schema.features[at]
        cells = [explanation.query.shown[at], *map(feature.show, codes[:, at])]
        shares = ["", *(f"({percent(share)})" if share else "" for share in split[:, at])]
        columns.append(
            Column(
                clipped(feature.name, _NAME),
                [clipped(cell, _NAME) for cell in cells],
                is_number=not feature.has_levels,
                remarks=shares,
                bars=[0.0, *split[:, at]],
            )
        )
    power = explanation.model.predictor.recipe.parts[0].space.metric.power
    whole = {2.0: "squared distance", 1.0: "distance", np.inf: "distance"}.get(
        power, f"distance to the power {power:g}"
    )
    text = f"In brackets is each column's share of the {whole}."
    if len(largest) < len(schema.features):
        text += f" Of the {len(schema.features):,} columns, these {len(largest)} add the most."
    return [Paragraph(text), Table(columns, styles)]
