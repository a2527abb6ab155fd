"""`nearkin.solve`, and its result."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nearkin._render.document import Block, Column, Heading, Paragraph, Table
from nearkin._render.html import to_html
from nearkin._render.markup import to_latex, to_markdown
from nearkin._render.text import to_text
from nearkin._runtime.jit import interpreting_small_jobs
from nearkin._tables import ReadOptions
from nearkin._tuning.settings import Settings
from nearkin._working import combining, measuring
from nearkin._working.problem import table_problem, typed_problem
from nearkin._working.solution import Answer, Solution, find_solution
from nearkin.errors import NearkinError
from nearkin.settings import (
    TIE_TOLERANCE,
    WEIGHTS,
    check_choice,
    check_k,
    check_power,
    check_switch,
)

_METRICS = ("euclidean", "manhattan", "chebyshev", "minkowski")
_MOST_VALUES_OF_K = 100


class Working:
    """A worked solution. It prints as text, and renders in a notebook."""

    def __init__(self, solution: Solution, has_several_k: bool, why: bool) -> None:
        self._solution, self._has_several_k, self._why = solution, has_several_k, why

    @property
    def prediction(self) -> Any:
        """The answer; where k was a list, a list in the same order."""
        answers = [answer.prediction for answer in self._solution.answers]
        return answers if self._has_several_k else answers[0]

    @property
    def predictions(self) -> dict[int, Any]:
        """The answer at each k."""
        return {answer.k: answer.prediction for answer in self._solution.answers}

    def to_dict(self) -> dict[str, Any]:
        """Plain data that JSON can hold. Rows are named by their ids, or counted from 1."""
        solution, names = self._solution, self._solution.problem.names
        return {
            "task": "regression" if solution.problem.classes is None else "classification",
            "prediction": self.prediction,
            "distances": solution.distances.tolist(),
            "ranking": [names[row] for row in solution.ranking],
            "answers": [self._answer_data(answer) for answer in solution.answers],
        }

    def _answer_data(self, answer: Answer) -> dict[str, Any]:
        problem, members = self._solution.problem, answer.members
        data = {
            "k": answer.k,
            "prediction": answer.prediction,
            "neighbors": [problem.names[row] for row in members.row],
            "weights": members.mass.tolist(),
            "ties": {
                name: other.leaders if len(other.leaders) > 1 else other.prediction
                for name, other in answer.by_ties.items()
            },
            "vote_ties": answer.by_vote_ties,
        }
        if problem.classes is None:
            return data
        shares = zip(problem.classes.tolist(), answer.mean.tolist(), strict=True)
        return data | {"probabilities": dict(shares)}

    def to_markdown(self) -> str:
        """With pipe tables, and mathematics between dollar signs."""
        return to_markdown(self._blocks())

    def to_latex(self) -> str:
        """To paste into a document; it needs no package."""
        return to_latex(self._blocks())

    def __repr__(self) -> str:
        return to_text(self._blocks())

    def _repr_html_(self) -> str:
        return to_html(self._blocks())

    def _blocks(self) -> list[Block]:
        solution = self._solution
        steps = [
            ("The task", measuring.task_step(solution)),
            ("The distances", measuring.distance_step(solution)),
            ("The ranking", measuring.ranking_step(solution)),
            *(step for answer in solution.answers for step in self._steps_at(answer)),
        ]
        blocks: list[Block] = []
        for count, (title, step) in enumerate(steps, 1):
            blocks += [Heading(f"{count}. {title}"), *step]
        return blocks + self._conclusion()

    def _steps_at(self, answer: Answer) -> list[tuple[str, list[Block]]]:
        if answer.leaders:
            name, combine, why = "vote", combining.vote_step, combining.why_vote_step
        else:
            name, combine, why = "mean", combining.mean_step, combining.why_mean_step
        solution, at = self._solution, f" at k = {answer.k}"
        steps = [
            (f"The neighbourhood{at}", combining.neighborhood_step(solution, answer)),
            (
                f"The {name}{at}",
                combining.weight_step(solution, answer) + combine(solution, answer),
            ),
        ]
        return [*steps, (f"Why the {name}", why(solution, answer))] if self._why else steps

    def _conclusion(self) -> list[Block]:
        answers = self._solution.answers
        texts = [combining.prediction_text(answer) for answer in answers]
        remarks = ["after a tie" if each.by_ties or each.by_vote_ties else "" for each in answers]
        if len(answers) == 1:
            return [Paragraph(", ".join(filter(None, [f"Answer: {texts[0]}", *remarks])), "answer")]
        columns = [
            Column("k", [str(answer.k) for answer in answers]),
            Column("Prediction", texts, is_number=False),
        ]
        if any(remarks):
            columns.append(Column("", remarks, is_number=False))
        return [Heading("Answers"), Table(columns)]


def solve(
    table: Any = None,
    *,
    k: int | Sequence[int],
    distances: Any = None,
    points: Any = None,
    query: Any = None,
    responses: Any = None,
    ids: Any = None,
    target: str | None = None,
    id: str | None = None,
    features: Sequence[str] | None = None,
    task: str | None = None,
    metric: str | None = None,
    p: float | None = None,
    scale: str = "none",
    weights: str = "uniform",
    ties: str = "share",
    tie_tolerance: float = TIE_TOLERANCE,
    vote_ties: str = "nearest",
    random_state: int = 0,
    why: bool = False,
    sheet: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
) -> Working:
    """Work a small problem step by step, under the textbook rule and with no scaling unless asked.

    Give `distances` and `responses`; or `points`, `query` and `responses`; or a `table` and its
    `target`, with a `query` or with the name of a column as `distances`.

    Args:
        k: How many neighbours, or several values to compare.
        query: Its coordinates, in the order of the columns. For a table, a dict will do.
        ids: A name for each typed row. A table's are in the column named by `id`.
        task: "regression" or "classification". By default, words and 0/1 are classes.
        why: Also show that the mean, or the vote, is the best prediction for these neighbours.

    The other settings are those of `nearkin.fit`.

    >>> solve(distances=[0.5, 1, 1.5, 2], responses=[10, 14, 18, 22], k=3).prediction
    14.0
    """
    check_choice("task", "regression" if task is None else task, ("regression", "classification"))
    check_choice("metric", "euclidean" if metric is None else metric, _METRICS)
    check_choice("weights", weights, WEIGHTS)
    check_switch("why", why)
    if table is None:
        _refuse_given("a table", target=target, id=id, features=features)
        problem = typed_problem(distances, points, query, responses, ids, task)
    else:
        _refuse_given("typed rows, not a table", points=points, responses=responses, ids=ids)
        options = ReadOptions(
            sheet=sheet,
            encoding=encoding,
            separator=separator,
            decimal=decimal,
            date_format=date_format,
        )
        problem = table_problem(
            table,
            options,
            target=target,
            distances=distances,
            query=query,
            id=id,
            features=features,
            task=task,
        )
    if not problem.columns:
        _refuse_given("points", metric=metric, p=p, scale=None if scale == "none" else scale)
    check_power(metric, p)
    settings = Settings(
        k=1,
        weights=weights,
        metric=metric if problem.columns else "manhattan",
        p=p,
        scale=scale,
        ties=ties,
        tie_tolerance=tie_tolerance,
        vote_ties=vote_ties,
        random_state=random_state,
    )
    every_k = _values_of_k(k, len(problem.training))
    with interpreting_small_jobs():
        return Working(find_solution(problem, settings, every_k), np.ndim(k) > 0, why)


def _refuse_given(kind: str, **arguments: Any) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise NearkinError(f"{name} applies only to {kind}. Leave it out.")


def _values_of_k(k: Any, rows: int) -> list[int]:
    values = list(k) if np.ndim(k) else [k]
    if not 0 < len(values) <= _MOST_VALUES_OF_K:
        raise NearkinError(f"Give from 1 to {_MOST_VALUES_OF_K} values of k; got {len(values):,}.")
    for value in values:
        check_k(value)
        if value > rows:
            raise NearkinError(
                f"k is {value}, but the rows number only {rows}. Choose a smaller k."
            )
    return [int(value) for value in values]
