"""Each peer's fit and search, with its best settings, returning the distances."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from nearkin._runtime.arrays import Array

CORES = os.cpu_count() or 1


def scikit_learn(rows: Array, queries: Array, k: int, p: int) -> Any:
    from sklearn.neighbors import NearestNeighbors

    return NearestNeighbors(n_neighbors=k, p=p, n_jobs=-1).fit(rows).kneighbors(queries)[0]


def intelex(rows: Array, queries: Array, k: int, p: int) -> Any:
    from sklearnex.neighbors import NearestNeighbors

    return NearestNeighbors(n_neighbors=k, p=p, n_jobs=-1).fit(rows).kneighbors(queries)[0]


def faiss_flat(rows: Array, queries: Array, k: int, p: int) -> Any:
    import faiss

    index = faiss.IndexFlat(rows.shape[1], faiss.METRIC_L2 if p == 2 else faiss.METRIC_L1)
    index.add(rows.astype(np.float32, copy=False))
    found = index.search(queries.astype(np.float32, copy=False), k)[0]
    return np.sqrt(found) if p == 2 else found


def scipy_tree(rows: Array, queries: Array, k: int, p: int) -> Any:
    from scipy.spatial import cKDTree

    return cKDTree(rows, balanced_tree=False).query(queries, k, p=p, workers=-1)[0]


def pykdtree(rows: Array, queries: Array, k: int, p: int) -> Any:
    from pykdtree.kdtree import KDTree

    return KDTree(rows).query(queries, k)[0]


def napf_tree(rows: Array, queries: Array, k: int, p: int) -> Any:
    import napf

    found = napf.KDT(rows, metric=p, nthread=CORES).knn_search(queries, k, nthread=CORES)[0]
    return np.sqrt(found) if p == 2 else found


def search_peers(rows: Array, queries: Array, k: int, p: int = 2) -> dict[str, Callable[[], Any]]:
    """Likeliest winners first. A peer is left out only where it would take minutes."""
    count, columns = rows.shape
    pairs = count * len(queries)
    trees = {"pykdtree": pykdtree, "napf": napf_tree, "scipy": scipy_tree}
    if p != 2 or columns > 127:
        del trees["pykdtree"]
    if columns > 12 and pairs * columns > 5e9:
        trees = {}
    scans = {"faiss": faiss_flat} if pairs < 1e10 else {}
    entrants = trees | scans if columns <= 8 else scans | trees
    entrants |= {"intelex": intelex, "scikit-learn": scikit_learn}
    return {name: partial(peer, rows, queries, k, p) for name, peer in entrants.items()}
