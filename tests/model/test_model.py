import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import nearkin
from nearkin import NearkinError, NearkinWarning


def policies(rows, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": rng.integers(18, 80, rows) * 1.0,
            "value": rng.lognormal(9, 0.5, rows),
            "region": rng.choice(list("NSEW"), rows),
        }
    )
    table["amount"] = table.age + rng.normal(size=rows) * np.where(table.region == "N", 20, 2)
    table["claimed"] = np.where(rng.random(rows) < table.age / 100, "yes", "no")
    return table


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "gower"])
@pytest.mark.parametrize("scale", ["standard", "range", "robust", "none"])
@pytest.mark.filterwarnings("ignore::nearkin.NearkinWarning")
def test_the_mixed_distance_with_blanks(metric, scale):
    table, numbers = policies(130).drop(columns="claimed").assign(constant=3.0), ["age", "value"]
    table[[*numbers, "region"]] = table[[*numbers, "region"]].mask(
        np.random.default_rng(1).random((130, 3)) < 0.12
    )
    train, new = table[:100], table[100:].replace({"region": {"E": "unseen"}})
    power = {"euclidean": 2, "chebyshev": np.inf}.get(metric, 1)
    known = train[numbers]
    spreads = {"standard": known.std(ddof=0), "range": known.max() - known.min(), "none": 1}
    spread = spreads.get(
        "range" if metric == "gower" else scale, known.quantile(0.75) - known.quantile(0.25)
    )
    gap = ((known - known.mean()).abs().mean() if power == 1 else known.std(ddof=0)) / spread
    model = nearkin.fit(
        train, "amount", k=4, metric=metric, scale=scale, ties="all", weights="distance"
    )
    for (_, query), found in zip(new.iterrows(), model.predict(new), strict=True):
        mine = query[numbers].astype(float)
        terms = [
            (known.fillna(known.mean()) - mine.fillna(known.mean())) / spread,
            known.isna() * gap,
        ]
        terms += [
            np.tile(mine.isna() * gap, (100, 1)),
            train.region.fillna("") != ("" if pd.isna(query.region) else query.region),
        ]
        distance = np.linalg.norm(np.column_stack(terms).astype(float), power, axis=1)
        members = distance <= np.sort(distance)[3] * (1 + 1e-10)
        assert found == pytest.approx(
            np.average(train.amount[members], weights=1 / distance[members])
        )


@pytest.mark.parametrize(
    "settings", [{"k": 7}, {"k": 7, "weights": "optimal"}, {"k": 40, "weights": "biweight"}, {}]
)
def test_one_row_at_a_time_gives_the_batch_bits(settings):
    table = policies(3300).drop(columns="claimed").round({"age": -1, "value": -2})
    model, new = nearkin.fit(table[:3000], "amount", **settings), table[3000:]
    batch = model.predict(new)
    assert [model.predict(row)[0] for row in new.to_dict("records")] == batch.tolist()
    model.predict({"age": None, "value": 9000, "region": "N"})
    assert (
        [model.predict(row)[0] for row in new.to_dict("records")]
        == batch.tolist()
        == model.predict(new).tolist()
    )


def test_notes_and_rows_with_nothing_to_compare():
    model = nearkin.fit(policies(300), "amount", k=5, ignore="claimed")
    new = pd.DataFrame(
        {
            "region": ["N", "Mars", "S", None],
            "value": [8000, 8000, 8e6, None],
            "age": [40, 40, 40, None],
        }
    )
    with pytest.warns(NearkinWarning, match='1 row: a level of "region" not seen'):
        results = model.predict_table(new)
    assert results.prediction.isna().tolist() == [False, False, False, True]
    assert results.note[0] == ""
    for note, cause in zip(
        results.note[1:],
        ['"Mars" was not seen', "value is far outside", "every feature is blank"],
        strict=True,
    ):
        assert cause in note
    with pytest.raises(NearkinError, match="row 4 is blank in every feature"):
        model.predict(new)
    with pytest.raises(NearkinError, match=r'no column "age"\. Did you mean "agee"'):
        model.predict(new.rename(columns={"age": "agee"}))


def test_the_callers_later_edits_change_nothing():
    x, y = np.arange(6.0), np.arange(6.0) + 0.5
    model = nearkin.fit({"x": x, "y": y}, "y", k=1)
    x[:], y[:] = 0, 0
    assert model.predict({"x": 4.1}) == 4.5


def test_blank_targets_are_left_out_and_counted():
    model = nearkin.fit({"x": [1, 2, 3], "y": [None, 2.5, 3.5]}, "y", k=1)
    assert "Left out 1 row with a blank target" in repr(model)
    assert model.predict({"x": 1.9}) == 2.5


def test_several_targets():
    table = policies(200).drop(columns="claimed")
    both = nearkin.fit(table, ["amount", "value"], k=5).predict(table)
    np.testing.assert_array_equal(
        both[:, 1], nearkin.fit(table, "value", k=5, ignore=["amount"]).predict(table)
    )


def test_intervals_cover_and_widen_where_neighbors_disagree():
    model, new = nearkin.fit(policies(3000), "amount", k=40, ignore=["claimed"]), policies(3000, 1)
    lower, upper = model.predict_interval(new, 0.8).T
    assert 0.77 < ((lower <= new.amount) & (new.amount <= upper)).mean() < 0.83
    assert (upper - lower)[new.region == "N"].mean() > 2 * (upper - lower)[new.region != "N"].mean()
    with pytest.raises(NearkinError, match="at least 9 held-out"):
        nearkin.fit(policies(8), "amount", k=2).predict_interval(new[:0])


