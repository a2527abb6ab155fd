"""One prediction taken apart into the rows that made it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nearkin import _tables
from nearkin._model.answers import Answers, answer_table
from nearkin._model.checks import notes_for
from nearkin._model.model import Model
from nearkin._predictor import Part, Predictor, Recipe
from nearkin._predictor.members import Members, members_of, nearest_of
from nearkin._runtime.arrays import Floats, Ints
from nearkin.errors import NearkinError

if TYPE_CHECKING:
    from nearkin._render.document import Block
    from nearkin._tables import Table


class Kin(NamedTuple):
    """Each training row that is in any part, once, ordered by (distance, row)."""

    row: Ints
    distance: Floats  # as the first part measures it
    tie_share: Floats  # in the first part that holds the row
    weight: Floats  # these and the pull add up to 1
    adjusted: Floats  # (rows, targets): the response as used; for classes, the size of its vote

    @property
    def contribution(self) -> Floats:
        return self.weight[:, None] * self.adjusted


class Query(NamedTuple):
    """The row that is explained."""

    name: str
    codes: Floats  # one row
    shown: list[str]  # each feature, as a person would write it
    own: Ints | None = None  # the training row that it is, and so leaves out
    note: str = ""
    exposure: float | None = None
    actual: str = ""  # its own response, where that is known


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """The rows behind one prediction. It prints as text, and renders in a notebook."""

    model: Model
    query: Query
    prediction: Any
    estimate: Floats  # the numbers, or the probabilities
    parts: list[Members]
    kin: Kin
    left_out: tuple[int, float] | None  # the nearest row that is in no part, and its distance

    @property
    def baseline(self) -> Any:
        """What the pull toward the overall mean adds; for classes, a dict of what it adds to each."""
        return self._by_output(self.pulled)

    @property
    def neighbors(self) -> list[dict[str, Any]]:
        """Every row that was used, nearest first."""
        kin = self.kin
        fields = {
            "tie_share": kin.tie_share.tolist(),
            "weight": kin.weight.tolist(),
            "adjusted": _plain(kin.adjusted),
            "contribution": _plain(kin.contribution),
        }
        described = self._describe(kin.row, kin.distance)
        for name, values in fields.items():
            for neighbor, value in zip(described, values, strict=True):
                neighbor[name] = value
        return described

    def to_dict(self) -> dict[str, Any]:
        """Plain data that JSON can hold, with every neighbour however many there are."""
        model, left_out = self.model, None
        if self.left_out:
            (left_out,) = self._describe(*(np.array([each]) for each in self.left_out))
        return {
            "prediction": self.prediction,
            "probabilities": self._by_output(self.estimate) if model.votes else None,
            "baseline": self.baseline,
            "query": self._values(self.query.codes[0]),
            "neighbors": self.neighbors,
            "first_left_out": left_out,
            "parts": [
                {"k": int(part.rule.k), "share": float(part.share), "rows": len(members.row)}
                for part, members in zip(model.predictor.recipe.parts, self.parts, strict=True)
            ],
            "note": self.query.note,
        }

    def plot(self, columns: str | Sequence[str] | None = None, ax: Any = None) -> Any:
        """Draw the query among its neighbours, over one or two columns; returns matplotlib's axes."""
        from nearkin._model.plotting import plot_neighborhood

        return plot_neighborhood(self, columns, ax)

    def __repr__(self) -> str:
        from nearkin._render.text import to_text

        return to_text(self.blocks())

    def _repr_html_(self) -> str:
        from nearkin._render.html import to_html

        return to_html(self.blocks())

    # What follows serves the text, the plots and the report; it is not part of the interface.

    def blocks(self) -> "list[Block]":
        from nearkin._model.explanation_text import explanation_blocks

        return explanation_blocks(self)

    @property
    def pulled(self) -> Floats:
        return self.model.predictor.recipe.pull * self.model.predictor.training.mean + 0.0

    def split(self, rows: Ints) -> Floats:
        """Each column's fraction of the distance to these training rows."""
        predictor, codes = self.model.predictor, self.query.codes
        space = predictor.place(predictor.recipe.parts[0].space, codes)[0].space
        return space.split(np.repeat(codes, len(rows), axis=0), predictor.training.codes[rows])

    def responses(self, rows: Ints) -> list[Any]:
        """Numbers, rates or class labels."""
        training, classes = self.model.predictor.training, self.model.schema.classes
        if classes is None or training.labels is None:
            return _plain(training.observed(rows))
        return classes[training.labels[rows, 0]].tolist()

    def _describe(self, rows: Ints, distances: Floats) -> list[dict[str, Any]]:
        schema, training = self.model.schema, self.model.predictor.training
        names = self.model.features
        split = self.split(rows)[:, schema.table_order].tolist()
        fields = {
            "id": schema.ids_of(rows).tolist(),
            "distance": distances.tolist(),
            "values": [self._values(codes) for codes in training.codes[rows].tolist()],
            "split": [dict(zip(names, shares, strict=True)) for shares in split],
            "response": self.responses(rows),
        }
        for name, amounts in (("row_weight", training.weight), ("exposure", training.exposure)):
            if amounts is not None:
                fields[name] = amounts[rows].tolist()
        return [dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True)]

    def _values(self, codes: Any) -> dict[str, Any]:
        features, order = self.model.schema.features, self.model.schema.table_order
        return {features[at].name: features[at].value(codes[at]) for at in order}

    def _by_output(self, outputs: Floats) -> Any:
        classes = self.model.schema.classes
        if classes is None:
            return _plain(outputs[None])[0]
        return dict(zip(classes.tolist(), outputs.tolist(), strict=True))


