"""`nearkin.fit` with learning allowed, as a user meets it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

import nearkin
from nearkin._learning.splines import Ruler

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.NearkinWarning", "error::RuntimeWarning")


def friedman(rows, seed, noise_columns=0):
    """Friedman's (1991) first problem, with a category and some blanks. The noise has variance 1."""
    rng = np.random.default_rng(seed)
    a, b, c, d, e = numbers = rng.random((5, rows))
    table = pd.DataFrame(numbers.T, columns=list("abcde"))
    table["shop"] = rng.choice(["north", "south", "east"], rows)
    table["y"] = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 0.5 * e
    table["y"] += 3 * (table.shop == "east") + rng.normal(size=rows)
    table.loc[::25, "e"] = np.nan
    return table.assign(**{f"noise{i}": rng.normal(size=rows) for i in range(noise_columns)})


def error(model, table):
    return np.mean((model.predict(table) - table.y) ** 2)


def parts(model):
    return model.info()["neighborhoods"]


@pytest.fixture(scope="module")
def train():
    return friedman(1500, 0)


@pytest.fixture(scope="module")
def new():
    return friedman(2000, 1, noise_columns=20)


@pytest.fixture(scope="module")
def model(train):
    return nearkin.fit(train, "y")


@pytest.fixture(scope="module")
def small(train):
    return train[:200]


def test_it_comes_near_the_noise_and_says_so(model, train, new):
    assert error(model, new) < 1.2 < 3 < error(nearkin.fit(train, "y", k=10), new)
    assert model.info()["held_out"]["loss"] == pytest.approx(error(model, new), rel=0.15)
    assert "chosen over the best textbook rule" in " ".join(str(model).split())


def test_intervals_cover_as_promised(model, new):
    low, high = model.predict_interval(new).T
    assert 0.88 <= np.mean((low <= new.y) & (new.y <= high)) <= 0.93


def test_twenty_noise_columns_cost_under_five_percent(model, new):
    noisy = nearkin.fit(friedman(1500, 0, noise_columns=20), "y")
    assert error(noisy, new) < 1.05 * error(model, new)
    assert set(list(noisy.importance)[:5]) == {"a", "b", "c", "d", "shop"}
    assert sum(share for name, share in noisy.importance.items() if "noise" in name) < 0.01


def test_importance_of_the_textbook_rule_follows_the_variance_of_each_part():
    table = pd.DataFrame(np.random.default_rng(2).random((3000, 2)), columns=["a", "b"])
    model = nearkin.fit(table.assign(y=table.a + 2 * table.b), "y", k=5)
    assert model.importance == pytest.approx({"b": 0.8, "a": 0.2}, abs=0.04)


