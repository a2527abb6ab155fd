import json
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import nearkin
from nearkin.settings import WEIGHTS

SIX = ([0.5, 1, 1.5, 2, 3, 9], [10, 14, 18, 22, 26, 70])
CARE = ([0.4, 0.7, 1.1, 1.6, 2], ["specialist", "routine", "routine", "specialist", "routine"])
FIVE = [1, 2, 3, 4, 5]


def words(result):
    return " ".join(str(result).split())


@pytest.mark.parametrize(
    ("distances", "responses", "k", "answer", "shown"),
    [
        (*SIX, 3, 14, "(10 + 14 + 18) / 3 = 42 / 3 = 14"),
        (*SIX, 6, 160 / 6, "160 / 6 = 26.6667"),
        (*CARE, 5, "routine", "routine, by 3 votes to 2"),
        (*CARE, 1, "specialist", "specialist, by 1 vote to 0"),
        ([0.3, 0.8, 1.4, 2.2], [6, 12, 18, 30], 2, 9, "(6 + 12) / 2 = 18 / 2 = 9"),
        ([1, 2, 3], ["A", "B", "A"], 3, "A", "A, by 2 votes to 1"),
        (FIVE, [4, 7, 10, 13, 16], 3, 7, "(4 + 7 + 10) / 3 = 21 / 3 = 7"),
        (FIVE, ["red", "blue", "blue", "red", "blue"], 5, "blue", "blue, by 3 votes to 2"),
        ([0.2, 0.5, 0.9, 1.3], [8, 14, 17, 25], 3, 13, "first left out is row 4, at distance 1.3"),
    ],
)
def test_worked_examples(distances, responses, k, answer, shown):
    working = nearkin.solve(distances=distances, responses=responses, k=k, why=True)
    assert working.prediction == answer
    assert shown in words(working)
    assert max(map(len, str(working).splitlines())) <= 80


def test_points_are_not_scaled_unless_asked():
    problem = {"points": [[0, 30], [2, 0], [1, 300]], "query": [0, 0], "responses": list("abc")}
    plain, scaled = (nearkin.solve(**problem, k=1, scale=scale) for scale in ("none", "range"))
    assert (plain.prediction, scaled.prediction) == ("b", "a")
    assert "d1 = sqrt((0 - 0)^2 + (30 - 0)^2) = sqrt(900) = 30" in words(plain)
    assert "x1 by 2; x2 by 300" in words(scaled)


@pytest.mark.parametrize(
    ("settings", "shown"),
    [
        ({"metric": "manhattan"}, "d1 = |3 - 0| + |3 - (-1)| = 7"),
        ({"metric": "chebyshev"}, "d1 = max(|3 - 0|, |3 - (-1)|) = 4"),
        ({"p": 3}, "= (91)^(1/3) = 4.498"),
    ],
)
def test_other_distances(settings, shown):
    assert shown in words(
        nearkin.solve(points=[[3, 3]], query=[0, -1], responses=[5], k=1, **settings)
    )


@pytest.mark.parametrize("weights", WEIGHTS)
def test_it_agrees_with_a_fitted_model(weights):
    random = np.random.default_rng(0)
    points, responses = random.integers(0, 4, (15, 2)), random.normal(size=15)
    table = {"a": points[:, 0], "b": points[:, 1], "y": responses}
    model = nearkin.fit(table, "y", k=4, scale="none", weights=weights)
    working = nearkin.solve(
        points=points, query=[1, 1.5], responses=responses, k=4, weights=weights
    )
    assert working.prediction == model.predict({"a": 1, "b": 1.5})[0]
    (answer,) = working.to_dict()["answers"]
    rows = [int(name) - 1 for name in answer["neighbors"]]
    assert np.average(responses[rows], weights=answer["weights"]) == pytest.approx(
        working.prediction
    )


def test_several_k():
    working = nearkin.solve(distances=SIX[0], responses=SIX[1], k=[3, 1])
    assert (working.prediction, working.predictions) == ([14, 10], {3: 14, 1: 10})


@pytest.mark.parametrize("ties", ["share", "all", "first"])
def test_a_tie_is_named_with_every_convention(ties):
    working = nearkin.solve(
        points=[0.2, 0.1, 0.3, 5], query=0.2, responses=[4, 10, 22, 0], k=2, ties=ties
    )
    expected = {"share": 10, "all": 12, "first": 7}
    assert working.to_dict()["answers"][0]["ties"] == expected
    assert working.prediction == expected[ties]
    assert "Tie: rows 2 and 3 are equally far, at 0.1," in words(working)


