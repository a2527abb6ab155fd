"""The fitted table model."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nearkin import _tables
from nearkin._fitting import make_trial
from nearkin._model.checks import Checks, Finding, Summary
from nearkin._model.schema import Schema
from nearkin._predictor import Estimates, Predictor, Training
from nearkin._rule import Vote
from nearkin._rule.votes import RefusedVote
from nearkin._rule.weighing import RefusedTie
from nearkin._runtime.arrays import Array, Bools, Floats, Ints
from nearkin._tables import encode_row
from nearkin._tuning.calibration import HeldOut, calibrate_interval, calibrate_set, sets_above
from nearkin._tuning.curve import Curve
from nearkin._tuning.settings import Settings
from nearkin._tuning.textbook import Fitted, hold_out
from nearkin.errors import NearkinError, NearkinWarning, TieError
from nearkin.settings import check_number

if TYPE_CHECKING:
    import polars as pl

    from nearkin._model.evaluation import Evaluation
    from nearkin._model.explanation import Explanation
    from nearkin._tables import Table


class Answers(NamedTuple):
    """One search for a table's rows. All but `answered` and `findings` are for the answered rows."""

    table: "Table | None"  # None for a single row of plain values
    answered: Ints
    codes: Floats
    estimates: Estimates
    findings: list[Finding]


def votes_for(schema: Schema, training: Training, settings: Settings) -> list[Vote]:
    if schema.classes is None or training.labels is None:
        return []
    return [
        settings.vote(schema.classes, training.labels[:, 0], schema.cost, schema.task == "ordinal")
    ]


