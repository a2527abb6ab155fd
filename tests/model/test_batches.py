"""A long table is answered in batches, which do not show."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import nearkin
from nearkin._tables import codes

rng = np.random.default_rng(0)
TABLE = pd.DataFrame({"x": rng.normal(size=100), "kind": rng.choice(["a", "b"], 100)})
TABLE = TABLE.assign(amount=TABLE.x + rng.normal(size=100), label=TABLE.x > 0)


@pytest.fixture
def shorten_batches(monkeypatch):
    return lambda: monkeypatch.setattr(codes, "rows_per_round", lambda columns: 30)


def fit(target):
    return nearkin.fit(TABLE, target, features=["x", "kind"], k=4)


@pytest.mark.parametrize("rows", [TABLE, pl.DataFrame(TABLE.to_dict("list"))])
def test_every_result_is_the_same(rows, shorten_batches):
    number, label = fit("amount"), fit("label")
    methods = [number.predict, number.predict_interval, label.predict, label.predict_proba]
    methods += [label.predict_set, lambda rows: number.predict_quantiles(rows, [0.2, 0.7])]
    whole = [method(rows) for method in methods]
    shorten_batches()
    for method, expected in zip(methods, whole, strict=True):
        assert_array_equal(method(rows), expected, strict=True)


def test_messages_count_across_batches(shorten_batches):
    shorten_batches()
    rows = TABLE.copy()
    rows.loc[[5, 95], "kind"] = "new"
    with pytest.warns(nearkin.NearkinWarning, match="2 rows") as caught:
        fit("amount").predict(rows)
    assert [each.filename for each in caught] == [__file__]
    rows.loc[[40, 70, 99], ["x", "kind"]] = None
    with pytest.raises(nearkin.NearkinError, match=r"row 41 is blank.* So are 2 more"):
        fit("amount").predict(rows)


def test_numbers_in_text_are_read_as_one_column(shorten_batches):
    model = nearkin.fit({"x": [1.0, 1000.0, 2000.0], "y": [1.5, 2.5, 3.5]}, "y", k=1)
    shorten_batches()
    assert model.predict({"x": ["1,000"] * 99 + ["1,5"]}).tolist() == [1.5] * 100
