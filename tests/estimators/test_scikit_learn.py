"""scikit-learn's estimator checks, its own tests, and its tools that take these estimators."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn.impute
import sklearn.neighbors
from sklearn.cluster import DBSCAN, SpectralClustering
from sklearn.datasets import make_blobs
from sklearn.manifold import TSNE, Isomap
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import nearkin.estimators

NAMES = nearkin.estimators.__all__
REPEATED_ROWS = (
    "k counts rows whatever their weights, and a radius of 1 leaves some queries no class"
)
THEIR_TESTS = [
    "sklearn.neighbors.tests.test_neighbors",
    "sklearn.neighbors.tests.test_neighbors_pipeline",
    "sklearn.neighbors.tests.test_graph",
    "sklearn.impute.tests.test_knn",
]


def counterpart(name):
    return getattr(sklearn.impute if name == "KNNImputer" else sklearn.neighbors, name)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", NAMES)
def test_estimator_checks(name):
    failing = {
        f"check_sample_weight_equivalence_on_{kind}_data": REPEATED_ROWS
        for kind in ("dense", "sparse")
        if name in ("KNeighborsClassifier", "KNeighborsRegressor", "RadiusNeighborsClassifier")
    }
    estimator = getattr(nearkin, name)()
    results = estimator_checks.check_estimator(
        estimator, expected_failed_checks=failing, on_fail=None
    )
    assert len(results) > 30
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
    estimator_checks.check_dataframe_column_names_consistency(name, estimator)
    if hasattr(estimator, "transform"):
        estimator_checks.check_transformer_get_feature_names_out_pandas(name, estimator)
        estimator_checks.check_get_feature_names_out_error(name, estimator)
        estimator_checks.check_set_output_transform_pandas(name, estimator)
        estimator_checks.check_set_output_transform_polars(name, estimator)


def test_their_own_tests_pass_with_our_classes(tmp_path):
    """`swap_in.py` lists the expected failures, each with its reason."""
    command = [sys.executable, "-m", "pytest", "-q", "-p", "swap_in", "-p", "no:cacheprovider"]
    path = os.pathsep.join([str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")])
    run = subprocess.run(
        [*command, "--tb=line", "-W", "ignore", "--pyargs", *THEIR_TESTS],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": path, "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout[-4000:] + run.stderr[-2000:]
    assert " xfailed" in run.stdout


@pytest.mark.parametrize("name", NAMES)
def test_same_parameters_methods_and_attributes(name):
    ours, theirs = getattr(nearkin, name)(), counterpart(name)()
    assert {key: repr(ours.get_params()[key]) for key in theirs.get_params()} == {
        key: repr(value) for key, value in theirs.get_params().items()
    }
    X, y = pd.DataFrame(np.eye(6), columns=list("abcdef")), np.arange(6) % 2
    public = {each for each in dir(theirs.fit(X, y)) if not each.startswith("_")}
    assert public - set(dir(ours.fit(X, y))) == set()


@pytest.mark.filterwarnings("ignore:Graph is not fully connected")
def test_transformers_feed_embeddings_and_clusterings():
    X, blob = make_blobs(90, centers=[[0, 0], [9, 0], [0, 9]], cluster_std=0.6, random_state=0)
    nearest = nearkin.KNeighborsTransformer(n_neighbors=40)
    for clusterer in (
        make_pipeline(
            nearkin.RadiusNeighborsTransformer(radius=2), DBSCAN(2, metric="precomputed")
        ),
        make_pipeline(nearest, SpectralClustering(3, affinity="precomputed_nearest_neighbors")),
    ):
        assert adjusted_rand_score(blob, clusterer.fit_predict(X)) == 1
    isomap = make_pipeline(nearest, Isomap(n_neighbors=35, metric="precomputed"))
    np.testing.assert_allclose(
        np.abs(isomap.fit_transform(X)), np.abs(Isomap(n_neighbors=35).fit_transform(X)), atol=1e-6
    )
    tsne = TSNE(metric="precomputed", init="random", perplexity=10, max_iter=300, random_state=0)
    placed = make_pipeline(nearest, tsne).fit_transform(X)
    assert nearkin.KNeighborsClassifier().fit(placed, blob).score(None, blob) > 0.9


def test_grid_search_agrees_with_scikit_learn():
    X, y = make_blobs(120, centers=3, cluster_std=4, random_state=0)
    scores = [
        GridSearchCV(
            make_pipeline(StandardScaler(), home.KNeighborsClassifier()),
            {"kneighborsclassifier__n_neighbors": [1, 4, 9], "kneighborsclassifier__p": [1, 2]},
        )
        .fit(X, y)
        .cv_results_["mean_test_score"]
        for home in (nearkin, sklearn.neighbors)
    ]
    np.testing.assert_array_equal(*scores)


def test_row_weights_are_routed():
    X, y, weights = np.arange(4.0)[:, None], np.array([0.0, 0, 0, 10]), [1, 1, 3, 1]
    with sklearn.config_context(enable_metadata_routing=True):
        model = nearkin.KNeighborsRegressor(2).set_fit_request(sample_weight=True)
        found = cross_val_predict(model, X, y, cv=2, params={"sample_weight": weights})
    assert found.tolist() == [2.5, 2.5, 0, 0]
