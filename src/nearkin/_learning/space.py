"""A learned distance: where rows are placed, and what each column adds to a distance there."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nearkin._kernels.curves import AXES_TOGETHER, MOST_AXES, MOST_KNOTS, Curves
from nearkin._learning.splines import Spline, require
from nearkin._runtime.arrays import Floats, Ints
from nearkin._runtime.jit import can_interpret
from nearkin._search import Metric


@dataclass(frozen=True, eq=False)
class Space:
    """The axes are the outputs of `placement`, then `categories`, whose levels match or differ."""

    power: float
    placement: Spline
    categories: Ints
    category_weights: Floats

    @cached_property
    def metric(self) -> Metric:
        axes = self.placement.table.shape[1]
        weight = np.concatenate([np.ones(axes), self.category_weights])
        return Metric(self.power, weight, np.arange(len(weight)) >= axes, placing=self._curves())

    def _curves(self) -> Curves:
        pieces, axes = self.placement.pieces(), self.placement.table.shape[1]
        rulers = [ruler for (ruler,) in self.placement.terms]
        knots, moved = np.full((len(rulers), MOST_KNOTS), np.inf), np.zeros((len(rulers), 2), int)
        table = np.zeros((len(rulers), MOST_KNOTS + 1, axes + -axes % AXES_TOGETHER))
        for curve, (ruler, piece) in enumerate(zip(rulers, pieces, strict=True)):
            knots[curve, : len(ruler.knots)] = ruler.knots
            table[curve, : ruler.slots, :axes] = piece.table
            if len(vectors := np.flatnonzero(piece.table.any(axis=0)) // AXES_TOGETHER):
                moved[curve] = vectors[0] * AXES_TOGETHER, (vectors[-1] + 1) * AXES_TOGETHER
        return Curves(
            np.array([ruler.column for ruler in rulers]),
            knots,
            np.array([len(ruler.knots) - 1 for ruler in rulers]),
            np.array([ruler.blank for ruler in rulers], np.float64),
            np.cumsum([0, *(len(ruler.level_values) for ruler in rulers)]),
            np.concatenate([ruler.level_values for ruler in rulers]),
            table,
            moved,
            axes,
            np.array(self.categories, np.int64),
        )

    def for_index(self, codes: Floats) -> tuple[Floats, Metric]:
        if can_interpret(codes):
            return self.points(codes), replace(self.metric, placing=None)
        return codes, self.metric

    def check(self, levels: Ints, outputs: int) -> None:
        """Raise ValueError unless this is safe to use; it may have come from a file."""
        self.placement.check(levels)
        require(self.power in (1.0, 2.0), "a distance is neither Manhattan nor Euclidean")
        terms, weights = self.placement.terms, self.category_weights
        require(all(len(term) == 1 for term in terms), "a distance has a term of several columns")
        require(
            all(len(term[0].knots) <= MOST_KNOTS for term in terms), "a curve has too many knots"
        )
        require(
            0 < self.placement.table.shape[1] <= MOST_AXES, "a distance has too few or many axes"
        )
        is_category = np.isin(self.categories, np.flatnonzero(levels))
        require(is_category.ndim == 1 and is_category.all(), "a category does not exist")
        is_usable = np.isfinite(weights) & (weights >= 0)
        require(
            is_usable.shape == is_category.shape and is_usable.all(), "a category has no weight"
        )

    def points(self, codes: Floats, threads: int = 1, as_queries: bool = False) -> Floats:
        if can_interpret(codes):  # the curves would load Numba
            return np.hstack([self.placement(codes), codes[:, self.categories]])
        return self.metric.place(codes, threads)

    def split(self, queries: Floats, rows: Floats) -> Floats:
        """Each column's fraction of the distance (Euclidean: of its square) from query to row.

        Columns that move the same axis share it in proportion to their squared movements.
        """
        moves = [(p.terms[0][0].column, p(rows) - p(queries)) for p in self.placement.pieces()]
        gaps = np.abs(sum(move for _, move in moves)) ** self.power
        squares = sum(move**2 for _, move in moves)
        gaps /= np.where(squares > 0, squares, 1.0)
        terms = np.zeros(rows.shape)
        for column, move in moves:
            terms[:, column] += (move**2 * gaps).sum(axis=1)
        differs = rows[:, self.categories] != queries[:, self.categories]
        terms[:, self.categories] += differs * self.category_weights**self.power
        totals = terms.sum(axis=1, keepdims=True)
        return terms / np.where(totals > 0, totals, 1.0)
