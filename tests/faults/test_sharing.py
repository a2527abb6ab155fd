"""One model, many threads and processes."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from invented import FEATURES, policies
from threadpoolctl import threadpool_info, threadpool_limits

import nearkin
from nearkin._runtime.blas import one_blas_thread

FORKED = """
import multiprocessing, sys, warnings
import numpy as np
import nearkin
from invented import FEATURES, policies

warnings.simplefilter("ignore")
train, new = policies(30_000), policies(25_000, seed=1)
model = nearkin.fit(train, "band", features=FEATURES, k=4, n_jobs=2)
X = np.random.default_rng(0).random((30_000, 3))
estimator = nearkin.KNeighborsRegressor(n_jobs=2).fit(X, X[:, 0])

def work(_):
    return (
        model.predict(new).tolist(),
        model.predict({"age": 20, "value": 0.1, "region": "east"}).tolist(),
        model.predict_table(new[:50].assign(region="west"), 0.8).to_dict(),
        model.explain(new[:1]).to_dict(),
        estimator.predict(X).tolist(),
    )

expected = work(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(work, range(3), 1) == [expected] * 3, work(0) == expected)
"""


@pytest.mark.filterwarnings("ignore::nearkin.NearkinWarning")
@pytest.mark.parametrize(("target", "k"), [("amount", 5), ("band", 2), ("amount", None)])
def test_threads_that_start_together_on_an_unused_model(target, k, tmp_path):
    nearkin.fit(policies(3000 if k else 300, blanks=False), target, features=FEATURES, k=k).save(
        tmp_path / "model"
    )
    # Blanks arrive in some queries only, which makes the model place its rows again mid-way.
    tables = [policies(1 + 300 * (seed % 4), seed, blanks=seed % 3 == 2) for seed in range(1, 13)]

    def work(model, table):
        rows = table[FEATURES].head(20).to_dict("records")
        return [model.predict(row)[0] for row in rows], model.predict_table(table, 0.8).to_dict()

    alone, shared = nearkin.load(tmp_path / "model"), nearkin.load(tmp_path / "model")
    expected, together = [work(alone, table) for table in tables], threading.Barrier(len(tables))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(len(tables)) as pool:
            found = list(pool.map(lambda table: (together.wait(), work(shared, table))[1], tables))
    finally:
        sys.setswitchinterval(interval)
    assert found == expected


def test_threads_that_ask_an_estimator_one_row_at_a_time():
    X = np.random.default_rng(0).random((5000, 4))
    estimator = nearkin.KNeighborsRegressor(7).fit(X, X[:, 0])
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda row: estimator.predict(row[None])[0], X[:2000]))
    assert found == estimator.predict(X[:2000]).tolist()


def test_predictions_and_intervals_can_alternate_for_ever():
    model = nearkin.fit(policies(300, blanks=False), "amount", features=FEATURES, k=3)
    row = {"age": 20, "value": 0.1, "region": "east"}
    answers = {(*model.predict(row), *model.predict_interval(row)[0]) for _ in range(600)}
    assert len(answers) == 1


def test_k_can_be_changed_for_ever_between_one_row_predictions():
    X = np.arange(50.0)[:, None]
    estimator = nearkin.KNeighborsRegressor().fit(X, X[:, 0])
    for k in [2, 3] * 400:
        assert estimator.set_params(n_neighbors=k).predict(X[:1])[0] == (k - 1) / 2


def test_overlapping_limits_on_blas_hold_to_the_end_and_are_then_lifted():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with one_blas_thread():
        pass  # loads the libraries
    first, second = one_blas_thread(), one_blas_thread()
    with threadpool_limits(2, "blas"):
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert threads() == {1}
        second.__exit__(None, None, None)
        assert threads() == {2}


@pytest.mark.skipif(sys.platform != "linux", reason="fork is usual only on Linux")
def test_a_model_that_has_used_threads_survives_fork(python):
    assert python.output(FORKED) == "True True\n"
