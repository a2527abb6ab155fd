"""Fitting the trend behind the adjustment: a curve for each column, then surfaces for a few pairs."""

import numpy as np

from nearkin._learning.adjustment import Adjustment, Form
from nearkin._learning.examples import Examples, root_mean_square
from nearkin._learning.ridge import Ridge
from nearkin._learning.shapes import Block, Side, curve_block, level_block, side_of, surface_block
from nearkin._learning.splines import Ruler, Spline, product
from nearkin._runtime.arrays import Floats

# Solving costs the cube of the number of slots, so the columns share a budget of them.
_KNOT_BUDGET, _LEVEL_BUDGET = 500, 600
_PAIRED_COLUMNS, _PAIRS_PER_ROUND, _ROUNDS = 40, 10, 2
# A pair must raise twice the log evidence by this much.
_PAIR_EVIDENCE = 4.0
_NOT_A_CATEGORY = np.empty(0)


def fit_trend(examples: Examples, columns: list[int]) -> Ridge:
    """Choose and fit the terms, using only `columns`."""
    blocks = _column_blocks(examples, columns)
    variance = (1.0 if examples.kind == "classes" else 0.3) / max(len(blocks), 1)
    fits = [Ridge(examples, form) for form in _possible_forms(examples)]
    for ridge in fits:
        ridge.add(blocks, variance)
        ridge.solve(6 if ridge.form == "difference" else 8)
    ridge = min(fits, key=_estimate_error)
    if len(blocks) > 1:
        _add_surfaces(ridge, variance)
    return ridge


def finish_trend(ridge: Ridge, examples: Examples) -> Adjustment:
    """Refit the chosen terms if `examples` has more rows than they were chosen on."""
    has_more_rows = len(examples) > len(ridge.examples)
    ridge.use(examples)
    if has_more_rows:
        ridge.solve(2)
    trend = ridge.spline()
    for block in ridge.blocks:
        if len(block.term) == 1 and len(block.term[0].level_values):
            trend = _add_rare_levels(trend, ridge, block.term[0])
    scores = trend(examples.codes)
    return Adjustment(ridge.form, trend, scores.min(axis=0), scores.max(axis=0))


def _possible_forms(examples: Examples) -> list[Form]:
    responses = examples.responses
    if examples.kind == "classes":
        return ["votes"]
    if responses.shape[1] > 1 or responses.min() < 0 or responses.max() == 0:
        return ["difference"]
    return ["ratio"] if examples.kind == "rates" else ["ratio", "difference"]


def _estimate_error(ridge: Ridge) -> float:
    """Generalised cross-validation's estimate of the root mean squared error."""
    weights = ridge.examples.weights
    residuals = ridge.weighted_residuals() / weights[:, None] * ridge.unit
    spare = max(1 - ridge.freedom / len(weights), 0.01)
    return float(root_mean_square(residuals, weights).max() / spare)


def _column_blocks(examples: Examples, columns: list[int]) -> list[Block]:
    codes, levels = examples.codes, examples.levels
    numbers = max(np.count_nonzero(levels[columns] == 0), 1)
    knots = int(np.clip(min(np.sqrt(len(codes)) / 2, _KNOT_BUDGET / numbers), 4, 40))
    limit = 200
    while np.minimum(levels[columns], limit).sum() > _LEVEL_BUDGET and limit > 4:
        limit -= 4
    blocks = [
        level_block(codes, column, levels[column], limit)
        if levels[column]
        else curve_block(codes, column, knots, _NOT_A_CATEGORY)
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
    if shared <= 0 or pairs <= 1e-6 * (information**2).sum():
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


def _add_surfaces(ridge: Ridge, variance: float) -> None:
    codes = ridge.examples.codes
    sides = _coarse_sides(ridge)
    if len(sides) < 2:
        return
    probes = [product(side.ruler.place(codes), side.shapes[:, :4]) for side in sides]
    taken = np.tri(len(sides), dtype=bool)
    for _ in range(_ROUNDS):
        pairs = _pick_pairs(np.where(taken, 0.0, _pair_evidence(ridge, probes)))
        if not pairs:
            return
        taken[tuple(np.transpose(pairs))] = True
        count = 20 if len(codes) < 8000 else 40
        ridge.add([surface_block(sides[a], sides[b], count) for a, b in pairs], variance)
        ridge.solve(4)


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
