import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import nearkin
from nearkin._model.explanation import explain_training_row
from nearkin._model.model import Model
from nearkin.settings import TIES, WEIGHTS


def invented(rows, seed=0, is_coarse=True):
    """Coarse columns give duplicates and ties."""
    random = np.random.default_rng(seed)
    a, b = random.integers(0, 4, (2, rows)) if is_coarse else random.uniform(0, 4, (2, rows))
    kind, years = random.choice(["p", "q", "r"], rows), random.uniform(0.2, 1, rows)
    signal = a + np.sin(2 * b) + (kind == "p") + random.normal(0, 0.3, rows)
    return pl.DataFrame(
        {
            "name": [f"r{row}" for row in range(rows)],
            "b": np.where(random.random(rows) < 0.05, np.nan, b),
            "kind": kind,
            "a": a,
            "trust": random.uniform(0.5, 2, rows),
            "years": years,
            "signed": signal - 2,
            "positive": np.exp(signal),
            "claims": random.poisson(years * np.exp(signal / 2)),
            "grade": np.array(["low", "mid", "high"])[np.digitize(signal, [1.5, 3])],
        }
    )


TARGETS = {
    "signed": {"target": "signed"},
    "positive": {"target": "positive", "sample_weight": "trust"},
    "rate": {"target": "claims", "exposure": "years"},
    "classes": {"target": "grade", "class_weight": {"low": 2.5}, "sample_weight": "trust"},
    "two": {"target": ["signed", "positive"]},
}


def fit(table, kind, **settings):
    return nearkin.fit(table, id="name", features=["b", "kind", "a"], **TARGETS[kind], **settings)


def check_adds_up(model, query):
    explanation = model.explain(query)
    data = json.loads(json.dumps(explanation.to_dict(), allow_nan=False))
    neighbors, pull = data["neighbors"], model.info()["pull"] if model.fitted.held_out else 0
    assert np.array_equal(data["prediction"], model.predict(query)[0])
    assert len({each["id"] for each in neighbors}) == len(neighbors)
    assert sum(each["weight"] for each in neighbors) + pull == pytest.approx(1, rel=1e-12)
    assert (np.diff([each["distance"] for each in neighbors]) >= 0).all()
    for each in neighbors:
        assert sum(each["split"].values()) == pytest.approx(float(each["distance"] > 0))
    if model.classes is None:
        total = np.sum([each["contribution"] for each in neighbors], axis=0) + data["baseline"]
        assert total == pytest.approx(data["prediction"], rel=1e-12)
    else:
        totals = data["baseline"]
        for each in neighbors:
            totals[each["response"]] += each["contribution"]
        assert list(totals.values()) == pytest.approx(model.predict_proba(query)[0], rel=1e-12)
        assert list(data["probabilities"].values()) == model.predict_proba(query)[0].tolist()
    assert max(map(len, str(explanation).splitlines())) <= 80


@pytest.mark.parametrize("weights", [*WEIGHTS, lambda distances: 1 / (1 + distances)])
@pytest.mark.parametrize("ties", TIES)
def test_contributions_add_up_under_every_rule(ties, weights):
    is_coarse = ties != "error"
    table, queries = invented(80, 0, is_coarse), invented(1, len(ties), is_coarse)
    for kind, k in zip(TARGETS, (1, 3, 20, 7, 80), strict=True):
        model = fit(table, kind, k=k, ties=ties, weights=weights)
        for query in queries.iter_rows(named=True):
            check_adds_up(model, query)


@pytest.mark.parametrize("is_coarse", [True, False])
@pytest.mark.parametrize("kind", TARGETS)
def test_contributions_add_up_in_automatic_fits(kind, is_coarse):
    model = fit(invented(400, 2, is_coarse), kind)
    for query in invented(4, 3, is_coarse).iter_rows(named=True):
        check_adds_up(model, query)


@pytest.mark.parametrize("kind", ["signed", "rate", "classes"])
def test_contributions_add_up_in_a_blend(kind):
    table = invented(400, 2)
    learned, textbook = fit(table, kind, metric="learned", adjust=True), fit(table, kind, k=9)
    first, other = learned.predictor.recipe.parts[0], textbook.predictor.recipe.parts[0]
    parts = (
        replace(first, rule=replace(first.rule, k=4), share=0.5, strength=1.0),
        replace(first, rule=replace(first.rule, k=30, weights="biweight"), share=0.3, strength=0.5),
        replace(other, share=0.2),
    )
    recipe = replace(learned.predictor.recipe, parts=parts, pull=0.1)
    assert recipe.adjustment is not None
    fitted = replace(learned.fitted, predictor=learned.predictor.with_recipe(recipe))
    for query in invented(4, 3).iter_rows(named=True):
        check_adds_up(Model(learned.schema, learned.settings, fitted), query)


def small(**settings):
    table = {"name": list("ABCD"), "y": [0, 3, 4, 9], "x": [1, 4, 3, 9], "r": [10.0, 20, 40, 90]}
    return nearkin.fit(table, "r", id="name", k=2, scale="none", **settings)


