"""A small fit is deferred, and a small search made in one call. Neither shows in the results."""

import pickle
import tracemalloc
import zlib

import joblib
import numpy as np
import oracle
import pytest
from numpy.testing import assert_array_equal

import nearkin
from nearkin import KNeighborsRegressor, NearestNeighbors, NearkinError
from nearkin._kernels.distance import EUCLIDEAN
from nearkin._rule import nearest_k
from nearkin._search import Index, Metric, direct
from nearkin._search.direct import Direct
from nearkin.estimators._checked import CHECKED

X, Q = oracle.draw("normal", 0, 200, 9, 3)


def swept(rows, queries, k, p=2.0):
    index = Index(np.array(rows, float), Metric(p), engine="sweep")
    return nearest_k(index, np.array(queries, float), k)


def assert_same(found, expected):
    for mine, theirs in zip(found, expected, strict=True):
        assert_array_equal(mine, theirs, strict=True)


@pytest.mark.parametrize("kind", oracle.DATA)
@pytest.mark.parametrize("p", [2.0, 1.0, np.inf])
def test_small_searches_give_the_reference_bits(kind, p):
    rng = np.random.default_rng(zlib.crc32(f"{kind}{p}".encode()))
    for _ in range(25):
        count, asked, columns = (int(top ** rng.random()) for top in (3000, 150, 70))
        rows, queries = oracle.draw(kind, rng, count, asked, columns)
        k = int((count + 1) ** rng.random())
        found = NearestNeighbors(n_neighbors=k, p=p).fit(rows).kneighbors(queries)
        assert_same(found, swept(rows, queries, k, p))


def test_one_call_serves_an_outlying_query_and_many_ties():
    rows, queries = oracle.draw("tie-heavy", 1, 2000, 5, 2)
    queries[4] = 1e9
    assert_same(Direct(EUCLIDEAN, 1).search(rows, queries, 7), swept(rows, queries, 7))


@pytest.mark.parametrize("kind", oracle.DATA)
@pytest.mark.parametrize("p", [2.0, 1.0, np.inf])
@pytest.mark.parametrize(
    ("route", "shape"),
    [("_walk", (5000, 900, 3)), ("_skim_rows", (30_001, 3, 40)), ("_share_queries", (300, 700, 9))],
)
def test_each_route_gives_the_reference_bits(route, shape, p, kind, monkeypatch):
    taken, owner = [], direct if route == "_share_queries" else Direct
    search = getattr(owner, route)
    monkeypatch.setattr(owner, route, lambda *given: taken.append(search(*given)) or taken[-1])
    rows, queries = oracle.draw(kind, 2, *shape)
    found = NearestNeighbors(n_neighbors=6, p=p, n_jobs=3).fit(rows).kneighbors(queries)
    assert_same(found, swept(rows, queries, 6, p))
    assert len(taken) == 1
    assert taken[0] is not None or kind != "normal"


@pytest.mark.parametrize("count", [1, 2, 3])
def test_very_few_rows_and_many_queries(count):
    rows, queries = oracle.draw("normal", 0, count, 200_000, 4)
    assert_same(
        NearestNeighbors(n_neighbors=1).fit(rows).kneighbors(queries), swept(rows, queries, 1)
    )


def test_a_bad_query_in_a_later_chunk_is_named():
    rows, queries = oracle.draw("normal", 0, 5000, 9000, 2)
    queries[8000, 1] = np.nan
    with pytest.raises(NearkinError, match="NaN at row 8000, column 1"):
        NearestNeighbors(n_jobs=2).fit(rows).kneighbors(queries)


