"""What a person should know about a query before trusting its prediction."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nearkin._predictor import Predictor
from nearkin._predictor.scaled import describe_columns
from nearkin._runtime.arrays import Bools, Floats, Ints
from nearkin._search import Metric
from nearkin._tables import Column, quote
from nearkin._tables.spelling import counted

if TYPE_CHECKING:
    import polars as pl

    from nearkin._tables import Unseen

NOTHING_TO_COMPARE = "no prediction: every feature is blank"
_FAR_FROM_ALL = "far from all training rows"
# A value is far when it is beyond the training range by that range, or by this many deviations.
_FAR_DEVIATIONS = 4.0
# A row is far when its nearest neighbour is this many times as far as two rows usually are.
_FAR_DISTANCES = 2.0


class Finding(NamedTuple):
    """A remark on some rows: one text for all of them, or a text each."""

    rows: Ints
    text: "str | pl.Series"
    summary: str  # follows "3 rows: "


class Checks:
    """`ranges` are the columns' least, greatest and deviation, if the predictor holds a sample."""

    def __init__(
        self, features: Sequence[Column], predictor: Predictor, ranges: Floats | None = None
    ) -> None:
        self._features = features
        self._blank_codes = np.array([column.blank_code for column in features])
        codes, space = predictor.training.codes, predictor.recipe.parts[0].space
        if ranges is None:
            found = describe_columns(codes)
            ranges = np.array([found.least, found.most, found.deviation])
        self.least, self.most, deviation = ranges
        slack = np.minimum(self.most - self.least, _FAR_DEVIATIONS * deviation)
        is_measure = np.array([not column.has_levels for column in features]) & (slack > 0)
        self.low = np.where(is_measure, self.least - slack, -np.inf)
        self.high = np.where(is_measure, self.most + slack, np.inf)
        points = space.points(codes)
        spread = deviation if points is codes else describe_columns(points).deviation
        self.far = _FAR_DISTANCES * _usual_distance(spread, space.metric) or np.inf

    def all_blank(self, codes: Floats) -> Bools:
        blank = np.ones(len(codes), bool)
        for column, blank_code in zip(codes.T, self._blank_codes, strict=True):
            if not (blank := blank & ((column != column) | (column == blank_code))).any():
                break
        return blank

    def findings(
        self, codes: Floats, unseen: "list[Unseen]", nearest: Floats, blank: Bools
    ) -> list[Finding]:
        """`nearest` is each row's distance from its nearest neighbour."""
        found = [Finding(np.flatnonzero(blank), NOTHING_TO_COMPARE, NOTHING_TO_COMPARE)]
        found += [_unseen_levels(each, blank) for each in unseen]
        is_far = nearest > self.far
        outside = np.flatnonzero((codes < self.low) | (codes > self.high))
        rows, columns = np.divmod(outside, codes.shape[1])
        is_far[rows] = False
        for position in np.flatnonzero(np.bincount(columns)).tolist():
            column = self._features[position]
            span = f"{column.show(self.least[position])} to {column.show(self.most[position])}"
            said = f"is far outside the training range, {span}; check the units"
            found.append(
                Finding(
                    rows[columns == position],
                    f"{column.name} {said}",
                    f"{quote(column.name)} {said}",
                )
            )
        found.append(Finding(np.flatnonzero(is_far), _FAR_FROM_ALL, _FAR_FROM_ALL))
        return [finding for finding in found if len(finding.rows)]


def _unseen_levels(unseen: "Unseen", blank: Bools) -> Finding:
    import polars as pl

    kept = ~blank[unseen.rows]
    said = " was not seen in training"
    texts = unseen.texts.filter(pl.Series(kept))
    notes = (pl.Series([f'{unseen.column} "']) + texts + f'"{said}').zip_with(
        texts != "", pl.Series([f"a blank {unseen.column}{said}"])
    )
    example = f", such as {quote(unseen.texts[0])}" if unseen.texts[0] else ""
    summary = f"a level of {quote(unseen.column)} not seen in training{example}"
    return Finding(unseen.rows[kept], notes, summary)


def notes_for(findings: list[Finding], rows: int) -> "pl.Series":
    """Each row's remarks, joined; "" where there are none."""
    import polars as pl

    # No expressions here: they need Polars' threads, which a forked process lacks.
    notes = pl.Series("note", [""]).new_from_index(0, rows)
    for finding in findings:
        earlier = notes[finding.rows]
        notes.scatter(finding.rows, earlier.zip_with(earlier == "", earlier + "; ") + finding.text)
    return notes


class Summary:
    """Counts findings, over any number of batches."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._wording: dict[str, str] = {}

    def add(self, findings: list[Finding]) -> "Summary":
        for finding in findings:
            kind = finding.summary.partition(", such as")[0]
            self._counts[self._wording.setdefault(kind, finding.summary)] += len(finding.rows)
        return self

    def lines(self) -> list[str]:
        return [f"{counted(count, 'row')}: {summary}." for summary, count in self._counts.items()]


def _usual_distance(deviation: Floats, metric: Metric) -> float:
    terms = metric.terms(len(deviation))
    gaps = np.where(terms.cap < np.inf, 1.0, np.sqrt(2.0) * deviation) * terms.weight
    return float(gaps.max() and np.linalg.norm(gaps / gaps.max(), terms.power) * gaps.max())