def _plain(values: Floats) -> list[Any]:
    """A number for each row, or a list where there are several targets."""
    return (values[:, 0] if values.shape[1] == 1 else values).tolist()


def explain(model: Model, row: Any) -> Explanation:
    table = _tables.read_table(row)
    if len(table) != 1:
        raise NearkinError(
            f"explain takes one row, and {table.name} has {len(table):,}. "
            "Pass a dict, or a table of one row."
        )
    return explain_table_row(model, table, 0)


def explain_table_row(model: Model, whole: "Table", row: int) -> Explanation:
    # The other rows may settle a decimal mark or a date order, as they do for a prediction.
    _tables.encode(whole, model.schema.features)
    table = whole.take([row])
    answers = answer_table(model, table)
    if not len(answers.answered):
        raise NearkinError(
            f"{table.where(0)} is blank in every feature, so there is nothing to compare. "
            "Fill in a value."
        )
    return _take_apart(model, _query(model, whole, row, answers), answers)


def explain_training_row(model: Model, row: int) -> Explanation:
    """What the other training rows predict for this one."""
    predictor, own = model.predictor, np.array([row])
    codes, name = predictor.training.codes[own], f"training row {model.schema.ids_of(row)}"
    training = predictor.training
    exposure = None if training.exposure is None else float(training.exposure[row])
    actual = model.schema.targets[0].show(training.targets[row, 0])
    query = Query(name, codes, _shown(model, codes), own, "", exposure, actual)
    answers = Answers(model, None, own, codes, predictor.estimate(codes, own), [])
    return _take_apart(model, query, answers)


def _shown(model: Model, codes: Floats) -> list[str]:
    return [column.show(code) for column, code in zip(model.schema.features, codes[0], strict=True)]


def _query(model: Model, table: "Table", row: int, answers: Answers) -> Query:
    schema, note = model.schema, notes_for(answers.findings, 1)[0]
    name = "the query" if len(table) == 1 else f"new row {row + 1}"
    if schema.id is not None and table.has(schema.id):
        name = str(_tables.read_labels(table, schema.id)[row]) or name
    query = Query(name, answers.codes, _shown(model, answers.codes), None, note)
    # A prediction needs neither of these columns, so one that is absent or bad does not stop it.
    with suppress(NearkinError):
        if schema.exposure and (amount := _tables.read_numbers(table, schema.exposure)[row]) >= 0:
            query = query._replace(exposure=float(amount))
    with suppress(NearkinError):
        if not np.isnan(code := _tables.read_known_target(table, schema.targets[0])[row]):
            query = query._replace(actual=schema.targets[0].show(code))
    return query


