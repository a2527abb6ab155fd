"""Inputs with known answers, many of which other tools get wrong."""

import copy
import warnings

import numpy as np
import oracle
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from nearkin import (
    KNeighborsClassifier,
    KNeighborsRegressor,
    KNNImputer,
    NearestNeighbors,
    NearkinError,
    NearkinWarning,
    RadiusNeighborsClassifier,
    RadiusNeighborsRegressor,
    TieError,
    choose_k,
)
from nearkin.settings import WEIGHTS

ROUTINE = ["specialist", "routine", "routine", "specialist", "routine"]


def column(values):
    return np.array(values, float)[:, None]


def predict(X, y, q, k=1, sample_weight=None, **settings):
    kind = KNeighborsClassifier if isinstance(y[0], str) else KNeighborsRegressor
    return kind(k, **settings).fit(column(X), y, sample_weight).predict([[q]])[0]


@pytest.mark.parametrize(
    ("X", "y", "q", "k", "settings", "expected"),
    [
        ([0.5, 1, 1.5, 2, 3, 9], [10, 14, 18, 22, 26, 70], 0, 3, {}, 14),
        ([0.5, 1, 1.5, 2, 3, 9], [10, 14, 18, 22, 26, 70], 0, 6, {}, 160 / 6),
        ([0.4, 0.7, 1.1, 1.6, 2], ROUTINE, 0, 5, {}, "routine"),
        ([0.4, 0.7, 1.1, 1.6, 2], ROUTINE, 0, 1, {}, "specialist"),
        ([-1, 1], [10, 20], 0, 1, {}, 15),
        ([1, -1], [20, 10], 0, 1, {}, 15),
        ([1, -1], [20, 10], 0, 1, {"ties": "first"}, 20),
        ([0.1, 0.3, 5], [10, 20, 0], 0.2, 1, {}, 15),
        ([0.1, 0.3, 5], [10, 20, 0], 0.2, 1, {"tie_tolerance": 0}, 20),
        ([39, 41, 97], [10, 20, 0], 40, 1, {"scale": "standard"}, 15),
        ([1e200, 2e200, 3e200], [1, 2, 3], 2.9e200, 1, {}, 3),
        ([1e-200, 2e-200, 3e-200], [1, 2, 3], 2.9e-200, 1, {}, 3),
        ([1e200, 2e200, 3e200], [1, 2, 3], 2.9e200, 1, {"metric": "mahalanobis"}, 3),
        ([1e-200, 2e-200, 3e-200], [1, 2, 3], 2.9e-200, 1, {"metric": "seuclidean"}, 3),
        ([0, 0, 0], [2, 4, 90], 0, 2, {"weights": "distance"}, 32),
        ([1, 5], ["z", "b"], 0, 2, {"vote_ties": "nearest"}, "z"),
        ([1, 5], ["z", "b"], 0, 2, {}, "b"),
        ([0, 1], [0, 10], 0, 2, {"sample_weight": [3, 1]}, 2.5),
        ([0, 1, 2], ["a", "a", "b"], 0, 3, {"class_weight": {"b": 3}}, "b"),
        ([0, 1, 2], ["a", "a", "b"], 0, 3, {"cost": [[0, 1], [3, 0]]}, "b"),
        ([0, 1, 2, 8, 9], list("aabaa"), 0, 3, {"class_weight": "balanced"}, "b"),
        ([0, 1, 2], [1, 2, 3], 0, 3, {"weights": lambda d: np.where(d, 1, np.inf)}, 1),
    ],
)
def test_known_answers(X, y, q, k, settings, expected):
    assert predict(X, y, q, k, **settings) == pytest.approx(expected)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize(("offset", "dtype"), [(1.7e9, np.float64), (5e6, np.float32)])
def test_large_offsets(offset, dtype, form):
    X, Q = np.zeros((3, 16), dtype), np.zeros((10_000, 16), dtype)
    X[:, 0], Q[:, 0] = offset + np.array([0, 3, 7]), offset + 6
    model = KNeighborsRegressor(1).fit(form(X), [0, 3, 7])
    assert (model.predict(form(Q)) == 7).all()
    assert model.kneighbors(form(Q[:1]), 3)[0].tolist() == [[1, 3, 6]]
    assert not model.kneighbors(form(X))[0].any()


