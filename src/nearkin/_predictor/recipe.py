"""Everything that was named or chosen about how to predict, as plain data."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

from nearkin._rule import Rule
from nearkin._runtime.arrays import Floats
from nearkin._search import Metric


class Space(Protocol):
    """Turns coded rows into points."""

    @property
    def metric(self) -> Metric: ...

    def for_index(self, codes: Floats) -> tuple[Floats, Metric]:
        """What to give an `Index`: at best the codes themselves, and a metric that places them."""

    def points(self, codes: Floats, threads: int = 1, as_queries: bool = False) -> Floats:
        """C-contiguous and finite."""

    def split(self, queries: Floats, rows: Floats) -> Floats:
        """Each column's fraction of the distance, to the metric's power, from query to row."""


class Adjustment(Protocol):
    """Corrects responses for how their rows differ from the query."""

    def expected(self, codes: Floats, threads: int = 1) -> Floats: ...
    def adjusted(self, actual: Floats, theirs: Floats, queries: Floats) -> Floats: ...
    def of_members(
        self, responses: Floats, expected: Floats, weights: Floats, query: Floats
    ) -> Floats: ...


@dataclass(frozen=True, eq=False)
class Part:
    """One neighbourhood of a blend."""

    space: Space
    rule: Rule
    strength: float = 0.0  # how much of the adjustment is applied
    share: float = 1.0


@dataclass(frozen=True, eq=False)
class Recipe:
    """The estimate is `pull` times the training mean, plus the rest shared among the parts.

    The first part is the one that a person is shown as "the" neighbourhood.
    """

    parts: tuple[Part, ...]
    adjustment: Adjustment | None = None
    pull: float = 0.0

    @property
    def is_adjusted(self) -> bool:
        """Whether any part applies the adjustment, which may be kept only for its trend."""
        return any(part.strength for part in self.parts)

    @cached_property
    def searches(self) -> list[list[Part]]:
        """The parts, in lists that one search can serve."""
        alike: dict[tuple[Space, float, float], list[Part]] = {}
        for part in self.parts:
            search = part.space, part.rule.tie_tolerance, part.rule.radius
            alike.setdefault(search, []).append(part)
        return list(alike.values())

    def for_own_queries(self, rows: int) -> "Recipe":
        """See `Rule.for_own_queries`."""
        parts = (replace(part, rule=part.rule.for_own_queries(rows)) for part in self.parts)
        return replace(self, parts=tuple(parts))
