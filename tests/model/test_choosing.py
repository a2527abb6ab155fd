import numpy as np
import oracle
import pandas as pd
import pytest
from sklearn.model_selection import KFold, PredefinedSplit

import nearkin
from nearkin._predictor import Training
from nearkin._tuning.folds import make_folds

TEXTBOOK = {"metric": "euclidean", "adjust": False}


def left_out_estimates(rows, cells, row_weight, k, **rule):
    estimates = []
    for row in range(len(rows)):
        others = np.arange(len(rows)) != row
        weight = oracle.weights(
            oracle.distances(rows[others], rows[row]), k, columns=rows.shape[1], **rule
        )
        estimates.append(np.average(cells[others], axis=0, weights=weight * row_weight[others]))
    return np.array(estimates)


@pytest.mark.parametrize("kind", ["normal", "tie-heavy", "duplicated"])
@pytest.mark.parametrize(
    ("kernel", "ties", "loss"),
    [
        ("uniform", "share", "squared_error"),
        ("uniform", "first", "absolute_error"),
        ("distance", "all", "poisson"),
        ("triangular", "share", "gamma"),
        ("optimal", "share", "squared_error"),
    ],
)
def test_the_curve_of_numbers_equals_refits(kind, kernel, ties, loss):
    rng = np.random.default_rng(0)
    rows = oracle.draw(kind, 1, 30, 0, 2)[0]
    y = rng.gamma(2, size=30)
    weight = rng.uniform(0.2, 3, 30)
    curve = nearkin.choose_k(
        rows, y, k=range(1, 30), weights=kernel, ties=ties, loss=loss, sample_weight=weight
    )
    for k, found in zip(curve.k, curve.loss, strict=True):
        mean = left_out_estimates(rows, y, weight, k, kernel=kernel, ties=ties)
        losses = {
            "squared_error": (y - mean) ** 2,
            "absolute_error": abs(y - mean),
            "poisson": 2 * (y * np.log(y / mean) - y + mean),
            "gamma": 2 * (np.log(mean / y) + y / mean - 1),
        }
        assert found == pytest.approx(np.average(losses[loss], weights=weight), rel=1e-10)


@pytest.mark.parametrize("loss", ["brier", "log_loss", "error_rate", "balanced_error"])
def test_the_curve_of_classes_equals_refits(loss):
    rows = oracle.draw("tie-heavy", 2, 40, 0, 3)[0]
    y = np.random.default_rng(3).choice(3, 40, p=[0.5, 0.3, 0.2])
    cells = y[:, None] == np.arange(3)
    curve = nearkin.choose_k(rows, y, k=range(1, 40), task="classification", loss=loss)
    for k, found in zip(curve.k, curve.loss, strict=True):
        shares = left_out_estimates(rows, cells, np.ones(40), k)
        wrong = shares.round(11).argmax(axis=1) != y
        expected = {
            "brier": ((shares - cells) ** 2).sum(axis=1).mean(),
            "log_loss": -np.log(np.maximum(shares[cells], np.finfo(float).eps)).mean(),
            "error_rate": wrong.mean(),
            "balanced_error": np.mean([wrong[y == label].mean() for label in range(3)]),
        }
        assert found == pytest.approx(expected[loss], rel=1e-10)


def test_four_identical_rows_left_out_in_turn():
    y = np.array([1.0, 2, 4, 8])
    curve = nearkin.choose_k(np.zeros((4, 1)), y, k=[2], task="regression")
    errors = (y - np.array([14, 13, 11, 7]) / 3) ** 2
    assert curve.loss == pytest.approx([errors.mean()])
    assert curve.standard_error == pytest.approx([errors.std(ddof=1) / 2])
    assert curve.baseline == pytest.approx(errors.mean())