def test_column_order_does_not_break_a_tie():
    X = np.array([[0.1, 0.2, 0.3], [0.3, 0.2, 0.1]])
    for rows in (X, X[:, ::-1]):
        assert KNeighborsRegressor(1, p=1).fit(rows, [10, 20]).predict([[0, 0, 0]]) == [15]


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "hamming", "haversine", "canberra"])
def test_leave_one_out_among_identical_rows(metric):
    model = KNeighborsRegressor(2, metric=metric).fit(np.ones((4, 2)), [1, 2, 4, 8])
    np.testing.assert_allclose(model.predict(None), np.array([14, 13, 11, 7]) / 3)
    assert model.kneighbors()[1].tolist() == [[1, 2], [0, 2], [0, 1], [0, 1]]


@pytest.mark.parametrize(
    ("metric", "form"),
    [(name, np.array) for name in ("l2", "cosine", "jaccard", "mahalanobis", "haversine")]
    + [("cosine", sparse.csr_array)],
)
def test_many_identical_rows_are_one_point(metric, form):
    X = form(np.ones((200_000, 2)))
    model = KNeighborsRegressor(3, metric=metric).fit(X, np.arange(200_000))
    np.testing.assert_allclose(model.predict(X[:20_000]), 99_999.5)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize("metric", ["l2", "cosine", "precomputed", lambda a, b: abs(a - b).sum()])
def test_later_edits_change_nothing(metric, form):
    rng = np.random.default_rng(0)
    X, y, weights = form(rng.random((12, 12))), rng.random(12), rng.random(12)
    model = KNeighborsRegressor(3, metric=metric).fit(X, y, weights)
    before = copy.deepcopy(model).predict(None)
    X *= np.arange(12.0) if not sparse.issparse(X) else 0
    y[:], weights[:] = 0, 1
    np.testing.assert_array_equal(model.predict(None), before)


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("metric", ["manhattan", "precomputed"])
def test_every_kernel_matches_the_oracle(weights, metric):
    X, Q = oracle.draw("decimal-grid", 0, 60, 12, 2)
    y, table = np.arange(60.0), np.array([oracle.distances(X, q, 1.0) for q in [*X, *Q]])
    rows, queries = (X, Q) if metric == "manhattan" else (table[:60], table[60:])
    expected = [
        np.average(y, weights=oracle.weights(line, 7, weights, columns=rows.shape[1]))
        for line in table[60:]
    ]
    found = KNeighborsRegressor(7, weights=weights, metric=metric).fit(rows, y).predict(queries)
    np.testing.assert_allclose(found, expected, rtol=1e-9)


def test_one_row_at_a_time_gives_the_batch_bits():
    X, Q = oracle.draw("tie-heavy", 0, 400, 40, 5)
    y = np.arange(400) % 3
    for model in (
        KNeighborsClassifier(vote_ties="nearest"),
        KNeighborsClassifier(vote_ties="random"),
        KNeighborsRegressor(weights="distance"),
        RadiusNeighborsClassifier(0.5, outlier_label=0),
        RadiusNeighborsRegressor(2),
    ):
        model.fit(X, y)
        singly = [model.predict(q[None]) for q in Q]
        np.testing.assert_array_equal(np.concatenate(singly), model.predict(Q))


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
def test_rows_of_weight_zero_are_left_out_but_keep_their_numbers(metric):
    X, Q = column([0, 1, 3, 7]), column([0.9])
    X, Q = (X, Q) if metric == "euclidean" else (abs(X - X.T), abs(Q - X.T))
    y, weights = [10, 20, 30, 40], [1, 0, 1, 1]
    model = KNeighborsRegressor(1, metric=metric).fit(X, y, weights)
    assert model.kneighbors(Q, 3)[1].tolist() == [[0, 2, 3]]
    assert model.predict(None).tolist() == [30, 10, 10, 30]
    assert model.kneighbors_graph().toarray().argmax(axis=1).tolist() == [2, 0, 0, 2]
    within = RadiusNeighborsRegressor(3, metric=metric).fit(X, y, weights).radius_neighbors
    assert [rows.tolist() for rows in within()[1]] == [[2], [0, 2], [0], []]
    assert [rows.tolist() for rows in within(radius=[1, 1, 9, 4])[1]] == [[], [0], [0, 3], [2]]


