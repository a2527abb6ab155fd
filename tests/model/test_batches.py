"""A long table is answered in batches, which do not show."""

import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import nearkin
from nearkin._runtime import rounds

rng = np.random.default_rng(0)
TABLE = pd.DataFrame({"x": rng.normal(size=100), "kind": rng.choice(["a", "b"], 100)})
TABLE = TABLE.assign(amount=TABLE.x + rng.normal(size=100), label=TABLE.x > 0)


@pytest.fixture
def shorten_batches(monkeypatch):
    return lambda: monkeypatch.setattr(rounds, "rows_per_round", lambda columns: 30)


def fit(target):
    return nearkin.fit(TABLE, target, features=["x", "kind"], k=4)


SOURCES = [
    TABLE,
    pl.DataFrame(TABLE.to_dict("list")),
    TABLE.to_dict("list"),
    TABLE.to_dict("records"),
]


@pytest.mark.parametrize("rows", [*SOURCES, TABLE.astype(str)])
def test_every_result_is_the_same(rows, shorten_batches):
    number, label = fit("amount"), fit("label")
    methods = [number.predict, number.predict_interval, label.predict, label.predict_proba]
    methods += [label.predict_set, lambda rows: number.predict_quantiles(rows, [0.2, 0.7])]
    methods += [lambda rows: np.array(number.predict_table(rows, 0.8)["upper"])]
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


def test_a_mark_that_a_later_round_proves_serves_every_round(shorten_batches):
    model = nearkin.fit({"x": [1.0, 1000.0], "y": [1.5, 2.5]}, "y", k=1)
    estimator = nearkin.KNeighborsRegressor(1).fit(pd.DataFrame({"x": [1.0, 1000.0]}), [1.5, 2.5])
    shorten_batches()
    rows = pd.DataFrame({"x": ["1.000"] * 99 + ["999,5"]})
    assert model.predict(rows).tolist() == estimator.predict(rows).tolist() == [2.5] * 100


@pytest.mark.parametrize(
    "rows",
    [
        {"a": ["1"] * 99 + ["1,500"], "z": ["2.5"] * 90 + ["2"] * 10},
        {"a": ["1.500"] * 99 + ["1,500"]},
    ],
)
def test_no_round_guesses_a_mark(rows, shorten_batches):
    train = {"a": ["1,5", "2,5", "15,0", "1500,0"], "y": [1.25, 2.25, 15.25, 1500.25]}
    model = nearkin.fit(train, "y", k=1)
    whole = model.predict(rows)
    assert 1500.25 in whole
    shorten_batches()
    assert_array_equal(model.predict(pl.DataFrame(rows)), whole)


def test_rows_that_cannot_be_sliced_are_taken_whole(shorten_batches):
    class Unsliced:
        shape = (100, 1)

        def __len__(self):
            return 100

        def __array__(self, dtype=None, copy=None):
            return TABLE[["x"]].to_numpy()

    shorten_batches()
    estimator = nearkin.KNeighborsRegressor(1).fit(np.array(Unsliced()), TABLE.amount)
    assert_array_equal(estimator.predict(Unsliced()), TABLE.amount)


@pytest.mark.parametrize("add_indicator", [False, True])
def test_the_imputer_fills_each_round_in_place(add_indicator, shorten_batches):
    shorten_batches()
    rows = np.tile([[1.0, 10.0], [1.0, np.nan]], (50, 1))
    filled = nearkin.KNNImputer(copy=False, add_indicator=add_indicator).fit_transform(rows)
    assert (rows == [1.0, 10.0]).all()
    assert filled.shape == (100, 3) if add_indicator else filled is rows


def test_the_estimators_answer_the_same(shorten_batches):
    frame, numbers = TABLE[["x", "kind"]], TABLE[["x", "amount"]].to_numpy()
    blanks = np.where(rng.random(numbers.shape) < 0.2, np.nan, numbers)
    calls = [
        partial(nearkin.KNeighborsRegressor().fit(frame, TABLE.amount).predict, frame),
        partial(nearkin.KNeighborsClassifier().fit(frame, TABLE.kind).predict, frame),
        partial(
            nearkin.NearestNeighbors(metric="cosine").fit(numbers).kneighbors, numbers.tolist()
        ),
        partial(nearkin.KNNImputer(add_indicator=True).fit(blanks).transform, blanks),
    ]
    whole = [call() for call in calls]
    shorten_batches()
    for call, expected in zip(calls, whole, strict=True):
        assert_array_equal(call(), expected, strict=True)


def test_an_estimators_error_numbers_the_row_in_the_whole(shorten_batches):
    shorten_batches()
    rows = TABLE[["x"]].assign(x=TABLE.x.where(TABLE.index != 77, np.inf))
    with pytest.raises(nearkin.NearkinError, match="row 77,"):
        nearkin.KNeighborsRegressor().fit(TABLE[["x"]], TABLE.amount).predict(rows)


@pytest.mark.parametrize("rows", [TABLE, TABLE.astype(str)])
def test_working_memory_does_not_grow_with_the_queries(rows, monkeypatch):
    monkeypatch.setattr(rounds, "rows_per_round", lambda columns: 5000)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # or the peak depends on how threads overlap
    estimator = nearkin.KNeighborsRegressor().fit(TABLE[["x", "kind"]], TABLE.amount)
    for predict in (fit("amount").predict, estimator.predict):
        beyond_output = []
        for copies in (200, 200, 800):  # the first compiles
            queries = pd.concat([rows[["x", "kind"]]] * copies)
            tracemalloc.start()
            output = predict(queries)
            beyond_output.append(tracemalloc.get_traced_memory()[1] - output.nbytes)
            tracemalloc.stop()
        assert beyond_output[2] < 1.2 * beyond_output[1]
