import numpy as np
import pytest
from matplotlib.figure import Figure

import nearkin
from nearkin._render.plots import save_plot, to_svg


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture(scope="module")
def homes(examples):
    return nearkin.fit(examples / "homes.csv", "price", id="id", features=["area", "age"], k=5)


def test_curve(ax):
    points = np.random.default_rng(0).normal(size=(50, 2))
    curve = nearkin.choose_k(points, points.sum(axis=1), k=range(1, 21))
    assert curve.plot(ax) is ax
    assert ax.lines[0].get_xydata().tolist() == np.column_stack([curve.k, curve.loss]).tolist()
    assert ax.lines[1].get_xydata().tolist() == [[curve.best_k, curve.best_loss]]


def test_neighborhood(homes, ax):
    explanation = homes.explain({"area": 95, "age": 30})
    assert explanation.plot(["age", "area"], ax) is ax
    others, _, members, query = (each.get_offsets().tolist() for each in ax.collections[:4])
    assert members == [
        [each["values"]["age"], each["values"]["area"]] for each in explanation.neighbors
    ]
    assert (len(others), query) == (55, [[30, 95]])


def test_fitted_curve_holds_the_other_columns_at_typical_values(ax):
    table = {"x": [0, 1, 2, 3, 0], "kind": list("aaaab"), "y": [1.5, 2, 4, 8, 100]}
    model = nearkin.fit(table, "y", k=1, scale="none", ties="error")
    x, y = model.plot_fit("x", ax).lines[0].get_xydata().T
    assert y.tolist() == model.predict({"x": x, "kind": ["a"] * len(x)}).tolist()


def test_decision_regions(ax):
    table = {"x": [0, 0, 1, 1], "z": [0, 1, 0, 1], "y": ["a", "b", "c", "d"]}
    regions = nearkin.fit(table, "y", k=1).plot_fit(["x", "z"], ax).collections[0].get_array()
    assert regions[[0, -1, 0, -1], [0, 0, -1, -1]].tolist() == [0, 1, 2, 3]


def test_predicted_against_actual(homes, ax):
    test = {"area": [50, 150], "age": [10, 20], "price": [2e5, 4e5]}
    dots = homes.plot_predictions(test, ax).collections[0].get_offsets()
    assert dots.tolist() == np.column_stack([homes.predict(test), test["price"]]).tolist()


def test_calibration_keeps_equal_predictions_together(ax):
    model = nearkin.fit({"x": [0] * 4 + [1] * 4, "y": list("nnnynyyy")}, "y", k=4)
    test = {"x": [0] * 50 + [1] * 50, "y": ["y"] * 10 + ["n"] * 40 + ["y"] * 45 + ["n"] * 5}
    points = model.plot_calibration(test, ax).lines[0].get_xydata()
    assert points == pytest.approx(np.array([[0.25, 0.2], [0.75, 0.9]]))


@pytest.mark.filterwarnings("error")
def test_text_stays_text():
    name, labels = r"$\bad$", ["_a $^$", "$1 or $2"]
    model = nearkin.fit({name: [0, 1], "z": labels, "y": labels, "id": labels}, "y", id="id", k=1)
    explanation = model.explain({name: 0, "z": labels[0]})
    for draw in (model.plot_fit, explanation.plot, lambda ax: explanation.plot(name, ax)):
        image = to_svg(draw).decode()
        assert all(f">{text}<" in image for text in (name, *labels))


def test_bad_requests(homes, ax, tmp_path):
    with pytest.raises(nearkin.NearkinError, match='from "area", "age"; got "size"'):
        homes.plot_fit("size", ax)
    with pytest.raises(nearkin.NearkinError, match='"age" is blank'):
        homes.explain({"area": 95, "age": None}).plot("age", ax)
    with pytest.raises(nearkin.NearkinError, match=r"\.png, \.svg or \.pdf"):
        save_plot(homes.plot_fit, tmp_path / "fit.gif")
    assert not list(tmp_path.iterdir())
