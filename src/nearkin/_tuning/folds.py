"""Which rows are held out from which."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from nearkin._predictor import Training
from nearkin._runtime.arrays import Array, Bools, Ints
from nearkin.errors import NearkinError
from nearkin.settings import check_choice

_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Folds:
    order: Ints  # the canonical order; a sample is the rows that come first in it
    splits: list[tuple[Ints, Ints]] | None  # (training rows, held-out rows); None for leave-one-out
    name: str

    @property
    def largest_k(self) -> int:
        return (
            len(self.order) - 1
            if self.splits is None
            else min(len(train) for train, _ in self.splits)
        )

    def sampled(self, size: int) -> list[tuple[Ints | None, Ints]]:
        """The splits, holding out only the first `size` rows; None trains on all but the row itself."""
        if self.splits is None:
            return [(None, self.order[:size])]
        is_sampled = np.zeros(len(self.order), bool)
        is_sampled[self.order[:size]] = True
        return [
            (train, test[is_sampled[test]]) for train, test in self.splits if is_sampled[test].any()
        ]


def make_folds(
    training: Training, cv: Any = None, groups: Any = None, time: Any = None, seed: int = 0
) -> Folds:
    """`cv` is "loo", a count of folds, "kfold", "stratified", a splitter, or (train, test) pairs."""
    if len(training) < 2:
        raise NearkinError(
            "With 1 sample, no row can be held out to judge by. Add rows, or name k."
        )
    if groups is not None and time is not None:
        raise NearkinError("Pass groups or time, not both; for both, pass your own folds as cv.")
    keys = [_ranks(key, len(training)) for key in (groups, time) if key is not None]
    order = training.canonical_order(seed, *keys)
    if not _is_named(cv):
        if time is not None or (groups is not None and not hasattr(cv, "split")):
            raise NearkinError(
                "cv gives its own folds, which would take no notice of time or groups. "
                "Pass a number of folds as cv, or leave time and groups out."
            )
        return Folds(order, _given_splits(cv, training, groups), "the given folds")
    if isinstance(cv, str):
        check_choice("cv", cv, ("loo", "kfold", "stratified"))
    if cv == "stratified" and training.labels is None:
        raise NearkinError('cv="stratified" needs classes. Pass a number of folds.')
    if cv in (None, "loo") and not keys:
        return Folds(order, None, "leave-one-out")
    count = int(cv) if isinstance(cv, Integral) else _FOLDS
    units = int(keys[0].max()) + (time is None) if keys else len(training)
    if keys and not keys[0].any():
        raise NearkinError(
            "Every row has the same group or time, so none can be held out from the others. "
            "Leave groups and time out."
        )
    if isinstance(cv, Integral) and not 2 <= count <= units:
        what = (
            "rows" if not keys else "groups" if time is None else "distinct times after the first"
        )
        raise NearkinError(
            f"cv must be from 2 to the number of {what}, which is {units}; got {count}."
        )
    count = min(count, units)
    if time is not None:
        return Folds(order, _forward_splits(keys[0], count), f"{count} time-ordered folds")
    if groups is not None:
        fold, kind = _group_folds(keys[0], order, count), "grouped "
    else:
        is_stratified = training.labels is not None and cv != "kfold"
        dealt = (
            order[np.argsort(training.output_labels(order)[:, 0], kind="stable")]
            if is_stratified
            else order
        )
        fold, kind = np.argsort(dealt) % count, "stratified " if is_stratified else ""
    splits: list[tuple[Ints, Ints]] = [
        (np.flatnonzero(fold != i), np.flatnonzero(fold == i)) for i in range(count)
    ]
    return Folds(order, splits, f"{count} {kind}folds")


def among_kept(cv: Any, kept: Bools) -> Any:
    """`cv` for the kept rows, where it names rows by their places before any were left out."""
    if _is_named(cv) or kept.all():
        return cv
    if hasattr(cv, "test_fold"):  # scikit-learn's PredefinedSplit
        cv = cv.split()
    if hasattr(cv, "split"):
        return cv
    place = np.cumsum(kept) - 1
    return [tuple(place[rows[kept[rows]]] for rows in pair) for pair in _pairs(cv, len(kept))]


def _is_named(cv: Any) -> bool:
    return cv is None or isinstance(cv, str | Integral)


def _ranks(values: Array, rows: int) -> Ints:
    if np.shape(values) != (rows,):
        raise NearkinError(
            f"groups and time need one value for each of the {rows} rows; got shape {np.shape(values)}."
        )
    return np.unique(np.asarray(values), return_inverse=True)[1]


def _group_folds(group: Ints, order: Ints, count: int) -> Ints:
    """Deal whole groups to the folds, largest first, back and forth."""
    first_seen = np.unique(group[order], return_index=True)[1]
    place = np.argsort(np.lexsort((first_seen, -np.bincount(group)))) % (2 * count)
    return np.minimum(place, 2 * count - 1 - place)[group]


def _forward_splits(time: Ints, count: int) -> list[tuple[Ints, Ints]]:
    """Each period is predicted from those before it; rows of one time stay together."""
    cuts = np.unique(np.sort(time)[np.arange(1, count + 1) * len(time) // (count + 1)].clip(1))
    ends = [*cuts[1:], time.max() + 1]
    return [
        (np.flatnonzero(time < cut), np.flatnonzero((time >= cut) & (time < end)))
        for cut, end in zip(cuts, ends, strict=True)
    ]


def _given_splits(cv: Any, training: Training, groups: Any) -> list[tuple[Ints, Ints]]:
    if hasattr(cv, "split"):
        target = training.targets
        try:
            cv = list(
                cv.split(training.codes, target[:, 0] if target.shape[1] == 1 else target, groups)
            )
        except (TypeError, ValueError) as error:
            raise NearkinError(f"cv could not split the rows: {error}") from error
    splits = _pairs(cv, len(training))
    if not splits or not all(len(train) and len(test) for train, test in splits):
        raise NearkinError("cv gave no folds, or a fold with no rows.")
    if any(np.isin(test, train).any() for train, test in splits):
        raise NearkinError(
            "A fold of cv trains on rows that it tests, so each would be its own neighbour. "
            "Keep the two apart."
        )
    return splits


def _pairs(cv: Any, count: int) -> list[tuple[Ints, Ints]]:
    rows = np.arange(count)
    try:
        return [(np.sort(rows[train]), rows[test].ravel()) for train, test in cv]
    except (TypeError, ValueError, IndexError) as error:
        raise NearkinError(
            f"cv must be 'loo', a number of folds, a splitter, or (train, test) pairs of rows: {error}"
        ) from error
