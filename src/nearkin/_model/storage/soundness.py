"""Whether the contents of a model file agree with each other.

Kernels index without checking, and anyone can make a checksum, so nothing in a file is trusted.
"""

import math
from typing import Any

import numpy as np

from nearkin._model.schema import Schema
from nearkin._model.storage.records import Contents
from nearkin._predictor import Recipe, ScaledSpace, Training
from nearkin._runtime.arrays import Array, Bools, Floats
from nearkin._tables import Column
from nearkin._tables.column import count_levels
from nearkin._tables.limits import MAX_CLASSES, MAX_COLUMNS
from nearkin._tuning.calibration import HeldOut
from nearkin._tuning.curve import Curve
from nearkin.settings import CLASS_LOSSES, LOSS_TITLES, NUMBER_LOSSES, TASKS, WEIGHTS

MAX_PARTS = 16
_LARGEST = float(np.finfo(np.float64).max)
_CELLS_AT_A_TIME = 200_000


def check_contents(contents: Contents) -> None:
    """Raise ValueError, saying which part is wrong, unless the model can safely be used."""
    schema, fitted = contents.schema, contents.fitted
    training = fitted.predictor.training
    _check_columns(schema)
    _check_shapes(schema, training)
    if schema.classes is None:
        _check_numbers(schema, training)
    else:
        _check_classes(schema, schema.classes, training)
    _check_recipe(fitted.predictor.recipe, training, *_check_codes(schema, training))
    _require(contents.settings.loss in (None, *NUMBER_LOSSES, *CLASS_LOSSES), "the loss")
    if fitted.held_out is None:
        _require(len(fitted.predictor.recipe.parts) == 1, "the held-out estimates")
    else:
        _check_held_out(fitted.held_out, training)
    if fitted.curve is not None:
        _check_curve(fitted.curve)


def _require(is_sound: Any, part: str) -> None:
    if not is_sound:
        raise ValueError(f"there is an impossible value in {part}")


def _lies(
    array: Any, shape: tuple[int, ...], low: float = -_LARGEST, high: float = _LARGEST
) -> bool:
    """Whether it is an array of this shape with no NaN and nothing beyond the bounds."""
    if not isinstance(array, np.ndarray) or array.shape != shape or array.dtype == object:
        return False
    return bool(array.size and low <= array.min().item() and array.max().item() <= high)


def _check_columns(schema: Schema) -> None:
    columns = (*schema.features, *schema.targets)
    _require(schema.features and schema.targets and len(columns) <= MAX_COLUMNS, "the columns")
    for group in (schema.features, schema.targets):
        _require(len({column.name for column in group}) == len(group), "the columns' names")
    _require(sorted(schema.table_order) == list(range(len(schema.features))), "the columns' order")
    for column in columns:
        Column.from_json(column.to_json())
    _require(schema.task in TASKS, "the task")
    _require((schema.task == "regression") == (schema.classes is None), "the task")


def _check_shapes(schema: Schema, training: Training) -> None:
    _require(training.codes.shape[1:] == (len(schema.features),), "the training rows")
    ids = schema.ids
    has_ids = 0 <= ids < 2**31 if isinstance(ids, int) else ids.shape == (len(training),)
    _require(0 < len(training) < 2**31 and has_ids, "the rows' ids")
    _require(np.array_equal(training.levels, count_levels(schema.features)), "the counts of levels")
    for amounts in (training.weight, training.exposure):
        _require(amounts is None or _lies(amounts, (len(training),), 5e-324), "the rows' weights")
    _require((schema.exposure is None) == (training.exposure is None), "the exposure")


def _check_numbers(schema: Schema, training: Training) -> None:
    _require(_lies(training.values, (len(training), len(schema.targets))), "the responses")
    _require(training.labels is None and not training.classes, "the responses")
    _require(all(column.kind == "number" for column in schema.targets), "the target")


