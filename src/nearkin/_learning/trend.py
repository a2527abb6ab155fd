"""Fitting the trend behind the adjustment: a curve for each column, then surfaces for a few pairs."""

from itertools import compress

import numpy as np

from nearkin._learning.adjustment import Adjustment, Form
from nearkin._learning.examples import Examples, root_mean_square
from nearkin._learning.ridge import Ridge
from nearkin._learning.shapes import Block, Side, curve_block, level_block, side_of, surface_block
from nearkin._learning.splines import Ruler, Spline, product
from nearkin._runtime.arrays import Floats

# Solving costs the cube of the number of slots, so the columns share a budget of them.
_MOST_COLUMNS, _KNOT_BUDGET, _LEVEL_BUDGET = 100, 500, 600
_PAIRED_COLUMNS, _PAIRS_PER_ROUND, _ROUNDS = 40, 10, 2
# Scores that a column of noise reaches about once in a few hundred tries.
_SURE_ALONE, _SURE_IN_TREND = 4.0, 10.0
# A pair must raise twice the log evidence by this much, and more for each column still in doubt.
_PAIR_EVIDENCE, _DOUBT = 4.0, 6.0
_NOT_A_CATEGORY = np.empty(0)


class Trend:
    """Terms and penalties are chosen once, and the coefficients can be fitted to more rows.

    `columns` is from `rank_columns`. `sure` holds those that clearly bear on the responses, and
    `signal` is the fraction of the responses' variance that the trend has.
    """

    def __init__(self, examples: Examples, columns: dict[int, float]) -> None:
        self.sure = {column for column, score in columns.items() if score > _SURE_ALONE}
        blocks = _column_blocks(examples, list(columns)[:_MOST_COLUMNS], self.sure)
        self._variance = (1.0 if examples.kind == "classes" else 0.3) / max(len(blocks), 1)
        fits = [Ridge(examples, form) for form in _possible_forms(examples)]
        for ridge in fits:
            ridge.add(blocks, self._variance)
            ridge.solve(4 if ridge.form == "difference" else 6)
        self._ridge = ridge = min(fits, key=_estimate_error)
        owners = [block.term[0].column for block in blocks]
        # The more levels a category has, the more it scores by luck.
        luck = [3 * np.sqrt(2 * block.shapes[0][1].shape[1]) for block in blocks]
        self.sure |= set(compress(owners, ridge.evidence()[1:] > np.maximum(luck, _SURE_IN_TREND)))
        ridge.pool([False] + [column not in self.sure for column in owners])
        ridge.solve(2)
        self._add_surfaces()
        self.refit(examples)
        spread = self.adjustment.expected(examples.codes) - examples.mean()
        whole = root_mean_square((examples.responses - examples.mean()), examples.weights)
        self.signal = float(np.average((spread / whole) ** 2, 0, examples.weights).max())

    def refit(self, examples: Examples) -> None:
        ridge = self._ridge
        has_more_rows = len(examples) > len(ridge.examples)
        ridge.use(examples)
        if has_more_rows:
            ridge.solve(2)
        spline = ridge.spline()
        for block in ridge.blocks:
            if len(block.term) == 1 and len(block.term[0].level_values):
                spline = _add_rare_levels(spline, ridge, block.term[0])
        scores = spline(examples.codes)
        self.adjustment = Adjustment(ridge.form, spline, scores.min(axis=0), scores.max(axis=0))

    def _add_surfaces(self) -> None:
        ridge, codes = self._ridge, self._ridge.examples.codes
        sides = _coarse_sides(ridge)
        if len(sides) < 2:
            return
        probes = [product(side.ruler.place(codes), side.shapes[:, :4]) for side in sides]
        doubt = np.array([_DOUBT * (side.ruler.column not in self.sure) for side in sides])
        hurdle = np.where(np.tri(len(sides)), np.inf, doubt + doubt[:, None])
        for _ in range(_ROUNDS):
            pairs = _pick_pairs(_pair_evidence(ridge, probes) - hurdle)
            if not pairs:
                return
            hurdle[tuple(np.transpose(pairs))] = np.inf
            self.sure |= {sides[side].ruler.column for pair in pairs for side in pair}
            count = 20 if len(codes) < 8000 else 40
            ridge.add([surface_block(sides[a], sides[b], count) for a, b in pairs], self._variance)
            ridge.solve(4)


def _possible_forms(examples: Examples) -> list[Form]:
    responses = examples.responses
    if examples.kind == "classes":
        return ["votes" if responses.shape[1] > 1 else "difference"]
    if responses.shape[1] > 1 or responses.min() < 0 or responses.max() == 0:
        return ["difference"]
    return ["ratio"] if examples.kind == "rates" else ["ratio", "difference"]


def _estimate_error(ridge: Ridge) -> float:
    """Generalised cross-validation's estimate of the root mean squared error."""
    weights = ridge.examples.weights
    residuals = ridge.weighted_residuals() / weights[:, None] * ridge.unit
    spare = max(1 - ridge.freedom / len(weights), 0.01)
    return float(root_mean_square(residuals, weights).max() / spare)


