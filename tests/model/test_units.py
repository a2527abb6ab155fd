"""Values of any size are scored as ordinary ones are."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nearkin

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.NearkinWarning", "error::RuntimeWarning")
EXTREMES = [1e200, 1e-200]

rng = np.random.default_rng(0)
X = rng.normal(size=(200, 2))
Y = np.exp(X[:, 0] / 2) + rng.gamma(2, 0.3, 200)
YEARS = rng.uniform(0.1, 1, 200).round(2)
TABLE = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": Y, "years": YEARS})
TABLE = TABLE.assign(claims=rng.poisson(YEARS * Y), weight=rng.uniform(1, 3, 200))


@pytest.mark.parametrize("unit", EXTREMES)
@pytest.mark.parametrize(
    ("column", "power", "roles"),
    [
        ("y", 1, {"target": "y"}),
        ("a", 0, {"target": "y"}),
        ("weight", 0, {"target": "y", "sample_weight": "weight"}),
        ("years", -1, {"target": "claims", "exposure": "years"}),
    ],
)
def test_an_automatic_fit(column, power, roles, unit):
    converted = TABLE.assign(**{column: TABLE[column] * unit})
    expected, found = (
        nearkin.fit(table, features=["a", "b"], **roles).predict(table)
        for table in (TABLE, converted)
    )
    # The folds follow from the values, so the two fits differ as two seeds would.
    assert np.median(np.abs(found / unit**power / expected - 1)) < 0.1


@pytest.mark.parametrize("unit", EXTREMES)
@pytest.mark.parametrize(
    ("loss", "power"), [("squared_error", 2), ("absolute_error", 1), ("poisson", 1), ("gamma", 0)]
)
def test_the_curve_is_in_its_stated_unit(loss, power, unit):
    y = Y if loss == "gamma" else np.where(Y > 2, Y, 0)
    expected, found = (nearkin.choose_k(X, each, loss=loss) for each in (y, y * unit))
    assert found.best_k == expected.best_k
    assert (expected.unit, found.unit) == (1, unit if power else 1)
    assert_allclose(found.loss, expected.loss)
    assert_allclose(found.standard_error, expected.standard_error)


@pytest.mark.parametrize("unit", EXTREMES)
def test_an_estimator_chooses_the_same_k(unit):
    chosen = [nearkin.KNeighborsRegressor("auto").fit(X, y).n_neighbors_ for y in (Y, Y * unit)]
    assert chosen[0] == chosen[1] > 1


@pytest.mark.parametrize("unit", EXTREMES)
def test_the_figures_of_an_extreme_target(unit, tmp_path):
    converted = TABLE.assign(y=Y * unit)
    settings = {"features": ["a"], "metric": "euclidean", "adjust": False}
    usual, model = (nearkin.fit(each[:150], "y", **settings) for each in (TABLE, converted))
    model.save(tmp_path / "model")
    model = nearkin.load(tmp_path / "model")
    error = json.loads(json.dumps(model.info(), allow_nan=False))["held_out"]
    assert error["unit"] == model.curve.unit == unit
    assert error["loss"] == pytest.approx(usual.info()["held_out"]["loss"])

    expected, found = usual.evaluate(TABLE[150:]).metrics, model.evaluate(converted[150:]).metrics
    assert np.isnan(found["squared_error"])
    for name in ("root_squared_error", "absolute_error", "poisson"):
        assert found[name] / unit == pytest.approx(expected[name])
    for name in ("r2", "gamma"):
        assert found[name] == pytest.approx(expected[name])

    model.report(tmp_path / "report.html", converted[150:])
    assert f"target in units of {unit:g}" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("unit", [1e305, 1e-305])
def test_a_target_past_the_limit_is_refused(unit):
    with pytest.raises(nearkin.NearkinError, match=r"from 1e-290 to 1e\+290"):
        nearkin.KNeighborsRegressor("auto").fit(X, Y * unit)
