"""The kernels' own way through Numba: it means what Python means, and leaves other code alone."""

import gc
import math
from typing import NamedTuple

import numba
import numpy as np
import pytest

from nearkin._runtime.jit import helper, kernel


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))


class Pair(NamedTuple):
    table: np.ndarray
    flag: bool


@helper
def clipped(value, low, high):
    return max(low, min(value, high))


@helper
def summarize_row(pair, row):
    total = 0
    for column in range(pair.table.shape[1]):
        if pair.flag:
            last = pair.table[row, column]
        total += clipped(pair.table[row, column], -1, 0.5) ** 2
    return total + last + len(pair.table[:2]), pair.table[row, -1]


def summarize(pair, out):
    for row in range(len(out) - 1):
        out[row, 0], out[row, -1] = summarize_row(pair, row)
    out[-1, 0], out[-1, 1] = clipped(7, 1, 3), min(out[0][-1], 9, math.nan)


@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray, np.flipud])
def test_compiled_code_agrees_with_python(layout):
    pair = Pair(layout(np.random.default_rng(0).normal(size=(5, 3))), True)
    compiled, interpreted = np.zeros((2, 6, 2))
    kernel(summarize)(pair, compiled)
    summarize(pair, interpreted)
    assert compiled.tolist() == interpreted.tolist()
    assert gc.isenabled()


def test_other_numba_code_keeps_every_feature():
    kernel(summarize)(Pair(np.ones((1, 1)), True), np.zeros((2, 2)))

    @numba.njit
    def theirs(values, place):
        return values[place], max([value * 2 for value in values + 1])

    assert theirs(np.array([1, 5, 3]), -1) == (3, 12)
