"""A sharded model against one machine's."""

import pickle
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from invented import FEATURES, policies

import nearkin
from nearkin import NearkinError, TieError, distributed
from nearkin.distributed import shards
from nearkin.settings import SCALES, WEIGHTS

pytestmark = pytest.mark.usefixtures("in_process")
TRAIN, NEW = policies(900), policies(60, seed=1)


def both(table=TRAIN, target="amount", partitions=3, sample=None, **settings):
    settings = {"features": FEATURES, "k": 7} | settings
    frame = dd.from_pandas(table, npartitions=partitions)
    return (
        distributed.fit(frame, target, sample=sample, **settings),
        nearkin.fit(table, target, **settings),
    )


def assert_same(sharded, whole, rows=NEW, interval=None):
    with warnings.catch_warnings(action="ignore"):
        found, expected = (each.predict_table(rows, interval) for each in (sharded, whole))
    pd.testing.assert_frame_equal(found, expected, rtol=1e-12, atol=0)


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("ties", ["share", "all", "first"])
def test_every_kernel_and_tie_rule(weights, ties):
    assert_same(*both(weights=weights, ties=ties))


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "gower"])
def test_scales_are_those_of_the_whole_table(scale, metric):
    table = TRAIN.assign(value=np.random.default_rng(0).normal(size=900)).sort_values("value")
    assert_same(*both(table.reset_index(drop=True), sample=100, scale=scale, metric=metric))


@pytest.mark.parametrize(
    "settings",
    [
        {"exposure": "years"},
        {"sample_weight": "years"},
        {"weights": lambda distances: 1 / (1 + distances)},
        {"target": ["amount", "years"]},
        {"k": 1},
        {"k": 400, "weights": "triangular"},
        {"k": 900},
        {"partitions": 70, "weights": "gaussian"},
        {"target": "band", "class_weight": "balanced", "sample_weight": "years", "sample": 100},
        {"target": "band", "cost": [[0, 1, 4], [1, 0, 1], [9, 1, 0]]},
        {"target": "band", "ordinal": {"band": ["low", "middle", "high"]}, "k": 4},
        *({"target": "band", "k": 2, "vote_ties": how} for how in ("nearest", "first", "random")),
    ],
)
def test_other_settings(settings):
    assert_same(*both(**settings))


def test_batches_intervals_quantiles_and_evaluation(monkeypatch):
    monkeypatch.setattr(shards, "_ROWS_PER_BATCH", 200)
    sharded, whole = both()
    assert_same(sharded, whole, interval=0.8)
    levels = [0.1, 0.5]
    assert np.array_equal(*(each.predict_quantiles(NEW, levels) for each in (sharded, whole)))
    assert sharded.evaluate(NEW).metrics == pytest.approx(whole.evaluate(NEW).metrics, rel=1e-12)
    assert repr(sharded) == repr(whole)
    row = {"age": 30, "value": 0.5, "region": "east"}
    assert sharded.predict(row) == pytest.approx(whole.predict(row), rel=1e-12)


@pytest.mark.parametrize("target", ["amount", "band"])
def test_an_explanation_is_that_of_one_machine(target):
    found, expected = (model.explain(NEW[:1]) for model in both(target=target, id="policy"))
    assert repr(found) == repr(expected)
    assert [each["id"] for each in found.neighbors] == [each["id"] for each in expected.neighbors]
    assert found.to_dict()["first_left_out"]["id"] == expected.to_dict()["first_left_out"]["id"]


def test_a_lazy_frame_of_queries(monkeypatch):
    monkeypatch.setattr(shards, "_ROWS_PER_BATCH", 50)
    sharded, whole = both(target="band", k=2)
    new = NEW.copy()
    new.loc[5, FEATURES], new.loc[6, "region"], new.loc[7, "age"] = None, "west", 4000
    frame = dd.from_pandas(new, npartitions=4)
    found = distributed.predict(sharded, frame.query("index < 15 or index >= 30"), 0.8)
    with pytest.warns(nearkin.NearkinWarning):
        expected = whole.predict_table(new.drop(range(15, 30)), 0.8)
    assert found.dtypes.equals(expected.dtypes)
    pd.testing.assert_frame_equal(found.compute(), expected, rtol=1e-12)


@pytest.mark.parametrize("is_sharded", [True, False])
def test_results_line_up_with_queries_read_from_parquet(tmp_path, is_sharded):
    sharded, whole = both()
    dd.from_pandas(NEW, npartitions=9).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path, calculate_divisions=is_sharded)[[*FEATURES, "policy"]]
    results = distributed.predict(sharded if is_sharded else whole, frame)
    found = frame.assign(quote=results.prediction).compute()
    assert found.policy.tolist() == NEW.policy.tolist()
    np.testing.assert_allclose(found.quote, whole.predict(NEW), rtol=1e-12)