def _take_apart(model: Model, query: Query, answers: Answers) -> Explanation:
    predictor, mean = model.predictor, answers.estimates.mean
    if model.schema.classes is None:
        prediction = _plain(mean)[0]
    else:
        prediction = model.schema.classes.tolist()[answers.winners(query.own)[0]]
        mean = model.votes[0].level(mean)
    parts = [members_of(predictor, part, query.codes, query.own) for part in predictor.recipe.parts]
    kin = _merge(predictor, query.codes, parts)
    left_out = _first_left_out(predictor, query, kin.row)
    return Explanation(model, query, prediction, mean[0], parts, kin, left_out)


def _merge(predictor: Predictor, codes: Floats, parts: list[Members]) -> Kin:
    recipe, values = predictor.recipe, predictor.training.values
    rows = np.flatnonzero(np.bincount(np.concatenate([members.row for members in parts])))
    weight, tie_share = np.zeros((2, len(rows)))
    adjusted = np.zeros((len(rows), 1 if values is None else values.shape[1]))
    for part, members in reversed(list(zip(recipe.parts, parts, strict=True))):
        at = np.searchsorted(rows, members.row)
        added = (1.0 - recipe.pull) * part.share * members.mass / members.mass.sum()
        # A running weighted mean keeps a response exactly as it is where no part adjusts it.
        total = weight[at] + added
        step = np.divide(added, total, out=np.ones(len(at)), where=weight[at] > 0)[:, None]
        used = _as_used(predictor, part, members, codes)
        adjusted[at] = np.where(step == 1, used, adjusted[at] + step * (used - adjusted[at]))
        weight[at], tie_share[at] = total, members.tie_share
    distance = _distances(predictor, codes, rows, parts[0])
    order = np.argsort(distance, kind="stable")
    return Kin(rows[order], distance[order], tie_share[order], weight[order], adjusted[order])


def _as_used(predictor: Predictor, part: Part, members: Members, codes: Floats) -> Floats:
    """Each member's response, or its vote for its own class, after this part's adjustment."""
    training, adjustment, rows = predictor.training, predictor.recipe.adjustment, members.row
    expected = predictor.expected()
    if not part.strength or adjustment is None or expected is None:
        return training.observed(rows) if training.labels is None else np.ones((len(rows), 1))
    actual = training.observed(rows)
    moved = adjustment.of_members(actual, expected[rows], members.mass, adjustment.expected(codes))
    used = actual + part.strength * (moved - actual)
    return used if training.labels is None else np.take_along_axis(used, training.labels[rows], 1)


def _distances(predictor: Predictor, codes: Floats, rows: Ints, first: Members) -> Floats:
    """To these sorted rows, by the first part's measure, so that they can be compared."""
    distance = np.full(len(rows), np.nan)
    distance[np.searchsorted(rows, first.row)] = first.distance
    if len(others := np.flatnonzero(np.isnan(distance))):
        part = predictor.recipe.parts[0]
        recipe = Recipe((Part(predictor.place(part.space, codes)[0].space, part.rule),))
        among = Predictor(predictor.training.take(rows[others]), recipe, n_jobs=1)
        found = nearest_of(among, codes, len(others))
        distance[others[found.row]] = found.distance
    return distance


def _first_left_out(predictor: Predictor, query: Query, used: Ints) -> tuple[int, float] | None:
    if len(used) + (query.own is not None) == len(predictor.training):
        return None
    rows, distances, *_ = nearest_of(predictor, query.codes, len(used) + 1, query.own)
    first = np.isin(rows, used).argmin()
    return int(rows[first]), float(distances[first])
