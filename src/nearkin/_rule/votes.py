"""Class probabilities -> the winning class."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nearkin._kernels.leaders import level_leaders
from nearkin._runtime.arrays import Array, Bools, Floats, Ints
from nearkin._runtime.hashing import scramble, value_bits
from nearkin.errors import TieError
from nearkin.settings import TIE_TOLERANCE, VOTE_TIES, check_choice


@dataclass(frozen=True, eq=False)
class Vote:
    """Classes lie along the last axis of every array, and queries along the first."""

    classes: Array
    frequency: Floats  # of each class in training
    vote_ties: str = "first"
    tolerance: float = TIE_TOLERANCE
    cost: Floats | None = None  # row: true class; column: predicted
    is_ordinal: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("vote_ties", self.vote_ties, VOTE_TIES)

    def level(self, probabilities: Floats) -> Floats:
        """Make classes that tie for the lead exactly equal, so that rounding cannot pick one."""
        level = probabilities.copy()
        level_leaders(level.reshape(-1, level.shape[-1]), self.tolerance)
        return level

    def leaders(self, probabilities: Floats) -> Bools:
        """The classes that win or tie for the win."""
        if self.cost is not None:
            expected = sum(probabilities[..., [true]] * line for true, line in enumerate(self.cost))
            return _is_least(np.asarray(expected), self.tolerance)
        if self.is_ordinal:
            # A median has no more than half of the weight on either side.
            up_to = np.cumsum(probabilities, axis=-1)
            half, slack = up_to[..., -1:] / 2, up_to[..., -1:] * self.tolerance
            return (
                (up_to >= half - slack)
                & (up_to - probabilities <= half + slack)
                & (probabilities > 0)
            )
        return _is_least(-probabilities, self.tolerance)

    def winners(
        self,
        probabilities: Floats,
        nearest: Callable[[Ints], Floats],
        values: Callable[[Ints], Floats],
        position: Ints,
    ) -> Ints:
        """Each query's class.

        For the queries given them, `nearest` returns the distance of each class's nearest member,
        and `values` the queries' own values; they are called only on a tie.
        """
        if self.vote_ties == "first" and self.cost is None and not self.is_ordinal:
            return self.level(probabilities).argmax(axis=-1)
        leaders = self.leaders(probabilities)
        tied = np.nonzero(leaders.sum(axis=-1) > 1)
        if self.vote_ties != "first" and len(tied[0]):
            queries, back = np.unique(tied[0], return_inverse=True)
            if self.vote_ties == "error":
                raise RefusedVote(
                    int(position[queries[0]]), self.classes[leaders[tied][0]].tolist()
                )
            if self.vote_ties == "nearest":
                leaders[tied] = self._nearest_leaders(leaders[tied], nearest(queries)[back])
            else:
                draw = _hash_values(values(queries), self.seed)[back] % leaders[tied].sum(axis=1)
                leaders[tied] &= np.cumsum(leaders[tied], axis=1) > draw[:, None]
        return leaders.argmax(axis=-1)

    def _nearest_leaders(self, leaders: Bools, nearest: Floats) -> Bools:
        leaders = leaders & _is_least(np.where(leaders, nearest, np.inf), self.tolerance)
        return _is_least(np.where(leaders, -self.frequency, np.inf), self.tolerance)


class RefusedVote(TieError):
    def __init__(self, query: int, classes: list[object]) -> None:
        super().__init__(query, classes)
        self.query, self.classes = query, classes

    def __str__(self) -> str:
        return self.describe(f"Query {self.query}")

    def describe(self, query: str) -> str:
        return (
            f"{query}: the vote is tied between {' and '.join(map(repr, self.classes))}. "
            'Choose another k, or set vote_ties to "nearest", "first" or "random".'
        )


def _is_least(values: Floats, tolerance: float) -> Bools:
    least = values.min(axis=-1, keepdims=True)
    return values <= least * (1.0 + np.copysign(tolerance, least))


def _hash_values(values: Floats, seed: int) -> Ints:
    """A number that depends on the seed and on each row's values, but not on their order."""
    mixed = scramble(value_bits(values)).sum(axis=1, dtype=np.uint64)
    return (scramble(mixed ^ scramble(np.array([seed], np.uint64))) >> np.uint64(1)).astype(
        np.int64
    )