def test_refused_ties_name_the_callers_rows():
    model = KNeighborsRegressor(1, ties="error").fit(column([0, -1, 1]), [1, 2, 3], [0, 1, 1])
    with pytest.raises(TieError, match="rows 1, 2 tie"):
        model.predict([[0]])
    with pytest.raises(TieError, match="'a' and 'b'"):
        predict([1, 2], ["a", "b"], 0, 2, vote_ties="error")


def test_nothing_in_range():
    X, Q = column([0, 1]), column([0.5, 9])
    with pytest.warns(NearkinWarning, match="no neighbors"):
        np.testing.assert_array_equal(
            RadiusNeighborsRegressor().fit(X, [1, 2]).predict(Q), [1.5, np.nan]
        )
    with pytest.warns(NearkinWarning, match="not in training"):
        model = RadiusNeighborsClassifier(outlier_label="unknown").fit(X, ["a", "a"])
        assert model.predict(Q).tolist() == ["a", "unknown"]
    with pytest.raises(NearkinError, match=r"samples \[1\]"):
        RadiusNeighborsClassifier().fit(X, [0, 1]).predict(Q)


def test_a_row_on_the_radius_is_inside():
    def count(**settings):
        model = NearestNeighbors(radius=0.3, **settings).fit(column([0.4]))
        return len(model.radius_neighbors([[0.1]])[1][0])

    assert (count(), count(tie_tolerance=0)) == (1, 0)


def test_several_targets():
    X, labels = column([0, 1, 2]), np.array([[1, 0, 0], [0, 1, 1], [0, 0, 1]])
    model = KNeighborsClassifier(1)
    np.testing.assert_array_equal(model.fit(X, sparse.csr_array(labels)).predict(X), labels)
    mixed = [[10, "a"], [2, "long"], [10, "c"]]
    for y in (
        mixed,
        np.array(mixed, object),
        pd.DataFrame(mixed),
        pl.DataFrame(mixed, orient="row"),
    ):
        assert model.fit(X, y).predict(X).tolist() == mixed
        assert [each.tolist() for each in model.classes_] == [[2, 10], ["a", "c", "long"]]


@pytest.mark.parametrize(
    "y",
    [
        np.array([True, False, True]),
        np.array([127, -128, 0], np.int8),
        np.array([2**63 + 1, 2**63, 2**63 + 1], np.uint64),
        np.array([1.0, -3.0, 1e18]),
        np.array(["b", "a", "b"], object),
        np.array(["2020-01-02", "2020-01-01", "2020-01-02"], "M8[D]"),
    ],
)
def test_labels_keep_their_type(y):
    found = KNeighborsClassifier(1).fit(column([0, 1, 2]), y).predict(column([0, 1, 2]))
    np.testing.assert_array_equal(found, y, strict=True)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_category_differs_by_one(frame):
    X = frame({"age": [30.0, 30.5, 33.0], "fuel": ["gas", "oil", "gas"]})
    Q = frame({"age": [30.5, 30.5], "fuel": ["gas", "wood"]})
    distances = NearestNeighbors(n_neighbors=3, p=1).fit(X).kneighbors(Q)[0]
    assert distances.tolist() == [[0.5, 1, 2.5], [1, 1.5, 3.5]]
    gower = NearestNeighbors(n_neighbors=3, metric="gower").fit(X)
    np.testing.assert_allclose(gower.kneighbors(Q)[0][0], [1 / 12, 5 / 12, 1 / 2])
    with pytest.warns(UserWarning, match="feature names"):
        assert gower.kneighbors([[30.5, "oil"]], 1)[1] == [[1]]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("first", [0.0, None])
def test_a_blank_in_a_frame_is_no_nearer_than_a_typical_value(frame, first):
    X = frame({"a": [first, 0.0, 4.0, 4.0 if first == 0 else None], "b": [0.0, 10.0, 20.0, 30.0]})
    model = KNeighborsRegressor(1, p=1).fit(X, [1, 2, 3, 4])
    Q = frame({"a": [None, 0.0], "b": [10.0, 10.0]})
    # The blank stands at the mean, 2, and adds the typical gap from it, 2.
    assert model.kneighbors(Q)[0].tolist() == [[4], [0]]
    assert model.predict(Q).tolist() == [2, 2]
    with pytest.raises(NearkinError, match="Row 1 of X has every feature blank"):
        model.predict(frame({"a": [1.0, None], "b": [1.0, None]}))
    assert model.predict(frame({"a": [None], "b": [10.0]})) == [2]