class Model:
    """A fitted model, from `nearkin.fit` or `nearkin.load`. Print it to see what was chosen.

    Wherever a method takes `rows`, that is a path, a table, or a dict for one row. Columns are
    matched by name, and others are ignored. One model may serve many threads.
    """

    def __init__(self, schema: Schema, settings: Settings, fitted: Fitted) -> None:
        self.schema, self.settings, self.fitted = schema, settings, fitted
        self.votes = votes_for(schema, self.predictor.training, settings)

    @property
    def k(self) -> int:
        """How many neighbours; for a blend, in its first neighbourhood."""
        return int(self.predictor.recipe.parts[0].rule.k)

    @property
    def task(self) -> str:
        """ "regression", "classification" or "ordinal"."""
        return self.schema.task

    @property
    def classes(self) -> Array | None:
        """The labels, in the order of `predict_proba`'s columns; None for regression."""
        return None if self.schema.classes is None else self.schema.classes.copy()

    @property
    def features(self) -> list[str]:
        """The columns that rows are compared by."""
        return [self.schema.features[position].name for position in self.schema.table_order]

    @property
    def curve(self) -> Curve | None:
        """The textbook rule's loss at each k, if k was chosen."""
        return self.fitted.curve

    @cached_property
    def importance(self) -> dict[str, float]:
        """Each feature's share of how much predictions change when it is shuffled, largest first."""
        from nearkin._model.importance import measure_importance

        shares = measure_importance(self.predictor, self.settings.random_state)
        order = sorted(self.schema.table_order, key=lambda position: -shares[position])
        return {self.schema.features[position].name: float(shares[position]) for position in order}

    def predict(self, rows: Any) -> Array:
        """A number, a rate or a class for each row."""
        return self.predictions(self._answer_all(rows))

    def predict_proba(self, rows: Any) -> Floats:
        """The probability of each of `classes`, for each row."""
        self._require(True, "predict_proba", "predict or predict_interval")
        return self.votes[0].level(self._answer_all(rows).estimates.mean)

    def predict_interval(self, rows: Any, coverage: float = 0.9) -> Floats:
        """Lower and upper bounds that hold about `coverage` of new rows' responses; shape (rows, 2)."""
        self._require(False, "predict_interval", "predict_set")
        return self.intervals(self._answer_all(rows, with_spread=True).estimates, coverage)

    def predict_set(self, rows: Any, coverage: float = 0.9) -> Bools:
        """For each of `classes`, whether it is in a set that holds the true one `coverage` of the time."""
        self._require(True, "predict_set", "predict_interval")
        return self.sets(self._answer_all(rows).estimates, coverage)

    def predict_quantiles(self, rows: Any, quantiles: Sequence[float]) -> Array:
        """Weighted quantiles of the neighbours' responses; shape (rows, quantiles)."""
        if self.task != "ordinal":
            self._require(False, "predict_quantiles", "predict_proba")
        levels = np.atleast_1d(quantiles)
        for level in levels.tolist():
            check_number("Each quantile", level, 0.0, 1.0)
        found = self.predictor.quantiles(self._answer_all(rows).codes, levels.astype(np.float64))
        return found if self.schema.classes is None else self.schema.classes[found.astype(np.int64)]

    def predict_table(self, rows: Any, interval: float | None = None) -> Any:
        """`prediction`, any `p_<class>`, and `note`, from one search, in the caller's kind of frame.

        `interval` is a coverage, and adds `lower` and `upper`, or `set` for classes. A row with
        nothing to compare is left blank, with the reason in `note`.
        """
        results, findings = self.tabulate(_tables.read_table(rows), interval)
        _warn(findings, stacklevel=3)
        return _tables.like_caller(results, rows)

    def evaluate(self, rows: Any, coverage: float = 0.9) -> "Evaluation":
        """Measure the predictions against the target in `rows`, beside a constant baseline."""
        from nearkin._model.evaluation import evaluate

        return evaluate(self, _tables.read_table(rows), coverage)

    def explain(self, row: Any) -> "Explanation":
        """The neighbours and the arithmetic behind the prediction for one row."""
        from nearkin._model.explanation import explain

        return explain(self, row)

    def plot_fit(self, columns: str | Sequence[str] | None = None, ax: Any = None) -> Any:
        """Draw the predictions over one or two columns, with the others at typical values."""
        from nearkin._model.plotting import plot_fit

        return plot_fit(self, columns, ax)

    def plot_predictions(self, rows: Any = None, ax: Any = None) -> Any:
        """Draw each response against its prediction, for `rows` or for held-out training rows."""
        from nearkin._model.plotting import outcomes_of, plot_predictions

        self._require(False, "plot_predictions", "plot_calibration")
        return plot_predictions(self, outcomes_of(self, rows), ax)

    def plot_calibration(self, rows: Any = None, ax: Any = None) -> Any:
        """Draw the mean outcome of groups of similar predictions; rows as in `plot_predictions`."""
        from nearkin._model.plotting import outcomes_of, plot_calibration

        return plot_calibration(self, outcomes_of(self, rows), ax)

    def report(
        self, path: str | os.PathLike[str], test: Any = None, *, training_rows: bool = True
    ) -> None:
        """Write one HTML page about the model. `training_rows=False` leaves the examples out."""
        from nearkin._model.report import write_report

        write_report(self, path, test, training_rows)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, which contains its training rows, to one file, atomically."""
        from nearkin._model.file import save

        save(self, path)

    def info(self) -> dict[str, Any]:
        """What was read, what was chosen and how well it does, as plain data."""
        from nearkin._model.summary import summarize

        return summarize(self)

    def __repr__(self) -> str:
        from nearkin._model.summary import describe

        return describe(self.info())

    # What follows serves the command line, reports and Dask; it is not part of the interface.

    def __reduce__(self) -> tuple[Any, ...]:
        """Indexes are left out: they are large, and suit only the processor that built them."""
        bare = Predictor(self.predictor.training, self.predictor.recipe, self.predictor.n_jobs)
        return Model, (self.schema, self.settings, replace(self.fitted, predictor=bare))

    @property
    def predictor(self) -> Predictor:
        return self.fitted.predictor

    @property
    def training_rows(self) -> int:
        """How many there are in all; a sharded model's predictor holds only some."""
        return len(self.predictor.training)

    @cached_property
    def checks(self) -> Checks:
        return Checks(self.schema.features, self.predictor)

    @cached_property
    def held_out(self) -> HeldOut:
        if self.fitted.held_out is not None:
            return self.fitted.held_out
        trial = make_trial(self.predictor.training, self.settings, self.votes)
        return hold_out(replace(trial, whole=self.predictor), self.predictor)[0]

    def answer(self, table: "Table", with_spread: bool = False) -> Answers:
        encoded = _tables.encode(table, self.schema.features)
        blank = self.checks.all_blank(encoded.codes)
        answered = np.flatnonzero(~blank)
        codes, nearest = (
            encoded.codes[answered] if blank.any() else encoded.codes,
            np.zeros(len(table)),
        )
        with self.naming_ties(table, answered):
            estimates = self.predictor.estimate(codes, with_nearest=True, with_spread=with_spread)
        nearest[answered] = estimates.nearest
        return Answers(
            table,
            answered,
            codes,
            estimates,
            self.checks.findings(encoded.codes, encoded.unseen, nearest, blank),
        )

    def predictions(self, answers: Answers) -> Array:
        mean = answers.estimates.mean
        if self.schema.classes is None:
            return mean[:, 0] if mean.shape[1] == 1 else mean
        return self.schema.classes[self.winners(answers)]

    def winners(self, answers: Answers) -> Ints:
        with self.naming_ties(answers.table, answers.answered):
            return self.predictor.winners(answers.codes, answers.estimates.mean, self.votes)[:, 0]

    def intervals(self, estimates: Estimates, coverage: float) -> Floats:
        training = self.predictor.training
        if training.outputs > 1:
            raise NearkinError("Intervals are for one target. Fit a model for each.")
        bounds = calibrate_interval(
            self.held_out, training.observed(self.held_out.rows)[:, 0], coverage
        ).around(estimates)
        # Amounts that were never negative are not expected to become so.
        return (
            np.maximum(bounds, np.minimum(estimates.mean, 0.0))
            if training.is_never_negative
            else bounds
        )

    def sets(self, estimates: Estimates, coverage: float) -> Bools:
        labels = self.predictor.training.output_labels(self.held_out.rows)[:, 0]
        return sets_above(estimates.mean, calibrate_set(self.held_out, labels, coverage))

    def tabulate(
        self, table: "Table", interval: float | None = None
    ) -> "tuple[pl.DataFrame, list[Finding]]":
        from nearkin._model.results import result_columns

        answers = self.answer(table, with_spread=interval is not None and not self.votes)
        return result_columns(self, answers, len(table), interval), answers.findings

    def _answer_all(self, rows: Any, with_spread: bool = False) -> Answers:
        if isinstance(rows, dict) and (row := encode_row(rows, self.schema.features)):
            codes, checks = np.array([row]), self.checks
            with self.naming_ties(None, _ONLY_ROW):
                estimates = self.predictor.estimate(
                    codes, with_nearest=True, with_spread=with_spread
                )
            assert estimates.nearest is not None
            if (
                estimates.nearest[0] <= checks.far
                and not ((codes < checks.low) | (codes > checks.high)).any()
            ):
                return Answers(None, _ONLY_ROW, codes, estimates, [])
        table = _tables.read_table(rows)
        answers = self.answer(table, with_spread)
        if missing := len(table) - len(answers.answered):
            others = f" So are {missing - 1:,} more rows." * (missing > 1)
            raise NearkinError(
                f"{table.where(answers.findings[0].rows[0])} is blank in every feature, so there is "
                f"nothing to compare.{others} Fill in a value, or use predict_table, "
                "which leaves such rows blank."
            )
        _warn(answers.findings, stacklevel=4)
        return answers

    def _require(self, needs_classes: bool, method: str, instead: str) -> None:
        if needs_classes != bool(self.votes):
            raise NearkinError(
                f"{method} does not apply to {self.task}. Use {instead}, or fit with another task."
            )
        if not needs_classes and len(self.schema.targets) > 1:
            raise NearkinError(f"{method} is for one target. Fit a model for each.")

    @contextmanager
    def naming_ties(self, table: "Table | None", answered: Ints) -> Iterator[None]:
        try:
            yield
        except (RefusedTie, RefusedVote) as tie:
            query = "The query" if table is None else table.where(answered[tie.query])
            if isinstance(tie, RefusedVote):
                raise TieError(tie.describe(query)) from None
            raise TieError(
                tie.describe(query, lambda row: _tables.printable(str(self.schema.ids[row])))
            ) from None


_ONLY_ROW = np.zeros(1, np.int64)


def _warn(findings: list[Finding], stacklevel: int) -> None:
    if findings:
        warnings.warn(
            " ".join(Summary().add(findings).lines()), NearkinWarning, stacklevel=stacklevel
        )
