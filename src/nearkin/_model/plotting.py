"""What a model's plots show."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nearkin._model.evaluation import Evaluation
from nearkin._model.model import Model
from nearkin._render import maps
from nearkin._render.plots import label, plot_agreement
from nearkin._render.wording import clipped, number
from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._tables import quote
from nearkin._tables.spelling import fold, listing
from nearkin._tuning.losses import unit_for
from nearkin.errors import NearkinError

if TYPE_CHECKING:
    from nearkin._model.explanation import Explanation

Columns = str | Sequence[str] | None
# More dots than this add ink and bytes, and show no more.
_MOST_DOTS, _MOST_NAMES = 3_000, 10
_LINE_STEPS, _MOST_LEVELS = 300, 300
_MAP_ENTRIES = 8_000_000
_MOST_GROUPS, _CLASSES_CALIBRATED = 10, 3


class Outcomes(NamedTuple):
    """Scored rows, with a column for each target or class."""

    actual: Floats
    predicted: Floats
    weight: Floats


def outcomes_of(model: Model, rows: Any) -> Outcomes:
    """Of a test table or its evaluation, or else of the training rows that were held out."""
    if rows is not None:
        evaluation = rows if isinstance(rows, Evaluation) else model.evaluate(rows)
        return Outcomes(evaluation.actual, evaluation.predicted, evaluation.weight)
    training, held_out = model.predictor.training, model.held_out
    return Outcomes(training.observed(held_out.rows), held_out.mean, training.mass[held_out.rows])


def plot_predictions(model: Model, outcomes: Outcomes, ax: Any) -> Any:
    shown, name = _sample(len(outcomes.weight)), label(_response(model))
    series = [("rows", outcomes.predicted[shown, 0], outcomes.actual[shown, 0], None)]
    return plot_agreement(series, (f"predicted {name}", f"actual {name}"), ax)


def plot_calibration(model: Model, outcomes: Outcomes, ax: Any, least_rows: int = 5) -> Any:
    """Groups of at least `least_rows` rows with similar predictions; for several classes, the commonest."""
    classes, name = model.schema.classes, label(_response(model))
    if classes is None:
        names, titles = {0: "groups of rows"}, (f"mean predicted {name}", f"mean actual {name}")
    else:
        commonest = np.argsort(-model.predictor.training.mean, kind="stable")[:_CLASSES_CALIBRATED]
        outputs = [1] if len(classes) == 2 else np.sort(commonest).tolist()
        names = {at: label(f"{clipped(_response(model), 16)} = {classes[at]}") for at in outputs}
        titles = ("mean predicted probability", "share observed")
    series = [
        (text, *_group_means(outcomes, at, least_rows, classes is not None))
        for at, text in names.items()
    ]
    return plot_agreement(series, titles, ax)


def _group_means(
    outcomes: Outcomes, output: int, least_rows: int, is_share: bool
) -> tuple[Array, Array, Array]:
    """The mean prediction and outcome of each group, and two standard errors below and above."""
    predicted, actual = outcomes.predicted[:, output], outcomes.actual[:, output]
    size = max(least_rows, len(predicted) // _MOST_GROUPS)
    # Equal predictions stay together, or the order of the rows would decide their groups.
    _, level, counts = np.unique(predicted, return_inverse=True, return_counts=True)
    before, cuts, start = np.cumsum(counts), [], 0
    while (cut := np.searchsorted(before, start + size)) < len(before) - 1:
        if len(predicted) - (start := before[cut]) < max(least_rows, size // 2):
            break
        cuts.append(cut)
    group = np.searchsorted(cuts, level)
    weight = outcomes.weight / np.bincount(group, outcomes.weight)[group]
    means: Array = np.bincount(group, weight * actual)
    if is_share:
        # Wilson's interval, as a share of 0 among a few rows is far from certain.
        rows = 1.0 / np.bincount(group, weight**2)
        center = (rows * means + 2) / (rows + 4)
        reach = 2 * np.sqrt(np.abs(rows * means * (1 - means)) + 1) / (rows + 4)
    else:
        center, gaps = means, weight * (actual - means[group])
        unit = unit_for(gaps)
        reach = 2 * unit * np.sqrt(np.bincount(group, np.square(gaps / unit)))
    bars = np.maximum([means - center + reach, center + reach - means], 0.0)
    return np.bincount(group, weight * predicted), means, bars


def plot_neighborhood(explanation: "Explanation", columns: Columns, ax: Any) -> Any:
    model, kin, query = explanation.model, explanation.kin, explanation.query.codes
    positions = _positions(model, columns, usable=np.isfinite(query[0]))
    others = np.setdiff1d(_sample(len(model.predictor.training)), kin.row)
    shown = _sample(len(kin.row))
    if model.schema.classes is None:
        answer, said = explanation.estimate[0], number(explanation.estimate[0], 4)
    else:
        said = explanation.prediction
        answer = model.schema.classes.tolist().index(said)
    named = kin.row if len(kin.row) <= _MOST_NAMES else kin.row[:0]
    return maps.plot_neighbors(
        _scene(model, positions),
        _rows(model, others, positions),
        _rows(model, kin.row[shown], positions),
        kin.weight[shown],
        [str(name) for name in model.schema.ids_of(named)],
        maps.Rows(query[:, positions], np.array([answer])),
        f"{label(clipped(explanation.query.name, 20))}: predicted {label(said)}",
        ax,
    )


def plot_fit(model: Model, columns: Columns, ax: Any) -> Any:
    positions, training = _positions(model, columns), model.predictor.training
    steps = _LINE_STEPS if len(positions) == 1 else _map_steps(model)
    grids = [_grid(model, at, steps) for at in positions]
    places = np.column_stack([axis.ravel() for axis in np.meshgrid(*grids)])
    codes = np.tile(_typical_row(model), (len(places), 1))
    codes[:, positions] = places
    model = settling_ties(model)
    mean = model.predictor.estimate(codes).mean
    # One policy's rate, a claim over a few days' exposure, would dwarf every prediction.
    dots = _sample(len(training) if training.exposure is None else 0)
    scene, rows = _scene(model, positions), _rows(model, dots, positions)
    if len(positions) == 1:
        ax = maps.plot_line(scene, grids[0], mean, rows, ax)
    else:
        answers = model.predictor.winners(codes, mean, model.votes) if model.votes else mean
        ax = maps.plot_regions(scene, grids, answers[:, 0].reshape(len(grids[1]), -1), rows, ax)
    if len(positions) < len(model.features):
        ax.set_xlabel(f"{ax.get_xlabel()}  (other columns at typical values)")
    return ax


def settling_ties(model: Model) -> Model:
    """The model for queries of our own choosing, whose ties are no reason to refuse."""
    settings, recipe = model.settings, model.predictor.recipe
    holds_every_row = model.training_rows == len(model.predictor.training)
    if "error" not in (settings.ties, settings.vote_ties) or not holds_every_row:
        return model
    settings = replace(
        settings,
        ties=settings.ties.replace("error", "share"),
        vote_ties=settings.vote_ties.replace("error", "nearest"),
    )
    predictor = model.predictor.with_recipe(recipe.for_own_queries(model.training_rows))
    return Model(model.schema, settings, replace(model.fitted, predictor=predictor))


def _positions(model: Model, columns: Columns, usable: Array | None = None) -> list[int]:
    """Of the named features; by default, of the two most important, preferring those of many values."""
    features = model.schema.features
    if columns is None:
        importance = model.importance
        ranked = sorted(
            (at for at in model.schema.table_order if usable is None or usable[at]),
            key=lambda at: (_is_coarse(model, at), -importance[features[at].name]),
        )
        return ranked[:2]
    names = [str(name) for name in np.ravel(columns)]
    known = {fold(each.name): at for at, each in enumerate(features)}
    known |= {each.name: at for at, each in enumerate(features)}
    positions = [known.get(name, known.get(fold(str(name)), -1)) for name in names]
    if -1 in positions or not 1 <= len(set(positions)) == len(positions) <= 2:
        raise NearkinError(
            f"Name one or two different features to plot, from {listing([*map(quote, model.features)], 12)}; "
            f"got {listing([*map(quote, names)]) or 'none'}."
        )
    if blank := [features[at].name for at in positions if usable is not None and not usable[at]]:
        raise NearkinError(f"The query's {quote(blank[0])} is blank. Plot another column.")
    return positions


def _is_coarse(model: Model, position: int) -> bool:
    """Whether the column would pile its dots on one another."""
    codes = model.predictor.training.codes[_sample(len(model.predictor.training)), position]
    has_few_values = len(np.unique(codes)) < min(10, len(codes) / 2)
    return model.schema.features[position].has_levels or has_few_values


def _response(model: Model) -> str:
    name, exposure = model.schema.targets[0].name, model.schema.exposure
    return name if exposure is None else f"{name} / {exposure}"


def _scene(model: Model, positions: list[int]) -> maps.Scene:
    classes = None if model.schema.classes is None else model.schema.classes.tolist()
    return maps.Scene([model.schema.features[at] for at in positions], _response(model), classes)


def _rows(model: Model, rows: Ints, positions: list[int]) -> maps.Rows:
    training = model.predictor.training
    responses = training.observed(rows) if training.labels is None else training.labels[rows]
    return maps.Rows(training.codes[rows][:, positions], responses[:, 0])


def _sample(rows: int) -> Ints:
    if rows <= _MOST_DOTS:
        return np.arange(rows)
    return np.sort(np.random.default_rng(0).choice(rows, _MOST_DOTS, replace=False))


def _map_steps(model: Model) -> int:
    """Fewer where each cell's prediction is dear."""
    cost = sum(part.rule.k for part in model.predictor.recipe.parts) + len(model.features)
    return int(np.clip(np.sqrt(_MAP_ENTRIES / cost), 40, 200))