@pytest.mark.filterwarnings("ignore::nearkin.NearkinWarning")
def test_folds_refit_the_scaling_and_settle_votes_as_prediction_does():
    rng = np.random.default_rng(4)
    table = pd.DataFrame(
        {"a": rng.lognormal(0, 2, 90), "b": rng.normal(size=90), "y": rng.choice(list("pqr"), 90)}
    )
    curve = nearkin.choose_k(table, target="y", k=[2, 4, 6], cv=KFold(3), loss="error_rate")
    for k, found in zip([2, 4, 6], curve.loss, strict=True):
        wrong = [
            nearkin.fit(table.iloc[train], "y", k=k).predict(table.iloc[test]) != table.y.iloc[test]
            for train, test in KFold(3).split(table)
        ]
        assert found == pytest.approx(np.mean(wrong))


def test_each_kind_of_fold():
    rng = np.random.default_rng(5)
    labels, key = (np.arange(100) < 20).astype(np.int32)[:, None], rng.integers(0, 17, 100)
    training = Training(rng.normal(size=(100, 2)), np.zeros(2, int), labels=labels, classes=(2,))
    assert [(len(test), labels[test].sum()) for _, test in make_folds(training, 4).splits] == [
        (25, 5)
    ] * 4
    grouped = make_folds(training, groups=key).splits
    assert sorted(np.concatenate([test for _, test in grouped])) == list(range(100))
    assert all(not set(key[train]) & set(key[test]) for train, test in grouped)
    ordered = make_folds(training, 3, time=key).splits
    assert len(ordered) == 3
    assert all(key[train].max() < key[test].min() for train, test in ordered)


def test_the_range_widens_and_kernels_share_the_search():
    rng = np.random.default_rng(6)
    rows = rng.normal(size=(3000, 2))
    y = 0.1 * rows[:, 0] + rng.normal(size=3000)
    curve = nearkin.choose_k(rows, y)
    assert curve.one_standard_error_k >= curve.best_k > 100
    together = nearkin.choose_k(rows, y, k=[3, 9, 40], weights="auto")
    for kernel, losses in zip(together.kernels, together.losses, strict=True):
        assert (
            losses.tolist() == nearkin.choose_k(rows, y, k=[3, 9, 40], weights=kernel).loss.tolist()
        )
    assert together.best_loss == together.losses.min()


@pytest.mark.parametrize("settings", [{"sample": 150}, {"cv": 4}])
def test_order_and_threads_change_no_curve(settings):
    rng = np.random.default_rng(7)
    rows, y, order = rng.integers(0, 9, (900, 3)), rng.normal(size=900), rng.permutation(900)
    curve = nearkin.choose_k(rows, y, k=range(1, 60), n_jobs=1, **settings)
    assert (
        curve.loss.tolist()
        == nearkin.choose_k(rows, y, k=range(1, 60), n_jobs=3, **settings).loss.tolist()
    )
    shuffled = nearkin.choose_k(rows[order, ::-1], y[order], k=range(1, 60), **settings)
    np.testing.assert_allclose(shuffled.loss, curve.loss, rtol=1e-12)
    assert curve.rows_scored == settings.get("sample", 900)


def test_automatic_fits_give_no_zero_probability_or_rate():
    x = np.arange(200.0)
    table = {
        "x": x,
        "side": np.where(x < 100, "left", "right"),
        "claims": (x > 150) * 1,
        "years": np.ones(200),
    }
    assert nearkin.fit(table, "side", features=["x"], **TEXTBOOK).predict_proba(table).min() > 0
    assert (
        nearkin.fit(table, "claims", exposure="years", features=["x"], **TEXTBOOK)
        .predict(table)
        .min()
        > 0
    )
    assert nearkin.fit(table, "side", features=["x"], k=5).predict_proba(table).min() == 0


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"k": [0, 1]}, "whole number"),
        ({"k": range(1, 11)}, "is 10, but there are only 10"),
        ({"loss": "brier"}, "needs a target of classes"),
        ({"loss": "poisson"}, "0 or more"),
        ({"cv": 11}, "cv must be from 2"),
        ({"weights": "triangle"}, "Did you mean 'triangular'"),
        ({"sample_weight": [1, 2]}, "each of the 10 rows"),
        ({"groups": [1] * 10}, "the same group"),
    ],
)
def test_bad_settings_name_their_cause(settings, cause):
    with pytest.raises(nearkin.NearkinError, match=cause):
        nearkin.choose_k(np.arange(10)[:, None], np.linspace(-1, 1, 10), **settings)


