"""A model keeps one copy of its rows, and answers as it would with two."""

import gc
import tracemalloc
from dataclasses import replace

import numpy as np
import oracle
import pandas as pd
import pytest

import nearkin
from nearkin._learning.space import Space
from nearkin._learning.splines import Ruler, Spline, choose_knots
from nearkin._predictor import scaled_space
from nearkin._rule import nearest_k
from nearkin._search import Index, Metric
from nearkin._search.planner import ENGINES

ROWS, QUERIES = 100_000, 3000


def drawn(columns):
    both = np.random.default_rng(0).normal(size=(ROWS + QUERIES, columns)) / 4
    return both[:ROWS], both[ROWS:]


def with_blanks(rows):
    is_blank = np.random.default_rng(1).random(rows.shape) < 0.1
    return np.where(is_blank & (np.arange(rows.shape[1]) > 0), np.nan, rows)


def bytes_held(fit, ask):
    ask(fit())  # compiling is slow while it is traced
    tracemalloc.start()
    try:
        model = fit()
        ask(model)
        gc.collect()
        with_model = tracemalloc.get_traced_memory()[0]
        del model
        gc.collect()
        return with_model - tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("metric", "columns"),
    [("euclidean", 1), ("euclidean", 2), ("haversine", 2), ("mahalanobis", 2), ("mahalanobis", 20)],
)
def test_neighbors_hold_at_most_twice_the_rows(metric, columns):
    X, Q = drawn(columns)
    held = bytes_held(
        lambda: nearkin.NearestNeighbors(metric=metric).fit(X), lambda model: model.kneighbors(Q)
    )
    assert X.nbytes < held <= 2 * X.nbytes


@pytest.mark.parametrize("prepare", [with_blanks, np.array])
@pytest.mark.parametrize("columns", [2, 8])
def test_blanks_need_no_second_copy(columns, prepare):
    X, Q = drawn(columns)
    rows, queries = pd.DataFrame(prepare(X)), pd.DataFrame(with_blanks(Q))
    held = bytes_held(
        lambda: nearkin.KNeighborsRegressor().fit(rows, X[:, 0]),
        lambda model: model.predict(queries),
    )
    assert X.nbytes < held <= 2 * (X.nbytes + 8 * ROWS)


@pytest.mark.parametrize(("columns", "distinct"), [(1, ROWS), (2, 50_000), (8, 90_000)])
def test_a_table_model_holds_at_most_twice_the_table(columns, distinct):
    X, Q = drawn(columns)
    table = pd.DataFrame(np.resize(X[:distinct], X.shape)).assign(y=X[:, 0])
    held = bytes_held(
        lambda: nearkin.fit(table, "y", k=5), lambda model: model.predict(pd.DataFrame(Q))
    )
    assert X.nbytes < held <= 2 * 8 * table.size


@pytest.mark.parametrize("asked", [1, QUERIES])
def test_a_learned_space_needs_no_second_copy(asked):
    X, Q = drawn(8)
    table = pd.DataFrame(X[:40_000]).assign(y=np.sin(8 * X[:40_000, :3]).sum(axis=1))
    held = bytes_held(
        lambda: nearkin.fit(table, "y", k=64, metric="learned", adjust=True),
        lambda model: model.predict(pd.DataFrame(Q[:asked])),
    )
    assert 8 * table.size < held <= 2 * 8 * table.size


@pytest.mark.parametrize("columns", [1, 2])
def test_one_common_row_needs_little_more(columns):
    X, Q = drawn(columns)
    X[::10] = 0.0
    held = bytes_held(
        lambda: nearkin.KNeighborsRegressor().fit(X, X[:, 0]), lambda model: model.predict(Q)
    )
    assert X.nbytes < held <= 2 * (X.nbytes + 8 * ROWS)


def learned_space(codes, axes, power):
    """Curves of two numbers with blanks and of a category's levels, then that category."""
    rng = np.random.default_rng(3)
    rulers = [Ruler(column, choose_knots(codes[:, column], 11), 0.5) for column in (0, 1)]
    rulers += [Ruler(1, np.zeros(1), 1.0), Ruler(2, np.arange(3.0), 1.0, rng.random(5) * 2)]
    table = rng.normal(size=(sum(ruler.slots for ruler in rulers), axes))
    table[: rulers[0].slots, 1:] = 0.0
    return Space(power, Spline(tuple(zip(rulers)), table), np.array([2]), np.array([0.5]))