def test_a_blank_query_is_measured_against_the_whole_table():
    table = policies(900, blanks=False).sort_values("age", ignore_index=True)
    assert_same(*both(table, weights="distance"))


def test_what_the_sample_lacks_is_still_encoded():
    table = policies(3000, blanks=False)
    table.loc[[11, 1500, 2999], "region"] = ["island", " NORTH", None]
    table.loc[[12, 2998], "band"] = ["rare", None]
    table.loc[2998, "region"] = "only in a row that is left out"
    sharded, whole = both(table, "band", partitions=11, sample=100, k=1)
    assert sharded.schema.features == whole.schema.features
    assert sharded.classes.tolist() == ["high", "low", "middle", "rare"]
    assert sharded.info()["rows"] == 2999
    assert "Left out 1 row with a blank target" in repr(sharded)
    assert_same(sharded, whole, table.iloc[[11, 12, 1500, 2998, 2999]])


def test_identifiers_and_a_saved_index_are_not_features():
    table = policies(2000).reset_index()
    sharded, whole = both(table, sample=200, features=None)
    assert sharded.features == whole.features == [*FEATURES, "years", "band"]


def test_partitions_with_no_usable_row():
    table = TRAIN.assign(amount=TRAIN.amount.where(TRAIN.index >= 300))
    assert_same(*both(table, sample=200))


def test_extreme_magnitudes():
    table, new = (
        each.assign(age=each.age * 1e200, value=each.value + 1e9) for each in (TRAIN, NEW)
    )
    assert_same(*both(table, weights="distance"), new)


@pytest.mark.parametrize(
    "settings",
    [{"ties": "error", "id": "policy"}, {"target": "band", "k": 2, "vote_ties": "error"}],
)
def test_a_refused_tie_names_the_same_rows(settings):
    sharded, whole = both(**settings)
    messages = []
    for model in (sharded, whole):
        with pytest.raises(TieError) as refusal:
            model.predict(NEW)
        messages.append(str(refusal.value))
    assert messages[0] == messages[1]


def test_a_small_table_gets_the_choices_of_one_machine():
    assert_same(*both(TRAIN[:300], k=None), interval=0.8)


def test_k_grows_to_suit_the_whole_table():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.random(12_000)})
    table["y"] = np.sin(20 * table.x) + random.normal(size=len(table))
    settings = {"metric": "euclidean", "adjust": False, "weights": "uniform"}
    model = distributed.fit(dd.from_pandas(table, npartitions=3), "y", sample=1200, **settings)
    assert model.k >= 3 * nearkin.fit(table[:1000], "y", **settings).k
    grid = pd.DataFrame({"x": np.linspace(0, 1, 200)})
    assert np.mean((model.predict(grid) - np.sin(20 * grid.x)) ** 2) < 0.02


def test_a_learned_model_does_not_depend_on_the_partitions():
    table = policies(1500)
    table.loc[3, "band"] = "rare"
    models = [
        distributed.fit(
            dd.from_pandas(table, npartitions=count),
            "band",
            features=FEATURES,
            metric="learned",
            sample=300,
        )
        for count in (1, 4)
    ]
    assert_same(*models, interval=0.8)
    assert np.mean(models[0].predict(NEW) == NEW.band) > 0.55


def test_refusals_say_what_to_do(tmp_path):
    frame, (sharded, _) = dd.from_pandas(TRAIN, npartitions=2), both()
    bad = TRAIN.assign(age=TRAIN.age.astype(str).where(TRAIN.index != 800, "forty"))
    for call, message in [
        (lambda: sharded.save(tmp_path / "model"), "cannot be saved"),
        (lambda: sharded.report(tmp_path / "report.html"), "in one place"),
        (lambda: pickle.dumps(sharded), "cannot be saved"),
        (lambda: distributed.fit(TRAIN, "amount"), "needs a Dask data frame"),
        (lambda: distributed.fit(frame, "amount", groups="region"), "cannot take groups"),
        (lambda: distributed.fit(frame, "amount", k=901), "only 900 training rows"),
        (lambda: distributed.fit(frame, "amount", sample=2), "sample must be"),
        (lambda: distributed.fit(frame, "amuont", k=1), 'Did you mean "amount"'),
        (lambda: distributed.fit(frame[frame.age < 0], "amount"), "no rows"),
        (lambda: both(bad, sample=100), 'row 801, column "age"'),
        (lambda: distributed.predict(sharded, frame.drop(columns="age")), 'no column "age"'),
        (lambda: distributed.predict(sharded, frame, interval=2), "coverage must be"),
        (lambda: distributed.predict(frame, sharded), "must be a model"),
    ]:
        with pytest.raises(NearkinError, match=message):
            call()
