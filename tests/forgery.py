"""Model files that are wrong inside, yet have a valid checksum.

`python tests/forgery.py COUNT [SEED]` tries that many of each model; run it with NUMBA_BOUNDSCHECK=1.
"""

import hashlib
import json
import random
import sys
import tempfile
import warnings
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import safetensors.numpy
from invented import FEATURES, policies

import nearkin

ODD_NUMBERS = [
    0,
    1,
    2,
    3,
    -1,
    -2,
    0.5,
    39,
    40,
    41,
    10**4,
    2**31,
    2**62,
    1e-320,
    1e-3,
    1e300,
    1.7e308,
]
ODD_VALUES = [
    *ODD_NUMBERS,
    *(None, True, False, "", "x", "\x1b[2J", "\ud800", [], [[]], {}, 10**400),
    *({"float": text} for text in ("nan", "inf", "-inf")),
    *("ordinal", "regression", "category", "ordered", "number", "date", "time", "%Q"),
    *("first", "error", "random", "gaussian", "optimal", "exponential", "gamma", "cost"),
    *("ratio", "votes", "difference", "learned", "gower", "robust"),
]
ODD_TYPES = [np.float64, np.float32, np.int64, np.int32, np.uint8, np.uint64, bool]


def signed(content):
    content = content[:50] + b"0" * 64 + content[114:]
    return content[:50] + hashlib.sha256(content).hexdigest().encode() + content[114:]


def take_apart(content):
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    arrays = dict(sorted(safetensors.numpy.load(content).items()))
    return json.loads(header["__metadata__"]["nearkin"]), arrays


def put_together(description, arrays):
    arrays = {name: np.array(array, order="C") for name, array in arrays.items()}
    text = json.dumps(description, separators=(",", ":"))
    return signed(safetensors.numpy.save(arrays, {"nearkin": text}))


def places(value):
    """Every (container, key) inside."""
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], list | dict):
            yield from places(value[key])


def alter_description(description, chance):
    everywhere = list(places(description["records"]))
    (container, key), (other, other_key) = chance.choice(everywhere), chance.choice(everywhere)
    how = chance.random()
    if how < 0.1:
        del container[key]
    elif how < 0.2 and isinstance(container, list):
        container.append(container[key])
    elif how < 0.35:
        container[key] = json.loads(json.dumps(other[other_key]))
    elif how < 0.8 and type(container[key]) in (int, float):
        container[key] = chance.choice(ODD_NUMBERS)
    else:
        container[key] = json.loads(json.dumps(chance.choice(ODD_VALUES)))


def alter_array(arrays, chance):
    name = chance.choice(list(arrays))
    array, how = arrays[name].copy(), chance.random()
    if how < 0.65 and array.size:
        odd = np.array(chance.choice([*ODD_NUMBERS, np.nan, np.inf, -np.inf, -1.7e308]))
        at = chance.choice([slice(None), slice(None, None, 2), chance.randrange(array.size)])
        array.reshape(-1)[at] = odd.astype(array.dtype)
    elif how < 0.75:
        array = array.astype(chance.choice(ODD_TYPES))
    elif array.ndim:
        shapes = [array[:0], array[1:], array[..., 1:], array.T, array[None], array.ravel()]
        array = chance.choice([*shapes, np.repeat(array, 2, axis=-1), array.sum()])
    arrays[name] = np.asarray(array)


def forge(content, chance):
    if chance.random() < 0.1:
        changed = bytearray(content)
        changed[chance.randrange(114, len(changed))] = chance.choice(b'019-,"]\0\xff')
        return signed(bytes(changed))
    description, arrays = take_apart(content)
    for _ in range(chance.choice([1, 1, 1, 2])):
        if chance.random() < 0.5:
            alter_description(description, chance)
        else:
            alter_array(arrays, chance)
    return put_together(description, arrays)


def originals(folder):
    table, path = policies(40), folder / "original"
    for settings in (
        {"target": "amount", "k": 3, "exposure": "years", "id": "policy", "weights": "auto"},
        {"target": "band", "k": 4, "class_weight": "balanced", "cost": {"low": {"high": 2}}},
        {"target": "amount", "metric": "learned", "adjust": True},
        {"target": "band", "metric": "learned", "adjust": True},
    ):
        nearkin.fit(table, features=FEATURES, **settings).save(path)
        yield path.read_bytes()
    nearkin.fit(policies(40, blanks=False), "amount", features=FEATURES, k=2).save(path)
    yield path.read_bytes()


def use(model, rows):
    """Renamed columns and the like make a model refuse these rows, which is no fault."""
    for call in (
        lambda: model.predict_table(rows, 0.5),
        lambda: model.predict_quantiles(rows, [0.5]),
        lambda: repr(model.explain(rows[:1])),
        lambda: repr(model.evaluate(rows)),
        lambda: repr(model) + repr(model.curve),
    ):
        with suppress(nearkin.NearkinError):
            call()


def try_forgeries(folder, count, seed=0):
    """Counts the outcomes. Anything but a refusal or a working model raises."""
    outcomes, path, rows = Counter(), folder / "forged", policies(6, seed=1)
    rows.loc[1, "age"], rows.loc[2, "region"] = np.nan, "west"
    with warnings.catch_warnings(action="ignore"):
        for number, content in enumerate(originals(folder)):
            for attempt in range(count):
                path.write_bytes(forge(content, random.Random(f"{seed} {number} {attempt}")))
                try:
                    model = nearkin.load(path)
                except nearkin.ModelFileError:
                    outcomes["refused"] += 1
                else:
                    use(model, rows)
                    outcomes["usable"] += 1
    return outcomes


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(try_forgeries(Path(scratch), *map(int, sys.argv[1:])))
