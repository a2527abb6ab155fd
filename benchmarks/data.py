"""Seeded synthetic rows, and the public sets where they are present."""

import numpy as np

from benchmarks.harness import DATA
from nearkin._runtime.arrays import Array

BLOBS = 40


def clusters(
    rng: np.random.Generator, rows: int, columns: int, decay: float = 0.0, apart: float = 2.0
) -> Array:
    """Forty Gaussian blobs with axis j scaled by j^-decay, each turned its own way.

    The blobs' centres are spread `apart` times as widely as a blob's own rows.
    """
    axes = np.arange(1, columns + 1) ** -decay
    blob, data = rng.integers(0, BLOBS, rows), rng.normal(size=(rows, columns)) * axes
    for number in range(BLOBS):
        turn = np.linalg.qr(rng.normal(size=(columns, columns)))[0]
        center = rng.normal(size=columns) * apart * np.sqrt(np.mean(axes**2))
        data[blob == number] = data[blob == number] @ turn + center
    return data


def with_outliers(rng: np.random.Generator, rows: int, columns: int) -> Array:
    data = clusters(rng, rows, columns)
    data[rng.integers(0, rows, 10)] *= 1e6
    return data


def on_a_surface(rng: np.random.Generator, rows: int, columns: int) -> Array:
    """Many columns, made from three."""
    return np.sin(rng.normal(size=(rows, 3)) @ rng.normal(size=(3, columns)) * 0.7)


DISTRIBUTIONS = {
    "clusters": clusters,
    "overlapping clusters": lambda rng, rows, columns: clusters(rng, rows, columns, 0.5, 0.7),
    "normal": lambda rng, rows, columns: rng.normal(size=(rows, columns)),
    "uniform": lambda rng, rows, columns: rng.random((rows, columns)),
    "skewed": lambda rng, rows, columns: (
        rng.lognormal(size=(rows, columns)) * rng.lognormal(size=columns)
    ),
    "heavy-tailed": lambda rng, rows, columns: rng.standard_t(2, (rows, columns)),
    "outliers": with_outliers,
    "whole numbers": lambda rng, rows, columns: rng.integers(0, 8, (rows, columns)).astype(float),
    "surface": on_a_surface,
}


def public(name: str) -> tuple[Array, Array] | None:
    """The training and test rows of a set of digits."""
    import pandas as pd

    if not (path := DATA / f"{name}.parquet").exists():
        print(f"Skipping {name}: {path} is not there.")
        return None
    table = pd.read_parquet(path)
    rows = table.drop(columns=["digit", "split", "fold"], errors="ignore").to_numpy(np.float64)
    is_training = (table["split"] == "train").to_numpy()
    return np.ascontiguousarray(rows[is_training]), np.ascontiguousarray(rows[~is_training])