def line(rows=30):
    rng = np.random.default_rng(5)
    x = rng.normal(size=(rows, 2))
    return x, 3 * x[:, 0] + rng.normal(size=rows)


def test_given_folds_count_the_rows_that_are_left_out():
    (x, y), weight = line(), np.r_[np.zeros(5), np.ones(25)]
    pairs = [(np.arange(15), np.arange(15, 25))]
    refit = nearkin.KNeighborsRegressor(2).fit(x[5:15], y[5:15])
    expected = pytest.approx(np.mean((refit.predict(x[15:25]) - y[15:25]) ** 2))
    assert nearkin.choose_k(x, y, k=2, cv=pairs, sample_weight=weight).best_loss == expected
    table = {"a": x[:, 0], "b": x[:, 1], "y": np.where(weight, y, np.nan)}
    assert (
        nearkin.fit(table, "y", k=2, scale="none", cv=pairs).info()["held_out"]["loss"] == expected
    )
    split = PredefinedSplit(np.where(np.arange(30) < 15, -1, 0))
    assert nearkin.choose_k(table, target="y", k=2, cv=split).rows_scored == 15


def test_ordered_classes_keep_their_order():
    x, y = line()
    bands = pd.Series(pd.cut(y, 3, labels=["low", "mid", "high"]))
    words, numbers = (
        nearkin.choose_k(x, each, task="ordinal", loss="absolute_error")
        for each in (bands, bands.cat.codes)
    )
    assert words.loss.tolist() == numbers.loss.tolist()


def test_times_typed_as_text_are_in_the_calendar_s_order():
    x, y = line()
    days = pd.date_range("2024-01-20", periods=30)
    text, numbers = (
        nearkin.choose_k(x, y, time=time) for time in (list(days.strftime("%d/%m/%Y")), range(30))
    )
    assert text.loss.tolist() == numbers.loss.tolist()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"cv": KFold(3), "time": np.arange(30)}, "no notice of time"),
        ({"cv": KFold(99)}, "could not split"),
        ({"cv": [[1]]}, "pairs of rows"),
        ({"cv": [(range(30), range(5))]}, "its own neighbour"),
        ({"time": np.r_[np.nan, 1:30]}, "no place in time"),
        ({"class_weight": "balanced"}, "need a target of classes"),
        ({"y": [0, 1] * 15, "task": "classification", "exposure": 1}, "a rate"),
        ({"y": ["low", "mid", "high"] * 10, "task": "ordinal"}, "order is not known"),
        ({"y": pd.Series([None, "a"] * 15, dtype="string")}, "blank or NaN at row 0"),
        ({"y": np.array([1, "a"] * 15, object), "task": "classification"}, "mixes"),
        ({"y": "price"}, "pass target="),
        ({"sample_weight": "w"}, "sample_weight must hold numbers"),
        ({"weights": np.ones(30)}, "is sample_weight"),
        ({"metrc": "gower"}, "Did you mean 'metric'"),
        ({"ignore": ["a"]}, "goes with a table"),
        ({"metric": "manhattan", "p": 3}, "p is for the minkowski"),
        ({"shrink": True}, "textbook rule"),
        ({"k": 10**30}, "smaller k"),
    ],
)
def test_a_setting_that_cannot_take_effect_is_refused(arguments, cause):
    x, y = line()
    with pytest.raises(nearkin.NearkinError, match=cause):
        nearkin.choose_k(x, **{"y": y} | arguments)


@pytest.mark.parametrize("rows", [20, 60])
def test_ties_among_held_out_rows_do_not_stop_a_fit_that_refuses_ties(rows):
    table = {"x": np.arange(rows), "y": np.arange(rows) // 3 % 2}
    refusing = nearkin.fit(table, "y", loss="error_rate", ties="error", vote_ties="error")
    settling = nearkin.fit(table, "y", loss="error_rate")
    assert refusing.curve.loss.tolist() == settling.curve.loss.tolist()
