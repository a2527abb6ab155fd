"""The loss at every k, as a result."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nearkin._runtime.arrays import Floats, Ints
from nearkin._tuning.losses import in_units
from nearkin.errors import NearkinError
from nearkin.settings import LOSS_TITLES


@dataclass(frozen=True, eq=False, repr=False)
class Curve:
    """The held-out loss at each k, for the best of the kernels that were tried.

    `loss` and `standard_error` lie beside `k`; `losses` has a line for each of `kernels`.
    `baseline` is the loss of predicting the training mean, or class shares, for every row.
    Losses are those of the target divided by `unit`, which is 1 unless it is beyond 1e50 or 1e-50.
    """

    k: Ints
    kernels: tuple[str, ...]
    losses: Floats
    standard_errors: Floats
    baseline: float
    loss_name: str
    validation: str
    rows_scored: int
    notices: tuple[str, ...] = ()  # what was skipped or left out in reading a table
    unit: float = 1.0

    @property
    def loss_title(self) -> str:
        return LOSS_TITLES[self.loss_name] + in_units(self.unit)

    @property
    def _best(self) -> tuple[int, int]:
        # Losses that differ only by rounding tie; the first kernel and the smallest k then win.
        losses = np.nan_to_num(self.losses, nan=np.inf, posinf=np.inf)
        kernel, step = np.argwhere(losses <= losses.min() + 1e-10 * abs(losses.min()))[0]
        return int(kernel), int(step)

    @property
    def weights(self) -> str:
        """The kernel with the least loss."""
        return self.kernels[self._best[0]]

    @property
    def loss(self) -> Floats:
        return self.losses[self._best[0]]

    @property
    def standard_error(self) -> Floats:
        """Of the mean loss over rows."""
        return self.standard_errors[self._best[0]]

    @property
    def best_k(self) -> int:
        return int(self.k[self._best[1]])

    @property
    def best_loss(self) -> float:
        return float(self.losses[self._best])

    @property
    def one_standard_error_k(self) -> int:
        """The largest k, and so the smoothest fit, whose loss is within one standard error of the best."""
        is_close = self.loss <= self.best_loss + self.standard_errors[self._best]
        return int(self.k[is_close].max(initial=self.best_k))

    def check_finite(self) -> None:
        if not np.isfinite(self.best_loss):
            raise NearkinError(
                f"The {self.loss_title} is too large for a number to hold. "
                "Give the target in larger units."
            )

    def plot(self, ax: Any = None) -> Any:
        """Draw the loss against k; returns matplotlib's axes."""
        from nearkin._render.plots import plot_curve

        self.check_finite()
        return plot_curve(self, ax)

    def to_dict(self) -> dict[str, Any]:
        names = (
            "best_k",
            "best_loss",
            "one_standard_error_k",
            "weights",
            "baseline",
            "loss_name",
            "unit",
            "validation",
            "rows_scored",
        )
        arrays = {name: getattr(self, name).tolist() for name in ("k", "loss", "standard_error")}
        return {name: getattr(self, name) for name in names} | arrays

    def __repr__(self) -> str:
        return (
            f"Best k = {self.best_k}, with {self.weights} weights, "
            f"of {len(self.k)} values from {self.k[0]} to {self.k[-1]}.\n"
            f"{self.loss_title.capitalize()} {self.best_loss:.6g} "
            f"(standard error {self.standard_errors[self._best]:.2g}); "
            f"a constant gives {self.baseline:.6g}.\n"
            f"The largest k within one standard error is {self.one_standard_error_k}.\n"
            f"Scored on {self.rows_scored:,} rows, by {self.validation}."
        )
