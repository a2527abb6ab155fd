"""Compiling ahead of need, by running each feature on a small example."""

import math
import os
import subprocess
import sys
import warnings
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

import nearkin
from nearkin._kernels.neighborhoods import Neighborhoods
from nearkin._learning.space import Space
from nearkin._learning.splines import Ruler, Spline
from nearkin._predictor import ScaledSpace
from nearkin._rule import Responses, Rule, find_totals, nearest_k
from nearkin._rule.weighing import weigh_batch
from nearkin._runtime.arrays import Floats
from nearkin._runtime.threads import count_threads
from nearkin._search import Batch, Index, Metric, Reach
from nearkin._search.job import rank_lists
from nearkin._search.planner import ENGINES
from nearkin._search.points import NO_GROUPS
from nearkin.errors import NearkinError

_OTHER_METRICS = (
    "cosine",
    "correlation",
    "sqeuclidean",
    "mahalanobis",
    "hamming",
    "jaccard",
    "canberra",
    "braycurtis",
)


def start_compiling_rule() -> subprocess.Popen[bytes] | None:
    """Have a spare core compile the last steps of a prediction, while this process does the first."""
    if count_threads(None) == 1 or not sys.executable:
        return None
    command = [sys.executable, "-P", "-c", f"import {__name__}; {__name__}.compile_rule()"]
    return subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )


def compile_rule() -> None:
    """Last step first, so that the two processes meet rather than repeat each other."""
    from nearkin._kernels.confirm import confirm_for

    start, rule = np.zeros(1, np.int64), Rule(1)
    lists = Neighborhoods(start, start + 1, np.zeros(1, np.int32), np.zeros(1))
    responses = Responses(NO_GROUPS, np.zeros((1, 1)))
    weighed, _ = weigh_batch(Batch(start, lists), NO_GROUPS, responses, rule, rule.weighting(1))
    rank_lists(lists, NO_GROUPS, Reach(1, 0.0))
    metric, row = Metric(), np.zeros((1, 1))
    confirm_for(metric.norm, True)(metric.terms(1), row, row, lists)
    # Only a tied vote needs the first of these, and only unscaled columns the second.
    weighed.nearest_by_class()
    confirm_for(metric.norm, False)(metric.terms(1), row, row, lists)


def warm_up() -> Path:
    """Returns the folder that holds the compiled code."""
    from nearkin._runtime.cache import cache_folders

    rows = np.random.default_rng(0).integers(0, 4, (300, 64)).astype(np.float64)
    with warnings.catch_warnings(action="ignore"):
        _run_engines(rows)
        _run_arrays(rows)
        _run_tables(rows)
        _run_estimators(rows)
    folders = cache_folders()
    for folder in folders:
        if os.access(folder, os.W_OK) or any(folder.glob("*.kernel")):
            return folder
    raise NearkinError(
        f"Cannot write to {folders[-1]}. Set NUMBA_CACHE_DIR to a folder that can be written."
    )


def _run_engines(rows: Floats) -> None:
    halves, every_fifth = np.full(rows.shape[1], 0.5), np.arange(rows.shape[1]) % 5 == 1
    metrics = [Metric(skips_blanks=True), Metric(on_sphere=True)]
    for power in (2.0, 1.0, math.inf, 3.0):
        metrics += [Metric(power), Metric(power, halves), Metric(power, halves, every_fifth)]
        metrics += [ScaledSpace(power, halves, every_fifth).allowing_blanks(rows).metric]
    curve = Spline(((Ruler(0, np.arange(2.0), 0.0),),), np.eye(3))
    for power, category in product((2.0, 1.0), ([], [1])):
        metrics += [Space(power, curve, np.array(category, int), np.ones(len(category))).metric]
    many = np.random.default_rng(0).integers(0, 4, (20_000, rows.shape[1])).astype(np.float64)
    many[:, 0] = np.linspace(0, 1, len(many))
    for metric in metrics:
        some = rows[:, :2].copy() if metric.on_sphere else rows
        for engine in ENGINES:
            index = Index(some, metric, engine=engine)
            find_totals(index, metric.place(some), Responses(index.groups, rows[:, :1]), Rule(3))
        if metric.placing is not None:
            # Only a later, short search of many rows places its candidates again.
            index = Index(many, metric, engine="tree")
            for _ in range(2):
                nearest_k(index, metric.place(many[:1]), 3)


def _run_arrays(rows: Floats) -> None:
    """An estimator keeps float32 as it is, and makes a small search in one call."""
    for power, dtype in product((2.0, 1.0, math.inf), (np.float64, np.float32)):
        given = rows.astype(dtype)
        nearkin.NearestNeighbors(p=power).fit(given).kneighbors(given[:1])
        tall = np.random.default_rng(0).random((30_000, 2)).astype(dtype)
        for queries in (tall[:40], tall[:2000]):  # threads share the rows; a tree is built
            nearkin.NearestNeighbors(p=power, n_jobs=2).fit(tall).kneighbors(queries, 1)
        for engine in ENGINES:
            nearest_k(Index(given, Metric(power), engine=engine), given, 3)
    nearkin.KNeighborsRegressor().fit(given, rows[:, 0]).predict(given)


def _run_tables(rows: Floats) -> None:
    table = {
        "a": rows[:, 0],
        "b": rows[:, 1],
        "number": rows[:, :3].sum(axis=1) / 7,
        "label": rows[:, 2:4].sum(axis=1) > 2,
    }
    for k in (None, 2):
        nearkin.fit(table, "number", k=k).predict_quantiles(table, [0.5])
        nearkin.fit(table, "label", k=k, weights="uniform", ties="first").predict(table)


def _run_estimators(rows: Floats) -> None:
    from scipy import sparse

    cases: list[tuple[str, Any]] = [(metric, rows) for metric in _OTHER_METRICS]
    cases += [(metric, sparse.csr_array(rows)) for metric in ("cosine", "euclidean", "manhattan")]
    cases += [
        ("haversine", rows[:, :2] / 4),
        ("precomputed", rows @ rows.T),
        ("euclidean", rows[:, :2]),
    ]
    for metric, data in cases:
        fitted = nearkin.NearestNeighbors(metric=metric).fit(data)
        fitted.kneighbors(data)
        fitted.radius_neighbors(data)
    nearkin.KNNImputer().fit_transform(np.where(rows[:, :4] == 0, np.nan, rows[:, 4:8]))
