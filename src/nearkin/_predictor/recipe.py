"""Everything that was named or chosen about how to predict, as plain data."""

from dataclasses import dataclass, replace
from typing import Protocol

from nearkin._rule import Rule
from nearkin._runtime.arrays import Floats
from nearkin._search import Metric


class Space(Protocol):
    """Turns coded rows into points."""

    @property
    def metric(self) -> Metric: ...

    def points(self, codes: Floats, threads: int = 1) -> Floats:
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

    def for_own_queries(self, rows: int) -> "Recipe":
        """See `Rule.for_own_queries`."""
        parts = (replace(part, rule=part.rule.for_own_queries(rows)) for part in self.parts)
        return replace(self, parts=tuple(parts))