def test_a_tied_vote_is_named_with_every_convention():
    working = nearkin.solve(distances=[1, 5], responses=["z", "b"], k=2)
    assert working.to_dict()["answers"][0]["vote_ties"] == {"nearest": "z", "first": "b"}
    assert "Tie: b and z have 1 vote each" in words(working)


def test_close_distances_do_not_look_tied():
    working = nearkin.solve(
        points=[[1.00001, 0], [0, 1.00002]], query=[0, 0], responses=[3, 5], k=1
    )
    assert "1 1 1.00001 3 2 2 1.00002 5" in words(working)


def test_rounding_does_not_show():
    working = nearkin.solve(distances=[1, 2, 3], responses=[0.1, 0.2, -0.3], k=3)
    assert "(0.1 + 0.2 + (-0.3)) / 3 = 0 / 3 = 0 " in words(working)


def test_why():
    mean = words(nearkin.solve(distances=SIX[0], responses=SIX[1], k=3, why=True))
    assert "(18 - c)^2 = 32 + 3 x (c - 14)^2" in mean
    assert "13 35 14 32 the mean 15 35" in mean
    vote = words(nearkin.solve(distances=CARE[0], responses=CARE[1], k=5, why=True))
    assert "routine 2 fewest specialist 3" in vote


@pytest.mark.parametrize("size", [1e200, 1e-200])
def test_extreme_sizes(size):
    points = np.array([[1, 0], [2, 0], [3, 0]]) * size
    working = nearkin.solve(
        points=points, query=[2.9 * size, 0], responses=points[:, 0], k=[1, 2], why=True
    )
    assert working.prediction == pytest.approx([3 * size, 2.5 * size], abs=0)
    assert "inf" not in str(working) + working.to_latex()


def test_responses_keep_their_type_and_spellings_merge():
    def answer(responses, **settings):
        return nearkin.solve(distances=[1, 2, 3], responses=responses, k=3, **settings).prediction

    assert answer(["blue", "Red", "red "]) == "Red"
    assert answer([True, False, False]) is False
    assert answer([1, 0, 1]) == 1
    assert answer([1, 0, 1], task="regression") == 2 / 3
    assert answer([7, 2, 7], task="classification") == 7


@pytest.mark.parametrize(
    ("arguments", "answer"),
    [
        ("--distances 0.5,1,1.5,2 --responses 10,14,18,22 -k 3", 14),
        ("--distances 0.5, 1, 1.5 --responses -10, -14, 18 -k 2", -12),
        ("--distances 1/2 1 2 --responses 10 14 18 -k 1,2", [10, 12]),
        ("--distances '0,5; 1; 2' --responses '1,5; 2,5; 9' -k 2", 2),
        ("--distances '[2, 1]' --responses 'no claim, large claim' -k 1", "large claim"),
        ("--points '-1,3; 2,0' --query -1,2 --responses red,green -k 1", "red"),
        ("--points '(−1, 3), (2, 0)' --query '(−1, 2)' --responses red,green -k 1", "red"),
        ("--points '[[5, 3], [2, 0]]' --query 0 0 --responses red green -k 1", "green"),
        ("--points -1,3 2,0 --query -.5,2 --responses red,green -k 1", "red"),
        ("--points -3,1,4 --query -2 --responses 5,6,7 -k 1", 5),
        ("--points '(-3), (1)' --query 2 --responses 5,6 -k 1", 6),
    ],
)
def test_typing(run, arguments, answer):
    assert json.loads(run("solve", *shlex.split(arguments), "--json"))["prediction"] == answer


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("--distances 1,2,3 --responses 4,5 -k 1", "3 distances and 2 responses"),
        ("--distances 1,2 --responses 4,5 -k 3", "k is 3, but the rows number only 2"),
        ("--distances 1,-2 --responses 4,5 -k 1", "Distance 2 is -2"),
        ("--distances 1,nan --responses 4,5 -k 1", 'Item 2 of distances, "nan"'),
        ("--distances 1,2,3 --responses 4,,5 -k 1", "Response 2 is blank"),
        ("--distances 1,2,3 --responses 10,14,1B -k 1", 'Response 3, "1B"'),
        ("--distances 1,2 --responses $5,$6 -k 1", 'Response 1, "$5"'),
        ("--distances 1,2,3,4 --responses 1,000,2,000 -k 1", "group thousands"),
        ("--distances 1,2 --responses '1,500; 2,500' -k 1", "group thousands"),
        ("--distances 1,2 --responses 4,5 --scale range -k 1", "scale applies only to points"),
        ("--points '1,2; 3' --query 0,0 --responses 4,5 -k 1", "Point 2 has 1 coordinate"),
        ("--points '1,2; 3,4' --query 0,0,0 --responses 4,5 -k 1", "query has 3 values"),
        ("--points '1,2; 3,4' --query 0 --responses 4,5 -k 1", "query has 1 value"),
        ("--points '1,2; 3,4' --responses 4,5 -k 1", "the points and a query"),
        ("--distances 1,1 --responses 4,5 --ids P,Q --ties error -k 1", "rows P, Q tie"),
        ("--distances 1,2 --responses a,b --vote-ties error -k 2", "tied between 'a' and 'b'"),
    ],
)
def test_bad_input(run, arguments, complaint):
    assert complaint in run("solve", *shlex.split(arguments), status=2)


