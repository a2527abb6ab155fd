"""A model that reads, checks and tabulates as usual, but has its searches made elsewhere."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple, NoReturn

import numpy as np

from nearkin._model.checks import Checks
from nearkin._model.model import Model
from nearkin._model.schema import Schema
from nearkin._predictor import Estimates, Predictor, Recipe, Training
from nearkin._rule import Vote
from nearkin._rule.votes import RefusedVote
from nearkin._rule.weighing import RefusedTie
from nearkin._runtime.arrays import Floats, Ints
from nearkin._tuning.settings import Settings
from nearkin._tuning.textbook import Fitted
from nearkin.errors import NearkinError

# Something to ask of a predictor about coded rows, given also their places among all the queries.
Question = Callable[[Predictor, Floats, Ints], Any]
# Puts a question about the rows, batch by batch, and returns the answers in order.
Ask = Callable[[Question, Floats, Ints], list[Any]]

_ROWS_ARE_ELSEWHERE = (
    "This needs all the training rows in one place, and they are on the workers. "
    "Use a model from nearkin.fit."
)


def batches(count: int, size: int) -> Iterator[slice]:
    """At least one, so that no rows still give an answer of the right shape."""
    return (slice(start, start + size) for start in range(0, max(count, 1), size))


class Relay(Predictor):
    """`training` need only be a sample: it serves for what is not a search."""

    def __init__(self, training: Training, recipe: Recipe, ask: Ask) -> None:
        super().__init__(training, recipe)
        self._ask = ask

    def estimate(
        self,
        codes: Any,
        own_rows: Ints | None = None,
        with_nearest: bool = False,
        with_spread: bool = False,
    ) -> Estimates:
        if own_rows is not None:
            raise NearkinError(_ROWS_ARE_ELSEWHERE)
        question = partial(Predictor.estimate, with_nearest=with_nearest, with_spread=with_spread)
        return join_estimates(self._put(question, codes, np.arange(len(codes))))

    def winners(
        self, codes: Any, probabilities: Floats, votes: list[Vote], own_rows: Ints | None = None
    ) -> Ints:
        """Only a tied vote needs another search."""
        (vote,) = votes
        leaders = vote.leaders(probabilities)
        winners, tied = leaders.argmax(axis=1)[:, None], np.flatnonzero(leaders.sum(axis=1) > 1)
        if len(tied) and vote.vote_ties != "first":
            winners[tied] = np.concatenate(self._put(partial(_vote, votes), codes[tied], tied))
        return winners

    def quantiles(self, codes: Floats, levels: Floats) -> Floats:
        question = partial(Predictor.quantiles, levels=levels)
        return np.concatenate(self._put(question, codes, np.arange(len(codes))))

    def weigh_parts(self, *arguments: Any, **options: Any) -> NoReturn:
        raise NearkinError(_ROWS_ARE_ELSEWHERE)

    def _put(self, question: Callable[..., Any], codes: Floats, position: Ints) -> list[Any]:
        return self._ask(partial(_placing_ties, question), codes, position)


class Whole(NamedTuple):
    """What a model would work out from its training rows, had it all of them."""

    rows: int
    votes: list[Vote]
    checks: Checks


class RelayedModel(Model):
    def __init__(self, schema: Schema, settings: Settings, fitted: Fitted, whole: Whole) -> None:
        super().__init__(schema, settings, fitted)
        self.whole, self.votes, self.checks = whole, whole.votes, whole.checks

    def __reduce__(self) -> NoReturn:
        """`Model`'s own would give a plain model of the sample, and so other answers."""
        raise NearkinError(_ROWS_ARE_ELSEWHERE)

    @property
    def training_rows(self) -> int:
        return self.whole.rows


def join_estimates(pieces: list[Estimates]) -> Estimates:
    fields: Any = [
        None if arrays[0] is None else np.concatenate(arrays)
        for arrays in zip(*pieces, strict=True)
    ]
    return Estimates(*fields)


def _vote(votes: list[Vote], predictor: Predictor, codes: Floats) -> Ints:
    return predictor.winners(codes, predictor.estimate(codes).mean, votes)


def _placing_ties(
    question: Callable[..., Any], predictor: Predictor, codes: Floats, position: Ints
) -> Any:
    try:
        return question(predictor, codes)
    except (RefusedTie, RefusedVote) as tie:
        raise type(tie)(int(position[tie.query]), *tie.args[1:]) from None
