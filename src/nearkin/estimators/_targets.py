"""y as the caller gives it -> numbers, or class numbers."""

from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse

from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._runtime.given import refuse_complex
from nearkin.errors import NearkinError


def read_targets(estimator: Any, y: Any, rows: int) -> tuple[list[Array], bool]:
    """Each target as a column of its own type, and whether y has two dimensions."""
    if y is None:
        name = type(estimator).__name__
        raise NearkinError(f"{name} requires y to be passed, but the target y is None.")
    if type(y) is not np.ndarray and nw.dependencies.is_into_dataframe(y):
        frame = nw.from_native(y, eager_only=True)
        _check_shape(frame.shape, rows)
        return [column.to_numpy() for column in frame.iter_columns()], True
    array = _as_array(y, rows)
    return (list(array.T), True) if array.ndim == 2 else ([array], False)


def read_values(estimator: Any, y: Any, rows: int) -> tuple[Floats, bool]:
    """A private copy of shape (rows, targets), and whether y has two dimensions."""
    if type(y) is np.ndarray:
        _check_shape(y.shape, rows)
    else:
        columns, is_2d = read_targets(estimator, y, rows)
        y = np.column_stack(columns) if is_2d else columns[0]
    refuse_complex(y, "y")
    try:
        if y.dtype.kind in "mM":
            raise TypeError(f"its type is {y.dtype}")
        values = np.array(y, np.float64, order="C").reshape(rows, -1)
    except (TypeError, ValueError) as error:
        raise NearkinError(
            f"y must hold real numbers, but {error}. For classes, use a classifier."
        ) from error
    _refuse_non_finite(values)
    return values, y.ndim == 2


def number_classes(column: Array) -> tuple[Array, Ints]:
    """The sorted classes, and each row's place among them."""
    refuse_complex(column, "y")
    if column.dtype.kind in "OT":
        return _number_objects(column)
    if column.dtype.kind == "f":
        _refuse_non_finite(column)
        if (fraction := np.flatnonzero(column != np.rint(column))).size:
            raise NearkinError(
                f"Unknown label type: continuous. y is {column[fraction[0]]} at row {fraction[0]}. "
                "To predict numbers use a regressor; to use them as classes, turn them into text."
            )
    if column.dtype.kind in "biuf":
        low, high = int(column.min()), int(column.max())
        if high - low <= 4 * len(column) and max(high, -low) < 2**53:
            offset = column.astype(np.intp) - low
            is_present = np.bincount(offset) > 0
            place = is_present.cumsum(dtype=np.int32) - 1
            return (is_present.nonzero()[0] + low).astype(column.dtype), place.take(offset)
    classes = np.unique(column)
    return classes, np.searchsorted(classes, column).astype(np.int32)


def _number_objects(column: Array) -> tuple[Array, Ints]:
    labels = column.tolist()
    try:
        distinct = set(labels)
        if not all(isinstance(label, str) for label in distinct):
            numbers = np.array(labels)
            if numbers.dtype.kind in "biuf":
                return number_classes(numbers)
        place = {label: number for number, label in enumerate(sorted(distinct))}
    except TypeError as error:
        row = next((at for at, each in enumerate(labels) if type(each) is not type(labels[0])), 0)
        raise NearkinError(
            f"Unknown label type: y has {labels[0]!r} at row 0 and {labels[row]!r} at row {row}. "
            "Give every row a label, and make them all text or all whole numbers."
        ) from error
    classes = np.fromiter(place, column.dtype, len(place))
    return classes, np.fromiter(map(place.__getitem__, labels), np.int32, len(labels))


def _as_array(y: Any, rows: int) -> Array:
    array = y.toarray() if sparse.issparse(y) else np.asarray(y)
    if array.dtype.kind == "U" and isinstance(y, list | tuple):
        # NumPy has made text of any numbers and blanks that stood beside text.
        mixed = np.array(y, object)
        array = array if set(map(type, mixed.ravel().tolist())) <= {str, np.str_} else mixed
    _check_shape(array.shape, rows)
    return array


def _check_shape(shape: tuple[int, ...], rows: int) -> None:
    if len(shape) not in (1, 2) or shape[0] != rows or 0 in shape:
        raise NearkinError(
            f"X and y have inconsistent numbers of samples: y must have a response, or a line of "
            f"responses, for each of the {rows} rows of X; got shape {shape}."
        )


def _refuse_non_finite(values: Floats) -> None:
    if not np.isfinite(values).all():
        at = tuple(np.argwhere(~np.isfinite(values))[0])
        what = "NaN" if np.isnan(values[at]) else "infinity"
        raise NearkinError(f"Input y contains {what} at row {at[0]}. Leave that row out.")