def test_tables(run, examples, tmp_path):
    def answer(*arguments):
        return json.loads(run("solve", *arguments, "--json"))["prediction"]

    points = (examples / "points.csv", "--target", "colour", "-k", "1")
    assert answer(*points, "--query", "-1,2") == answer(*points, "--query", "x2=2,x1=-1") == "blue"
    assert answer(*points, "--query", "2,-1") == "orange"
    assert 'no value there: "x2"' in run("solve", *points, "--query", "x1=0")
    assert 'no column "x3"' in run("solve", *points, "--query", "x1=0,x2=0,x3=0", status=2)
    given = tmp_path / "given.csv"
    given.write_text("Distance;y\n1,5;10\n0,5;20\n3;90\n")
    assert answer(given, "--target", "y", "-k", "2") == 15
    given.write_text("distance,y\n1,10\n,20\n3,90\n")
    assert 'row 3, column "distance" is blank' in run(
        "solve", given, "--target", "y", "-k", "1", status=2
    )


def test_a_category_differs_by_one():
    table = {"size": [1.0, 2.5], "kind": ["flat", "house"], "rent": [5.5, 9.0]}
    working = nearkin.solve(table, target="rent", query={"size": 2, "kind": "flat"}, k=1)
    assert working.to_dict()["distances"] == [1, 1.25**0.5]


def test_a_long_problem_is_refused():
    with pytest.raises(nearkin.NearkinError, match="up to 1,000 rows"):
        nearkin.solve(distances=range(1001), responses=range(1001), k=1)


def test_text_stays_text():
    label = "<b>$x_1$|\\input{a}\x1b[2J"
    working = nearkin.solve(distances=[1, 2], responses=[label, "b"], ids=["*a*", "[c]"], k=1)
    assert r"<b>$x_1$|\input{a}\x1b[2J" in str(working)
    assert r"\<b\>\$x\_1\$\|\\input{a}\\x1b\[2J" in working.to_markdown()
    assert (
        r"\textless{}b\textgreater{}\$x\_1\$\textbar{}\textbackslash{}input\{a\}"
        in working.to_latex()
    )
    assert "<b>" not in working._repr_html_()


def test_formats(run):
    arguments = ("solve", "--distances", "1,2", "--responses", "4,8", "-k", "2", "--format")
    mean = r"\mathrm{mean} = \frac{4 + 8}{2} = \frac{12}{2} = 6"
    assert f"$${mean}$$" in run(*arguments, "markdown")
    assert rf"$\displaystyle {mean}$" in run(*arguments, "latex")


def test_typed_input_loads_nothing_heavy():
    script = (
        "import sys; from nearkin.cli import main\n"
        "main('solve --points 0,3;3,0;1,1 --query 0,0 --responses a,b,b -k 2 --why'.split())\n"
        "print({'numba', 'polars', 'matplotlib', 'sklearn'} & set(sys.modules))"
    )
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert printed.stdout.endswith("Answer: b, after a tie\nset()\n")


def test_a_labelled_query_is_matched_by_name():
    table = pd.DataFrame({"a": [3, 0], "b": [0, 3], "y": ["east", "north"]})
    query = pd.Series({"b": 0, "a": 3})
    assert nearkin.solve(table, target="y", query=query, k=1).prediction == "east"
    typed = nearkin.solve(points=table[["a", "b"]], responses=table.y, query=query, k=1)
    assert typed.prediction == "east"
    row = table.assign(id=["P", "Q"]).iloc[0]
    with_row = nearkin.solve(table.assign(id=["P", "Q"]), target="y", id="id", query=row, k=1)
    assert with_row.prediction == "east"
