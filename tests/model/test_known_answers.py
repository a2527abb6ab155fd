"""Worked examples, published figures, and inputs that other tools get wrong, through `fit`."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import nearkin
from nearkin.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.NearkinWarning")

VISITS = ["specialist", "routine", "routine", "specialist", "routine"]


def predict(x, y, query, k=1, **settings):
    columns = np.array(x, float).reshape(len(y), -1).T
    table = (
        {f"x{i}": column for i, column in enumerate(columns)} | {"y": y} | settings.pop("extra", {})
    )
    task = "classification" if isinstance(y[0], str) else "regression"
    model = nearkin.fit(table, "y", k=k, task=task, scale="none", **settings)
    return model.predict({f"x{i}": value for i, value in enumerate(np.atleast_1d(query).tolist())})[
        0
    ]


@pytest.mark.parametrize(
    ("distances", "responses", "k", "answer"),
    [
        ([0.5, 1, 1.5, 2, 3, 9], [10, 14, 18, 22, 26, 70], 3, 14),
        ([0.5, 1, 1.5, 2, 3, 9], [10, 14, 18, 22, 26, 70], 6, 160 / 6),
        ([0.4, 0.7, 1.1, 1.6, 2], VISITS, 5, "routine"),
        ([0.4, 0.7, 1.1, 1.6, 2], VISITS, 1, "specialist"),
        ([0.3, 0.8, 1.4, 2.2], [6, 12, 18, 30], 2, 9),
        ([1, 2, 3], ["A", "B", "A"], 3, "A"),
        ([1, 2, 3, 4, 5], [4, 7, 10, 13, 16], 3, 7),
        ([1, 2, 3, 4, 5], ["red", "blue", "blue", "red", "blue"], 5, "blue"),
        ([0.2, 0.5, 0.9, 1.3], [8, 14, 17, 25], 3, 13),
    ],
)
def test_worked_examples(distances, responses, k, answer):
    assert predict(distances, responses, 0.0, k) == answer


def test_ties_are_shared_in_any_order():
    assert predict([-1, 1], [10, 20], 0) == predict([1, -1], [20, 10], 0) == 15
    assert predict([0.1, 0.3, 5], [10, 20, 0], 0.2) == predict([1, 3, 50], [10, 20, 0], 2) == 15
    rows = np.array([[0.1, 0.2, 0.3], [0.3, 0.2, 0.1]])
    assert (
        predict(rows, [10, 20], [0, 0, 0], p=1)
        == predict(rows[:, ::-1], [10, 20], [0, 0, 0], p=1)
        == 15
    )
    assert predict([0.1, 0.3, 5], [10, 20, 0], 0.2, tie_tolerance=0) == 20
    assert predict([0, 0, 0], [2, 4, 90], 0, 2, weights="distance") == 32


@pytest.mark.parametrize("scale", ["standard", "range", "robust"])
def test_scaling_keeps_ties(scale):
    table = {"age": [39, 41, 17, 93, 64], "y": [10.0, 20.0, 0.5, 0.5, 0.5]}
    assert nearkin.fit(table, "y", k=1, scale=scale, tie_tolerance=0).predict({"age": 40}) == 15


def test_offsets_and_magnitudes():
    rows = np.pad(1.7e9 + np.array([[0], [3], [7]]), ((0, 0), (0, 15)))
    assert predict(rows, [0, 3, 7], [1.7e9 + 6] + [0] * 15) == 7
    for unit in (1e200, 1e-200):
        assert predict(np.array([1, 2, 3]) * unit, [1, 2, 3], 2.9 * unit) == 3
        table = {"x": np.array([1, 2, 3]) * unit, "y": [1.5, 2.5, 3.5]}
        assert nearkin.fit(table, "y", k=1).predict({"x": 2.9 * unit}) == 3.5


def test_votes_and_weights():
    assert predict([1, 5], ["z", "b"], 0, 2) == "z"
    assert predict([1, 5], ["z", "b"], 0, 2, vote_ties="first") == "b"
    assert predict([-1, 1, 9], ["b", "z", "z"], 0, 2) == "z"  # as near, but more frequent
    assert predict([0, 1], [0, 10], 0, 2, sample_weight="w", extra={"w": [3, 1]}) == 2.5
    assert predict([0, 1, 2], [0, 10, 4], 0, 2, sample_weight="w", extra={"w": [1, 0, 1]}) == 2
    assert predict([0, 1, 2], ["a", "a", "b"], 0, 3, class_weight={"b": 3}) == "b"
    assert predict([0, 1, 2], ["a", "a", "b"], 0, 3, cost=[[0, 1], [5, 0]]) == "b"
    assert predict([0, 1, 9], [1, 2, 50], 0, 2, exposure="e", extra={"e": [0.5, 1, 1]}) == 2
    with pytest.raises(nearkin.TieError, match="tied between 'b' and 'z'"):
        predict([1, 5], ["z", "b"], 0, 2, vote_ties="error")


def test_random_votes_follow_the_query_and_the_seed():
    table, queries = {"x": [0.0, 1.0], "y": ["a", "b"]}, {"x": np.linspace(0, 1, 400)}
    first, second = (
        nearkin.fit(table, "y", k=2, vote_ties="random", random_state=seed) for seed in (0, 1)
    )
    votes = first.predict(queries)
    assert 160 < (votes == "a").sum() < 240
    assert 160 < (votes == second.predict(queries)).sum() < 240
    assert votes[::-1].tolist() == first.predict({"x": queries["x"][::-1]}).tolist()


def test_an_ordinal_response_is_the_weighted_median():
    table = {"x": [1, 2, 3, 4, 5], "y": ["low", "low", "mid", "high", "high"]}
    model = nearkin.fit(table, "y", k=5, ordinal={"y": ["low", "mid", "high"]})
    assert (model.task, model.predict({"x": 1})[0]) == ("ordinal", "mid")
    assert model.predict_quantiles({"x": 1}, [0.1, 0.9]).tolist() == [["low", "high"]]


def test_k_above_the_rows_gives_both_numbers():
    with pytest.raises(nearkin.NearkinError, match=r"is 7, but there are only 3 training rows"):
        predict([1, 2, 3], [1, 2, 3], 0, 7)


def split_of(shared, name):
    table = pd.read_parquet(shared / "data" / f"{name}.parquet").drop(
        columns="fold", errors="ignore"
    )
    return [table[table.split == part].drop(columns="split") for part in ("train", "test")]


def count_right(train, test, target, k):
    settings = {"task": "classification", "scale": "none", "ties": "first", "vote_ties": "first"}
    model = nearkin.fit(train, target, k=k, features=list(train.columns.drop(target)), **settings)
    return int((model.predict(test) == test[target]).sum())


@pytest.mark.parametrize(
    ("name", "published"),
    [
        ("optdigits", "98.00 97.38 97.83 97.61 97.89 97.77 97.66 97.66 97.72 97.55 97.89"),
        ("pendigits", "97.74 97.37 97.80 97.66 97.60 97.57 97.54 97.54 97.46 97.48 97.34"),
    ],
)
def test_published_accuracy_tables(shared, name, published):
    train, test = split_of(shared, name)
    found = [f"{100 * count_right(train, test, 'digit', k) / len(test):.2f}" for k in range(1, 12)]
    assert found == published.split()


def test_published_counts(shared):
    assert count_right(*split_of(shared, "vowel"), "y", 1) == 260
    assert (
        count_right(
            *(part[part.digit.isin([2, 3])] for part in split_of(shared, "zip")), "digit", 1
        )
        == 364 - 9
    )
    assert count_right(*split_of(shared, "mnist"), "digit", 1) == 10_000 - 309


def test_optdigits_on_the_command_line(shared, tmp_path):
    train, test = split_of(shared, "optdigits")
    train.to_csv(tmp_path / "train.csv", index=False)
    test.to_parquet(tmp_path / "test.parquet")
    files = [str(tmp_path / name) for name in ("train.csv", "test.parquet", "out.csv")]
    options = (
        "--target digit -k 3 --task classification --scale none --ties first --vote-ties first"
    )
    assert main(["predict", *files[:2], "-o", files[2], *options.split()]) == 0
    output = pl.read_csv(files[2])
    assert f"{100 * (output['prediction'] == output['digit']).mean():.2f}" == "97.83"
