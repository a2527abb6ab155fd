"""`distributed.fit`."""

import inspect
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

import nearkin
from nearkin._fitting import fit_predictor
from nearkin._model.checks import Checks
from nearkin._model.fitting import share_arguments
from nearkin._model.model import votes_for
from nearkin._predictor import Predictor, Recipe, ScaledSpace
from nearkin._tables.spelling import counted
from nearkin._tuning.calibration import HeldOut
from nearkin._tuning.losses import Loss, choose_loss
from nearkin._tuning.textbook import Fitted
from nearkin.distributed.encoding import Encoded, encode_frame
from nearkin.distributed.graphs import check_frame, compute, on_each
from nearkin.distributed.relay import Whole
from nearkin.distributed.sharded import HELD_OUT_ROWS, ShardedModel, Spread
from nearkin.distributed.shards import Plan
from nearkin.distributed.totals import describe_columns, describe_responses, whole_space
from nearkin.errors import NearkinError
from nearkin.settings import check_k, check_number

_SAMPLE_ROWS, _SAMPLE_CELLS, _LEAST_SAMPLE = 120_000, 20_000_000, 100
# One sampled row in so many is kept from the fit, to try its k on the whole table.
_ROWS_PER_SPARE = 6
_LARGEST_K = 16_384


def fit(
    frame: Any, target: str | Sequence[str], *, sample: int | None = None, **arguments: Any
) -> ShardedModel:
    """Fit a model on a Dask data frame. Each partition stays on a worker, as a shard.

    Levels and scales come from all the rows. Whatever else is not named is chosen on a sample,
    and k is then raised for as long as that predicts held-out rows better from all the shards.

    Args:
        frame: A Dask data frame.
        target: The column to predict.
        sample: How many rows to sample: by default 120,000, or fewer of a very wide table.
        arguments: Those of `nearkin.fit`, apart from `cv`, `groups` and `time`.
    """
    check_frame(frame, "nearkin.fit")
    _check_arguments(sample, arguments)
    settings, options, roles = share_arguments(target=target, **arguments)
    size = sample or min(_SAMPLE_ROWS, max(_LEAST_SAMPLE, _SAMPLE_CELLS // (frame.shape[1] or 1)))
    size = max(int(size), _ROWS_PER_SPARE * (settings.k or 1))
    encoded = encode_frame(frame, roles, options, size, settings.random_state)
    spread = _spread(encoded, settings.random_state)
    check_k(settings.k or 1, spread.rows)

    overall, frequency = describe_responses(spread.shards, encoded.schema, roles.class_weight)
    notices = (*encoded.schema.notices, *_notices(encoded, spread))
    schema = replace(encoded.schema, class_weight=overall.class_weight, notices=notices)
    training = overall.stand_in(spread.sample.training)
    votes = [replace(vote, frequency=frequency) for vote in votes_for(schema, training, settings)]
    columns = describe_columns(spread.shards)
    space = whole_space(spread.shards, columns, training.levels, settings, spread.rows)

    is_whole = len(training) == spread.rows
    learned_on = training.take(
        np.delete(np.arange(len(training)), [] if is_whole else spread.spare)
    )
    chosen = fit_predictor(learned_on, settings, votes)
    plan = Plan(_with_space(chosen.predictor.recipe, space), overall, settings.n_jobs)
    held_out, curve = (chosen.held_out, chosen.curve) if is_whole else (None, None)
    if settings.k is None and not is_whole:
        loss = choose_loss(settings.loss, training, votes)
        plan, held_out = _raise_k(plan, spread, loss, spread.rows / len(learned_on))

    fitted = Fitted(Predictor(training, plan.recipe), held_out, curve)
    ranges = np.array([columns.least, columns.most, columns.deviation])
    whole = Whole(spread.rows, votes, Checks(schema.features, fitted.predictor, ranges))
    return ShardedModel(schema, settings, fitted, whole, spread, plan)


def _check_arguments(sample: int | None, arguments: dict[str, Any]) -> None:
    inspect.signature(nearkin.fit).bind(None, None, **arguments)
    if sample is not None:
        check_number("sample", sample, _LEAST_SAMPLE, 2**31)
    for name in ("cv", "groups", "time"):
        if arguments.get(name) is not None:
            raise NearkinError(
                f"A sharded fit holds rows out one at a time, so it cannot take {name}. "
                f"Choose the settings with nearkin.fit and {name} on a sample, and name them here."
            )


def _spread(encoded: Encoded, seed: int) -> Spread:
    sizes, sampled = compute(on_each(len, encoded.shards)), len(encoded.sample)
    shards = [shard for shard, size in zip(encoded.shards, sizes, strict=True) if size]
    spare = sampled if sampled == sum(sizes) else math.ceil(sampled / _ROWS_PER_SPARE)
    if spare == sampled < sum(sizes):
        raise NearkinError("The sample has only 1 usable row. Drop the rows with a blank target.")
    order = encoded.sample.training.canonical_order(seed)
    return Spread(shards, sum(sizes), encoded.sample, order[: min(spare, HELD_OUT_ROWS)])


def _notices(encoded: Encoded, spread: Spread) -> list[str]:
    """A sample of the whole table has said already what it left out."""
    left_out = encoded.table_rows - spread.rows
    if not left_out or encoded.is_whole:
        return []
    rows = counted(left_out, "row")
    return [f"Left out {rows} with a blank target, or a weight or an exposure of 0."]


def _with_space(recipe: Recipe, whole: ScaledSpace) -> Recipe:
    """The recipe with the whole table's scales in place of the sample's."""
    parts = (
        replace(part, space=whole) if isinstance(part.space, ScaledSpace) else part
        for part in recipe.parts
    )
    return replace(recipe, parts=tuple(parts))


def _raise_k(plan: Plan, spread: Spread, loss: Loss, growth: float) -> tuple[Plan, HeldOut]:
    """Double each k while the loss falls. The best k grows no faster than the rows do."""
    held_out, largest = spread.hold_out(plan), min(_LARGEST_K, spread.rows - 1)
    for _ in range(round(math.log2(growth))):
        if 2 * max(part.rule.k for part in plan.recipe.parts) > largest:
            break
        parts = (replace(p, rule=replace(p.rule, k=2 * p.rule.k)) for p in plan.recipe.parts)
        # The pull stands for a number of average rows, which count for less among more.
        recipe = replace(plan.recipe, parts=tuple(parts), pull=plan.recipe.pull / 2)
        tried = spread.hold_out(wider := replace(plan, recipe=recipe))
        before = loss.mean(tried.rows, held_out.mean[: len(tried.rows)])
        if not loss.mean(tried.rows, tried.mean) < before:
            break
        plan, held_out = wider, tried
    return plan, held_out
