"""Callers' frames, arrays and dicts, to Polars and back."""

import re
import sys
from collections.abc import Mapping, Sequence
from datetime import date, datetime, time, timedelta
from typing import Any

import numpy as np
import polars as pl

from nearkin._runtime.forks import has_lost_threads, needs_polars_threads
from nearkin._tables.spelling import quote
from nearkin._tables.table import Values, check_names, check_width
from nearkin.errors import NearkinError

SOURCE = "the table"
# Marks an input column that has the name of a result.
INPUT_SUFFIX = "_input"
_PLAIN_TYPES: list[tuple[set[type], Any]] = [
    ({str}, pl.String),
    ({bool}, pl.Boolean),
    ({int}, pl.Int64),
    ({int, float}, pl.Float64),
    ({date}, pl.Date),
    ({time}, pl.Time),
    ({timedelta}, pl.Duration),
]


def columns_of(source: Any) -> dict[str, Values]:
    """Anything held in memory that can be taken for a table, with all of its rows."""
    if isinstance(source, pl.LazyFrame):
        if has_lost_threads():
            raise NearkinError("Polars cannot run a lazy frame after a fork. Collect it before.")
        source = source.collect()
    if isinstance(source, pl.DataFrame):
        check_width(source.width, SOURCE)
        return dict(source.to_dict())
    if _is_pandas(source, "DataFrame"):
        return _assemble(list(zip(source.columns.tolist(), _pandas_columns(source), strict=True)))
    if _is_pandas(source, "Series") or isinstance(source, Mapping):
        return _from_items(list(source.items()))
    if isinstance(source, np.ndarray) and source.dtype.names:
        return _from_items([(name, source[name]) for name in source.dtype.names])
    if isinstance(source, np.ndarray) and source.ndim == 2:
        check_width(source.shape[1], SOURCE)
        columns = source.T.tolist() if hasattr(source, "mask") else np.asarray(source).T
        return _from_items([(f"x{at}", cells) for at, cells in enumerate(columns)])
    if isinstance(source, (list, tuple)) and all(isinstance(row, Mapping) for row in source):
        labels = dict.fromkeys(label for row in source for label in row)
        return _from_items([(label, [row.get(label) for row in source]) for label in labels])
    if hasattr(source, "__arrow_c_stream__") and hasattr(source, "schema"):
        check_names(list(source.schema.names), SOURCE)
        return columns_of(_from_arrow(source))
    raise NearkinError(
        f"Cannot read a table from this {type(source).__name__}. Pass a path, a pandas, Polars or "
        "Arrow table, a dict, a list of dicts, or a NumPy array with two dimensions."
    )


def like_caller(frame: pl.DataFrame, source: Any) -> Any:
    """A result in the caller's kind of frame. A pandas result keeps the caller's index."""
    if _is_pandas(source, "DataFrame"):
        return _to_pandas(frame, source)
    if _is_pandas(source, "Series"):
        return _to_pandas(frame, source.to_frame().T.infer_objects())
    if type(source).__module__.startswith("pyarrow"):
        return _to_arrow(frame)
    return frame


def cell_text(cell: Any) -> str | None:
    """A value as a text file would hold it."""
    if isinstance(cell, float):
        return None if cell != cell else repr(cell).removesuffix(".0")
    if isinstance(cell, timedelta):
        hours, rest = divmod(cell, timedelta(hours=1))
        return f"{hours:02}{str(rest)[1:]}"
    return None if cell is None else str(cell)


def as_text(column: pl.Series) -> pl.Series:
    """A column of any type as a text file would hold it."""
    if isinstance(column.dtype, pl.String):
        return column
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration, pl.Time):
        return pl.Series(column.name, [cell_text(cell) for cell in column.to_list()], pl.String)
    return column.cast(pl.String)


def series_of(cells: Sequence[Any]) -> pl.Series:
    """Python values as one column: in their own type if they share one, and otherwise as text."""
    types = set(map(type, cells)) - {type(None)}
    if not types <= {str} and not types <= {int, float}:
        cells = [_plain(cell) for cell in cells]
        types = set(map(type, cells)) - {type(None)}
    if complex in types:
        raise NearkinError(
            f"The table holds complex numbers, such as {next(c for c in cells if type(c) is complex)}. "
            "Give their real and imaginary parts a column each, or drop the column."
        )
    try:
        for allowed, dtype in _PLAIN_TYPES:
            if types <= allowed:
                return pl.Series(cells, dtype=dtype)
    except (OverflowError, TypeError, UnicodeError):
        pass  # A whole number beyond 64 bits, or half a character: text holds either.
    texts = [cell_text(cell) for cell in cells]
    if float in types and any(isinstance(cell, str) and "," in cell for cell in cells):
        # Beside decimal commas, the true number 1.234 must not pass for 1234.
        texts = [
            f"{text}0" if isinstance(cell, float) and re.search(r"\.\d{3}$", text or "") else text
            for cell, text in zip(cells, texts, strict=True)
        ]
    texts = [text and text.encode(errors="replace").decode() for text in texts]
    return pl.Series(texts, dtype=pl.String)


