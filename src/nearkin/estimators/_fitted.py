"""What an estimator holds once it is fitted, and how it comes by it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from nearkin._predictor import Part, Predictor, Recipe, ScaledSpace, Training, scaled_space
from nearkin._rule import Rule, Vote
from nearkin._rule.nearest import Searchable
from nearkin._runtime.arrays import Array, Bools, Floats, Ints
from nearkin._runtime.hashing import scramble, value_bits
from nearkin._search import Index, Metric
from nearkin._tables.column import count_levels
from nearkin._tuning.settings import Settings
from nearkin.errors import NearkinError
from nearkin.estimators._inputs import Rows, as_codes, is_surely_finite
from nearkin.estimators._metrics import Distance, build_search


@dataclass(eq=False)
class Fitted:
    """`index` is None where the predictor keeps the rows' codes and indexes them itself."""

    distance: Distance
    predictor: Predictor
    index: Any
    columns: Any = None  # how a frame's columns were typed
    is_tuned: bool = False  # the rule was chosen, not named
    is_learned: bool = False  # the recipe may have several parts, and an adjustment
    kept: Ints | None = None  # the caller's number for each row, where some had weight 0
    weightless: Any = None  # those rows, as queries

    @property
    def rule(self) -> Rule:
        return self.predictor.recipe.parts[0].rule

    def training_rows(self) -> Any:
        """The training rows, as queries."""
        if isinstance(self.index, Index):
            return self.index.points.all_rows()
        return self.predictor.training.codes if self.index is None else self.index.all_rows()

    def prepare(self, rows: Rows) -> tuple[Predictor, Any, bool]:
        """The predictor for these queries, their codes, and whether any is blank."""
        values, distance = rows.values, self.distance
        if type(values) is not np.ndarray and sparse.issparse(values):
            if getattr(self.index, "takes_sparse", False):
                return self.predictor, self._own_columns(values), False
            values = values.toarray()
        if type(self.index) is Index and is_surely_finite(values, self.predictor.n_jobs):
            return self.predictor, values, False
        codes, has_blank = as_codes(values, _allows_blanks(distance, rows))
        if has_blank and self.index is not None and not distance.allows_nan:
            if not isinstance(self.index, Index):
                as_codes(codes, allows_blanks=False)
            return self._allowing_blanks, codes, True
        return self.predictor, self._own_columns(codes), has_blank

    def _own_columns(self, queries: Any) -> Any:
        if self.kept is None or self.distance.name != "precomputed":
            return queries
        return queries[:, self.kept]

    @cached_property
    def _allowing_blanks(self) -> Predictor:
        """For a frame whose blanks first appear among the queries."""
        training = replace(self.predictor.training, codes=self.training_rows())
        return Predictor(training, self.predictor.recipe, self.predictor.n_jobs)

    @cached_property
    def _is_empty_column(self) -> Bools:
        return np.isnan(self.training_rows()).all(axis=0)

    def refuse_incomparable(self, codes: Floats, numbers: Ints | None = None) -> None:
        """Raise for the first query with no value that a training row could share."""
        is_blank = np.isnan(codes)
        if self.columns:
            is_blank |= codes == [column.blank_code for column in self.columns]
        if (blank := np.flatnonzero((is_blank | self._is_empty_column).all(axis=1))).size:
            row = blank[0] if numbers is None else numbers[blank[0]]
            where = "" if is_blank[blank[0]].all() else " that the training rows have"
            raise NearkinError(
                f"Row {row} of X has every feature{where} blank, so there is nothing to compare "
                "it by. Fill in a value, or leave the row out."
            )

    def with_rule(self, rule: Rule, n_jobs: int | None) -> "Fitted":
        """The same rows and index under settings that were changed after the fit."""
        recipe = self.predictor.recipe
        predictor = self.predictor.with_recipe(
            recipe if self.is_tuned else Recipe((Part(recipe.parts[0].space, rule),))
        )
        predictor.n_jobs = n_jobs
        return replace(self, predictor=predictor)


def fit_rows(
    rows: Rows,
    responses: dict[str, Any],
    distance: Distance,
    settings: Settings,
    rule: Rule,
    votes: list[Vote],
) -> Fitted:
    """`responses` are fields of `Training`. Rows whose weight is 0 are left out."""
    weight = responses.get("weight")
    if weight is None or weight.all():
        return _fit_kept(rows, responses, distance, settings, rule, votes)
    kept, values = np.flatnonzero(weight), rows.values
    responses = {
        name: each[kept] if isinstance(each, np.ndarray) else each
        for name, each in responses.items()
    }
    if not sparse.issparse(values):
        values = as_codes(values, _allows_blanks(distance, rows))[0]
    members = values[kept][:, kept] if distance.name == "precomputed" else values[kept]
    fitted = _fit_kept(rows._replace(values=members), responses, distance, settings, rule, votes)
    return replace(fitted, kept=kept, weightless=rows._replace(values=values[weight == 0]))


