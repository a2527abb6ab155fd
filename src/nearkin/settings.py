"""The settings' allowed values, and their checks. Light enough for `--help` to import."""

import difflib
import math
import os
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from nearkin.errors import NearkinError

# The kernels use the positions in these two lists.
TIES = ("share", "all", "first", "error")
WEIGHTS = (
    "uniform", "distance", "inverse_square", "exponential",
    "triangular", "epanechnikov", "biweight", "triweight", "cos",
    "gaussian", "rank", "optimal",
)  # fmt: skip
VOTE_TIES = ("first", "nearest", "random", "error")
SCALES = ("standard", "range", "robust", "none")
TASKS = ("regression", "classification", "ordinal")
METRICS = ("euclidean", "manhattan", "chebyshev", "minkowski", "gower", "learned")
NUMBER_LOSSES = ("squared_error", "absolute_error", "poisson", "gamma")
CLASS_LOSSES = ("brier", "log_loss", "error_rate", "balanced_error", "cost")
LOSS_TITLES = {
    "squared_error": "mean squared error",
    "absolute_error": "mean absolute error",
    "poisson": "Poisson deviance",
    "gamma": "gamma deviance",
    "brier": "Brier score",
    "log_loss": "log loss",
    "error_rate": "error rate",
    "balanced_error": "balanced error",
    "cost": "mean cost",
}
TIE_TOLERANCE = 1e-10


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        close = difflib.get_close_matches(str(value), choices, 1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise NearkinError(f"{name} must be one of {', '.join(choices)}; got {value!r}.{hint}")


def check_k(k: Any, rows: float = math.inf, leaves_one_out: bool = False) -> None:
    if isinstance(k, bool) or not isinstance(k, (int, Integral)) or int(k) < 1:
        raise NearkinError(f"k (n_neighbors) must be a whole number, 1 or more; got {k!r}.")
    if int(k) > rows - leaves_one_out:
        rest = f", so {rows - 1} once one is left out" if leaves_one_out else ""
        count = "is only 1 training row" if rows == 1 else f"are only {rows} training rows"
        raise NearkinError(
            f"k (n_neighbors) is {k}, but there {count} (n_samples = {rows}){rest}. Choose a smaller k."
        )


def check_number(name: str, value: Any, low: float, high: float, inclusive: bool = True) -> None:
    is_number = isinstance(value, (float, int, Real)) and not isinstance(value, bool)
    if not (is_number and (low <= value <= high if inclusive else low < value < high)):
        bounds = f"from {low:g} to {high:g}" if inclusive else f"above {low:g} and below {high:g}"
        raise NearkinError(f"{name} must be a number {bounds}; got {value!r}.")


def check_power(metric: str | None, p: float | None) -> None:
    if p is not None and metric not in (None, "minkowski"):
        raise NearkinError(f"p is for the minkowski distance, not the {metric}. Leave one out.")


def check_path(path: Any) -> None:
    if not isinstance(path, str | os.PathLike):
        raise NearkinError(f"path must be the name of a file, not a {type(path).__name__}.")


def check_switch(name: str, value: Any) -> None:
    # NumPy's Boolean is not Python's, but has the same name.
    if type(value).__name__ not in ("bool", "bool_"):
        raise NearkinError(f"{name} must be True or False; got {value!r}.")