def _column_blocks(examples: Examples, columns: list[int], sure: set[int]) -> list[Block]:
    """Columns in doubt get few knots, so that they do not crowd out the sure ones."""
    codes, levels = examples.codes, examples.levels
    numbers = max(
        sum(1.0 if column in sure else 0.2 for column in columns if not levels[column]), 1.0
    )
    knots = int(np.clip(min(np.sqrt(len(codes)) / 2, _KNOT_BUDGET / numbers), 4, 40))
    limit = 200
    while np.minimum(levels[columns], limit).sum() > _LEVEL_BUDGET and limit > 4:
        limit -= 4
    blocks = [
        level_block(codes, column, levels[column], limit)
        if levels[column]
        else curve_block(codes, column, knots if column in sure else min(knots, 8), _NOT_A_CATEGORY)
        for column in columns
    ]
    return [block for block in blocks if block.shapes]


def _add_rare_levels(trend: Spline, ridge: Ridge, common: Ruler) -> Spline:
    """Give each level that had no slot of its own a shrunken mean of its rows' residuals."""
    level = ridge.examples.codes[:, common.column].astype(np.intp)
    rare = np.isnan(common.level_values)
    information = np.bincount(level, ridge.curvature(), len(rare)) * rare
    if not information.any():
        return trend
    residuals = ridge.weighted_residuals()
    totals = np.column_stack([np.bincount(level, r, len(rare)) * rare for r in residuals.T])
    # Only pairs of different rows of one level can tell its effect from noise.
    shared = (totals**2).sum() - (residuals[rare[level]] ** 2).sum()
    pairs = (information**2).sum() - (ridge.curvature()[rare[level]] ** 2).sum()
    standard_error = ridge.dispersion * np.sqrt(2 * max(pairs, 0.0) * ridge.free_outputs)
    if shared <= 3 * standard_error or pairs <= 1e-6 * (information**2).sum():
        return trend
    variance = shared / pairs / ridge.free_outputs
    noise = ridge.dispersion
    if ridge.form == "difference":
        noise = max(noise - variance * rare[level].mean(), noise / 20)
    effects = totals / (information + noise / variance)[:, None]
    ridge.scores = ridge.scores + effects[level]
    indexes = np.arange(len(rare), dtype=np.float64)
    ruler = Ruler(common.column, indexes[:-1], indexes[-1], np.append(indexes[:-1], np.nan))
    effects *= ridge.unit if ridge.form == "difference" else 1.0
    return Spline((*trend.terms, (ruler,)), np.vstack([trend.table, effects]))


def main_direction(effects: Floats) -> Floats:
    """One number for each row of `effects`: its position along their first principal axis."""
    effects = effects / root_mean_square(effects.ravel())
    return effects @ np.linalg.eigh(effects.T @ effects)[1][:, -1]


def _coarse_sides(ridge: Ridge) -> list[Side]:
    """The columns with the largest effects, on few knots; many levels are ranked by effect."""
    codes = ridge.examples.codes
    knots = 6 if len(codes) < 8000 else 9
    curves = list(zip(ridge.blocks, ridge.spline().pieces(), strict=True))[1:]
    curves.sort(key=lambda c: -c[0].term[0].occupancy(codes) @ np.abs(c[1].table).sum(axis=1))
    sides = []
    for block, curve in curves[:_PAIRED_COLUMNS]:
        (ruler,) = block.term
        if not len(ruler.level_values):
            block = curve_block(codes, ruler.column, knots, _NOT_A_CATEGORY)
        elif ruler.slots > 9:
            slots = np.nan_to_num(ruler.level_values, nan=ruler.blank).astype(int)
            block = curve_block(codes, ruler.column, knots, main_direction(curve.table)[slots])
        if block.shapes:
            sides.append(side_of(block, codes))
    return sides


def _pair_evidence(ridge: Ridge, probes: list[Floats]) -> Floats:
    """For each two columns, how much of the residuals the products of their shapes would explain."""
    shapes = np.hstack(probes).astype(np.float32)
    squares = shapes**2
    residuals = ridge.weighted_residuals()
    # Half from the model and half from the rows, so that one outlier is not evidence.
    noise = (
        (residuals**2).sum(axis=1) / ridge.free_outputs + ridge.curvature() * ridge.dispersion
    ) / 2
    signal = sum((shapes.T @ (shapes * r[:, None])) ** 2 for r in residuals.T.astype(np.float32))
    ratio = signal / (squares.T @ (squares * noise[:, None].astype(np.float32)) + 1e-20)
    ratio = np.maximum(ratio / ridge.free_outputs, 1.0)
    # Pure noise scores about 0.35 for each product.
    evidence = ridge.free_outputs * (ratio - 1 - np.log(ratio)) - 0.35
    starts = np.cumsum([0] + [probe.shape[1] for probe in probes[:-1]])
    return np.add.reduceat(np.add.reduceat(evidence, starts, axis=0), starts, axis=1)


def _pick_pairs(evidence: Floats) -> list[tuple[int, int]]:
    pairs: list[tuple[int, int]] = []
    while len(pairs) < _PAIRS_PER_ROUND and evidence.max() > _PAIR_EVIDENCE:
        first, second = divmod(int(evidence.argmax()), len(evidence))
        pairs.append((first, second))
        evidence[first, second] = 0.0
        # Pairs that share a column often explain the same thing.
        evidence[[first, second]] *= 0.85
        evidence[:, [first, second]] *= 0.85
    return pairs
