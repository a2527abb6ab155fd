"""The answer at each k, and what the other conventions would give where there is a tie."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from nearkin._predictor import Part, Predictor, Recipe, ScaledSpace
from nearkin._predictor.members import Members, members_of, nearest_of
from nearkin._render.wording import digits_to_tell_apart, numbers
from nearkin._rule import Vote
from nearkin._rule.votes import RefusedVote
from nearkin._rule.weighing import RefusedTie
from nearkin._runtime.arrays import Floats, Ints
from nearkin._tables import printable
from nearkin._tuning.settings import Settings
from nearkin._working.problem import Problem
from nearkin.errors import TieError

# What was typed is shown in full.
TYPED_DIGITS = 12
_INVERSE_POWERS = {"distance": 1, "inverse_square": 2}


@dataclass(frozen=True, eq=False)
class Answer:
    k: int
    members: Members
    mean: Floats  # the mean, or each class's share of the vote
    prediction: Any
    leaders: list[Any]  # the classes that win or tie for the win
    by_ties: "dict[str, Answer]" = field(default_factory=dict)  # if rows tie for the last place
    by_vote_ties: dict[str, Any] = field(default_factory=dict)  # if the vote is tied


@dataclass(frozen=True, eq=False)
class Solution:
    problem: Problem
    settings: Settings
    space: ScaledSpace
    ranking: Ints  # every row, nearest first
    distances: Floats  # in the order of the rows
    answers: list[Answer]

    @cached_property
    def distance_digits(self) -> int:
        """Enough that only rows which tie look equally far."""
        least = 4 if self.problem.columns else TYPED_DIGITS
        return digits_to_tell_apart(self.distances, self.settings.tie_tolerance, least)

    @cached_property
    def distance_texts(self) -> list[str]:
        return numbers(self.distances, self.distance_digits)


def find_solution(problem: Problem, settings: Settings, every_k: list[int]) -> Solution:
    space, rows = settings.space(problem.training), len(problem.training)
    predictor = Predictor(problem.training, Recipe((Part(space, settings.rule(1)),)), n_jobs=1)
    ranking, ranked, *_ = nearest_of(predictor, problem.query, rows)
    vote = None
    if problem.classes is not None and problem.training.labels is not None:
        vote = settings.vote(problem.classes, problem.training.labels[:, 0])
    try:
        answers = [_with_ties(problem, predictor.with_rule(k=k), vote) for k in every_k]
    except RefusedTie as tie:
        raise TieError(tie.describe("The query", lambda at: printable(problem.names[at]))) from None
    except RefusedVote as tie:
        raise TieError(tie.describe("The query")) from None
    return Solution(problem, settings, space, ranking, ranked[np.argsort(ranking)], answers)


def _with_ties(problem: Problem, predictor: Predictor, vote: Vote | None) -> Answer:
    answer = _answer(problem, predictor, vote)
    if vote and len(answer.leaders) > 1:
        for name in ("nearest", "first"):
            other = _answer(problem, predictor, replace(vote, vote_ties=name))
            answer.by_vote_ties[name] = other.prediction
    # Only here is a tie seen whole, since "first" drops some of its rows.
    settling = vote and replace(vote, vote_ties="first")
    everyone = _answer(problem, predictor.with_rule(ties="all"), settling)
    if len(everyone.members.row) > answer.k:
        for name in ("share", "all", "first"):
            answer.by_ties[name] = _answer(problem, predictor.with_rule(ties=name), settling)
    return answer


def _answer(problem: Problem, predictor: Predictor, vote: Vote | None) -> Answer:
    (part,) = predictor.recipe.parts
    members = members_of(predictor, part, problem.query)
    mean = predictor.estimate(problem.query).mean
    exponent = _INVERSE_POWERS.get(str(part.rule.weights))
    if exponent and 1e-50 < members.distance[0] < 1e50:
        # The kernel weighs relative to the nearest row; a person writes 1 / d.
        members = members._replace(mass=members.mass / members.distance[0] ** exponent)
    if vote is None:
        # The mean of 0.1, 0.2 and -0.3 is 0, whatever rounding leaves over.
        sizes = np.abs(problem.training.observed(members.row)[:, 0])
        noise = 1e-15 * sizes @ (members.mass / members.mass.sum())
        prediction = float(mean[0, 0]) if abs(mean[0, 0]) > noise else 0.0
        return Answer(part.rule.k, members, mean[0], prediction, [])
    winner = vote.classes.tolist()[predictor.winners(problem.query, mean, [vote])[0, 0]]
    leaders = vote.classes[vote.leaders(mean)[0]].tolist()
    return Answer(part.rule.k, members, vote.level(mean)[0], winner, leaders)
