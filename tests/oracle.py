"""The rule written the slow, obvious way, and awkward data to try it on."""

import math
from statistics import NormalDist

import numpy as np


def distances(rows, query, power=2.0, weight=None, is_category=None, skips_blanks=False):
    gaps = np.abs(np.asarray(rows, float) - query)
    if is_category is not None:
        gaps[:, is_category] = gaps[:, is_category] > 0
    if weight is not None:
        gaps = gaps * weight
    shared = (gaps == gaps).sum(axis=1)
    gaps = np.nan_to_num(gaps)
    largest = gaps.max(axis=1)
    if power == math.inf:
        return largest
    # Dividing by a power of two is exact, and keeps the powers in range.
    unit = np.ldexp(1.0, np.frexp(largest)[1])
    total = ((gaps / unit[:, None]) ** power).sum(axis=1)
    if skips_blanks:
        total = np.where(shared > 0, total * gaps.shape[1] / np.maximum(shared, 1), np.inf)
    return total ** (1 / power) * unit


def is_tied(distance, kth, tolerance):
    with np.errstate(invalid="ignore"):
        return (distance == kth) | ((np.abs(distance - kth) <= tolerance * kth) & (kth < np.inf))


def shares(distance, k, ties="share", tolerance=1e-10):
    kth = np.sort(distance)[k - 1]
    tied = is_tied(distance, kth, tolerance)
    share = ((distance < kth) & ~tied).astype(float)
    places = k - int(share.sum())
    if ties == "first":
        share[np.flatnonzero(tied)[:places]] = 1
    else:
        share[tied] = 1 if ties == "all" else places / tied.sum()
    return share


def weights(distance, k, kernel="uniform", ties="share", tolerance=1e-10, columns=1):
    share = shares(distance, k, ties, tolerance)
    reached = shares(distance, k, "all", tolerance) > 0
    weight, near = np.zeros(len(distance)), distance[reached]
    if kernel in ("distance", "inverse_square"):
        exponent = 1 if kernel == "distance" else 2
        weight[reached] = near == 0 if near.min() == 0 else (near.min() / near) ** exponent
    elif kernel == "exponential":
        weight[reached] = np.exp(near.min() - near)
    elif kernel in ("rank", "optimal"):
        by_rank = _rank_weights(kernel, k, columns)
        ordered = np.sort(near)[:k]
        weight[reached] = [by_rank[is_tied(ordered, each, tolerance)].mean() for each in near]
    elif kernel == "uniform" or reached.all():
        weight[reached] = 1
    else:
        u = near / distance[~reached].min()
        steepness = abs(NormalDist().inv_cdf(1 / (2 * (k + 1))))
        weight[reached] = {
            "triangular": 1 - u,
            "epanechnikov": 1 - u**2,
            "biweight": (1 - u**2) ** 2,
            "triweight": (1 - u**2) ** 3,
            "cos": np.cos(np.pi * u / 2),
            "gaussian": np.exp(-((u * steepness) ** 2) / 2),
        }[kernel]
    return share * weight


def _rank_weights(kernel, k, columns):
    rank = np.arange(1.0, k + 1)
    if kernel == "rank":
        return k + 1 - rank
    rise = rank ** (1 + 2 / columns) - (rank - 1) ** (1 + 2 / columns)
    return (1 + columns / 2 - columns / (2 * k ** (2 / columns)) * rise) / k


DATA = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "tie-heavy": lambda rng, shape: rng.integers(0, 3, shape).astype(float),
    "duplicated": lambda rng, shape: rng.normal(size=(25, shape[1]))[rng.integers(0, 25, shape[0])],
    "decimal-grid": lambda rng, shape: rng.integers(0, 12, shape) / 10,
    "large-offset": lambda rng, shape: 1.7e9 + rng.integers(0, 50, shape),
    "far-apart": lambda rng, shape: (
        rng.normal(size=shape) + 1e9 * rng.integers(0, 2, (shape[0], 1))
    ),
    "heavy-tailed": lambda rng, shape: rng.standard_cauchy(shape) ** 3,
    "outliers": lambda rng, shape: (
        rng.normal(size=shape) * np.where(rng.random((shape[0], 1)) < 0.005, 1e8, 1)
    ),
    "skewed-columns": lambda rng, shape: (
        rng.normal(size=shape) * 30.0 ** np.arange(shape[1]).clip(0, 4)
    ),
    "smooth": lambda rng, shape: rng.integers(-2, 3, shape).cumsum(axis=1) / 10,
    "huge": lambda rng, shape: rng.normal(size=shape) * 1e200,
    "tiny": lambda rng, shape: rng.normal(size=shape) * 1e-200,
    "every-magnitude": lambda rng, shape: (
        rng.normal(size=shape) * 10.0 ** rng.integers(-250, 250, (shape[0], 1))
    ),
}


def draw(kind, seed, rows, queries, columns):
    """Training rows, and queries of which a few are training rows."""
    both = DATA[kind](np.random.default_rng(seed), (rows + queries, columns))
    both[rows : rows + min(3, queries)] = both[0]
    return both[:rows], both[rows:]