@pytest.mark.parametrize("asked", [3, 3000])
@pytest.mark.parametrize(("axes", "power"), [(1, 2.0), (3, 1.0), (9, 2.0)])
@pytest.mark.parametrize("kind", ["normal", "tie-heavy"])
def test_a_learned_space_places_candidates_as_its_spline_does(kind, axes, power, asked):
    X, Q = map(with_blanks, oracle.draw(kind, 0, 30_000, asked, 4))
    X[:, 2], Q[:, 2] = np.arange(len(X)) % 4, np.arange(asked) % 5 - 1
    X[:, 3] = np.arange(len(X))  # unused, so different rows may be placed alike
    space = learned_space(X, axes, power)
    rows, queries = (np.hstack([space.placement(side), side[:, 2:3]]) for side in (X, Q))
    np.testing.assert_array_equal(space.points(Q), queries)
    expected = Index(rows, replace(space.metric, placing=None))
    assert_engines_agree(X, space.metric, queries, expected, 12)
    assert len(Index(X, space.metric, copy=False).points) == len(expected.points)


def assert_engines_agree(rows, metric, queries, expected, k=9):
    for engine in ENGINES:
        index = Index(rows, metric, copy=False, engine=engine)
        # The search that builds an index still has the placed rows; a short later one has not.
        for some in (queries, queries[:100]):
            found = nearest_k(index, some, k)
            np.testing.assert_array_equal(found, nearest_k(expected, some, k), engine)


@pytest.mark.parametrize("k", [9, 40])
@pytest.mark.parametrize("power", [1, 2])
def test_candidates_are_placed_again_to_the_same_bits(power, k):
    X, Q = map(with_blanks, oracle.draw("decimal-grid", 0, 9000, 200, 5))
    space = scaled_space(X, np.zeros(5, int), p=power, scale="standard")
    placed = Index(space.points(X), Metric(power, space.metric.weight), engine="sweep")
    assert_engines_agree(X, space.metric, space.points(Q, as_queries=True), placed, k)


@pytest.mark.parametrize("kind", list(oracle.DATA))
def test_a_tree_of_one_column_loses_nothing(kind):
    X, Q = (side[:, :1].astype(float) for side in oracle.draw(kind, 0, 3000, 200, 2))
    assert_engines_agree(X, Metric(), Q, Index(X, Metric(), engine="sweep"))


@pytest.mark.parametrize("spread", [1e-14, 1e-9, 1e-7, 1e-4, 1])
@pytest.mark.parametrize(
    "centers",
    [
        [(0.9, 0.1)],
        [(np.pi / 2, 0)],
        [(-np.pi / 2, 0)],
        [(-1.05, 2)],  # about as far out as the plane's centre may be
        [(0.2, np.pi), (0.2, -np.pi)],
        [(0.3, 1), (0.3 + 300 * np.pi, 1 - 300 * np.pi), (np.pi - 0.3, 1 + np.pi)],
        [(-1, 2), (-1, 2), (np.pi / 2, 0), (-np.pi / 2, 0), (1, 2 - np.pi)],
    ],
)
def test_the_screen_on_the_sphere_loses_nothing(centers, spread):
    rng, metric = np.random.default_rng(0), Metric(on_sphere=True)
    both = np.resize(centers, (2100, 2)) + spread * rng.normal(size=(2100, 2))
    X, Q = both[:2000], np.vstack([both[2000:], centers, np.negative(centers)])
    assert_engines_agree(X, metric, Q, Index(X, metric, engine="sweep"))


@pytest.mark.parametrize("center", [(0.9, 0.1), (-0.6, 2.6), (-1.5, 0)])
def test_the_screen_on_the_sphere_skips_most_rows(center):
    X, Q = (side * 1e-3 + center for side in drawn(2))
    index = Index(X, Metric(on_sphere=True), engine="tree")
    nearest_k(index, Q, 5)
    assert index.planner._built[0].engine.keys_per_query < ROWS / 100