def test_frames_of_other_numeric_types_are_numbers():
    X = pd.DataFrame({"a": [0, 3, 7], "b": [True, False, False]})
    for frame in (
        X,
        X.convert_dtypes(),
        X.astype(pd.SparseDtype(float, 0)),
        X.set_axis([5, 6], axis=1),
        pl.from_pandas(X),
        pa.table(X),
    ):
        assert NearestNeighbors(n_neighbors=1, p=1).fit(frame).kneighbors()[0].ravel().tolist() == [
            4,
            4,
            4,
        ]


def test_a_mixed_frame_may_have_numbers_for_names():
    X = pd.DataFrame([[0.0, "x"], [0.5, "y"]])
    assert KNeighborsRegressor(1).fit(X, [1, 2]).predict(pd.DataFrame([[0.0, "y"]])) == [2]


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_auto_chooses_the_k_of_the_curve(form):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    y = X[:, 0] + rng.normal(size=300)
    best = choose_k(X, y, task="regression", metric="manhattan").best_k
    model = KNeighborsRegressor("auto", p=1).fit(form(X), y)
    assert model.n_neighbors_ == best > 5
    np.testing.assert_array_equal(
        model.predict(form(X[:9])), KNeighborsRegressor(best, p=1).fit(X, y).predict(X[:9])
    )


def test_auto_works_with_other_metrics_and_kernels():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 3))
    y = X[:, 0] + rng.normal(size=150)
    model = KNeighborsRegressor("auto", metric="cosine").fit(X, y)
    chosen = model.n_neighbors_
    scores = [model.set_params(n_neighbors=k).score(None, y) for k in range(1, 65)]
    assert chosen == 1 + np.argmax(scores)
    tuned = KNeighborsRegressor(100, weights="auto").fit(X, y)
    assert tuned.score(None, y) > KNeighborsRegressor(100).fit(X, y).score(None, y)


def test_auto_on_a_graph_keeps_to_the_stored_neighbors():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 2)), rng.normal(size=200)
    graph = NearestNeighbors(n_neighbors=12).fit(X).kneighbors_graph(X, mode="distance")
    model = KNeighborsRegressor("auto", metric="precomputed").fit(graph, y)
    assert model.n_neighbors_ == choose_k(X, y, k=range(1, 11)).best_k


def test_a_query_that_shares_no_column_gets_no_prediction():
    model = KNeighborsRegressor(1, metric="nan_euclidean")
    with pytest.raises(NearkinError, match="every feature that the training rows have blank"):
        model.fit([[1, np.nan], [2, np.nan]], [1, 5]).predict([[np.nan, 1]])
    with pytest.raises(NearkinError, match="Row 2 of X has every feature blank"):
        model.fit(column([1, 2, np.nan]), [1, 5, 9], [0, 1, 1]).predict(None)


def test_a_learned_distance_ignores_noise():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(700, 8))
    y = np.sin(3 * X[:, 0]) > 0
    plain, learned = (
        KNeighborsClassifier(metric=metric).fit(X[:500], y[:500]) for metric in ("l2", "learned")
    )
    assert learned.score(X[500:], y[500:]) > max(0.9, plain.score(X[500:], y[500:]))
    assert learned.kneighbors(X[:3])[1][:, 0].tolist() == [0, 1, 2]


def test_settings_changed_after_the_fit_take_effect():
    model = KNeighborsRegressor(1).fit(column([0, 1, 3]), [0, 10, 50])
    assert [model.set_params(n_neighbors=k).predict([[0]])[0] for k in (1, 2, 3)] == [0, 5, 20]
    with pytest.raises(NearkinError, match="Call fit again"):
        model.set_params(n_neighbors="auto").predict([[0]])


SQUARE = np.eye(3)
TEXT = pd.DataFrame({"a": ["x", "y", "z"]})


