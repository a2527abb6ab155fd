"""The shapes that a term of the trend may take, in families that are shrunk together."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from nearkin._learning.splines import Ruler, Term, choose_knots, soft_scores
from nearkin._runtime.arrays import Floats

# How many of a curve's smoothest waves count as bends; the rest are ripples.
_BENDS = 4


class Family(IntEnum):
    CONSTANT = 0
    SLOPE = 1
    BENDS = 2
    RIPPLES = 3
    TWIST = 4
    SURFACE = 5


class Block(NamedTuple):
    """A term and its shapes. Each matrix has a row per slot and a column per shape."""

    term: Term
    shapes: list[tuple[Family, Floats]]

    def matrix(self) -> Floats:
        return np.hstack([shapes for _, shapes in self.shapes])


CONSTANT = Block((), [(Family.CONSTANT, np.ones((1, 1)))])


def principal_shapes(shapes: Floats, occupancy: Floats) -> Floats:
    """Uncorrelated shapes of mean 0 that span the same, largest first, of total variance 1."""
    shapes = shapes - occupancy @ shapes
    variances, directions = np.linalg.eigh(shapes.T @ (occupancy[:, None] * shapes))
    kept = variances > 1e-9 * max(variances.max(initial=0.0), 1e-9)
    return shapes @ directions[:, kept][:, ::-1] / np.sqrt(variances[kept].sum())


def level_block(codes: Floats, column: int, levels: int, limit: int) -> Block:
    """An effect for each of the `limit` commonest levels; the others share one."""
    counts = np.bincount(codes[:, column].astype(np.intp), minlength=levels)
    common = np.argsort(-counts, kind="stable")[: min(limit, np.count_nonzero(counts))]
    values = np.full(levels + 1, np.nan)
    values[common] = knots = np.arange(len(common), dtype=np.float64)
    ruler = Ruler(column, knots, len(knots), values)
    occupancy = ruler.occupancy(codes)
    shapes = principal_shapes(np.eye(ruler.slots)[:, occupancy > 0], occupancy)
    shapes[occupancy == 0] = 0.0
    size = np.sqrt(1.5 * max(float(1 - occupancy @ occupancy), 0.0))
    return _block((ruler,), [(Family.SLOPE, size * shapes)])


def curve_block(codes: Floats, column: int, count: int, level_values: Floats) -> Block:
    """A straight line, a random walk around it, and an effect of being blank.

    A category is a curve too when `level_values` gives each level a number.
    """
    values = codes[:, column]
    knots = choose_knots(level_values[values.astype(int)] if len(level_values) else values, count)
    ruler = Ruler(column, knots, len(knots), level_values)
    occupancy = ruler.occupancy(codes)
    blank = np.eye(ruler.slots)[:, -1:]
    blank = principal_shapes(blank, occupancy) * np.sqrt(4 * occupancy[-1] * occupancy[:-1].sum())
    if len(knots) == 1:
        return _block((ruler,), [(Family.SLOPE, blank)])
    known = occupancy[:-1] / occupancy[:-1].sum()

    def over_knots(shapes: Floats) -> Floats:
        return principal_shapes(np.vstack([shapes, known @ shapes]), occupancy)

    line = soft_scores(knots, known, reach=4.0)
    # The walk's clock is mostly rank, so that the curve can bend most where the rows are.
    clock = 2 * (np.cumsum(known) - known / 2) + np.linspace(0, 1, len(knots)) + line / np.ptp(line)
    walk = over_knots(np.tri(len(knots), len(knots) - 1, -1) * np.sqrt(np.diff(clock)))
    bends = walk[:, : _BENDS if len(knots) > 2 * _BENDS else None if len(knots) > 2 else 0]
    ripples = walk[:, _BENDS:] if len(knots) > 2 * _BENDS else walk[:, :0]
    families = Family.SLOPE, Family.BENDS, Family.RIPPLES, Family.BENDS
    shapes = over_knots(line[:, None]), bends, ripples, blank
    return _block((ruler,), list(zip(families, shapes, strict=True)))


def _block(term: Term, shapes: list[tuple[Family, Floats]]) -> Block:
    return Block(term, [(family, matrix) for family, matrix in shapes if matrix.shape[1]])


class Side(NamedTuple):
    """A coarse view of one column, from which surfaces are made."""

    ruler: Ruler
    shapes: Floats
    variances: Floats


def side_of(block: Block, codes: Floats) -> Side:
    occupancy = block.term[0].occupancy(codes)
    shapes = principal_shapes(block.matrix(), occupancy)
    return Side(block.term[0], shapes, occupancy @ shapes**2)


def surface_block(first: Side, second: Side, count: int) -> Block:
    """The `count` smoothest products of two columns' shapes."""
    order = np.argsort(-np.kron(first.variances, second.variances), kind="stable")
    shapes = np.kron(first.shapes, second.shapes)[:, order[:count]].astype(np.float64)
    families: list[tuple[Family, Floats]] = [
        (Family.TWIST, shapes[:, :1]),
        (Family.SURFACE, shapes[:, 1:]),
    ]
    return _block((first.ruler, second.ruler), families)