def _grid(model: Model, position: int, steps: int) -> Floats:
    column = model.schema.features[position]
    if len(column.levels) > _MOST_LEVELS:
        raise NearkinError(
            f"{quote(column.name)} has {len(column.levels):,} levels, and a plot has room for "
            f"{_MOST_LEVELS}. Plot another column."
        )
    if column.has_levels:
        return np.arange(len(column.levels), dtype=np.float64)
    least, most = model.checks.least[position], model.checks.most[position]
    if len(codes := model.predictor.training.codes[:, position]) > _MOST_DOTS and least < most:
        # A long table's few farthest values would take most of the room.
        low, high = np.nanquantile(codes, [0.002, 0.998])
        least, most = (low, high) if low < high else (least, most)
    margin = 0.04 * (most - least) or 0.5
    return np.linspace(least - margin, most + margin, steps)


def _typical_row(model: Model) -> Floats:
    """Each category's commonest level, and each other column's median."""
    typical = np.zeros(len(model.features))
    for at, codes in enumerate(model.predictor.training.codes.T):
        if model.schema.features[at].kind == "category":
            typical[at] = np.bincount(codes.astype(np.int64)).argmax()
        elif len(known := codes[~np.isnan(codes)]):
            typical[at] = np.quantile(known, 0.5, method="lower")
    return typical