@pytest.mark.parametrize("rows", [300, 3000])
def test_pure_noise_gives_about_the_mean_and_an_honest_error(rows):
    rng = np.random.default_rng(3)
    table = pd.DataFrame(rng.normal(size=(rows + 500, 11)), columns=[*"abcdefghij", "y"])
    table["level"] = rng.choice([f"level {i}" for i in range(rows // 10)], len(table))
    model = nearkin.fit(table[:rows], "y", categorical=["level"])
    assert np.mean((model.predict(table[rows:]) - table.y[:rows].mean()) ** 2) < 5 / rows + 0.002
    assert "no better than a constant" in " ".join(str(model).split("chosen over")[0].split())


def test_a_pattern_that_no_single_column_shows_is_still_found():
    rng = np.random.default_rng(4)
    table = pd.DataFrame(rng.uniform(-1, 1, (3000, 6)), columns=list("abcdef"))
    table["y"] = np.where(table.a * table.b * table.c > 0, "odd", "even")
    model = nearkin.fit(table[:2000], "y")
    assert np.mean(model.predict(table[2000:]) == table.y[2000:]) > 0.9


def test_class_probabilities_are_valid_and_beat_the_textbook_rule(train, new):
    def graded(table):
        return table.assign(
            y=pd.cut(table.y, [-99, 10, 13, 16, 99], labels=list("wxyz")).astype(str)
        )

    learned, textbook = nearkin.fit(graded(train), "y"), nearkin.fit(graded(train), "y", k=15)
    found, truth = learned.predict_proba(new), graded(new).y.to_numpy()[:, None] == learned.classes
    assert found.min() > 0
    assert_allclose(found.sum(axis=1), 1)
    assert np.sum((found - truth) ** 2) < 0.75 * np.sum((textbook.predict_proba(new) - truth) ** 2)


def test_rates_are_positive_balanced_and_near_the_truth():
    rng = np.random.default_rng(5)
    table = pd.DataFrame({"age": rng.random(8000), "size": rng.random(8000)})
    rate, years = 0.1 * np.exp(2 * table.age), rng.uniform(0.1, 1, 8000)
    table = table.assign(years=years, claims=rng.poisson(rate * years))
    found = nearkin.fit(table, "claims", exposure="years").predict(table)
    assert found.min() > 0
    assert found @ years == pytest.approx(table.claims.sum(), rel=0.03)
    assert np.mean(np.abs(found / rate - 1)) < 0.15


def test_rows_of_little_weight_are_not_learned_from(train, new):
    spoiled = friedman(500, 9).assign(y=100.0, weight=1e-7)
    table = pd.concat([train.assign(weight=1.0), spoiled], ignore_index=True)
    assert error(nearkin.fit(table, "y", sample_weight="weight"), new) < 1.3


def test_several_targets_on_different_scales_are_each_learned(train, new):
    found = nearkin.fit(train.assign(z=1e6 * train.d), ["y", "z"]).predict(new)
    assert np.mean((found[:, 0] - new.y) ** 2) < 1.5
    assert np.std(found[:, 1] / 1e6 - new.d) < 0.02


def test_rows_of_one_group_do_not_vouch_for_each_other():
    rng = np.random.default_rng(6)
    people = pd.DataFrame(rng.normal(size=(150, 4)), columns=[*"abc", "y"])
    visits = people.loc[people.index.repeat(6)].reset_index(names="person")
    visits[[*"abc", "y"]] += rng.normal(size=(900, 4)) / 100
    said = nearkin.fit(visits, "y", groups="person").info()["held_out"]
    assert said["loss"] > 0.9 * said["baseline"]
    assert nearkin.fit(visits, "y", ignore=["person"]).info()["held_out"]["loss"] < 0.01


def test_the_bits_do_not_depend_on_threads_batches_or_saving(model, train, new, tmp_path):
    expected = model.predict(new)
    with threadpool_limits(2):
        before = threadpool_info()
        assert_array_equal(nearkin.fit(train, "y", n_jobs=1).predict(new), expected)
        assert threadpool_info() == before
    assert_array_equal([model.predict(new[i : i + 1])[0] for i in range(20)], expected[:20])
    model.save(tmp_path / "model.nearkin")
    assert_array_equal(nearkin.load(tmp_path / "model.nearkin").predict(new), expected)


def test_the_order_of_rows_and_columns_does_not_show(model, train, new):
    names = dict(zip("abcde", "zxwvu", strict=True))
    shuffled = train.sample(frac=1, random_state=0).rename(columns=names)
    found = nearkin.fit(shuffled, "y").predict(new.rename(columns=names))
    assert_allclose(found, model.predict(new), rtol=1e-12)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_extreme_units_change_nothing_that_matters(small, new, unit):
    def scaled(table):
        return table.assign(a=table.a * unit, y=table.y * unit)

    with np.errstate(over="ignore"):
        found = nearkin.fit(scaled(small), "y", metric="learned").predict(scaled(new)) / unit
    assert np.mean((found - new.y) ** 2) < 1.2 * error(nearkin.fit(small, "y"), new)


@pytest.mark.parametrize(
    ("named", "expected"),
    [
        (
            {"k": 7, "metric": "learned"},
            {"k": 7, "weights": "uniform", "metric": "learned", "adjust": False},
        ),
        (
            {"k": 7, "adjust": True},
            {"k": 7, "weights": "uniform", "metric": "euclidean", "adjust": True},
        ),
        ({"adjust": False}, {"metric": "learned", "adjust": False}),
        ({"metric": "gower"}, {"metric": "gower"}),
        ({"weights": "triangular"}, {"weights": "triangular"}),
    ],
)
def test_what_is_named_is_kept_and_learning_still_helps(small, new, named, expected):
    model = nearkin.fit(small, "y", **named)
    assert all(part.items() >= expected.items() for part in parts(model))
    assert "k" not in named or (len(parts(model)), model.info()["pull"]) == (1, 0)
    assert error(model, new) < 0.8 * error(nearkin.fit(small, "y", k=7), new)


@pytest.mark.parametrize("rows", [4, 6, 30])
def test_tiny_tables_use_the_textbook_rule_unless_learning_is_named(train, new, rows):
    table = train[:rows]
    assert parts(nearkin.fit(table, "y"))[0]["metric"] == "euclidean"
    model = nearkin.fit(table, "y", metric="learned", adjust=True)
    assert error(model, new) < 3 * new.y.var()


@pytest.mark.parametrize("y", [0.0, 2.5, "same"])
def test_a_constant_target_is_predicted(small, y):
    task = "classification" if y == "same" else "regression"
    found = nearkin.fit(small.assign(y=y), "y", task=task, metric="learned").predict(small)
    assert list(found) == pytest.approx([y] * len(small))


def test_categories_alone_give_their_means():
    table = pd.DataFrame({"kind": list("abc") * 40, "y": [1.5, -2.0, 7.0] * 40})
    model = nearkin.fit(table, "y", metric="learned")
    assert_allclose(model.predict(table[:3]), [1.5, -2.0, 7.0], atol=1e-6)


def test_learning_by_name_from_three_rows_is_refused(train):
    with pytest.raises(nearkin.NearkinError, match="at least 4 training rows"):
        nearkin.fit(train[:3], "y", metric="learned")


@pytest.mark.parametrize(
    "ruler",
    [
        Ruler(99, np.zeros(1), 0.0),
        Ruler(0, np.zeros(1), 5.0),
        Ruler(0, np.full(1, np.nan), 0.0),
        Ruler(0, np.zeros(1), 0.0, np.zeros(3)),
        Ruler(0, np.arange(2.0), 0.0),
    ],
)
def test_a_damaged_curve_is_refused_before_a_kernel_reads_it(model, ruler):
    space, levels = model.predictor.recipe.parts[0].space, model.predictor.training.levels
    space.check(levels, 1)
    placement = replace(space.placement, terms=((ruler,),), table=np.zeros((2, 1)))
    with pytest.raises(ValueError, match="in what was learned"):
        replace(space, placement=placement).check(levels, 1)


def test_a_public_table_is_as_accurate_as_catboost(shared):
    table = pd.read_parquet(shared / "data" / "concrete.parquet")
    fold, squares = table.pop("fold"), 0.0
    table = table.rename(columns={"compressive_strength": "y"})
    for number in range(3):
        test = table[fold == number]
        squares += len(test) * error(nearkin.fit(table[fold != number], "y"), test)
    assert squares / len(table) < 1.1 * 18.88  # CatBoost's, on the same folds