def test_many_short_searches_earn_an_index():
    rows, queries = oracle.draw("normal", 0, 20_000, 400, 2)
    searcher = Direct(EUCLIDEAN, 1)
    is_direct = [searcher.search(rows, queries, 5) is not None for _ in range(20)]
    assert is_direct[0]
    assert not is_direct[-1]


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f4", ">f8", "?", "u1", "i2", "i4", "i8"])
@pytest.mark.parametrize("order", "CF")
def test_every_type_and_layout(dtype, order):
    rows, queries = (np.array(np.abs(each) * 50 // 20, dtype, order=order) for each in (X, Q))
    fitted = NearestNeighbors().fit(rows)
    assert_same(fitted.kneighbors(queries), swept(rows, queries, 5))
    many = np.array(np.tile(queries, (2000, 1)), order=order)
    assert_same([each[-9:] for each in fitted.kneighbors(many)], swept(rows, queries, 5))


def test_large_whole_numbers_are_not_narrowed():
    rows = np.array([[2**24], [2**24 + 1]], np.int32)
    assert NearestNeighbors(n_neighbors=1).fit(rows).kneighbors(rows)[1].tolist() == [[0], [1]]


def test_a_deferred_fit_keeps_its_rows_and_its_metric():
    rows = X.copy()
    fitted = NearestNeighbors(p=1).fit(rows).set_params(p=2)
    rows[:] = 0
    for each in (pickle.loads(pickle.dumps(fitted)), fitted):
        assert_same(each.kneighbors(Q), swept(X, Q, 5, 1.0))
        assert_same(each.kneighbors(Q.tolist()), swept(X, Q, 5, 1.0))
    assert_same(fitted.set_params(n_neighbors=2).kneighbors(Q), swept(X, Q, 2, 1.0))
    assert fitted.n_neighbors_ == 2


@pytest.mark.parametrize("p", [2, np.inf])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_unusable_values_are_refused_at_once(p, value, word):
    bad = X.copy()
    bad[3, 1] = value
    with pytest.raises(NearkinError, match=f"{word} at row 3, column 1"):
        NearestNeighbors(p=p).fit(bad.astype(np.float32))
    with pytest.raises(NearkinError, match=f"{word} at row 3, column 1"):
        NearestNeighbors(p=p).fit(X).kneighbors(bad[:5])


@pytest.mark.parametrize("kind", ["normal", "duplicated", "outliers"])
@pytest.mark.parametrize("columns", [2, 30, 101])
def test_one_row_at_a_time(kind, columns):
    rows, queries = oracle.draw(kind, 4, 400_000 // columns, 300, columns)
    queries[7] *= 1e9
    fitted = NearestNeighbors().fit(rows)
    found = [fitted.kneighbors(query[None]) for query in queries]
    assert_same(map(np.vstack, zip(*found, strict=True)), swept(rows, queries, 5))
    assert_same(
        pickle.loads(pickle.dumps(fitted)).kneighbors(queries[:1], 2), swept(rows, queries[:1], 2)
    )
    with pytest.raises(NearkinError, match="whole number"):
        fitted.kneighbors(queries[:1], 5.0)


def test_many_values_of_k_leave_no_arrays_behind():
    fitted = NearestNeighbors().fit(np.tile(X, (1, 2)).tolist())
    query = np.tile(Q[:1], (1, 2))
    for _ in range(3):
        fitted.kneighbors(query, 200)
    tracemalloc.start()
    for k in np.repeat(range(1, 200), 2):
        fitted.kneighbors(query, k)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 2e6


def test_joblib_saves_the_rows_once(tmp_path):
    rows = oracle.draw("normal", 0, 5000, 0, 20)[0]
    fitted = KNeighborsRegressor().fit(rows, rows[:, 0])
    expected = fitted.predict(rows[:1])
    joblib.dump(fitted, tmp_path / "saved")
    assert (tmp_path / "saved").stat().st_size < 1.2 * rows.nbytes
    assert joblib.load(tmp_path / "saved").predict(rows[:1]) == expected


@pytest.mark.parametrize("name", [name for name in nearkin.__all__ if "Neighbors" in name])
def test_every_setting_is_remembered_or_read_at_each_fit(name):
    read_each_time = {"class_weight", "cost", "mode", "outlier_label"}
    assert set(getattr(nearkin, name)().get_params()) <= {*CHECKED, *read_each_time}


def test_settings_that_compare_equal_are_checked_apart():
    first = NearestNeighbors(n_neighbors=1).fit(X)
    for k in (True, 1.0):
        with pytest.raises(NearkinError, match="whole number"):
            NearestNeighbors(n_neighbors=k).fit(X)
        with pytest.raises(NearkinError, match="whole number"):
            first.kneighbors(Q, k)
    first.effective_metric_params_["mine"] = 1
    assert NearestNeighbors(n_neighbors=1).fit(X).effective_metric_params_ == {}


@pytest.mark.parametrize("order", "CF")
def test_float32_queries_are_not_copied_whole(order):
    rows, queries = oracle.draw("normal", 0, 20, 1, 200)
    queries = np.array(np.broadcast_to(queries, (150_000, 200)), np.float32, order=order)
    fitted = KNeighborsRegressor(n_jobs=1).fit(rows, np.arange(20.0))
    expected = fitted.predict(queries[:30_000])[0]
    tracemalloc.start()
    predictions = fitted.predict(queries)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (predictions == expected).all()
    assert peak < 0.7 * queries.nbytes
