"""The fitted table model."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from nearkin import _tables
from nearkin._fitting import make_trial
from nearkin._model.answers import Answers, answer_every_row, warn_of
from nearkin._model.checks import Checks
from nearkin._model.schema import Schema
from nearkin._predictor import Predictor, Training
from nearkin._rule import Vote
from nearkin._runtime.arrays import Array, Bools, Floats
from nearkin._tuning.calibration import HeldOut
from nearkin._tuning.curve import Curve
from nearkin._tuning.settings import Settings
from nearkin._tuning.textbook import Fitted, hold_out
from nearkin.errors import NearkinError
from nearkin.settings import check_number, check_path

if TYPE_CHECKING:
    from nearkin._model.evaluation import Evaluation
    from nearkin._model.explanation import Explanation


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
        return answer_every_row(self, rows, Answers.predictions)

    def predict_proba(self, rows: Any) -> Floats:
        """The probability of each of `classes`, for each row."""
        self._require_classes("predict_proba", instead="predict or predict_interval")
        return answer_every_row(self, rows, lambda each: self.votes[0].level(each.estimates.mean))

    def predict_interval(self, rows: Any, coverage: float = 0.9) -> Floats:
        """Lower and upper bounds that hold about `coverage` of new rows' responses; shape (rows, 2)."""
        self._require_number("predict_interval", instead="predict_set")
        return answer_every_row(self, rows, lambda each: each.intervals(coverage), with_spread=True)

    def predict_set(self, rows: Any, coverage: float = 0.9) -> Bools:
        """For each of `classes`, whether it is in a set that holds the true one `coverage` of the time."""
        self._require_classes("predict_set", instead="predict_interval")
        return answer_every_row(self, rows, lambda each: each.sets(coverage))

    def predict_quantiles(self, rows: Any, quantiles: Sequence[float]) -> Array:
        """Weighted quantiles of the neighbours' responses; shape (rows, quantiles)."""
        if self.task != "ordinal":
            self._require_number("predict_quantiles", instead="predict_proba")
        levels = np.atleast_1d(quantiles)
        for level in levels.tolist():
            check_number("Each quantile", level, 0.0, 1.0)
        shares = levels.astype(np.float64)
        found = answer_every_row(
            self, rows, lambda each: self.predictor.quantiles(each.codes, shares)
        )
        return found if self.schema.classes is None else self.schema.classes[found.astype(np.int64)]

    def predict_table(self, rows: Any, interval: float | None = None) -> Any:
        """`prediction`, any `p_<class>`, and `note`, from one search, in the caller's kind of frame.

        `interval` is a coverage, and adds `lower` and `upper`, or `set` for classes. A row with
        nothing to compare is left blank, with the reason in `note`.
        """
        from nearkin._model.results import tabulate_all

        results, summary = _tables.read_in_rounds(
            rows, len(self.schema.features), lambda tables: tabulate_all(self, tables, interval)
        )
        warn_of(summary, stacklevel=3)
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

        self._require_number("plot_predictions", instead="plot_calibration")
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

        check_path(path)
        write_report(self, path, test, training_rows)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, which contains its training rows, to one file, atomically."""
        from nearkin._model.storage.file import save

        check_path(path)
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

    def _wrong_task(self, method: str, instead: str) -> NearkinError:
        return NearkinError(
            f"{method} does not apply to {self.task}. Use {instead}, or fit with another task."
        )

    def _require_classes(self, method: str, instead: str) -> None:
        if not self.votes:
            raise self._wrong_task(method, instead)

    def _require_number(self, method: str, instead: str) -> None:
        if self.votes:
            raise self._wrong_task(method, instead)
        if len(self.schema.targets) > 1:
            raise NearkinError(f"{method} is for one target. Fit a model for each.")
