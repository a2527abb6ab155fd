"""Each metric's distances are right, and no screen ever loses a neighbour."""

import pickle

import numpy as np
import oracle
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import DistanceMetric
from sklearn.metrics.pairwise import haversine_distances, nan_euclidean_distances

from nearkin import KNeighborsRegressor, NearestNeighbors, NearkinWarning, RadiusNeighborsRegressor

COLUMNS = 6
WEIGHT = np.array([0.5, 2, 0, 1, 3, 1])
MIXING = np.random.default_rng(0).normal(size=(COLUMNS, COLUMNS))
TUNED = {
    "cosine": {},
    "correlation": {},
    "haversine": {},
    "mahalanobis": {"VI": MIXING @ MIXING.T},
    "seuclidean": {"V": WEIGHT + 1},
    "minkowski": {"w": WEIGHT},
    "sqeuclidean": {},
    "hamming": {},
    "jaccard": {},
    "nan_euclidean": {},
    "canberra": {},
    "braycurtis": {},
}
SETS = ["jaccard", "dice", "kulsinski", "matching", "rogerstanimoto", "russellrao"]
SETS += ["sokalmichener", "sokalsneath"]


def draw(metric, kind, rows, queries, seed=0):
    X, Q = oracle.draw(kind, seed, rows, queries, 2 if metric == "haversine" else COLUMNS)
    if metric == "haversine":
        return np.fmod(X, 3), np.fmod(Q, 3)
    if metric == "jaccard":
        return np.median(X) < X, np.median(X) < Q
    if metric == "nan_euclidean":
        X[:, 1:][np.random.default_rng(seed).random((rows, COLUMNS - 1)) < 0.1] = Q[::3, 2] = np.nan
    return X, Q


def settings_of(metric):
    return {"metric": metric, "metric_params": TUNED[metric]}


def all_distances(model, Q):
    """With k = n nothing can be screened out, so this is the reference distance to every row."""
    distances, rows = model.kneighbors(Q, model.n_samples_fit_)
    return np.take_along_axis(distances, np.argsort(rows, axis=1), axis=1)


