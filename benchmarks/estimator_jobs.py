"""The estimators beside scikit-learn's, and beside any faster peer that can do the same job."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import sklearn.impute
import sklearn.neighbors
from scipy import sparse
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import cross_val_score

import nearkin
from benchmarks.data import clusters
from benchmarks.harness import Job, assert_close
from nearkin._runtime.arrays import Array

K = 10
Peers = dict[str, Callable[[], Any]]


def roughly_equal(ours: Array, theirs: Array) -> None:
    """Peers work in float32, or lose digits in dot products."""
    np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-5)


def mostly_equal(ours: Array, theirs: Array) -> None:
    assert np.isclose(ours, theirs).mean() > 0.995


def swap_job(
    title: str,
    rows: int,
    estimator: str,
    use: Callable[[Any], Any],
    others: Peers | None = None,
    check: Callable[[Any, Any], None] = roughly_equal,
    **settings: Any,
) -> Job:
    """The same calls on our class and on scikit-learn's."""
    if estimator == "KNNImputer":
        theirs = sklearn.impute.KNNImputer(**settings)
    else:
        # On little data, starting its workers would take longer than the job.
        n_jobs = -1 if rows > 1000 else None
        theirs = getattr(sklearn.neighbors, estimator)(n_jobs=n_jobs, **settings)
    peers = {**(others or {}), "scikit-learn": lambda: use(theirs)}
    return Job(title, lambda: use(getattr(nearkin, estimator)(**settings)), peers, check)


def title_of(name: str, rows: Any, queries: Any) -> str:
    return f"{name}: {rows.shape[0]:,} x {rows.shape[1]:,}, {queries.shape[0]:,} queries"


def metric_job(
    name: str, rows: Any, queries: Any, others: Peers | None = None, **settings: Any
) -> Job:
    return swap_job(
        title_of(name, rows, queries),
        rows.shape[0],
        "NearestNeighbors",
        lambda model: model.fit(rows).kneighbors(queries)[0],
        others,
        **{"n_neighbors": K, "metric": name} | settings,
    )


def drawn(rows: int, queries: int, columns: int, decay: float = 0.5) -> tuple[Array, Array]:
    both = clusters(np.random.default_rng(0), rows + queries, columns, decay)
    return both[:rows], both[rows:]


def faiss_cosine(rows: Array, queries: Array) -> Array:
    import faiss

    rows, queries = rows.astype(np.float32), queries.astype(np.float32)
    faiss.normalize_L2(rows)
    faiss.normalize_L2(queries)
    index = faiss.IndexFlatIP(rows.shape[1])
    index.add(rows)
    return 1.0 - index.search(queries, K)[0]


def tree_on_sphere(rows: Array, queries: Array) -> Array:
    from pykdtree.kdtree import KDTree

    def place(angles: Array) -> Array:
        across, longitude = np.cos(angles[:, 0]), angles[:, 1]
        return np.column_stack(
            [across * np.cos(longitude), across * np.sin(longitude), np.sin(angles[:, 0])]
        )

    return 2 * np.arcsin(KDTree(place(rows)).query(place(queries), K)[0] / 2)


