"""X as the caller gives it -> numbers. A plain array is neither scanned nor copied here."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array, validate_data

from nearkin import _tables
from nearkin._kernels.grouping import are_finite
from nearkin._runtime.arrays import Array, Floats
from nearkin._runtime.given import as_floats, refuse_complex
from nearkin._runtime.rounds import Readings, cut, has_rows, in_rounds, stacked
from nearkin._runtime.threads import count_threads, run_rows
from nearkin._search.points import refuse_unusable
from nearkin.errors import NearkinError

if TYPE_CHECKING:
    from nearkin._tables import Column

_BYTES_WORTH_THREADS = 3_000_000
_FORMATS_WITH_STORED_ZEROS = ("csr", "csc", "coo", "lil")


class Rows(NamedTuple):
    values: Any  # two dimensions of numbers, dense or CSR; maybe the caller's own memory
    is_frame: bool = False
    columns: "list[Column] | None" = None  # of a frame that holds more than numbers
    is_owned: bool = False  # the values are a checked copy already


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
    vars(estimator).pop("feature_names_in_", None)
    rows = Rows(X) if is_plain(X) else _read_other(estimator, X, is_precomputed)
    estimator.n_features_in_ = rows.values.shape[1]
    return rows


def _read_other(estimator: Any, X: Any, is_precomputed: bool) -> Rows:
    with as_nearkin_errors():
        if (frame := _as_frame(X)) is None:
            return Rows(_as_numbers(estimator, X, is_precomputed))
        if set(map(type, names := frame.columns)) == {str}:
            estimator.feature_names_in_ = np.array(names, object)
        else:
            validate_data(estimator, X, skip_check_array=True)
        numbers = _numbers_in(X, frame)
        if numbers is None and len(frame):
            found = _tables.choose_features(_tables.read_table(X), keep_all=True)
            return Rows(found.codes, True, found.columns)
        return Rows(_as_numbers(estimator, X if numbers is None else numbers), True)


def read_queries(
    estimator: Any,
    X: Any,
    readings: Readings,
    columns: "list[Column] | None" = None,
    is_precomputed: bool = False,
) -> Rows:
    """The queries, checked against the training columns. The rounds of one X share `readings`."""
    names, width = estimator.__dict__.get("feature_names_in_"), estimator.n_features_in_
    if names is None and columns is None and is_plain(X) and X.shape[1] == width:
        return Rows(X)
    with as_nearkin_errors():
        frame = _as_frame(X)
        if frame is None and columns is None:
            X = _as_numbers(estimator, X, is_precomputed)
        elif frame is None:
            X = check_array(np.array(X, object), dtype=None, ensure_all_finite=False)
        given = None if frame is None else frame.columns
        if given != (None if names is None else names.tolist()) or X.shape[1] != width:
            validate_data(estimator, X, reset=False, skip_check_array=True)
        if columns is not None:
            return Rows(_encode(X, frame, columns, readings), True, columns)
        if frame is None:
            return Rows(X)
        numbers = _numbers_in(X, frame)
        if numbers is None and len(frame):
            # A column of nothing but blanks, say, has no numeric type.
            kinds = [_tables.Column(str(name), "number") for name in frame.columns]
            numbers = _encode(X, frame, kinds, readings)
        return Rows(_as_numbers(estimator, X if numbers is None else numbers), True)


def answer_in_rounds(
    estimator: Any, X: Any, answer: Callable[[Any, Readings], tuple[Array, ...]]
) -> tuple[Array, ...]:
    """Arrays with a line for each query. `answer` takes some of X, and `read_queries`' readings."""

    def answer_all(rounds: Iterable[Any], readings: Readings) -> tuple[Array, ...]:
        return stacked(answer(rows, readings) for rows in rounds)

    return in_rounds(answer_all, cut(X, estimator.n_features_in_) if has_rows(X) else None, X)


