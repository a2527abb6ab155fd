"""Conformal intervals and sets, from how held-out estimates turned out."""

import math
from dataclasses import dataclass

import numpy as np

from nearkin._predictor import Estimates
from nearkin._runtime.arrays import Bools, Floats, Ints
from nearkin.errors import NearkinError
from nearkin.settings import check_number

# A few shapes only, since the narrowest is picked on the very rows that calibrate it.
_FLOORS = (0.03, 0.3, 1.0, 3.0)
_LOWER_TAIL_SHARES = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0)
_ROWS_FOR_UNEVEN_TAILS = 200


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Estimates for some training rows, made without those rows' responses."""

    rows: Ints
    mean: Floats  # (rows, outputs)
    spread: Floats | None  # for numbers: how much the neighbours disagreed
    validation: str  # how the rows were held out


@dataclass(frozen=True)
class IntervalShape:
    """The interval is the estimate plus (`low`, `high`) times hypot(spread, `floor`)."""

    floor: float
    low: float
    high: float

    def around(self, estimates: Estimates) -> Floats:
        assert estimates.spread is not None
        return estimates.mean[:, :1] + np.hypot(estimates.spread, self.floor)[:, None] * [
            self.low,
            self.high,
        ]


def calibrate_interval(held_out: HeldOut, truth: Floats, coverage: float) -> IntervalShape:
    """The narrowest shape that holds the estimate and `coverage` of the held-out `truth`."""
    assert held_out.spread is not None
    covered, errors = _rows_to_cover(len(truth), coverage), truth - held_out.mean[:, 0]
    # With one neighbour, or none that disagree, the errors themselves give the unit.
    typical = float(held_out.spread.mean() or np.abs(errors).mean() or 1.0)
    shapes = []
    for floor in _FLOORS:
        scale = np.hypot(held_out.spread, floor * typical)
        for low, high in _windows(np.sort(errors / scale), covered):
            shapes.append(((high - low) * scale.mean(), IntervalShape(floor * typical, low, high)))
    narrowest = min(width for width, _ in shapes)
    if math.isnan(narrowest):
        raise NearkinError("The responses are too large for an interval. Use a larger unit.")
    return next(shape for width, shape in shapes if width <= narrowest * (1 + 1e-9))


def _windows(scores: Floats, covered: int) -> list[tuple[float, float]]:
    # A hair wider, so that rounding does not drop a whole run of equal scores.
    half = float(np.sort(np.abs(scores))[covered - 1]) * (1 + 1e-12)
    windows, spare = [(-half, half)], len(scores) - 1 - covered
    for share in _LOWER_TAIL_SHARES if spare >= 0 and len(scores) >= _ROWS_FOR_UNEVEN_TAILS else ():
        low, high = scores[[round(share * spare), round(share * spare) + covered]] * (1 + 1e-12)
        windows.append((min(float(low), 0.0), max(float(high), 0.0)))
    # Where nearly all errors have one sign, as with rare claims, the interval ends at the estimate.
    below, above = np.searchsorted(scores, 0.0, "right"), np.searchsorted(scores, 0.0, "left")
    if below > covered:
        windows.append((float(scores[below - covered - 1]) * (1 + 1e-12), 0.0))
    if len(scores) - above > covered:
        windows.append((0.0, float(scores[above + covered]) * (1 + 1e-12)))
    return windows


def calibrate_set(held_out: HeldOut, labels: Ints, coverage: float) -> float:
    """The least probability that a class needs to be in a set."""
    of_truth = _set_scores(held_out.mean)[np.arange(len(labels)), labels]
    return float(np.sort(of_truth)[-_rows_to_cover(len(labels), coverage)]) * (1 - 1e-10)


def sets_above(probabilities: Floats, threshold: float) -> Bools:
    return _set_scores(probabilities) >= threshold


def _set_scores(probabilities: Floats) -> Floats:
    """The likeliest class always belongs, so that no set is empty."""
    return np.where(
        probabilities >= probabilities.max(axis=1, keepdims=True) * (1 - 1e-10), 1.0, probabilities
    )


def _rows_to_cover(rows: int, coverage: float) -> int:
    check_number("coverage", coverage, 0.0, 1.0, inclusive=False)
    covered = math.ceil((rows + 1) * coverage - 1e-9)
    if covered > rows:
        raise NearkinError(
            f"Coverage of {coverage:g} needs at least {math.ceil(coverage / (1 - coverage) - 1e-9):,} "
            f"held-out training rows to calibrate on, and there are {rows:,}. "
            "Ask for less coverage, or add rows."
        )
    return max(covered, 1)
