"""A question as it was set: its rows, its query and their responses, checked."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nearkin import _tables
from nearkin._predictor import Training
from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._tables import Column, ReadOptions, quote
from nearkin._tables.column import UNSEEN, count_levels
from nearkin._tables.spelling import BLANK_MARKERS, counted, fold, level_key, listing, option
from nearkin.errors import NearkinError

MAX_ROWS, MAX_COLUMNS = 1_000, 50
# A comma here is a decimal mark or groups thousands; either way the text is not a class's name.
_LOOKS_LIKE_A_NUMBER = re.compile(r"[-+$€£]*\d[\d,. ]*[%€]?")


@dataclass(frozen=True, eq=False)
class Problem:
    """Given distances stand as one column, with the query at 0."""

    training: Training
    query: Floats  # one row
    columns: list[Column]  # empty where the distances were given
    classes: Array | None
    names: list[str]  # of the rows
    target: str = "Response"
    notices: tuple[str, ...] = ()


def typed_problem(
    distances: Any, points: Any, query: Any, responses: Any, ids: Any, task: str | None
) -> Problem:
    if (distances is None) == (points is None) or (points is None) != (query is None):
        raise NearkinError(
            "Give either the distances, or the points and a query; or else a table and its target."
        )
    if responses is None:
        raise NearkinError(f"Give a response for each row, with {option('responses')}.")
    if hasattr(points, "columns") and isinstance(query := _by_name(query), dict):
        row = replace(_tables.read_table(query), name="the query")
        query = [_tables.read_numbers(row, name)[0] for name in points.columns]
    if points is None:
        codes, place, columns = _distances(_numbers(distances, "distances")), np.zeros(1), []
    else:
        codes, place = _points(points), _numbers(query, "query")
        columns = [Column(f"x{at + 1}", "number") for at in range(codes.shape[1])]
        _check_query_length(len(place), columns)
    listed = {"responses": _items(responses, "responses")}
    listed["ids"] = list(range(1, len(codes) + 1)) if ids is None else _items(ids, "ids")
    for name, items in listed.items():
        if len(items) != len(codes):
            raise NearkinError(
                f"Got {counted(len(codes), 'point' if columns else 'distance')} and "
                f"{counted(len(items), name[:-1])}. Give one {name[:-1]} for each, in the same order."
            )
    values, classes = _responses(listed["responses"], task)
    training = _training(codes, columns, values, classes)
    return Problem(training, place[None], columns, classes, list(map(str, listed["ids"])))


def table_problem(
    source: Any,
    options: ReadOptions,
    *,
    target: str | None,
    distances: Any,
    query: Any,
    id: str | None,
    features: Any,
    task: str | None,
) -> Problem:
    table = _tables.read_table(source, options)
    _check_size(len(table), 0)
    query = _by_name(query)
    if target is None:
        raise NearkinError(f"Name the column of responses, with {option('target')}.")
    if distances is None and query is None and table.has("distance"):
        distances = "distance"
    if (distances is None) == (query is None) or not isinstance(distances, str | None):
        raise NearkinError(
            f"With a table, give either {option('query')} or the name of its column of distances, "
            f"as {option('distances')}."
        )
    responses = _tables.read_target(table, target, task)
    notices = [*table.notices, *responses.notices]
    if distances is None:
        if features is None and isinstance(query, dict):
            features = [name for name in query if name not in (target, id)]
            notices += _columns_not_named(table, [*features, target, id])
        found = _tables.choose_features(table, features=features, reserved=[target, id])
        codes, columns, notices = found.codes, found.columns, notices + found.notices
        _check_size(0, len(columns))
        place, used = _coded_query(query, columns, notices), [each.name for each in columns]
    else:
        codes, columns = _distances(_tables.read_numbers(table, distances)), []
        place, used = np.zeros(1), [table.find(distances)]
    cells = np.column_stack([codes, responses.values])
    for row, position in np.argwhere(np.isnan(cells))[:1]:
        where = table.where(row, [*used, responses.column.name][position])
        raise NearkinError(f"{where} is blank. Fill it in, or leave the row out.")
    ids = np.arange(1, len(table) + 1) if id is None else _tables.read_labels(table, id)
    return Problem(
        _training(codes, columns, responses.values, responses.classes),
        place[None],
        columns,
        responses.classes,
        list(map(str, ids.tolist())),
        responses.column.name,
        tuple(notices),
    )


def _by_name(query: Any) -> Any:
    """A row of a pandas frame names its columns, in any order, as a dict does."""
    is_labeled = hasattr(query, "keys") and all(isinstance(key, str) for key in query.keys())  # noqa: SIM118
    return dict(query) if is_labeled else query


def _columns_not_named(table: "_tables.Table", names: list[Any]) -> list[str]:
    named = {table.find(name) for name in names if name is not None}
    others = [quote(name) for name in table.frame.columns if name not in named]
    return [f"Not used, as the query has no value there: {listing(others)}."] if others else []


def _training(codes: Floats, columns: list[Column], values: Array, classes: Any) -> Training:
    codes = np.array(codes, np.float64, order="C")
    levels: Ints = count_levels(columns) if columns else np.zeros(1, np.int64)
    if classes is None:
        return Training(codes, levels, np.array(values, np.float64)[:, None])
    return Training(codes, levels, labels=values.astype(np.int32)[:, None], classes=(len(classes),))


def _items(given: Any, name: str) -> list[Any]:
    if isinstance(given, dict | set):
        raise NearkinError(f"{name} must be a list, in the order of the rows.")
    items = [given] if isinstance(given, str) or not np.iterable(given) else list(given)
    if not items:
        raise NearkinError(f"{name} is empty. Give at least one.")
    _check_size(len(items), 0)
    return [item.item() if isinstance(item, np.generic) else item for item in items]


def _check_size(rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS:
        size = counted(rows, "row") if rows else counted(columns, "column")
        raise NearkinError(
            f"There are {size}, and a worked solution is for up to {MAX_ROWS:,} rows and "
            f"{MAX_COLUMNS} columns. For more, fit a model and use explain."
        )


def _number(item: Any) -> float:
    """A number, also as text such as "1/2"; NaN if it is not one."""
    try:
        if isinstance(item, str):
            above, is_fraction, below = fold(item).replace("_", "?").partition("/")
            return float(above) / (float(below) if is_fraction else 1.0)
        return float(item)
    except (TypeError, ValueError, ArithmeticError):
        return math.nan


def _numbers(given: Any, name: str) -> Floats:
    items = _items(given, name)
    numbers = np.array([_number(item) for item in items])
    for at in np.flatnonzero(~(np.abs(numbers) < 1e300))[:1]:
        raise NearkinError(
            f"Item {at + 1} of {name}, {quote(items[at])}, is not a number below 1e300. Correct it."
        )
    return numbers


def _distances(numbers: Floats) -> Floats:
    for at in np.flatnonzero(numbers < 0)[:1]:
        raise NearkinError(
            f"Distance {at + 1} is {numbers[at]:g}, and a distance is never negative. "
            "If these are positions, give them as points, with a query."
        )
    return numbers[:, None]


def _points(given: Any) -> Floats:
    rows = _items(np.asarray(given) if hasattr(given, "columns") else given, "points")
    points = [_numbers(row, f"point {at + 1}") for at, row in enumerate(rows)]
    _check_size(0, len(points[0]))
    for at, point in enumerate(points):
        if len(point) != len(points[0]):
            raise NearkinError(
                f"Point {at + 1} has {counted(len(point), 'coordinate')} and point 1 has "
                f"{len(points[0])}. Give every point the same number."
            )
    return np.array(points)


def _check_query_length(length: int, columns: list[Column], notices: Any = ()) -> None:
    if length != len(columns):
        complaint = (
            f"The query has {counted(length, 'value')} and the points have {len(columns)}: "
            f"{', '.join(quote(column.name) for column in columns)}. Give one for each."
        )
        raise NearkinError(" ".join([complaint, *notices]))


def _coded_query(query: Any, columns: list[Column], notices: list[str]) -> Floats:
    if not isinstance(query, dict):
        items = _items(query, "query")
        advice = f"Leave other columns out with {option('id')} or {option('features')}."
        _check_query_length(len(items), columns, [advice, *notices])
        query = dict(zip((column.name for column in columns), items, strict=True))
    codes = _tables.encode(replace(_tables.read_table(query), name="the query"), columns).codes[0]
    for column, code in zip(columns, codes, strict=True):
        if math.isnan(code) or (column.has_levels and code == UNSEEN):
            raise NearkinError(
                f"The query's {quote(column.name)} is blank, or a level that no row has. Correct it."
            )
    return codes


def _responses(items: list[Any], task: str | None) -> tuple[Array, Array | None]:
    """Numbers and no classes, or positions in the sorted classes."""
    keys = [level_key(str(item)) for item in items]
    for at, item in enumerate(items):
        if isinstance(item, complex):
            raise NearkinError(f"Response {at + 1}, {item}, is complex. Give a real number.")
        if np.iterable(item) and not isinstance(item, str):
            raise NearkinError(
                f"Response {at + 1} is a list. Give one number or class for each row."
            )
        if item is None or keys[at] in BLANK_MARKERS:
            raise NearkinError(f"Response {at + 1} is blank. Fill it in, or leave the row out.")
    numbers = np.array([_number(item) for item in items])
    is_number = ~np.isnan(numbers)
    is_numeric = any(is_number) or any(map(_LOOKS_LIKE_A_NUMBER.fullmatch, keys))
    if task is None and is_numeric and not all(is_number):
        at = int(is_number.argmin())
        raise NearkinError(
            f"Response {at + 1}, {quote(items[at])}, is not a plain number, though the responses "
            f"look like numbers. Correct it, or pass classification as {option('task')}."
        )
    if task == "regression" or (task is None and is_numeric and not set(numbers) <= {0.0, 1.0}):
        return _numbers(items, "responses"), None
    # "Red" and "red" are one class, spelt as it first was.
    spellings = dict(zip(reversed(keys), reversed(items), strict=True))
    ranked = sorted(spellings, key=(lambda key: _number(spellings[key])) if all(is_number) else str)
    classes = np.empty(len(ranked), object)
    classes[:] = [spellings[key] for key in ranked]
    return np.array([ranked.index(key) for key in keys]), classes