def as_codes(values: Array, allows_blanks: bool) -> tuple[Floats, bool]:
    """C-contiguous float64, and whether it has a blank. Infinity is refused."""
    codes = np.ascontiguousarray(values, np.float64)
    if are_finite(codes):
        return codes, False
    refuse_unusable(codes, "Input X", allows_blanks)
    return codes, True


def is_surely_finite(values: Array, n_jobs: int | None) -> bool:
    """False also where it would take a copy to tell."""
    if type(values) is not np.ndarray or values.dtype not in (np.float64, np.float32):
        return is_plain(values) and values.dtype.kind != "f"
    if not (flags := values.flags).forc:
        return False
    lines = values if flags.c_contiguous else values.T
    return are_finite(lines) if lines.nbytes < _BYTES_WORTH_THREADS else _all_finite(lines, n_jobs)


def _all_finite(lines: Array, n_jobs: int | None) -> bool:
    verdicts = []
    run_rows(
        lambda start, stop: verdicts.append(are_finite(lines[start:stop])),
        len(lines),
        lines.shape[1],
        count_threads(n_jobs),
    )
    return all(verdicts)


def is_plain(X: Any) -> bool:
    return type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "fiub" and X.size > 0


def _is_sound_csr(X: Any) -> bool:
    is_csr = sparse.issparse(X) and X.format == "csr" and X.ndim == 2 and 0 not in X.shape
    return is_csr and X.dtype == np.float64 and are_finite(X.data[None])


def _as_frame(X: Any) -> Any:
    is_frame = not isinstance(X, list) and nw.dependencies.is_into_dataframe(X)
    return nw.from_native(X) if is_frame else None


def _numbers_in(X: Any, frame: Any) -> Any:
    """A frame's values, with NaN for a blank, if every column holds numbers; otherwise None."""
    if not hasattr(X, "iloc"):
        is_numeric = all(each.is_numeric() or each == nw.Boolean for each in frame.schema.values())
        return _floats_if_mixed(frame.to_numpy()) if is_numeric else None
    # pandas is asked directly, which is far quicker for a wide frame.
    dtypes = set(X.dtypes.tolist())
    if not all(each.kind in "fiub" for each in dtypes):
        return None
    if {getattr(each, "fill_value", None) for each in dtypes} == {0}:
        return X.sparse.to_coo()
    if len(dtypes) == 1 and isinstance(dtypes.pop(), np.dtype):
        return X.to_numpy()
    return X.to_numpy(np.float64, na_value=np.nan)


def _floats_if_mixed(values: Array) -> Array:
    return values.astype(np.float64) if values.dtype == object else values


def _as_numbers(estimator: Any, X: Any, is_precomputed: bool = False) -> Any:
    if sparse.issparse(X) and is_precomputed and X.format not in _FORMATS_WITH_STORED_ZEROS:
        raise TypeError(
            f"A graph in {X.format!r} format is not supported due to its handling of explicit zeros. "
            "Build it as CSR."
        )
    if isinstance(X, np.ma.MaskedArray):
        X = as_floats(X, "X")
    numbers = np.asarray(X) if isinstance(X, list) else X
    if is_plain(numbers) or _is_sound_csr(numbers):
        return numbers
    if isinstance(numbers, np.ndarray):
        refuse_complex(numbers, "X")
    numbers = check_array(
        X, "csr", ensure_all_finite=sparse.issparse(X), estimator=estimator, input_name="X"
    )
    return numbers if numbers.dtype.kind in "fiub" else numbers.astype(np.float64)


def _encode(X: Any, frame: Any, columns: "list[Column]", readings: Readings) -> Floats:
    """Columns are matched by position, since their names have been checked."""
    names = [column.name for column in columns]
    if frame is None:
        X = dict(zip(names, X.T.tolist(), strict=True))
    elif frame.columns != names:
        X = frame.rename(dict(zip(frame.columns, names, strict=True))).to_native()
    table = _tables.read_round(X, readings)
    if not len(table):
        raise NearkinError("X has no rows (0 samples). Pass at least one.")
    return _tables.encode(table, columns).codes
