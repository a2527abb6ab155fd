"""Jobs beyond the plain search: another norm, large k, duplicates, single rows, and choosing k."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.spatial import cKDTree
from sklearn import neighbors
from sklearn.model_selection import GridSearchCV, KFold

import nearkin
from benchmarks.data import DISTRIBUTIONS, clusters
from benchmarks.harness import Job
from benchmarks.search_jobs import drawn, search_job
from nearkin._runtime.arrays import Array


def responses(rows: Array) -> Array:
    return np.sin(rows[:, 0]) + rows[:, 1] + np.random.default_rng(1).normal(size=len(rows))


def single_rows() -> Job:
    """The fit is outside the timing: this is a service answering one request at a time."""
    rows, queries = drawn(clusters, 20_000, 6, 1000)
    y, tree = responses(rows), cKDTree(rows, balanced_tree=False)
    ours, theirs = (module.KNeighborsRegressor(10).fit(rows, y) for module in (nearkin, neighbors))
    return Job(
        "1,000 single-row predictions: 20,000 x 6",
        lambda: [ours.predict(query)[0] for query in queries[:, None]],
        {
            "scipy, by hand": lambda: [y[tree.query(query, 10)[1]].mean() for query in queries],
            "scikit-learn": lambda: [theirs.predict(query)[0] for query in queries[:, None]],
        },
    )


def every_k(with_grid_search: bool) -> Job:
    rows = drawn(clusters, 20_000, 7, 0)[0]
    y, values = responses(rows), np.arange(1, 101)

    def by_hand() -> Any:
        nearest = cKDTree(rows, balanced_tree=False).query(rows, 101, workers=-1)[1][:, 1:]
        return ((np.cumsum(y[nearest], axis=1) / values - y[:, None]) ** 2).mean(axis=0)

    def grid_search() -> Any:
        grid = {"n_neighbors": values}
        search = GridSearchCV(
            neighbors.KNeighborsRegressor(), grid, scoring="neg_mean_squared_error", n_jobs=-1
        )
        return -search.fit(rows, y).cv_results_["mean_test_score"]

    if with_grid_search:
        return Job(
            "loss at k = 1..100, five folds: 20,000 x 7",
            lambda: nearkin.choose_k(rows, y, k=values, cv=KFold(5)).loss,
            {"GridSearchCV": grid_search},
        )
    return Job(
        "loss at k = 1..100, leave-one-out: 20,000 x 7",
        lambda: nearkin.choose_k(rows, y, k=values).loss,
        {"scipy, by hand": by_hand},
    )


def jobs() -> Iterator[Job]:
    yield search_job("Manhattan", *drawn(DISTRIBUTIONS["normal"], 40_000, 40, 3000), p=1)
    yield search_job("clusters", *drawn(clusters, 60_000, 9, 4000), k=800)
    grid = drawn(lambda rng, *shape: rng.integers(0, 3, shape).astype(float), 200_000, 5, 10_000)
    yield search_job("243 distinct rows", *grid)
    yield single_rows()
    yield every_k(with_grid_search=False)


def grid_search_jobs() -> Iterator[Job]:
    yield every_k(with_grid_search=True)