def _fit_kept(
    rows: Rows,
    responses: dict[str, Any],
    distance: Distance,
    settings: Settings,
    rule: Rule,
    votes: list[Vote],
) -> Fitted:
    is_norm = distance.power is not None and not sparse.issparse(rows.values)
    _check_combination(rows, distance, settings, is_norm)
    values, levels = rows.values, _count_levels(rows)
    keeps_codes = is_norm and _needs_table_rule(rows, distance, settings)
    codes, has_blank = np.empty((values.shape[0], 0)), False
    if keeps_codes:
        copy = np.array(values, np.float64, order="C")
        codes, has_blank = as_codes(copy, _allows_blanks(distance, rows))
    training = Training(codes, levels, **responses)
    if settings.may_learn:
        # Imported here because it loads the optimiser.
        from nearkin._fitting import fit_predictor

        predictor = fit_predictor(training, settings, votes).predictor
        return Fitted(distance, predictor, None, rows.columns, is_tuned=True, is_learned=True)
    space: Any = _space_for(values, levels, distance, settings.scale) if is_norm else None
    space = space.allowing_blanks(codes) if has_blank else space
    index = None if keeps_codes else _index_for(rows, distance, space, settings.n_jobs)
    predictor = Predictor(training, Recipe((Part(space, rule),)), settings.n_jobs, index)
    fitted = Fitted(distance, predictor, index, rows.columns)
    if settings.k is None or settings.weights == "auto":
        fitted = fitted.with_rule(_choose_rule(fitted, settings, votes), settings.n_jobs)
        fitted.is_tuned = True
    return fitted


def _count_levels(rows: Rows) -> Ints:
    if rows.columns is None:
        return np.zeros(0 if sparse.issparse(rows.values) else rows.values.shape[1], np.int64)
    return count_levels(rows.columns)


def _allows_blanks(distance: Distance, rows: Rows) -> bool:
    return distance.allows_nan or (rows.is_frame and distance.power is not None)


def _needs_table_rule(rows: Rows, distance: Distance, settings: Settings) -> bool:
    if distance.name == "nan_euclidean":
        return False
    if distance.allows_nan or settings.may_learn or rows.columns is not None:
        return True
    return rows.is_frame and bool(np.isnan(rows.values.min()))


def _check_combination(rows: Rows, distance: Distance, settings: Settings, is_norm: bool) -> None:
    if is_norm and not settings.may_learn:
        return
    given = "sparse input" if sparse.issparse(rows.values) else f"metric={distance.metric!r}"
    remedy = "It needs dense input and a Euclidean, Manhattan, Minkowski, Gower or learned metric."
    is_special = distance.name in ("nan_euclidean", "seuclidean") or (
        distance.parameters.get("w") is not None
    )
    if settings.may_learn and (is_special or not is_norm):
        raise NearkinError(f"Learning or adjusting does not go with {given}. {remedy}")
    if is_norm:
        return
    if settings.scale != "none":
        raise NearkinError(f"scale does not go with {given}. {remedy}")
    for column in rows.columns or ():
        if column.kind == "category" and distance.name not in ("hamming", "function"):
            raise NearkinError(
                f"Column {column.name!r} is a category, which does not go with {given}. {remedy}"
            )


def _space_for(rows: Array, levels: Ints, distance: Distance, scale: str) -> ScaledSpace:
    assert distance.power is not None
    is_learned = distance.name == "seuclidean" and distance.parameters.get("V") is None
    if scale == "none" and not is_learned and distance.name != "gower":
        space = ScaledSpace(distance.power, np.ones(len(levels)), levels > 0)
    else:
        rows, metric = as_codes(rows, True)[0], "gower" if distance.name == "gower" else "minkowski"
        scale = "standard" if is_learned else scale
        space = scaled_space(rows, levels, metric, distance.power, scale, has_blanks=False)
    if is_learned:
        # SciPy's variance divides by one less than the count.
        weights: Any = np.where(levels > 0, 1.0, np.sqrt(1.0 - 1.0 / max(len(rows), 2)))
    else:
        weights = distance.column_weights(rows)
    return space if weights is None else replace(space, weight=space.weight * weights)


def _index_for(rows: Rows, distance: Distance, space: Any, n_jobs: int | None) -> Searchable:
    if space is None:
        return build_search(distance, rows.values, n_jobs)
    metric = Metric(space.power, space.weight, space.is_category, distance.name == "nan_euclidean")
    return Index(rows.values, metric, n_jobs, copy=not rows.is_owned)


class _SparseTraining(Training):
    def canonical_order(self, seed: int, *others: Array) -> Ints:
        rows: Any = self.codes
        running = np.cumsum(np.append(np.uint64(0), scramble(value_bits(rows.data))))
        sums = np.diff(running[rows.indptr])
        prints: Floats = (sums >> np.uint64(12)).astype(np.float64)
        return Training.canonical_order(replace(self, codes=prints), seed, *others)


def _choose_rule(fitted: Fitted, settings: Settings, votes: list[Vote]) -> Rule:
    """k, or the kernel, or both, by leave-one-out on the index that will be used."""
    from nearkin._tuning.every_k import Trial, score_given_k, search_for_k
    from nearkin._tuning.folds import make_folds
    from nearkin._tuning.losses import choose_loss

    whole = fitted.predictor
    if fitted.index is not None:
        known, rows = whole.training, fitted.training_rows()
        kind = _SparseTraining if sparse.issparse(rows) else Training
        training = kind(rows, known.levels, known.values, known.labels, known.classes, known.weight)
        whole = Predictor(training, whole.recipe, whole.n_jobs, fitted.index)
    folds = make_folds(whole.training, seed=settings.random_state)
    trial = Trial(whole, settings, folds, choose_loss(None, whole.training, votes))
    k: Any = settings.k
    if k is None and fitted.distance.name == "precomputed" and sparse.issparse(rows):
        # A graph holds only so many neighbours: the row itself, k, and one to set a bandwidth.
        k = range(1, max(2, np.diff(rows.indptr).min() - 1))
    curve = search_for_k(trial) if k is None else score_given_k(trial, k)
    return settings.rule(curve.best_k, curve.weights)
