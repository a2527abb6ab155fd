"""The matrix F for which Mahalanobis's distance is the length of (x - y) F."""

from typing import Any

import numpy as np

from nearkin._runtime.arrays import Floats
from nearkin._runtime.blas import one_blas_thread
from nearkin.errors import NearkinError

# An eigenvalue under this share of the largest is rounding, as when one column repeats another.
_NEGLIGIBLE = 1e-13


def factor_of_rows(rows: Floats) -> Floats:
    """From the rows' covariance. Directions in which they do not vary add no distance."""
    centered = rows - rows[0]
    unit = np.maximum(centered.max(axis=0), -centered.min(axis=0))
    unit[unit == 0] = np.inf
    centered /= unit
    centered -= centered.mean(axis=0)
    with one_blas_thread():
        covariance = centered.T @ centered / max(len(rows) - 1, 1)
    factor = factor_of_matrix(covariance, is_inverse=False)
    assert factor is not None
    return factor / unit[:, None]


def factor_of_matrix(matrix: Floats, is_inverse: bool) -> Floats | None:
    """From a covariance or its inverse; None if it would make some squared distances negative."""
    spread = np.sqrt(np.abs(matrix.diagonal()))
    spread[spread == 0] = 1.0
    with one_blas_thread():
        values, vectors = np.linalg.eigh((matrix + matrix.T) / 2 / spread / spread[:, None])
    least = _NEGLIGIBLE * len(values) ** 0.5 * np.abs(values).max()
    if values[0] < -least:
        return None
    if is_inverse:
        return np.ascontiguousarray(vectors * np.sqrt(np.maximum(values, 0.0)) * spread[:, None])
    return np.ascontiguousarray(
        vectors / np.sqrt(np.where(values > least, values, np.inf)) / spread[:, None]
    )


def check_square(matrix: Any, name: str, columns: int) -> Floats:
    square = np.atleast_2d(np.array(matrix, np.float64))
    if square.shape != (columns, columns) or not np.isfinite(square).all():
        raise NearkinError(
            f"metric_params[{name!r}] must be a {columns} by {columns} matrix of finite numbers; "
            f"got shape {square.shape}."
        )
    return square
