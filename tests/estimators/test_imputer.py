import numpy as np
import oracle
import pandas as pd
import pytest
import sklearn.impute

from nearkin import KNNImputer, NearkinError, TieError


def with_blanks(kind, rows=150, columns=5):
    X = oracle.draw(kind, 0, rows, 1, columns)[0]
    odds = np.resize([0.1, 0.3, 0.9, 0.1, 0.5], columns)
    X[np.random.default_rng(1).random(X.shape) < odds] = np.nan
    X[rows // 2 : rows // 2 + 6] = X[3]
    return X


def impute_slowly(X, k, **rule):
    filled = X.copy()
    for row, column in np.argwhere(np.isnan(X)):
        distance = oracle.distances(X, X[row], skips_blanks=True)
        is_donor = np.isfinite(X[:, column]) & np.isfinite(distance)
        if is_donor.any():
            weights = oracle.weights(distance[is_donor], min(k, is_donor.sum()), **rule)
            filled[row, column] = np.average(X[is_donor, column], weights=weights)
        else:
            filled[row, column] = np.nanmean(X[:, column])
    return filled


@pytest.mark.parametrize("kind", list(oracle.DATA))
@pytest.mark.parametrize(
    ("weights", "ties"), [("uniform", "share"), ("distance", "all"), ("biweight", "first")]
)
def test_matches_the_oracle(kind, weights, ties):
    X = with_blanks(kind)
    found = KNNImputer(n_neighbors=4, weights=weights, ties=ties).fit_transform(X)
    expected = impute_slowly(X, 4, kernel=weights, ties=ties)
    # A mean that is truly zero is left with the rounding of its terms.
    np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-15 * np.nanmedian(np.abs(X)))


@pytest.mark.parametrize("kind", ["decimal-grid", "duplicated", "large-offset"])
def test_batches_threads_and_order_change_nothing(kind):
    X = with_blanks(kind, 2000, 7) + 20
    model = KNNImputer().fit(X)
    expected = model.transform(X)
    singly = [model.transform(row[None])[0] for row in X[:20]]
    np.testing.assert_array_equal(singly, expected[:20])
    np.testing.assert_array_equal(
        KNNImputer(n_jobs=1).fit_transform(np.asfortranarray(X)), expected
    )
    np.testing.assert_allclose(model.fit_transform(X[::-1, ::-1])[::-1, ::-1], expected, rtol=1e-12)


@pytest.mark.parametrize("keep", [False, True])
def test_agrees_with_scikit_learn_where_nothing_ties(keep):
    X = np.random.default_rng(0).normal(size=(200, 9))
    X[np.abs(X) < 0.1], X[:, 4] = np.nan, np.nan
    frame = pd.DataFrame(X, columns=list("abcdefghi"))
    ours, theirs = (
        kind(add_indicator=True, keep_empty_features=keep, weights=lambda d: np.exp(-d)).fit(frame)
        for kind in (KNNImputer, sklearn.impute.KNNImputer)
    )
    named = ours.set_output(transform="pandas").transform(frame)
    np.testing.assert_allclose(named, theirs.transform(frame))
    assert list(named)[4] == ("e" if keep else "f")
    assert list(named)[-1] == "missingindicator_i"


def test_scaling_stops_one_column_from_ruling():
    X = np.array([[0, 0, np.nan], [1000, 0, 1], [0, 1, 2], [90_000, 0.5, 3]])
    assert KNNImputer(n_neighbors=1).fit_transform(X)[0, 2] == 2
    assert KNNImputer(n_neighbors=1, scale="standard").fit_transform(X)[0, 2] == 1


def test_the_input_is_changed_only_on_request():
    X = np.array([[1, 10], [2, np.nan], [3, 20]])
    KNNImputer().fit_transform(X)
    assert np.isnan(X[1, 1])
    model = KNNImputer(copy=False).fit(X)
    assert model.transform(X) is X
    X[:] = 0
    assert model.transform([[2, np.nan]]).tolist() == [[2, 15]]


def test_refusals():
    with pytest.raises(TieError, match="Query 1: training rows 0, 2"):
        KNNImputer(n_neighbors=1, ties="error").fit_transform([[1, 1], [2, np.nan], [3, 2]])
    with pytest.raises(NearkinError, match="'fuel' does not hold numbers"):
        KNNImputer().fit(pd.DataFrame({"fuel": ["gas", "oil"]}))


def test_a_switch_that_is_a_word_is_refused():
    with pytest.raises(ValueError, match="add_indicator must be True or False"):
        KNNImputer(add_indicator="no").fit([[1.0], [np.nan]])