def _check_classes(schema: Schema, classes: Array, training: Training) -> None:
    target, count = schema.targets[0], len(schema.targets[0].levels)
    _require(len(schema.targets) == 1 and target.has_levels and count <= MAX_CLASSES, "the target")
    _require(classes.shape == training.classes == (count,), "the classes")
    _require(len({str(label) for label in classes.tolist()}) == count, "the classes")
    _require(_lies(training.labels, (len(training), 1), 0, count - 1), "the rows' classes")
    _require(training.values is None and training.exposure is None, "the responses")
    for array, shape in ((schema.class_weight, (count,)), (schema.cost, (count, count))):
        _require(array is None or (_lies(array, shape) and array.dtype == float), "the costs")


def _check_codes(schema: Schema, training: Training) -> tuple[Floats, Bools]:
    """Returns each column's largest magnitude, and whether it has a blank."""
    has_levels = np.array([column.has_levels for column in schema.features])
    limit = np.array([len(column.levels) for column in schema.features]) + (training.levels > 0)
    largest, has_blank = np.zeros(len(limit)), np.zeros(len(limit), bool)
    step = max(1, _CELLS_AT_A_TIME // len(limit))
    for start in range(0, len(training), step):
        columns = training.codes[start : start + step].T.copy()
        largest = np.fmax(largest, np.fmax.reduce(np.abs(columns), axis=1))
        has_blank |= np.isnan(columns).any(axis=1)
        levels = columns[has_levels]
        _require(not ((levels < 0) | (levels > np.floor(levels))).any(), "the training rows")
    _require((largest < np.where(has_levels, limit, np.inf)).all(), "the training rows")
    _require(not has_blank[training.levels > 0].any(), "the training rows")
    return largest, has_blank


def _check_recipe(recipe: Recipe, training: Training, largest: Floats, has_blank: Bools) -> None:
    _require(0 < len(recipe.parts) <= MAX_PARTS and 0 <= recipe.pull <= 1, "the blend")
    _require(math.isclose(sum(part.share for part in recipe.parts), 1.0), "the blend")
    _require(len({id(part) for part in recipe.parts}) == len(recipe.parts), "the blend")
    for part in recipe.parts:
        _require(0 <= part.share <= 1 and 0 <= part.strength <= 1, "the blend")
        _require(part.rule.k <= len(training) and part.rule.radius == math.inf, "k")
    learned: list[Any] = [recipe.adjustment] if recipe.adjustment else []
    for space in {part.space for part in recipe.parts}:
        if isinstance(space, ScaledSpace):
            _check_scaled(space, training, largest, has_blank)
        else:
            learned.append(space)
    for each in learned:
        each.check(training.levels, training.outputs)


def _check_scaled(
    space: ScaledSpace, training: Training, largest: Floats, has_blank: Bools
) -> None:
    shape = training.levels.shape
    _require(space.power >= 1e-3 and _lies(space.weight, shape, 0.0), "the distance")
    _require(np.array_equal(space.is_category, training.levels > 0), "the distance")
    # A blank's extra coordinate is a scaled gap, and every coordinate must be finite.
    _require(np.isfinite(space.weight * largest).all(), "the scales")
    if space.blanks is None:
        _require(not has_blank.any(), "the rule for blanks")
    else:
        _require(_lies(space.blanks.mean, shape) and _lies(space.blanks.gap, shape, 0.0), "blanks")
        _require(np.isfinite(space.weight * space.blanks.gap).all(), "the rule for blanks")


def _check_held_out(held_out: HeldOut, training: Training) -> None:
    count, part = held_out.rows.size, "the held-out estimates"
    _require(_lies(held_out.rows, (count,), 0, len(training) - 1), part)
    _require(held_out.validation.isprintable(), part)
    _require(_lies(held_out.mean, (count, training.outputs)), part)
    if training.labels is None:
        _require(_lies(held_out.spread, (count,), 0.0), part)


def _check_curve(curve: Curve) -> None:
    shape = len(curve.kernels), curve.k.size
    _require(_lies(curve.k, shape[1:], 1) and curve.loss_name in LOSS_TITLES, "the curve")
    _require(curve.losses.shape == curve.standard_errors.shape == shape, "the curve")
    _require(curve.kernels and set(curve.kernels) <= set(WEIGHTS), "the curve")
    _require(curve.validation.isprintable() and not np.isneginf(curve.losses).any(), "the curve")
