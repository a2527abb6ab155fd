"""A model's objects as JSON records and named arrays, and back.

Only the classes listed here are ever built, and each value is checked against its field's type.
A record may refer to earlier ones, so that what was shared is shared again after loading.
"""

import math
from dataclasses import dataclass, is_dataclass
from functools import cache
from itertools import pairwise
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from nearkin._learning.adjustment import Adjustment
from nearkin._learning.space import Space
from nearkin._learning.splines import Ruler, Spline
from nearkin._model.schema import Schema
from nearkin._predictor import Part, Predictor, Recipe, ScaledSpace, Training, recipe
from nearkin._predictor.scaled import Blanks
from nearkin._rule import Rule
from nearkin._runtime.arrays import Array, Bools, Floats, Ints
from nearkin._tables import Column
from nearkin._tuning.calibration import HeldOut
from nearkin._tuning.curve import Curve
from nearkin._tuning.settings import Settings
from nearkin._tuning.textbook import Fitted
from nearkin.errors import NearkinError


@dataclass(frozen=True, eq=False)
class Contents:
    """The last record of a file."""

    schema: Schema
    settings: Settings
    fitted: Fitted


# These names, and the classes' field names, are the format. A new field needs a default.
_CLASSES: dict[str, type] = {
    "model": Contents,
    "schema": Schema,
    "column": Column,
    "settings": Settings,
    "fitted": Fitted,
    "predictor": Predictor,
    "held_out": HeldOut,
    "curve": Curve,
    "training": Training,
    "recipe": Recipe,
    "part": Part,
    "rule": Rule,
    "scaled_space": ScaledSpace,
    "blanks": Blanks,
    "learned_space": Space,
    "adjustment": Adjustment,
    "spline": Spline,
    "ruler": Ruler,
}
_NAMES = {kind: name for name, kind in _CLASSES.items()}
_OF_THIS_PROCESS = ("n_jobs", "index", "return")
_STANDS_FOR: dict[Any, Any] = {
    recipe.Space: ScaledSpace | Space,
    recipe.Adjustment: Adjustment,
    Any: str | tuple[str, ...] | None,  # the setting `weights`
}
_ARRAY_TYPES: dict[Any, tuple[str, ...]] = {
    Floats: ("float64",),
    Ints: ("int32", "int64"),
    Bools: ("bool",),
}
# Longer lists of texts go with the arrays, which keeps the header small.
_TEXTS_IN_HEADER = 100


def to_records(contents: Contents) -> tuple[list[Any], dict[str, Array]]:
    writer = _Writer()
    writer.encode(contents, "")
    return writer.records, writer.arrays


def from_records(records: list[Any], arrays: dict[str, Array]) -> Contents:
    """Raises ValueError, TypeError or LookupError for whatever `to_records` could not have given."""
    reader = _Reader(arrays)
    for name, fields in records:
        reader.build(name, fields)
    if not isinstance(reader.built[-1], Contents):
        raise ValueError("it holds no model")
    return reader.built[-1]


@cache
def _field_types(kind: Any) -> dict[str, Any]:
    types = get_type_hints(kind if is_dataclass(kind) else kind.__init__)
    return {name: each for name, each in types.items() if name not in _OF_THIS_PROCESS}


