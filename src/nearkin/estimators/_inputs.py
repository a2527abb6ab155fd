"""X as the caller gives it -> numbers. A plain array is neither scanned nor copied here."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array, validate_data

from nearkin import _tables
from nearkin._kernels.ragged import are_finite
from nearkin._runtime.arrays import Array, Floats
from nearkin._search.points import refuse_unusable
from nearkin.errors import NearkinError

if TYPE_CHECKING:
    from nearkin._tables import Column

_FORMATS_WITH_STORED_ZEROS = ("csr", "csc", "coo", "lil")


class Rows(NamedTuple):
    values: Any  # two dimensions of numbers, dense or CSR; maybe the caller's own memory
    is_frame: bool = False
    columns: "list[Column] | None" = None  # of a frame that holds more than numbers


@contextmanager
def as_nearkin_errors() -> Iterator[None]:
    """Let a library's complaint about the input through as our own."""
    try:
        yield
    except NearkinError:
        raise
    except ValueError as error:
        raise NearkinError(str(error)) from error


def read_training(estimator: Any, X: Any, is_precomputed: bool = False) -> Rows:
    """Also sets the estimator's `n_features_in_` and `feature_names_in_`."""
    if _is_plain(X):
        return _without_names(estimator, X)
    with as_nearkin_errors():
        frame = _as_frame(X)
        if frame is not None and len(frame) and any(map(_needs_typing, frame.schema.values())):
            found = _tables.choose_features(_tables.read_table(X), keep_all=True)
            rows = Rows(found.codes, True, found.columns)
        else:
            rows = Rows(_as_numbers(estimator, X, frame, is_precomputed), frame is not None)
        if frame is None:
            return _without_names(estimator, rows.values)
        validate_data(estimator, X, skip_check_array=True)
    return rows


def _without_names(estimator: Any, values: Any) -> Rows:
    estimator.n_features_in_ = values.shape[1]
    vars(estimator).pop("feature_names_in_", None)
    return Rows(values)


def read_queries(
    estimator: Any, X: Any, columns: "list[Column] | None" = None, is_precomputed: bool = False
) -> Rows:
    """The queries, checked against the names and the count of the training columns."""
    names = estimator.__dict__.get("feature_names_in_")
    if names is None and columns is None and _is_plain(X, estimator.n_features_in_):
        return Rows(X)
    with as_nearkin_errors():
        frame = _as_frame(X)
        if frame is None:
            X = (
                _as_numbers(estimator, X, None, is_precomputed)
                if columns is None
                else check_array(np.array(X, object), dtype=None, ensure_all_finite=False)
            )
        given = None if frame is None else frame.columns
        is_alike = given == (None if names is None else names.tolist())
        if not is_alike or X.shape[1] != estimator.n_features_in_:
            validate_data(estimator, X, reset=False, skip_check_array=True)
        if columns is not None:
            return Rows(_encode(X, frame, columns), True, columns)
        return Rows(X) if frame is None else Rows(_as_numbers(estimator, X, frame), True)


def as_codes(values: Array, allows_blanks: bool) -> tuple[Floats, bool]:
    """C-contiguous float64, and whether it has a blank. Infinity is refused."""
    codes = np.ascontiguousarray(values, np.float64)
    if are_finite(codes):
        return codes, False
    refuse_unusable(codes, "Input X", allows_blanks)
    return codes, True


def _is_plain(X: Any, columns: int | None = None) -> bool:
    return (
        type(X) is np.ndarray
        and X.ndim == 2
        and X.dtype.kind in "fiub"
        and X.size > 0
        and columns in (None, X.shape[1])
    )


def _is_sound_csr(X: Any) -> bool:
    is_csr = sparse.issparse(X) and X.format == "csr" and X.ndim == 2 and 0 not in X.shape
    return is_csr and X.dtype == np.float64 and are_finite(X.data[None])


def _as_frame(X: Any) -> Any:
    return nw.from_native(X) if nw.dependencies.is_into_dataframe(X) else None


def _needs_typing(dtype: Any) -> bool:
    return not (dtype.is_numeric() or dtype in (nw.Boolean, nw.Unknown))


def _as_numbers(estimator: Any, X: Any, frame: Any, is_precomputed: bool = False) -> Any:
    if sparse.issparse(X) and is_precomputed and X.format not in _FORMATS_WITH_STORED_ZEROS:
        raise TypeError(
            f"A graph in {X.format!r} format is not supported due to its handling of explicit zeros. "
            "Build it as CSR."
        )
    if frame is not None and all(
        each.is_numeric() or each == nw.Boolean for each in frame.schema.values()
    ):
        X = X.to_numpy(np.float64, na_value=np.nan) if hasattr(X, "iloc") else frame.to_numpy()
    elif isinstance(X, np.ma.MaskedArray):
        X = X.astype(np.float64).filled(np.nan)
    if _is_plain(X) or _is_sound_csr(X):
        return X
    numbers = check_array(
        X, "csr", ensure_all_finite=sparse.issparse(X), estimator=estimator, input_name="X"
    )
    return numbers if numbers.dtype.kind in "fiub" else numbers.astype(np.float64)


def _encode(X: Any, frame: Any, columns: "list[Column]") -> Floats:
    """Columns are matched by position, since their names have been checked."""
    names = [column.name for column in columns]
    if frame is None:
        X = dict(zip(names, X.T.tolist(), strict=True))
    elif frame.columns != names:
        X = frame.rename(dict(zip(frame.columns, names, strict=True))).to_native()
    table = _tables.read_table(X)
    if not len(table):
        raise NearkinError("X has no rows (0 samples). Pass at least one.")
    return _tables.encode(table, columns).codes