@pytest.mark.parametrize(
    ("model", "X", "y", "Q", "message"),
    [
        (KNeighborsRegressor(5), SQUARE, [1, 2, 3], SQUARE, "is 5, but there are only 3"),
        (KNeighborsRegressor(3), SQUARE, [1, 2, 3], None, "2 once one is left out"),
        (KNeighborsRegressor(0), SQUARE, [1, 2, 3], SQUARE, "1 or more"),
        (KNeighborsRegressor(None), SQUARE, [1, 2, 3], SQUARE, "1 or more"),
        (KNeighborsRegressor(1), SQUARE * np.nan, [1, 2, 3], SQUARE, "NaN at row 0"),
        (
            KNeighborsRegressor(1),
            SQUARE,
            [1, 2, 3],
            [[0, np.inf, 0]],
            "infinity at row 0, column 1",
        ),
        (KNeighborsRegressor(1), SQUARE, [1, 2, 3], np.ma.masked_equal(SQUARE, 1), "NaN at row 0"),
        (KNeighborsRegressor(1), SQUARE, [1, 2, 3], np.eye(2), "expecting 3 features"),
        (KNeighborsRegressor(1), SQUARE, [1, 2, 3], SQUARE[:0], "0 sample"),
        (KNeighborsRegressor(1), SQUARE, [1, 2], SQUARE, "each of the 3 rows"),
        (KNeighborsRegressor(1), SQUARE, [1, None, 3], SQUARE, "NaN at row 1"),
        (KNeighborsRegressor(1), SQUARE, list("abc"), SQUARE, "use a classifier"),
        (KNeighborsClassifier(1), SQUARE, ["a", np.nan, "b"], SQUARE, "nan at row 1"),
        (KNeighborsClassifier(1), SQUARE, [1, 2.5, 3], SQUARE, "use a regressor"),
        (KNeighborsRegressor(metric="cosin"), SQUARE, [1, 2, 3], SQUARE, "mean 'cosine'"),
        (KNeighborsRegressor(metric="cosine"), TEXT, [1, 2, 3], TEXT, "'a' is a category"),
        (KNeighborsRegressor(metric_params={"V": 1}), SQUARE, [1, 2, 3], SQUARE, "does not take"),
        (KNeighborsRegressor(scale="range"), sparse.eye(3), [1, 2, 3], SQUARE, "dense input"),
        (KNeighborsRegressor(leaf_size=0), SQUARE, [1, 2, 3], SQUARE, "leaf_size"),
        (KNeighborsRegressor(weights=["uniform"]), SQUARE, [1, 2, 3], SQUARE, "weights must be"),
        (RadiusNeighborsRegressor(-1), SQUARE, [1, 2, 3], SQUARE, "radius must be"),
        (RadiusNeighborsRegressor(weights="rank"), SQUARE, [1, 2, 3], SQUARE, "With a radius"),
    ],
)
def test_bad_input_names_its_cause(model, X, y, Q, message):
    with pytest.raises(NearkinError, match=message):
        model.fit(X, y).predict(Q)


@pytest.mark.parametrize(
    "metric",
    ["cosine", "jaccard", "canberra", "haversine", "mahalanobis", "seuclidean", "precomputed"],
)
@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("form", [np.array, pd.DataFrame])
def test_every_metric_refuses_what_is_not_finite(metric, bad, form):
    if form is pd.DataFrame and metric == "seuclidean":
        bad = np.inf
    good, spoilt = form(np.eye(2)), form(np.array([[1, 0], [bad, 1]]))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for X, Q in ((spoilt, good), (good, spoilt)):
            with pytest.raises(NearkinError, match="at row 1, column 0"):
                NearestNeighbors(n_neighbors=1, metric=metric).fit(X).kneighbors(Q)


def test_a_failed_refit_leaves_no_stale_model():
    for model, method in ((KNeighborsRegressor(1), "predict"), (KNNImputer(), "transform")):
        model.fit(SQUARE, [1, 2, 3])
        with pytest.raises(NearkinError):
            model.fit(np.full((3, 2), np.inf), [1, 2, 3])
        with pytest.raises(ValueError, match="not fitted"):
            getattr(model, method)(SQUARE[:, :2])
