"""The steps that do not depend on k: the task, the distances and the ranking."""

import math

import numpy as np

from nearkin._render import arithmetic as write
from nearkin._render.document import Block, Column, Equations, Math, Paragraph, Table
from nearkin._render.wording import clipped, joined, number, numbers
from nearkin._tables.spelling import counted
from nearkin._working.solution import TYPED_DIGITS, Solution

_NORMS = {
    1.0: "Manhattan distance: add up the sizes of the differences.",
    2.0: "Euclidean distance: square the differences, add them up, and take the square root.",
    math.inf: "Chebyshev distance: take the largest difference.",
}
_SCALES = {
    "standard": "standard deviation (with n in the denominator)",
    "range": "range",
    "robust": "interquartile range (or, where that is 0, its standard deviation)",
}


def task_step(solution: Solution) -> list[Block]:
    problem, weights = solution.problem, solution.settings.kernels[0]
    every_k = joined([str(answer.k) for answer in solution.answers])
    weighted = "" if weights == "uniform" else f', with "{weights}" weights'
    if problem.classes is None:
        task = "The responses are numbers, so this is regression: predict the mean response of"
    else:
        labels = joined([clipped(label) for label in problem.classes])
        task = (
            f"The responses are classes ({labels}), so this is classification: predict the most "
            "frequent class among"
        )
    rows = counted(len(problem.names), "row")
    return [
        Paragraph(f"{task} the k nearest of the {rows}{weighted}. Here k = {every_k}."),
        *(Paragraph(notice, "note") for notice in problem.notices),
    ]


def distance_step(solution: Solution) -> list[Block]:
    problem, space = solution.problem, solution.space
    if not problem.columns:
        return [Paragraph("The distances from the query are given.")]
    cells = np.vstack([problem.query, problem.training.codes])
    points = [
        Column(clipped(column.name), [clipped(column.show(code)) for code in codes])
        for column, codes in zip(problem.columns, cells.T, strict=True)
    ]
    names = Column("Row", ["query", *map(clipped, problem.names)], is_number=False)
    remarks = [_NORMS.get(space.power, f"Minkowski distance, with p = {space.power:g}.")]
    if space.is_category.any():
        remarks.append("A category differs by 0 if it is the same, and otherwise by 1.")
    if any(not name.isdecimal() or int(name) != at for at, name in enumerate(problem.names, 1)):
        remarks.append("Each d is numbered by its row's place in the table.")
    digits = solution.distance_digits
    return [
        Table([names, *points], {0: "query"}),
        Paragraph(" ".join([*remarks, _scaling(solution)])),
        Equations([_distance(solution, row, digits) for row in range(len(problem.names))]),
    ]


def _scaling(solution: Solution) -> str:
    if solution.settings.scale == "none":
        return "The columns are not scaled."
    scales = [
        f"{clipped(column.name)} by {number(1 / weight)}"
        if weight
        else f"{clipped(column.name)} is constant and adds nothing"
        for column, weight in zip(solution.problem.columns, solution.space.weight, strict=True)
        if column.kind != "category"
    ]
    kind = _SCALES[solution.settings.scale]
    return f"Each number's difference is divided by its column's {kind}: {'; '.join(scales)}."


def _distance(solution: Solution, row: int, digits: int) -> Math:
    power, distance = solution.space.power, float(solution.distances[row])
    gaps = [_gap(solution, row, column) for column in range(len(solution.problem.columns))]
    if power == math.inf:
        listed = [write.absolute(gap) for gap in gaps]
        inner = Math(", ".join(g.text for g in listed), ", ".join(g.latex for g in listed))
        steps = [write.word("max") + write.bracketed(inner)]
    elif power == 1.0 or len(gaps) == 1:
        steps = [write.chain("+", [write.absolute(gap) for gap in gaps])]
    else:
        enclose = write.bracketed if power == 2.0 else write.absolute
        terms = write.chain("+", [write.power(enclose(gap), power) for gap in gaps])
        with np.errstate(all="ignore"):
            total = float(np.float64(distance) ** power)
        steps = [write.root(terms, power)]
        if distance == 0 or 1e-300 < total < 1e300:
            steps.append(write.root(write.value(total), power))
    name = Math(f"d{row + 1}", f"d_{{{row + 1}}}")
    return write.equal(name, *steps, write.value(distance, digits))


def _gap(solution: Solution, row: int, column: int) -> Math:
    theirs, ours = solution.problem.training.codes[row, column], solution.problem.query[0, column]
    weight = solution.space.weight[column]
    if solution.space.is_category[column] or not weight:
        return write.value(float(bool(weight) and theirs != ours))
    gap = write.chain("-", [write.value(theirs, TYPED_DIGITS), write.operand(ours, TYPED_DIGITS)])
    return (
        gap if weight == 1.0 else write.chain("/", [write.bracketed(gap), write.value(1 / weight)])
    )


def ranking_step(solution: Solution) -> list[Block]:
    problem, ranking = solution.problem, solution.ranking.tolist()
    texts = solution.distance_texts
    distances = [texts[row] for row in ranking]
    ranks = [
        f"{distances.index(text) + 1}{'=' if distances.count(text) > 1 else ''}"
        for text in distances
    ]
    if problem.classes is None or problem.training.labels is None:
        responses = numbers(problem.training.observed()[ranking, 0], TYPED_DIGITS)
    else:
        responses = [clipped(each) for each in problem.classes[problem.training.labels[ranking, 0]]]
    columns = [
        Column("Rank", ranks, is_number=False),
        Column("Row", [clipped(problem.names[row], 24) for row in ranking], is_number=False),
        Column("Distance", distances),
        Column(clipped(problem.target), responses, problem.classes is None),
    ]
    return [Paragraph("Sort the rows by distance. The responses play no part yet."), Table(columns)]
