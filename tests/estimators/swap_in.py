"""A pytest plugin that runs scikit-learn's own tests against nearkin's estimators."""

import pytest
import sklearn.impute
import sklearn.manifold  # before the swap, so that its insides keep scikit-learn's own classes
import sklearn.neighbors

import nearkin.estimators
from nearkin.estimators._queries import NearestQueries

PRIVATE = "reads a private attribute"
TIE_ORDER = "relies on which tied row scikit-learn happens to take"
REFUSAL = "demands a refusal of something that nearkin supports"
KD_TREE_METRICS = ("braycurtis", "canberra", "haversine", "mahalanobis", "minkowski", "seuclidean")
EXPECTED_FAILURES = {
    "test_auto_algorithm": f"{PRIVATE}, _fit_method",
    "test_neighbors_minkowski_semimetric_algo_warn": f"{PRIVATE}, _fit_method",
    "test_k_and_radius_neighbors_duplicates": TIE_ORDER,
    "test_neighbors_minkowski_semimetric_algo_error": f"{REFUSAL}: p under 1 with a tree",
    "test_predict_sparse_ball_kd_tree": f"{REFUSAL}: sparse queries with a tree",
    **{
        f"test_neighbors_metrics[42-{dtype}-{metric}]": f"{REFUSAL}: {metric} with a k-d tree"
        for metric in KD_TREE_METRICS
        for dtype in ("float32", "float64")
    },
}

for name in nearkin.estimators.__all__:
    home = sklearn.impute if name == "KNNImputer" else sklearn.neighbors
    setattr(home, name, getattr(nearkin.estimators, name))


def pytest_collection_modifyitems(items):
    for item in items:
        # One test tells k from a radius by this base class.
        item.module.KNeighborsMixin = NearestQueries
        if reason := EXPECTED_FAILURES.get(item.name) or EXPECTED_FAILURES.get(item.originalname):
            item.add_marker(pytest.mark.xfail(reason=reason, strict=True))
