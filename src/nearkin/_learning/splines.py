"""Sums of piecewise-linear functions of one or two columns: the form of all that is learned."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from nearkin._kernels.curves import locate_rows
from nearkin._kernels.learning import Design, multiply, multiply_transposed
from nearkin._learning.examples import root_mean_square
from nearkin._runtime.arrays import Floats, Ints
from nearkin._runtime.threads import run_rows


def require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(f"in what was learned, {problem}")


@dataclass(frozen=True, eq=False)
class Ruler:
    """Places a column's values among slots: one for each knot, and a last one for blanks."""

    column: int
    knots: Floats
    blank: float  # where a blank is placed
    # For a category: the number that stands for each level, and last for an unseen one.
    level_values: Floats = field(default_factory=lambda: np.empty(0))

    @property
    def slots(self) -> int:
        return len(self.knots) + 1

    @cached_property
    def _writable(self) -> tuple[Floats, Floats]:
        """A loaded model's arrays are read-only, for which the kernel would be compiled again."""
        return np.array(self.knots, np.float64), np.array(self.level_values, np.float64)

    def check(self, levels: Ints) -> None:
        require(0 <= self.column < len(levels), "a curve names a column that does not exist")
        knots, count = self.knots, levels[self.column]
        require(
            knots.ndim == 1 and len(knots) and np.isfinite(knots).all(), "a knot is not a number"
        )
        require(
            (knots[1:] > knots[:-1]).all() and 0 <= self.blank <= len(knots),
            "knots are out of order",
        )
        shapes = [(0,), (count + 1,)] if count else [(0,)]
        require(self.level_values.shape in shapes, "a curve does not match its column's levels")

    def place(self, codes: Floats) -> Design:
        slot, value = np.empty((len(codes), 2), np.uint32), np.empty((len(codes), 2))
        codes, given = np.require(codes, np.float64, ["C", "W"]), self._writable
        locate_rows(codes, int(self.column), given[0], float(self.blank), given[1], slot, value)
        return Design(slot, value)

    def occupancy(self, codes: Floats) -> Floats:
        """The fraction of the rows in each slot."""
        slot, value = self.place(codes)
        return np.bincount(slot.ravel(), value.ravel(), self.slots) / len(codes)


# No ruler is a constant, one is a curve, and two are a surface.
Term = tuple[Ruler, ...]


def count_slots(term: Term) -> int:
    return math.prod(ruler.slots for ruler in term)


def lay_out(terms: Sequence[Term], codes: Floats) -> Design:
    """The rows' shares in the slots of all terms, numbered one term after another."""
    placed = {ruler: ruler.place(codes) for ruler in set().union(*terms)}
    shape = sum(2 ** len(term) for term in terms), len(codes)
    slots, values = np.empty(shape, np.uint32), np.empty(shape)
    entry = offset = 0
    for term in terms:
        corners: list[tuple] = [(0, 1.0)]
        for ruler in term:
            slot, value = placed[ruler]
            corners = [
                (at * ruler.slots + slot[:, side], share * value[:, side])
                for at, share in corners
                for side in (0, 1)
            ]
        for at, share in corners:
            slots[entry], values[entry] = at + offset, share
            entry += 1
        offset += count_slots(term)
    return Design(slots.T.copy(), values.T.copy())


def product(design: Design, table: Floats) -> Floats:
    out = np.zeros((len(design.slot), table.shape[1]))
    multiply(design, np.ascontiguousarray(table), out)
    return out


def transposed_product(design: Design, rows: Floats, slots: int) -> Floats:
    out = np.zeros((rows.shape[1], slots))
    multiply_transposed(design, np.ascontiguousarray(rows), out)
    return out.T


@dataclass(frozen=True, eq=False)
class Spline:
    """`table` has a row for each slot of each term, and a column for each output."""

    terms: tuple[Term, ...]
    table: Floats

    def check(self, levels: Ints) -> None:
        """Raise ValueError unless every slot that a row can reach is in the table."""
        for term in self.terms:
            require(len(term) <= 2, "a term has more than two columns")
            for ruler in term:
                ruler.check(levels)
        slots = sum(map(count_slots, self.terms))
        require(
            self.table.ndim == 2 and len(self.table) == slots > 0, "a table has the wrong shape"
        )
        with np.errstate(over="ignore"):
            require(np.isfinite(4 * np.abs(self.table).sum()), "a table is not finite")

    def __call__(self, codes: Floats, threads: int = 1) -> Floats:
        out = np.zeros((len(codes), self.table.shape[1]))

        def evaluate(start: int, stop: int) -> None:
            multiply(lay_out(self.terms, codes[start:stop]), self.table, out[start:stop])

        run_rows(evaluate, len(codes), 4 * len(self.terms), threads)
        return out

    def pieces(self) -> list["Spline"]:
        """A spline for each term; they add up to this one."""
        tables = np.split(self.table, np.cumsum([count_slots(term) for term in self.terms]))
        return [Spline((term,), table) for term, table in zip(self.terms, tables, strict=False)]


def choose_knots(values: Floats, count: int) -> Floats:
    """At most `count` of the values, at quantiles that are a little denser in the tails."""
    ordered = np.sort(values[~np.isnan(values)])
    distinct = np.unique(ordered)
    if len(distinct) <= count:
        return distinct if len(distinct) else np.zeros(1)
    even = np.linspace(0, 1, count)
    quantiles = 0.7 * even + 0.15 * (1 - np.cos(np.pi * even))
    knots = np.unique(ordered[np.rint(quantiles * (len(ordered) - 1)).astype(int)])
    if len(knots) < 0.6 * count:  # one value, such as 0, fills most of the quantiles
        spare = np.linspace(0, len(distinct) - 1, count - len(knots))
        knots = np.union1d(knots, distinct[np.rint(spare).astype(int)])
    return knots


def soft_scores(knots: Floats, occupancy: Floats, reach: float) -> Floats:
    """The knots' standard scores, growing only logarithmically beyond about `reach`."""
    centered = knots - np.average(knots, weights=occupancy)
    return reach * np.arcsinh(centered / root_mean_square(centered, occupancy) / reach)