def documents(count: int, words: int = 50_000, length: int = 150) -> Any:
    """TF-IDF of invented texts: words by Zipf's law, with a third of each text on its own topic."""
    rng = np.random.default_rng(0)
    odds = 1.0 / np.arange(1, words + 1)
    word = rng.choice(words, (count, length), p=odds / odds.sum())
    topical = word[:, : length // 3]
    topical[:] = (topical + rng.integers(0, 100, (count, 1)) * 397) % words
    counts = sparse.coo_array(
        (np.ones(word.size), (np.repeat(np.arange(count), length), word.ravel())), (count, words)
    )
    return TfidfTransformer().fit_transform(counts.tocsr())


def with_blanks(values: Array, share: float = 0.08) -> Array:
    return np.where(np.random.default_rng(1).random(values.shape) < share, np.nan, values)


def metric_jobs(rows: int, queries: int) -> Iterator[Job]:
    X, Q = drawn(rows, queries, 20)
    yield metric_job("correlation", X, Q)
    yield metric_job("sqeuclidean", X, Q)
    yield metric_job("seuclidean", X, Q, metric_params={"V": X.var(axis=0)})
    yield metric_job("minkowski", X, Q, metric_params={"w": np.linspace(0.5, 2, 20)})
    inverse = np.linalg.inv(np.cov(X.T))
    yield metric_job("mahalanobis", X, Q[: queries // 4], metric_params={"VI": inverse})
    yield metric_job("nan_euclidean", with_blanks(X), with_blanks(Q))
    yield metric_job("canberra", X, Q)
    yield metric_job("braycurtis", X, Q)
    yield metric_job("hamming", np.rint(X), np.rint(Q))
    yield metric_job("jaccard", *(side > 0.2 for side in drawn(rows, queries, 128)))
    X, Q = X[: rows // 5], Q[:queries]
    yield metric_job("precomputed", cdist(X, X), cdist(Q, X))


def radius_jobs(rows: int, queries: int, columns: int) -> Iterator[Job]:
    X, Q = drawn(rows, queries, columns)
    radius = float(np.median(cKDTree(X).query(Q[:100], 30)[0][:, -1]))

    def scipy_counts() -> Array:
        found = cKDTree(X, balanced_tree=False).query_ball_point(Q, radius, workers=-1)
        return np.fromiter(map(len, found), int)

    yield swap_job(
        title_of("radius neighbours", X, Q),
        rows,
        "NearestNeighbors",
        lambda model: np.fromiter(map(len, model.fit(X).radius_neighbors(Q)[1]), int),
        {"scipy": scipy_counts},
        mostly_equal,
        radius=radius,
    )
    yield swap_job(
        title_of("radius classifier", X, Q),
        rows,
        "RadiusNeighborsClassifier",
        lambda model: model.fit(X, X[:, 0] > 0).predict(Q),
        check=mostly_equal,
        radius=radius,
        outlier_label="most_frequent",
    )


def response_jobs(rows: int, queries: int, count: int) -> Iterator[Job]:
    X, Q = drawn(rows, queries, 16)
    rng = np.random.default_rng(2)
    labels, values = rng.integers(0, count, rows), rng.normal(size=(rows, count // 10 + 1))
    for name, estimator, y in (
        (f"{count:,} classes", "KNeighborsClassifier", labels),
        (f"{values.shape[1]} targets", "KNeighborsRegressor", values),
        ("20 labels", "KNeighborsClassifier", rng.integers(0, 2, (rows, 20))),
    ):
        yield swap_job(
            title_of(name, X, Q),
            rows,
            estimator,
            lambda model, y=y: model.fit(X, y).predict(Q),
            check=mostly_equal,
            n_neighbors=K,
        )


def impute_job(rows: int, columns: int) -> Job:
    X = with_blanks(drawn(rows, 0, columns)[0])
    title = f"impute: {rows:,} x {columns}, 8% blank"
    return swap_job(
        title, rows, "KNNImputer", lambda model: model.fit_transform(X), check=mostly_equal
    )


def text_jobs(rows: int, queries: int) -> Iterator[Job]:
    both = documents(rows + queries)
    for metric in ("cosine", "euclidean", "manhattan"):
        asked = both[rows:] if metric == "cosine" else both[rows : rows + max(queries // 8, 20)]
        yield metric_job(f"TF-IDF {metric}", both[:rows], asked, metric=metric)


def haversine_job(rows: int, queries: int) -> Job:
    X, Q = (side * 0.1 for side in drawn(rows, queries, 2))
    return metric_job("haversine", X, Q, {"pykdtree": lambda: tree_on_sphere(X, Q)})


def cosine_job(rows: int, queries: int, columns: int) -> Job:
    X, Q = drawn(rows, queries, columns)
    return metric_job("cosine", X, Q, {"faiss": lambda: faiss_cosine(X, Q)})


def graph_job(rows: int) -> Job:
    X = drawn(rows, 0, 10)[0]
    return swap_job(
        f"graph of nearest rows: {rows:,} x 10",
        rows,
        "KNeighborsTransformer",
        lambda model: model.fit_transform(X).data,
        n_neighbors=K,
    )


def jobs() -> Iterator[Job]:
    yield cosine_job(40_000, 4_000, 200)
    yield impute_job(6_000, 14)
    yield impute_job(3_000, 200)
    yield haversine_job(200_000, 50_000)
    yield from text_jobs(20_000, 2_000)
    yield from radius_jobs(200_000, 30_000, 3)
    yield from radius_jobs(40_000, 4_000, 24)
    yield from response_jobs(40_000, 10_000, 1_000)
    yield graph_job(30_000)
    yield from metric_jobs(20_000, 1_000)
    for job in small_jobs():
        job.name = f"small, {job.name}"
        yield job


def small_jobs() -> Iterator[Job]:
    """At this size the cost of a call counts for more than the search."""
    X, y = drawn(150, 0, 4)[0], np.arange(150) % 3
    yield swap_job(
        "five-fold cross-validation: 150 x 4",
        len(X),
        "KNeighborsClassifier",
        lambda model: cross_val_score(model, X, y),
        check=assert_close,
    )
    yield metric_job("cosine", *drawn(100, 20, 20))
    yield metric_job("haversine", *(side * 0.1 for side in drawn(100, 20, 2)))
    yield impute_job(100, 14)
    yield from text_jobs(100, 20)
    yield from radius_jobs(100, 20, 3)
    yield from response_jobs(100, 20, 10)
    yield graph_job(100)
    yield from metric_jobs(100, 20)
