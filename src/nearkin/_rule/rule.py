"""The settings that decide who is in a neighbourhood and how much each member counts."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nearkin._kernels.rank import Reach
from nearkin._kernels.weights import GAUSSIAN, GIVEN, TRIANGULAR, Weighting
from nearkin._runtime.arrays import Floats, Ints
from nearkin.settings import TIE_TOLERANCE, TIES, WEIGHTS, check_choice, check_k, check_number

_NOT_GIVEN = np.empty((0, 0))


@dataclass(frozen=True)
class Rule:
    """For a radius rule, give a k above the number of rows."""

    k: int
    weights: str | Callable[[Floats], Floats] = "uniform"
    ties: str = "share"
    tie_tolerance: float = TIE_TOLERANCE
    radius: float = math.inf
    bandwidth: float = 1.0  # the distance over which exponential weights fall by a factor of e

    def __post_init__(self) -> None:
        check_k(self.k)
        if not callable(self.weights):
            check_choice("weights", self.weights, WEIGHTS)
        check_choice("ties", self.ties, TIES)
        check_number("tie_tolerance", self.tie_tolerance, 0.0, 0.1)
        check_number("bandwidth", self.bandwidth, 0.0, math.inf, inclusive=False)

    @cached_property
    def kernel(self) -> int:
        return GIVEN if callable(self.weights) else WEIGHTS.index(self.weights)

    def for_own_queries(self, rows: int) -> "Rule":
        """For queries that the caller did not ask, among so many rows: no tie is refused."""
        return replace(self, k=min(self.k, rows), ties=self.ties.replace("error", "share"))

    def reach(self, leaves_one_out: bool = False) -> Reach:
        needs_bandwidth = TRIANGULAR <= self.kernel <= GAUSSIAN
        return Reach(
            int(self.k) + leaves_one_out + needs_bandwidth,
            float(self.tie_tolerance),
            float(self.radius),
        )

    def weighting(self, columns: int, every_k: Ints | None = None) -> Weighting:
        k = np.array([self.k] if every_k is None else every_k, np.int64)
        steepness = np.zeros(len(k))
        if self.kernel == GAUSSIAN:
            from statistics import NormalDist

            steepness[:] = [-NormalDist().inv_cdf(0.5 / (each + 1)) for each in k.tolist()]
        return Weighting(
            self.kernel,
            TIES.index(self.ties),
            float(self.tie_tolerance),
            k,
            steepness,
            float(self.bandwidth),
            columns,
            _NOT_GIVEN,
        )
