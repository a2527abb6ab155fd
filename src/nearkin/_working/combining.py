"""The steps at one k: the neighbourhood, its mean or its vote, any ties, and why that is best."""

import math
from fractions import Fraction

import numpy as np

from nearkin._render import arithmetic as write
from nearkin._render.document import Block, Column, Equations, Math, Paragraph, Table
from nearkin._render.wording import clipped, joined, last_places, number, numbers
from nearkin._runtime.arrays import Floats, Ints
from nearkin._working.solution import TYPED_DIGITS, Answer, Solution

_TERMS_WRITTEN = 30
_KERNELS = {"distance": "1 / distance", "inverse_square": "1 / distance squared"}
_VOTE_TIES = {
    "nearest": "nearest member, then the commoner class",
    "first": "the first class in sort order",
    "random": "a seeded draw",
}


def neighborhood_step(solution: Solution, answer: Answer) -> list[Block]:
    rows, texts = answer.members.row, solution.distance_texts
    outside = solution.ranking[~np.isin(solution.ranking, rows)]
    if len(outside):
        rest = (
            f"The first left out is {_rows(solution, outside[:1])}, at distance "
            f"{texts[outside[0]]}; rows outside count for nothing."
        )
    else:
        rest = "That is every row."
    blocks: list[Block] = [Paragraph(f"The neighbourhood is {_rows(solution, rows)}. {rest}")]
    return _tie_step(solution, answer, texts) + blocks if answer.by_ties else blocks


def _rows(solution: Solution, rows: Ints) -> str:
    names = [clipped(solution.problem.names[row]) for row in rows]
    return f"{'rows' if len(names) > 1 else 'row'} {joined(names, _TERMS_WRITTEN)}"


def _tie_step(solution: Solution, answer: Answer, texts: list[str]) -> list[Block]:
    everyone = answer.by_ties["all"].members
    tied, places = np.sort(everyone.row[everyone.is_tied]), everyone.places
    meanings = {
        "share": f"each tied row counts as {Fraction(places, len(tied))}",
        "all": f"each counts in full, so {len(everyone.row)} rows are used",
        "first": f"only the first {places} listed" if places > 1 else "only the first listed",
    }
    results = [
        joined([clipped(each) for each in other.leaders], 4) + " tie"
        if len(other.leaders) > 1
        else prediction_text(other)
        for other in answer.by_ties.values()
    ]
    last = last_places(places)
    return [
        Paragraph(
            f"Tie: {_rows(solution, tied)} are equally far, at {texts[tied[0]]}, and compete for "
            f'{last}. Books differ on what to do; this working uses "{solution.settings.ties}".',
            "note",
        ),
        _conventions("ties", meanings, results),
    ]


def _conventions(setting: str, meanings: dict[str, str], results: list[str]) -> Table:
    titles = {setting: list(meanings), "Convention": list(meanings.values()), "Gives": results}
    return Table([Column(title, cells, is_number=False) for title, cells in titles.items()])


def prediction_text(answer: Answer) -> str:
    return clipped(answer.prediction) if answer.leaders else number(answer.prediction)


def weight_step(solution: Solution, answer: Answer) -> list[Block]:
    """Nothing under the textbook rule, where the members count equally."""
    members, kernel = answer.members, solution.settings.kernels[0]
    if kernel == "uniform":
        return []
    if kernel in _KERNELS and members.distance[0] == 0:
        how = "Rows at distance 0 take all of the weight"
    else:
        how = "A row's weight is " + _KERNELS.get(kernel, f'that of the "{kernel}" kernel')
    texts = solution.distance_texts
    columns = [
        Column("Row", [clipped(solution.problem.names[row]) for row in members.row], False),
        Column("Distance", [texts[row] for row in members.row]),
        Column("Weight", numbers(members.mass, 6)),
    ]
    shared = ", times its share of the tie" if (members.tie_share < 1).any() else ""
    return [Paragraph(f"{how}{shared}."), Table(columns)]


def _weighted(solution: Solution, answer: Answer, terms: list[Math]) -> list[Math]:
    """Each member's term, times its weight where that is not 1."""
    is_uniform = solution.settings.kernels[0] == "uniform"
    weights = [
        write.symbol(str(Fraction(mass).limit_denominator(len(terms))))
        if is_uniform
        else write.value(mass)
        for mass in answer.members.mass.tolist()
    ]
    return [
        term if weight.text == "1" else write.times(weight, term)
        for weight, term in zip(weights, terms, strict=True)
    ]