class _Writer:
    def __init__(self) -> None:
        self.records: list[Any] = []
        self.arrays: dict[str, Array] = {}
        self._numbers: dict[int, int] = {}

    def encode(self, value: Any, label: str) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, bool | str):
            return value
        if isinstance(value, Integral):
            return int(value)
        if isinstance(value, Real):
            return float(value) if math.isfinite(value) else {"float": str(value)}
        if isinstance(value, np.ndarray):
            if value.dtype.kind in "OU":
                return self._texts([str(each) for each in value.tolist()], label)
            return {"array": self._array(value, label)}
        if isinstance(value, tuple | list):
            if len(value) > _TEXTS_IN_HEADER and isinstance(value[0], str):
                return self._texts(list(value), label)
            return [self.encode(each, label) for each in value]
        if callable(value) and type(value) not in _NAMES:
            raise NearkinError(
                "A model whose weights are a function cannot be saved, as a model file holds no "
                'code. Name a kernel, such as weights="distance", or use pickle.'
            )
        return {"record": self._record(value)}

    def _record(self, value: Any) -> int:
        if id(value) not in self._numbers:
            kind: Any = type(value)
            name = _NAMES[kind]
            fields = {
                field: self.encode(getattr(value, field), f"{name}.{field}")
                for field in _field_types(kind)
            }
            self._numbers[id(value)] = len(self.records)
            self.records.append([name, fields])
        return self._numbers[id(value)]

    def _array(self, value: Array, label: str) -> str:
        name = f"{label}.{len(self.arrays)}"
        self.arrays[name] = np.ascontiguousarray(value)
        return name

    def _texts(self, texts: list[str], label: str) -> dict[str, str]:
        ends = np.fromiter(map(len, texts), np.int64, len(texts)).cumsum()
        joined = np.frombuffer("".join(texts).encode(), np.uint8)
        return {"texts": self._array(joined, label), "ends": self._array(ends, label)}


class _Reader:
    def __init__(self, arrays: dict[str, Array]) -> None:
        # Each is handed out once, so that a small file cannot stand for much work.
        self._arrays = dict(arrays)
        self.built: list[Any] = []

    def build(self, name: str, fields: dict[str, Any]) -> None:
        types, values = _field_types(_CLASSES[name]), {}
        for field, stored in fields.items():
            value = values[field] = self._decode(stored)
            if isinstance(value, np.ndarray) and get_origin(types[field]) is tuple:
                value = values[field] = tuple(value.tolist())
            if not _is_a(value, types[field]):
                raise ValueError(f"{name}.{field} has the wrong type")
        self.built.append(_CLASSES[name](**values))

    def _decode(self, stored: Any) -> Any:
        match stored:
            case list():
                return tuple(map(self._decode, stored))
            case {"record": int(number)} if number >= 0:
                return self.built[number]
            case {"array": name}:
                return self._arrays.pop(name)
            case {"texts": joined, "ends": ends}:
                return _split(self._arrays.pop(joined).tobytes().decode(), self._arrays.pop(ends))
            case {"float": "inf" | "-inf" | "nan" as text}:
                return float(text)
        return stored


def _split(text: str, ends: Array) -> Array:
    if ends.dtype != np.int64 or ends.ndim != 1 or (np.diff(ends.clip(-1), prepend=0) < 0).any():
        raise ValueError("its texts overlap")
    pieces = (text[start:stop] for start, stop in pairwise([0, *ends.tolist()]))
    return np.fromiter(pieces, object, len(ends))


def _is_a(value: Any, kind: Any) -> bool:
    kind = _STANDS_FOR.get(kind, kind)
    origin, members = get_origin(kind), get_args(kind)
    if kind in _ARRAY_TYPES:
        return isinstance(value, np.ndarray) and value.dtype.name in _ARRAY_TYPES[kind]
    if kind == Array:
        return isinstance(value, np.ndarray)
    if origin in (Union, UnionType):
        return any(_is_a(value, member) for member in members)
    if origin is tuple:
        return isinstance(value, tuple) and all(_is_a(each, members[0]) for each in value)
    if origin is Literal:
        return isinstance(value, str) and value in members
    if type(value) is int:
        return value in (0, 1) if kind is bool else kind in (int, float) and abs(value) < 2**63
    if kind is str and isinstance(value, str):
        # JSON can spell half of a surrogate pair, which cannot be printed or written.
        return value.isascii() or value.encode(errors="replace").decode() == value
    return type(value) is kind and (kind in (NoneType, bool, float) or kind in _NAMES)