def _plain(cell: Any) -> Any:
    """The Python value of a NumPy or pandas scalar, with each kind of missing value as None."""
    if isinstance(cell, (np.datetime64, np.timedelta64)):
        return cell.astype(f"{cell.dtype.kind}8[us]").item()
    if isinstance(cell, np.generic):
        cell = cell.item()
    if type(cell).__name__ in ("NAType", "NaTType") or (isinstance(cell, float) and cell != cell):
        return None
    if isinstance(cell, datetime) and cell.tzinfo is None and cell.time() == time():
        return cell.date()
    return cell


@needs_polars_threads
def _from_arrow(source: Any) -> pl.DataFrame:
    return pl.DataFrame(source)


@needs_polars_threads
def _to_arrow(frame: pl.DataFrame) -> Any:
    return frame.to_arrow()


def _is_pandas(source: Any, kind: str) -> bool:
    # A caller who holds a pandas object has imported pandas already.
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(source, getattr(pandas, kind))


def _from_items(items: list[tuple[Any, Any]]) -> dict[str, Values]:
    """Labelled columns, among which a single value stands for the same in every row."""
    columns = [(label, _from_values(values)) for label, values in items]
    height = max((len(column) for _, column in columns if column is not None), default=1)
    return _assemble(
        [
            (label, series_of([values] * height) if column is None else column)
            for (label, values), (_, column) in zip(items, columns, strict=True)
        ]
    )


def _from_values(values: Any) -> Values | None:
    if isinstance(values, pl.Series):
        return values
    if _is_pandas(values, "Series"):
        return _from_pandas(values)
    if isinstance(values, np.ndarray) and values.shape[1:] == (1,):
        values = values[:, 0]
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "biuf":
        return series_of(values.tolist()) if hasattr(values, "mask") else values
    if isinstance(values, np.ndarray):
        return series_of(list(values)) if values.ndim else None
    if _is_pandas(values, "Categorical"):
        return _from_categorical(values)
    if hasattr(values, "to_pylist"):
        return series_of(values.to_pylist())
    if hasattr(values, "__len__") and not isinstance(values, (str, bytes)):
        return series_of(list(values))
    return None


def _pandas_columns(frame: Any) -> list[Values]:
    # pandas takes longer to hand out one short column than all the numbers together.
    dtype, *others = set(frame.dtypes.values) or [None]
    if not others and _is_numeric(dtype):
        return list(frame.values.T)
    return [_from_pandas(column) for _, column in frame.items()]


def _is_numeric(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def _from_pandas(native: Any) -> Values:
    dtype = native.dtype
    if _is_numeric(dtype):
        return native.values
    if dtype.name == "category":
        return _from_categorical(native.array)
    is_arrow = getattr(dtype, "storage", None) == "pyarrow"
    if is_arrow and (dtype.kind in "Mm" or dtype.type is str):
        return pl.Series(native.array.__arrow_array__().combine_chunks())
    if dtype.kind in "Mm":
        # A time zone becomes UTC.
        return pl.Series(native.array.to_numpy(f"{dtype.kind}8[us]"))
    return series_of(native.array.to_numpy(dtype=object, na_value=None).tolist())


def _from_categorical(categorical: Any) -> pl.Series:
    levels = series_of(categorical.categories.tolist()).cast(pl.String).to_list()
    dtype = pl.Enum(list(dict.fromkeys(levels))) if categorical.ordered else pl.Categorical
    # The code of a blank is -1.
    return pl.Series([*levels, None], dtype=dtype)[categorical.codes % np.int64(len(levels) + 1)]


def _assemble(columns: list[tuple[Any, Values]]) -> dict[str, Values]:
    check_names([str(label) for label, _ in columns], SOURCE)
    for label, column in columns:
        if len(column) != len(columns[0][1]):
            raise NearkinError(
                f"Column {quote(label)} has {len(column):,} values and column "
                f"{quote(columns[0][0])} has {len(columns[0][1]):,}. Give each the same number."
            )
    return {str(label): column for label, column in columns}


def _to_pandas(frame: pl.DataFrame, source: Any) -> Any:
    """Column by column, because Polars' own conversion needs pyarrow."""
    # The caller's own columns go back as they came, with their labels and types.
    pairs = list(zip(source.columns, frame.columns, strict=False))
    is_echo = all(
        name.replace(INPUT_SUFFIX, "") == str(label).replace(INPUT_SUFFIX, "")
        for label, name in pairs
    )
    kept = len(pairs) if is_echo and frame.width > len(pairs) else 0
    result = source.iloc[:, :kept].copy()
    result = result.rename(columns={label: name for label, name in pairs if name != str(label)})
    for column in frame.get_columns()[kept:]:
        result[column.name] = column.to_numpy(writable=True)
    return result