def mean_step(solution: Solution, answer: Answer) -> list[Block]:
    mass, responses = answer.members.mass, _responses(solution, answer)
    digits = TYPED_DIGITS if (mass == 1).all() else 6
    divisor = write.value(mass.sum())
    steps = [write.over([write.value(answer.prediction * float(mass.sum()), digits)], divisor)]
    if len(responses) <= _TERMS_WRITTEN:
        terms = [write.operand(each, TYPED_DIGITS) for each in responses]
        steps.insert(0, write.over(_weighted(solution, answer, terms), divisor))
    return [Equations([write.equal(write.word("mean"), *steps, write.value(answer.prediction))])]


def _responses(solution: Solution, answer: Answer) -> Floats:
    return solution.problem.training.observed(answer.members.row)[:, 0]


def _votes(solution: Solution, answer: Answer) -> tuple[list[str], Floats, Floats]:
    """The classes in the neighbourhood, or all where they are few; their votes; their shares."""
    assert solution.problem.classes is not None
    shown = np.flatnonzero((answer.mean > 0) | (len(answer.mean) <= 6))
    shown = shown[np.argsort(-answer.mean[shown], kind="stable")]
    labels = [clipped(label) for label in solution.problem.classes[shown]]
    return labels, answer.mean[shown] * answer.members.mass.sum(), answer.mean[shown]


def vote_step(solution: Solution, answer: Answer) -> list[Block]:
    labels, votes, shares = _votes(solution, answer)
    count = [Column("Class", labels, False), Column("Votes", numbers(votes))]
    table = Table([*count, Column("Probability", numbers(shares, 4))])
    most = number(votes[0], 5)
    amount = "1 vote" if most == "1" else f"{most} votes"
    if not answer.by_vote_ties:
        runner_up = f" to {number(votes[1], 5)}" if len(votes) > 1 else ""
        return [
            table,
            Paragraph(f"The winner is {prediction_text(answer)}, by {amount}{runner_up}."),
        ]
    leaders, used = [clipped(each) for each in answer.leaders], solution.settings.vote_ties
    results = [*map(clipped, answer.by_vote_ties.values()), "any of them"]
    return [
        table,
        Paragraph(
            f"Tie: {joined(leaders)} have {amount} each. Books differ on what to do; this working "
            f'uses "{used}", which gives {prediction_text(answer)}.',
            "note",
        ),
        _conventions("vote_ties", _VOTE_TIES, results),
    ]


def why_mean_step(solution: Solution, answer: Answer) -> list[Block]:
    mass, responses, mean = answer.members.mass, _responses(solution, answer), answer.prediction
    guess = write.symbol("c")

    def square(left: Math, right: Math) -> Math:
        return write.power(write.bracketed(write.chain("-", [left, right])))

    spread = float(np.abs(responses - mean).max()) if np.ptp(responses) else 0.0
    step = 10.0 ** math.floor(math.log10(spread or abs(mean) or 1.0))
    guesses = mean + step * np.arange(-2, 3)
    if not 1e-100 < step < 1e100:
        return [Paragraph("These squared errors are too large or small to write. Change the unit.")]
    errors = np.square(responses - guesses[:, None]) @ mass
    least = errors[2] if spread else 0.0
    rise = write.times(write.value(mass.sum()), square(guess, write.operand(mean)))
    sides = [write.chain("+", [write.value(least), rise])]
    if len(responses) <= _TERMS_WRITTEN:
        terms = [square(write.value(each, TYPED_DIGITS), guess) for each in responses]
        sides.insert(0, write.chain("+", _weighted(solution, answer, terms)))
    return [
        Paragraph("Predict any number c for these neighbours, and their squared errors add up to"),
        Equations([write.equal(write.symbol("S(c)"), *sides)]),
        Paragraph(
            f"The last term is never negative, and is 0 only at c = {number(mean)}. So the mean "
            "has the least squared error:"
        ),
        Table(
            [
                Column("c", numbers(guesses, 6)),
                Column("S(c)", numbers([*errors[:2], least, *errors[3:]], 6)),
                Column("", ["", "", "the mean", "", ""], is_number=False),
            ]
        ),
    ]


def why_vote_step(solution: Solution, answer: Answer) -> list[Block]:
    labels, _, shares = _votes(solution, answer)
    total = answer.members.mass.sum()
    marks = ["fewest" if share == shares[0] else "" for share in shares]
    return [
        Paragraph(
            "Predict one class for all of these neighbours, and it is wrong for each of another "
            f"class. The errors are {number(total, 5)} minus its votes, so the class with the most "
            "votes makes the fewest:"
        ),
        Table(
            [
                Column("Predict", labels, is_number=False),
                Column("Errors", numbers(np.round(1.0 - shares, 12) * total)),
                Column("", marks, is_number=False),
            ]
        ),
    ]
