"""`nearkin.fit`."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from nearkin import _tables
from nearkin._fitting import fit_predictor
from nearkin._model.model import Model, votes_for
from nearkin._model.training_table import Prepared, Roles, prepare
from nearkin._tables import ReadOptions
from nearkin._tuning.folds import among_kept
from nearkin._tuning.settings import Settings
from nearkin.errors import NearkinError
from nearkin.settings import TIE_TOLERANCE, check_power


def fit(
    table: Any,
    target: str | Sequence[str],
    *,
    k: int | str | None = None,
    task: str | None = None,
    features: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    id: str | None = None,
    categorical: Sequence[str] = (),
    ordinal: Mapping[str, Sequence[Any]] | None = None,
    sample_weight: str | None = None,
    exposure: str | None = None,
    weights: Any = None,
    metric: str | None = None,
    p: float | None = None,
    scale: str = "standard",
    adjust: bool | None = None,
    shrink: bool | None = None,
    ties: str = "share",
    tie_tolerance: float = TIE_TOLERANCE,
    vote_ties: str = "nearest",
    class_weight: Any = None,
    cost: Any = None,
    loss: str | None = None,
    cv: Any = None,
    groups: str | None = None,
    time: str | None = None,
    random_state: int | None = 0,
    n_jobs: int | None = None,
    n_neighbors: int | str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
) -> Model:
    """Fit a model that predicts `target` from a table's other columns.

    Naming `k` asks for the textbook rule: equal weights, Euclidean distance and no adjustment,
    unless those are named too. Without `k`, whatever is not named is chosen on the training rows.

    Args:
        table: A path to CSV, TSV, xlsx or Parquet, or a pandas, Polars or Arrow table.
        target: The column to predict, or several columns of numbers.
        k: How many neighbours. `n_neighbors` means the same.
        task: "regression", "classification" or "ordinal". By default it follows from the target.
        features: The columns to compare rows by. By default, all but identifiers and free text.
        ignore: Columns to leave out.
        id: The column that names rows in explanations.
        categorical: Columns whose values are only equal or not, though they look like numbers.
        ordinal: For each ordered column, its levels from lowest to highest.
        sample_weight: A column that scales each row's vote; k still counts rows.
        exposure: A column that makes the target a total, and the prediction a rate.
        weights: A kernel such as "uniform", "distance" or "triangular"; "auto"; or a function.
        metric: "euclidean", "manhattan", "chebyshev", "minkowski" (with `p`), "gower" or "learned".
        scale: What a number's difference is divided by: "standard", "range", "robust" or "none".
        adjust: Whether to correct each neighbour's response for how it differs from the query.
        shrink: Whether to pull predictions toward the overall mean, by a tuned amount.
        ties: For rows tied at the k-th distance: "share", "all", "first" or "error".
        tie_tolerance: The relative difference under which distances, or votes, are equal.
        vote_ties: For classes tied in a vote: "nearest", "first", "random" or "error".
        class_weight: "balanced", or a weight for each class.
        cost: The cost of each mistake: a row for each true class, a column for each predicted.
        loss: What choices minimise. By default squared error, Poisson deviance or the Brier score.
        cv: How rows are held out: "loo", a number of folds, or a scikit-learn splitter.
        groups: A column whose rows are held out together.
        time: A column by which later rows are held out from earlier ones.
        random_state: The seed of samples, folds and `vote_ties="random"`.
        n_jobs: How many threads; by default, the cores that the process may use.
        sheet, encoding, separator, decimal, date_format: Settle how a file is read.

    >>> model = fit({"size": [50, 70, 90], "rent": [500.0, 800.0, 900.0]}, "rent", k=2)
    >>> model.predict({"size": 55})
    array([650.])
    """
    arguments = dict(locals())
    prepared, settings = read_arguments(arguments.pop("table"), **arguments)
    training, schema = prepared.training, prepared.schema
    fitted = fit_predictor(
        training,
        settings,
        votes_for(schema, training, settings),
        among_kept(cv, prepared.kept),
        prepared.groups,
        prepared.time,
    )
    return Model(schema, settings, fitted)


def read_arguments(table: Any, **arguments: Any) -> tuple[Prepared, Settings]:
    """Share `fit`'s arguments out, and read the table. The settings are checked first."""
    settings, options, roles = share_arguments(**arguments)
    return prepare(_tables.read_table(table, options), roles), settings


def share_arguments(**arguments: Any) -> tuple[Settings, ReadOptions, Roles]:
    arguments = {
        name: value for name, value in arguments.items() if value is not None and name != "cv"
    }
    if "n_neighbors" in arguments:
        k = arguments.pop("n_neighbors")
        if not np.array_equal(arguments.setdefault("k", k), k):
            raise NearkinError("k and n_neighbors are the same setting. Pass only one.")
    if isinstance(arguments.get("k"), str) and arguments["k"] == "auto":
        del arguments["k"]
    settings = Settings(**take_fields(arguments, Settings))
    check_power(settings.metric, settings.p)
    options = ReadOptions(**take_fields(arguments, ReadOptions))
    return settings, options, Roles(**arguments)


def take_fields(arguments: dict[str, Any], kind: Any) -> dict[str, Any]:
    """Remove and return the arguments that are fields of this dataclass."""
    return {
        field.name: arguments.pop(field.name) for field in fields(kind) if field.name in arguments
    }