def test_every_figure_of_a_small_case():
    explanation = small().explain({"x": 0, "y": 0})
    data = explanation.to_dict()
    assert (data["prediction"], data["baseline"]) == (20, 0)
    assert data["neighbors"][1] == {
        "id": "B",
        "distance": 5,
        "values": {"y": 3, "x": 4},
        "split": pytest.approx({"y": 9 / 25, "x": 16 / 25}),
        "response": 20,
        "tie_share": 0.5,
        "weight": 0.25,
        "adjusted": 20,
        "contribution": 5,
    }
    assert (data["first_left_out"]["id"], data["first_left_out"]["distance"]) == ("D", 162**0.5)
    text = " ".join(str(explanation).split())
    assert "2 rows tie at distance 5 and share the last place" in text
    assert "B 5 0.5 20 0.25 5" in text
    assert "B 3 (36%) 4 (64%)" in text


def test_a_tied_row_that_is_left_out_is_named():
    text = " ".join(str(small(ties="first").explain({"x": 0, "y": 0})).split())
    assert "left out is C, at distance 5, with response 40. It ties for the last place" in text
    with pytest.raises(nearkin.TieError, match="rows B, C tie"):
        small(ties="error").explain({"x": 0, "y": 0})


def test_a_close_row_that_is_left_out_does_not_look_tied():
    model = nearkin.fit({"x": [1.00001, -1.00002], "y": [3.5, 5]}, "y", k=1, scale="none")
    assert "left out is row 2, at distance 1.00002" in str(model.explain({"x": 0}))


def test_a_training_row_leaves_itself_out():
    explanation = explain_training_row(small(), 1)
    assert [each["id"] for each in explanation.neighbors] == ["C", "A"]
    assert (explanation.prediction, explanation.to_dict()["first_left_out"]["id"]) == (25, "D")


def test_a_vast_tie_stays_short_and_shows_the_row_that_matters():
    responses = np.zeros(200_001)
    responses[123_455] = 1e6
    model = nearkin.fit(
        {"x": np.arange(200_001) // 200_000, "y": responses}, "y", k=3, task="regression"
    )
    explanation = model.explain({"x": 0})
    assert explanation.prediction == 5
    assert "123456" in str(explanation)
    assert "199,990 others" in str(explanation)
    assert len(str(explanation).splitlines()) < 70
    assert len(explanation._repr_html_()) < 10_000


def test_a_cost_decides():
    table = {"x": [0, 1, 2], "y": ["no", "no", "yes"]}
    text = " ".join(
        str(nearkin.fit(table, "y", k=3, cost=[[0, 1], [9, 0]]).explain({"x": 0})).split()
    )
    assert "no 2 0.6667 3.000 yes 1 0.3333 0.667" in text
    assert "yes, which has the least expected cost" in text


def test_wide_tables_and_long_names_fit_a_terminal():
    values = np.random.default_rng(0).normal(size=(30, 40))
    table = {f"a rather long name for column {at}": column for at, column in enumerate(values.T)}
    table |= {"name": [f"{'long ' * 20}{row}" for row in range(30)], "y": values[:, 0]}
    text = str(nearkin.fit(table, "y", id="name", k=3).explain(pl.DataFrame(table)[:1]))
    assert "Of the 40 columns, these 8" in " ".join(text.split())
    assert max(map(len, text.splitlines())) <= 80


def test_text_stays_text():
    bad = "<i>\x1b[2J"
    table = {"id": [f"{bad}1", "2"], f"x{bad}": [bad, "b"], f"y{bad}": [bad, "c"]}
    explanation = nearkin.fit(table, f"y{bad}", id="id", k=1).explain({f"x{bad}": bad})
    assert "\x1b" not in str(explanation) + explanation._repr_html_()
    assert "<i>" not in explanation._repr_html_()
    assert r"&lt;i&gt;\x1b[2J1" in explanation._repr_html_()


def test_bad_queries():
    with pytest.raises(nearkin.NearkinError, match="takes one row"):
        small().explain({"x": [0, 1], "y": [0, 1]})
    with pytest.raises(nearkin.NearkinError, match="blank in every feature"):
        small().explain({"x": None, "y": None})
    assert "far outside the training range" in str(small().explain({"x": 5000, "y": 0}))


def test_the_command(run, examples, tmp_path):
    model, new = tmp_path / "homes.nearkin", examples / "homes_new.csv"
    run("fit", examples / "homes.csv", "--target", "price", "--id", "id", "-k", "5", "-o", model)
    second = json.loads(run("explain", model, new, "--row", "2", "--json"))
    assert second["prediction"] == nearkin.load(model).predict(new)[1]
    assert json.loads(run("explain", model, new, "--row", "N2", "--json")) == second
    run("explain", model, new, "--plot", tmp_path / "near.png")
    assert (tmp_path / "near.png").read_bytes().startswith(b"\x89PNG")
    for row in ("0", "4", "-1", "N9"):
        assert "from 1 to 3" in run("explain", model, new, "--row", row, status=2)


def test_other_rows_settle_how_a_row_is_read(run, tmp_path):
    (tmp_path / "train.csv").write_text("x,z,y\n1,0,5.5\n1200,0,70\n")
    (tmp_path / "new.csv").write_text('x,z\n"1,250",0\n"0,5",0\n')
    printed = run(
        "explain",
        tmp_path / "train.csv",
        tmp_path / "new.csv",
        "--target",
        "y",
        "-k",
        "1",
        "--json",
    )
    assert json.loads(printed)["query"]["x"] == 1.25