def test_sets_cover_and_are_never_empty():
    model, new = nearkin.fit(policies(3000), "claimed", k=60), policies(3000, 1)
    sets = model.predict_set(new, 0.9)
    assert sets.any(axis=1).all()
    assert 0.88 < sets[new.claimed.to_numpy()[:, None] == model.classes].mean() < 0.93


def test_evaluation_matches_scikit_learns_metrics():
    train, test = policies(500), policies(300, 1)
    model = nearkin.fit(train, "amount", k=9)
    found, predicted = model.evaluate(test), model.predict(test)
    assert found.metrics["r2"] == pytest.approx(metrics.r2_score(test.amount, predicted))
    assert found.metrics["actual_over_expected"] == pytest.approx(
        test.amount.sum() / predicted.sum()
    )
    assert found.baseline["absolute_error"] == pytest.approx(
        (test.amount - train.amount.mean()).abs().mean()
    )
    assert not found.notices
    assert "500 of the 500 test rows are training rows" in model.evaluate(train).notices[0]
    model = nearkin.fit(train, "claimed", k=10)
    found, predicted = model.evaluate(test), model.predict(test)
    assert found.confusion.tolist() == metrics.confusion_matrix(test.claimed, predicted).tolist()
    assert found.metrics["auc"] == pytest.approx(
        metrics.roc_auc_score(test.claimed, model.predict_proba(test)[:, 1])
    )
    assert 1 - found.metrics["balanced_error"] == pytest.approx(
        metrics.balanced_accuracy_score(test.claimed, predicted)
    )
    assert model.evaluate(test.assign(claimed="maybe")).metrics["accuracy"] == 0


def test_test_rows_reach_no_tuning_or_scaling(tmp_path):
    model, test = nearkin.fit(policies(400), "amount"), policies(100, 1)
    model.save(tmp_path / "before")
    alone = model.predict_interval(test[:5])
    wild = pd.concat([test[:5], test[5:].assign(value=1e9, amount=-1e6)])
    with warnings.catch_warnings(action="ignore"):
        model.evaluate(wild)
        assert model.predict_interval(wild)[:5].tolist() == alone.tolist()
    model.save(tmp_path / "after")
    assert (tmp_path / "before").read_bytes() == (tmp_path / "after").read_bytes()


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("datacar", "numclaims"),
        ("autobi", "LOSS"),
        ("credit_data", "Status"),
        ("diamonds", "price"),
        ("california", "median_house_value"),
    ],
)
@pytest.mark.filterwarnings("ignore::nearkin.NearkinWarning")
def test_shuffling_a_public_table_changes_no_prediction(shared, name, target):
    table = pd.read_parquet(shared / "data" / f"{name}.parquet")
    train, new = table[table.index % 9 > 0], table[::9]
    task = "regression" if name == "datacar" else None
    shuffled = train.sample(frac=1, random_state=0).iloc[:, ::-1]
    first, second = (
        nearkin.fit(each, target, k=50, task=task).predict(new) for each in (train, shuffled)
    )
    if name == "credit_data":
        assert first.tolist() == second.tolist()
    else:
        np.testing.assert_allclose(first, second, rtol=1e-12)


def test_evaluation_leaves_out_rows_that_cannot_be_scored():
    model = nearkin.fit({"x": [0, 1], "y": [0.5, 9.5], "w": [1, 1]}, "y", k=1, sample_weight="w")
    scored = model.evaluate({"x": [0, 0, 1], "y": [2.5, None, 99], "w": [1, 1, 0]})
    assert (scored.rows, scored.metrics["squared_error"]) == (1, 4)
    assert "Left out 2 rows" in scored.notices[0]


def test_columns_named_by_numbers_can_take_any_role():
    table = pd.DataFrame([[3, 0, 7, 0.5], [1, 1, 8, 10.5]])
    model = nearkin.fit(table, 3, k=2, sample_weight=0, ignore=2)
    assert (model.features, model.predict({1: 0}).tolist()) == (["1"], [3.0])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"target": ["amount", "amount"]}, "named twice"),
        ({"target": pd.Series([1.0])}, "target must be the name"),
        ({"features": 7}, 'no column "7"'),
        ({"task": np.zeros(2)}, "task must be"),
        ({"metric": "manhattan", "p": 3}, "p is for the minkowski"),
    ],
)
def test_arguments_of_the_wrong_kind(arguments, cause):
    with pytest.raises(NearkinError, match=cause):
        nearkin.fit(policies(9), **{"target": "amount", "k": 1} | arguments)


@pytest.mark.parametrize("method", ["save", "report"])
def test_an_output_that_is_no_path(method):
    with pytest.raises(NearkinError, match="name of a file, not a DataFrame"):
        getattr(nearkin.fit(policies(9), "amount", k=1), method)(policies(3))


def test_class_weights_do_not_weaken_the_constant():
    table = {"x": range(10), "y": ["fraud"] + ["honest"] * 9, "w": [2] * 10}
    model = nearkin.fit(table, "y", k=3, class_weight="balanced", sample_weight="w")
    scored = model.evaluate({"x": table["x"], "y": table["y"]})
    assert scored.baseline["accuracy"] == pytest.approx(0.9)
    assert scored.baseline["brier"] == pytest.approx(2 * 0.9 * 0.1)
    assert "count equally" in scored.notices[0]


def test_a_column_may_be_an_array_of_one_column():
    table = {"x": np.array([[0.0], [9.0]]), "y": np.array([["near"], ["far"]])}
    assert nearkin.fit(table, "y", k=1).predict({"x": 2}).tolist() == ["near"]


def test_a_model_file_that_is_no_path():
    with pytest.raises(NearkinError, match="name of a file, not a NoneType"):
        nearkin.load(None)
