"""One search for a table's rows, and the predictions, intervals and sets that follow from it."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nearkin import _tables
from nearkin._model.checks import Finding, Summary
from nearkin._model.schema import Schema
from nearkin._predictor import Estimates
from nearkin._rule.votes import RefusedVote
from nearkin._rule.weighing import RefusedTie
from nearkin._runtime.arrays import Array, Bools, Floats, Ints
from nearkin._runtime.rounds import stacked
from nearkin._tables import encode_row, printable
from nearkin._tuning.calibration import calibrate_interval, calibrate_set, sets_above
from nearkin.errors import NearkinError, NearkinWarning, TieError

if TYPE_CHECKING:
    from nearkin._model.model import Model
    from nearkin._tables import Table

_ONLY_ROW = np.zeros(1, np.int64)


class Answers(NamedTuple):
    """`codes` and `estimates` have a line for each of the table's rows that was `answered`."""

    model: "Model"
    table: "Table | None"  # None for a single row of plain values
    answered: Ints
    codes: Floats
    estimates: Estimates
    findings: list[Finding]

    def predictions(self) -> Array:
        mean, classes = self.estimates.mean, self.model.schema.classes
        if classes is None:
            return mean[:, 0] if mean.shape[1] == 1 else mean
        return classes[self.winners()]

    def winners(self, own_rows: Ints | None = None) -> Ints:
        """Positions among the classes. `own_rows` are those that the estimates left out."""
        model, mean = self.model, self.estimates.mean
        with _naming_ties(model.schema, self.table, self.answered):
            return model.predictor.winners(self.codes, mean, model.votes, own_rows)[:, 0]

    def intervals(self, coverage: float) -> Floats:
        training = self.model.predictor.training
        if training.outputs > 1:
            raise NearkinError("Intervals are for one target. Fit a model for each.")
        held_out = self.model.held_out
        shape = calibrate_interval(held_out, training.observed(held_out.rows)[:, 0], coverage)
        bounds = shape.around(self.estimates)
        if not training.is_never_negative:
            return bounds
        # Amounts that were never negative are not expected to become so.
        return np.maximum(bounds, np.minimum(self.estimates.mean, 0.0))

    def sets(self, coverage: float) -> Bools:
        held_out = self.model.held_out
        labels = self.model.predictor.training.output_labels(held_out.rows)[:, 0]
        return sets_above(self.estimates.mean, calibrate_set(held_out, labels, coverage))


def answer_table(model: "Model", table: "Table", with_spread: bool = False) -> Answers:
    """Rows that are blank in every feature go unanswered."""
    encoded = _tables.encode(table, model.schema.features)
    blank = model.checks.all_blank(encoded.codes)
    answered = np.flatnonzero(~blank)
    codes = encoded.codes[answered] if blank.any() else encoded.codes
    with _naming_ties(model.schema, table, answered):
        estimates = model.predictor.estimate(codes, with_nearest=True, with_spread=with_spread)
    nearest = np.zeros(len(table))
    nearest[answered] = estimates.nearest
    findings = model.checks.findings(encoded.codes, encoded.unseen, nearest, blank)
    return Answers(model, table, answered, codes, estimates, findings)


def answer_every_row(
    model: "Model", rows: Any, result: Callable[[Answers], Array], with_spread: bool = False
) -> Array:
    """For results that have no room for notes: a blank row is an error, and findings a warning."""
    if isinstance(rows, dict) and (answers := _answer_plain_row(model, rows, with_spread)):
        return result(answers)

    def answer_all(tables: Iterator["Table"]) -> tuple[Array, Summary]:
        summary = Summary()

        def answer(table: "Table") -> tuple[Array]:
            answers = answer_table(model, table, with_spread)
            _refuse_blank_rows(table, answers)
            summary.add(answers.findings)
            return (result(answers),)

        return stacked(map(answer, tables))[0], summary

    results, summary = _tables.read_in_rounds(rows, len(model.schema.features), answer_all)
    warn_of(summary, stacklevel=4)
    return results


def _refuse_blank_rows(table: "Table", answers: Answers) -> None:
    if missing := len(table) - len(answers.answered):
        others = f" So are {missing - 1:,} more rows." if missing > 1 else ""
        raise NearkinError(
            f"{table.where(answers.findings[0].rows[0])} is blank in every feature, so there is "
            f"nothing to compare.{others} Fill in a value, or use predict_table, which leaves such "
            "rows blank."
        )


def _answer_plain_row(model: "Model", row: dict[Any, Any], with_spread: bool) -> Answers | None:
    """The quick path, which builds no table; None for a row that needs parsing or a remark."""
    if not (encoded := encode_row(row, model.schema.features)):
        return None
    codes, checks = np.array([encoded]), model.checks
    with _naming_ties(model.schema, None, _ONLY_ROW):
        estimates = model.predictor.estimate(codes, with_nearest=True, with_spread=with_spread)
    assert estimates.nearest is not None
    if estimates.nearest[0] > checks.far or ((codes < checks.low) | (codes > checks.high)).any():
        return None
    return Answers(model, None, _ONLY_ROW, codes, estimates, [])


def warn_of(summary: Summary, stacklevel: int) -> None:
    if lines := summary.lines():
        warnings.warn(" ".join(lines), NearkinWarning, stacklevel=stacklevel)


@contextmanager
def _naming_ties(schema: Schema, table: "Table | None", answered: Ints) -> Iterator[None]:
    """Say a refused tie again, with the rows named as the caller knows them."""
    try:
        yield
    except (RefusedTie, RefusedVote) as tie:
        query = "The query" if table is None else table.where(answered[tie.query])
        if isinstance(tie, RefusedVote):
            raise TieError(tie.describe(query)) from None
        raise TieError(
            tie.describe(query, lambda row: printable(str(schema.ids_of(row))))
        ) from None
