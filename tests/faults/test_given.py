"""A caller's complex numbers, and functions that do not fit."""

import numpy as np
import pandas as pd
import pytest

import nearkin
from nearkin import KNeighborsRegressor, NearkinError, choose_k

X, Y = np.random.default_rng(0).random((20, 2)), np.linspace(1, 2, 20)
LABELS, TABLE = np.arange(20) % 2, {"x": X[:, 0], "y": Y}


def predict(**settings):
    return KNeighborsRegressor(**settings).fit(X, Y).predict(X)


def impute(**settings):
    return nearkin.KNNImputer(**settings).fit(X).transform([[np.nan, 0.5]])


def complex_objects(values):
    return np.array(list((values + 1j).flat), object).reshape(values.shape)


@pytest.mark.parametrize("spoil", [lambda values: values + 1j, complex_objects])
@pytest.mark.parametrize(
    "call",
    [
        lambda spoil: choose_k(spoil(X), Y),
        lambda spoil: choose_k(X, spoil(Y)),
        lambda spoil: choose_k(X, Y, sample_weight=spoil(Y)),
        lambda spoil: choose_k(X, Y, exposure=spoil(Y)),
        lambda spoil: choose_k(X, LABELS, cost=spoil(np.eye(2))),
        lambda spoil: choose_k(X, LABELS, cost={0: {1: spoil(Y)[0]}}),
        lambda spoil: KNeighborsRegressor().fit(list(spoil(X)), Y),
        lambda spoil: KNeighborsRegressor().fit(np.ma.array(spoil(X)), Y),
        lambda spoil: KNeighborsRegressor().fit(pd.DataFrame(spoil(X)), Y),
        lambda spoil: KNeighborsRegressor().fit(X, spoil(Y)),
        lambda spoil: KNeighborsRegressor().fit(X, Y, spoil(Y)),
        lambda spoil: nearkin.KNeighborsClassifier().fit(X, spoil(LABELS)),
        lambda spoil: predict(weights=spoil),
        lambda spoil: predict(metric=lambda a, b: spoil(a)[0]),
        lambda spoil: predict(metric_params={"w": spoil(Y[:2])}),
        lambda spoil: predict(metric="cosine", metric_params={"w": spoil(Y[:2])}),
        lambda spoil: predict(metric="mahalanobis", metric_params={"V": spoil(np.eye(2))}),
        lambda spoil: nearkin.fit(TABLE | {"x": spoil(Y)}, "y", k=2),
        lambda spoil: nearkin.solve(distances=Y, responses=spoil(Y), k=2),
    ],
)
def test_complex_numbers_are_refused(call, spoil):
    with pytest.raises(NearkinError, match=r"[Cc]omplex"):
        call(spoil)


def test_a_masked_cell_is_not_read_as_a_number():
    with pytest.raises(NearkinError, match="NaN at row 0, column 1"):
        choose_k(np.ma.masked_equal(X, X[0, 1]), Y)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: predict(metric=lambda a: 0), "must take two rows, but"),
        (lambda: predict(metric=lambda a, b: 0, metric_params={"c": 1}), "and the keyword c"),
        (lambda: impute(metric=lambda a, b: 0), "and the keyword missing_values"),
        (lambda: predict(metric=lambda a, b: a - b), "one number for each pair"),
        (lambda: predict(metric=lambda a, b: None), "one number for each pair"),
        (lambda: predict(weights=lambda a, b: a), "must take one argument"),
        (lambda: predict(weights=np.subtract), "must take one argument"),
        (lambda: impute(weights=lambda: 1), "must take one argument"),
        (lambda: nearkin.fit(TABLE, "y", k=2, weights=lambda: 1).predict(TABLE), "one argument"),
    ],
)
def test_a_function_that_does_not_fit_is_explained(call, message):
    with pytest.raises(NearkinError, match=message):
        call()


@pytest.mark.parametrize("setting", ["metric", "weights"])
@pytest.mark.parametrize("kind", [TypeError, ValueError])
def test_an_error_inside_a_function_passes_through(setting, kind):
    error = kind("the caller's own")

    def function(*_):
        raise error

    with pytest.raises(kind) as caught:
        predict(**{setting: function})
    assert caught.value is error