def assert_follows_the_rule(X, Q, k=7, **settings):
    y = np.random.default_rng(1).normal(size=X.shape[0]) + 9
    model = KNeighborsRegressor(k, **settings).fit(X, y)
    some = slice(None, None, 7)
    table, found = all_distances(model, Q[some]), model.kneighbors(Q)
    order = np.argsort(table, axis=1, kind="stable")[:, :k]
    np.testing.assert_array_equal(found[1][some], order)
    np.testing.assert_array_equal(found[0][some], np.take_along_axis(table, order, axis=1))
    predictions = model.predict(Q)
    expected = [np.average(y, weights=oracle.shares(line, k)) for line in table]
    np.testing.assert_allclose(predictions[some], expected, rtol=1e-12)

    alone = pickle.loads(pickle.dumps(model)).set_params(n_jobs=1)
    np.testing.assert_array_equal(alone.predict(Q[3:4]), predictions[3:4])
    np.testing.assert_array_equal(alone.predict(Q[::-1])[::-1], predictions)

    # A radius that some row lies exactly on.
    radius = np.sort(found[0][:, -1])[Q.shape[0] // 3]
    within = NearestNeighbors(radius=radius, **settings).fit(X).radius_neighbors(Q)
    for line, distances, rows in zip(table, within[0][some], within[1][some], strict=True):
        inside = (line <= radius) | oracle.is_tied(line, radius, 1e-10)
        np.testing.assert_array_equal(rows, np.flatnonzero(inside))
        np.testing.assert_array_equal(distances, line[rows])


@pytest.mark.parametrize("kind", list(oracle.DATA))
@pytest.mark.parametrize("metric", TUNED)
def test_screens_lose_nothing(metric, kind):
    if metric == "sqeuclidean" and kind in ("huge", "tiny", "every-magnitude"):
        pytest.skip("these squared distances are outside the range of a float")
    assert_follows_the_rule(*draw(metric, kind, 1500, 140), **settings_of(metric))


@pytest.mark.parametrize("metric", ["cosine", "correlation", "jaccard", "hamming", "nan_euclidean"])
def test_wide_data(metric):
    X, Q = oracle.draw("decimal-grid", 0, 5000, 420, 70)
    assert_follows_the_rule(X * (X > 0.6), Q * (Q > 0.6), metric=metric)


@pytest.mark.parametrize("metric", TUNED)
def test_distances_match_other_libraries(metric):
    X, Q = draw(metric, "normal", 50, 9)
    X, Q = (np.rint(X * 3), np.rint(Q * 4)) if metric == "hamming" else (X, Q)
    theirs = {
        "haversine": haversine_distances,
        "nan_euclidean": nan_euclidean_distances,
        "braycurtis": DistanceMetric.get_metric("braycurtis").pairwise,
    }.get(metric, lambda a, b: cdist(a, b, metric, **TUNED[metric]))
    found = all_distances(NearestNeighbors(**settings_of(metric)).fit(X), Q)
    np.testing.assert_allclose(
        found, theirs(Q, X), rtol=1e-11, atol=1e-7 * ("nan" in metric) + 1e-14
    )


@pytest.mark.parametrize("step", [1, 0.5])
def test_hamming_counts_unseen_values_as_different(step):
    X, Q = step * np.array([[-1, 0, 2], [2, 1, 1]]), step * np.array([[3, 0.5, 1], [-1, 1e-30, -2]])
    found = all_distances(NearestNeighbors(metric="hamming").fit(X), Q)
    assert found.tolist() == [[1, 2 / 3], [2 / 3, 1]]


@pytest.mark.parametrize("metric", [*SETS, "yule"])
def test_distances_between_sets(metric):
    X, Q = (side > 0.3 for side in oracle.draw("normal", 0, 40, 9, 150))
    if metric == "kulsinski":  # which scikit-learn 1.10 no longer has
        both, differ = Q.astype(int) @ X.T, 150 * cdist(Q, X, "hamming")
        theirs = (differ - both + 150) / (differ + 150)
    elif metric in ("yule", "matching"):
        theirs = cdist(Q, X, "hamming" if metric == "matching" else metric)
    else:
        theirs = DistanceMetric.get_metric(metric).pairwise(Q, X)
    np.testing.assert_allclose(all_distances(NearestNeighbors(metric=metric).fit(X), Q), theirs)


@pytest.mark.parametrize("kind", ["tie-heavy", "decimal-grid", "duplicated", "normal"])
@pytest.mark.parametrize("metric", TUNED)
def test_order_of_rows_and_columns_changes_nothing(metric, kind):
    (X, Q), rng = draw(metric, kind, 300, 60), np.random.default_rng(2)
    y, rows = rng.normal(size=300) + 9, rng.permutation(300)
    columns = np.arange(2) if metric == "haversine" else rng.permutation(COLUMNS)
    model = KNeighborsRegressor(weights="distance", metric=metric)
    expected = model.fit(X, y).predict(Q)
    found = model.fit(X[rows][:, columns], y[rows]).predict(Q[:, columns])
    np.testing.assert_allclose(found, expected, rtol=1e-12)


@pytest.mark.parametrize("metric", TUNED)
def test_leave_one_out_equals_refits(metric):
    X, y = draw(metric, "decimal-grid", 24, 1)[0], np.arange(24.0)
    X[5:8], X[9] = X[0], 0
    widest = NearestNeighbors(**settings_of(metric)).fit(X).kneighbors()[0].max()
    for model in (
        KNeighborsRegressor(3, weights="distance", **settings_of(metric)),
        RadiusNeighborsRegressor(widest, weights=lambda d: 1 / (1 + d), **settings_of(metric)),
    ):
        refits = [
            model.fit(np.delete(X, row, axis=0), np.delete(y, row)).predict(X[[row]])[0]
            for row in range(24)
        ]
        np.testing.assert_allclose(model.fit(X, y).predict(None), refits, rtol=1e-12)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_parallel_vectors_tie_at_zero_and_zero_vectors_are_one_away(form):
    X = form(np.array([[0.1, 0.2, 0.7], [3, 6, 21], [1e200, 2e200, 7e200], [0, 0, 0], [1, 2, 7.1]]))
    model = KNeighborsRegressor(1, metric="cosine").fit(X, [10, 20, 60, 0, 500])
    Q = form(np.array([[1.0, 2, 7], [0, 0, 0], [-1, -2, -7]]))
    assert model.predict(Q).tolist() == pytest.approx([30, 118, 0])
    assert model.kneighbors(Q[:2], 3)[0].tolist() == [[0, 0, 0], [1, 1, 1]]


def test_correlation_ignores_offsets_and_a_constant_row_is_uncorrelated():
    X = np.array([[1, 2, 4], [1e12 + 3, 1e12 + 6, 1e12 + 12], [0.1, 0.1, 0.1], [4, 3, 1]])
    found = all_distances(NearestNeighbors(metric="correlation").fit(X), X[:1])
    np.testing.assert_allclose(found, [[0, 0, 1, 2]], rtol=1e-15)


def test_date_line_poles_and_tiny_arcs():
    def predict(rows, query):
        return KNeighborsRegressor(1, metric="haversine").fit(rows, [10, 20, 90]).predict([query])

    assert predict(np.radians([[5, 179.9], [5, -179.9], [5, 170]]), np.radians([5, 180])) == 15
    assert predict(np.radians([[5, 180], [5, -180], [5, 170]]), np.radians([5, 180])) == 15
    assert predict(np.radians([[90, 0], [90, 77], [89, 5]]), np.radians([90, 5])) == 15
    assert predict([[0.7, 0.25 + 2**-40], [0.7, 0.25 - 2**-40], [0.7, 0.26]], [0.7, 0.25]) == 15
    arcs = 10.0 ** np.linspace(-13, 0.4, 300)
    model = NearestNeighbors(metric="haversine").fit(np.column_stack([0 * arcs, arcs]))
    np.testing.assert_allclose(all_distances(model, [[0, 0]])[0], arcs, rtol=2e-15)
    past_the_pole = [[np.pi, np.pi + 2e-9]]
    np.testing.assert_allclose(all_distances(model, past_the_pole)[0, 0], 2e-9 - 1e-13, rtol=1e-6)
    with pytest.warns(NearkinWarning, match="looks like degrees"):
        model.kneighbors([[51.5, -0.1]])


@pytest.mark.parametrize("metric", ["mahalanobis", "seuclidean"])
def test_missing_parameters_are_learned_from_the_training_rows(metric):
    X, Q = oracle.draw("skewed-columns", 0, 80, 9, 4)
    learned = (
        {"V": X.var(axis=0, ddof=1)} if metric[0] == "s" else {"VI": np.linalg.inv(np.cov(X.T))}
    )
    expected = cdist(Q, X, metric, **learned)
    found = all_distances(NearestNeighbors(metric=metric).fit(X), Q)
    np.testing.assert_allclose(found, expected, rtol=1e-9)
    # A constant column adds nothing, and to Mahalanobis neither does a repeated one.
    X, Q = (
        np.column_stack([side, 0 * side[:, 0] + 7] + [side[:, 0]] * (metric[0] == "m"))
        for side in (X, Q)
    )
    found = all_distances(NearestNeighbors(metric=metric).fit(X), Q)
    np.testing.assert_allclose(found, expected, rtol=1e-9)


def test_rows_that_rounding_would_merge_stay_apart():
    X = np.array([[1e17], [1e17], [1e17], [1.0], [2.0]])
    model = NearestNeighbors(n_neighbors=2, metric="mahalanobis", metric_params={"VI": [[1]]}).fit(
        X
    )
    assert [each.tolist() for each in model.kneighbors([[1.75]])] == [[[0.25, 0.75]], [[4, 3]]]


@pytest.mark.parametrize("kind", list(oracle.DATA))
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_sparse_gives_the_dense_bits(metric, kind):
    X, Q = oracle.draw(kind, 0, 600, 60, 40)
    # Common and rare columns, and some rows with nothing at all.
    for side in (X, Q):
        side *= np.random.default_rng(3).random(side.shape) < 0.9 / np.arange(1, 41)
    dense = KNeighborsRegressor(metric=metric).fit(X, np.arange(600.0))
    model = KNeighborsRegressor(metric=metric).fit(sparse.csc_array(X), np.arange(600.0))
    for queries in (sparse.coo_matrix(Q), Q, None):
        expected = dense.kneighbors(None if queries is None else Q)
        np.testing.assert_array_equal(model.kneighbors(queries), expected)
    np.testing.assert_allclose(model.predict(Q), dense.predict(sparse.csr_array(Q)), rtol=1e-12)
    assert_follows_the_rule(sparse.csr_array(X), sparse.csr_array(Q), metric=metric)


def test_sparse_rows_stay_sparse_and_may_be_untidy():
    wide = 2**30
    X = sparse.csr_array(
        ([1.0, 2, 0, 4, 4], [wide - 1, wide - 1, 5, 9, 7], [0, 3, 4, 5]), (3, wide)
    )
    Q = sparse.csr_array(([4.0], [8], [0, 1]), (1, wide))
    found = NearestNeighbors(n_neighbors=3).fit(X).kneighbors(Q)
    np.testing.assert_allclose(found[0], [[5, 32**0.5, 32**0.5]])
    assert X.nnz == 5


def test_many_sparse_rows_are_shared_among_threads():
    X = sparse.random_array((4000, 3000), density=0.02, rng=0).tocsr()
    found = NearestNeighbors(n_jobs=2).fit(X).kneighbors(X[:50] * 1.5)
    expected = np.sort(cdist(X[:50].toarray() * 1.5, X.toarray()), axis=1)[:, :5]
    np.testing.assert_allclose(found[0], expected, rtol=1e-12)


@pytest.mark.parametrize(
    "settings",
    [
        {"metric": lambda a, b, by: by * np.abs(a - b).sum(), "metric_params": {"by": 1}},
        {"metric": "pyfunc", "metric_params": {"func": lambda a, b: np.abs(a - b).sum()}},
        {"metric": "cityblock", "metric_params": {"w": np.ones(3)}},
        {"metric": DistanceMetric.get_metric("manhattan")},
        {"metric": DistanceMetric.get_metric("minkowski", p=1, w=np.ones(3))},
    ],
)
def test_other_ways_to_name_a_metric(settings):
    X, Q = oracle.draw("tie-heavy", 0, 60, 9, 3)
    expected = NearestNeighbors(p=1).fit(X).kneighbors(Q)
    np.testing.assert_array_equal(NearestNeighbors(**settings).fit(X).kneighbors(Q), expected)


def test_a_function_may_give_negative_distances_or_nan():
    model = NearestNeighbors(n_neighbors=3, metric=lambda a, b: -a @ b if b[0] else np.nan)
    found = model.fit([[0], [1], [2]]).kneighbors([[3]])
    assert [each.tolist() for each in found] == [[[-6, -3, np.inf]], [[2, 1, 0]]]


@pytest.mark.parametrize("kind", list(oracle.DATA))
@pytest.mark.parametrize("p", [1, 2, np.inf])
def test_radius_queries_match_the_oracle(kind, p):
    X, Q = oracle.draw(kind, 0, 2000, 100, 3)
    table = np.array([oracle.distances(X, query, p) for query in Q])
    radii = np.sort(table, axis=1)[np.arange(100), np.arange(100) * 3]
    found = NearestNeighbors(p=p).fit(X).radius_neighbors(Q, radii, sort_results=True)
    for line, radius, distances, rows in zip(table, radii, *found, strict=True):
        inside = (line <= radius) | oracle.is_tied(line, radius, 1e-10)
        np.testing.assert_array_equal(np.sort(rows), np.flatnonzero(inside))
        np.testing.assert_array_equal(np.lexsort((rows, distances)), np.arange(len(rows)))
