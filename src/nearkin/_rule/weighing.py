"""Searches, applies the tie rule and the kernel, and adds up the responses."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nearkin._kernels.combine import Members, combine
from nearkin._kernels.totals import nearest_of_each_class
from nearkin._kernels.weights import Weighting
from nearkin._rule.nearest import NOBODY, Searchable, pair_with_points, writing_nearest
from nearkin._rule.responses import Responses
from nearkin._rule.rule import Rule
from nearkin._runtime.arrays import Floats, Ints
from nearkin._runtime.given import as_floats, explaining_signature
from nearkin._search import Batch, Groups, Neighborhoods, Reach
from nearkin._search.groups import entries_of
from nearkin.errors import NearkinError, TieError
from nearkin.settings import check_k

_ROWS_NAMED = 10


class Neighbors(NamedTuple):
    """One query's members, row by row, ordered by (distance, row)."""

    row: Ints
    distance: Floats
    weight: Floats  # tie share times kernel; row and class weights are not in it
    is_tied: Any  # whether it lies at the k-th distance
    places: int  # how many of the k places the tied rows have between them


class Weighed(NamedTuple):
    """A batch of queries under the rule."""

    position: Ints
    totals: Floats  # (queries, values of k, the responses' columns)
    lists: Neighborhoods
    members: Members  # at the last k
    left_out: Ints
    groups: Groups
    responses: Responses

    def select(self, queries: Any) -> "Weighed":
        return self._replace(
            position=self.position[queries],
            totals=self.totals[queries],
            lists=self.lists._replace(
                start=self.lists.start[queries], stop=self.lists.stop[queries]
            ),
            members=self.members._replace(boundary=self.members.boundary[queries]),
            left_out=self.left_out[queries] if len(self.left_out) else NOBODY,
        )

    def under(self, rule: Rule, weighting: Weighting) -> "Weighed":
        """The same lists under another rule, which must reach no farther."""
        batch = Batch(np.arange(len(self.position)), self.lists)
        other, _ = weigh_batch(batch, self.groups, self.responses, rule, weighting, self.left_out)
        return other._replace(position=self.position)

    def nearest_distance(self) -> Floats:
        """How far each query's nearest row is, its own aside. Not for a radius rule."""
        first = self.lists.start
        return self.lists.distance[first + (self.members.taken[first] == 0)]

    def nearest_by_class(self) -> Floats:
        """The distance of the nearest member that adds to each column of the totals."""
        responses = self.responses
        nearest = np.empty((len(self.position), responses.columns))
        scratch = np.empty(responses.columns)
        nearest_of_each_class(
            self.lists,
            self.left_out,
            self.members.taken,
            responses.rows,
            responses.sums,
            self.groups,
            nearest,
            scratch,
        )
        return nearest

    def neighbors(self, query: int) -> Neighbors:
        inside, end, places, _ = self.members.boundary[query]
        entries = np.arange(self.lists.start[query], end)
        row, entry = self.rows_of(query, entries)
        taken = np.arange(len(row)) - np.searchsorted(entry, entry) < self.members.taken[entry]
        row, entry = row[taken], entry[taken]
        order = np.lexsort((row, self.lists.distance[entry]))
        row, entry = row[order], entry[order]
        return Neighbors(
            row,
            self.lists.distance[entry],
            self.members.weight[entry],
            entry >= inside,
            int(places),
        )

    def rows_of(self, query: int, entries: Ints) -> tuple[Ints, Ints]:
        """Every row of the entries but the query's own, and the entry of each."""
        row = self.lists.point[entries]
        if len(self.groups.row):
            first = self.groups.start[row]
            sizes = self.groups.start[row + 1] - first
            row = self.groups.row[entries_of(first, sizes)]
            entries = np.repeat(entries, sizes)
        kept = row != (self.left_out[query, 0] if len(self.left_out) else -1)
        return row[kept], entries[kept]


def weigh_neighborhoods(
    index: Searchable,
    queries: Any,
    responses: Responses,
    rules: Sequence[Rule],
    consume: Callable[[list[Weighed]], object],
    *,
    every_k: Ints | None = None,
    own_rows: Ints | None = None,
    n_jobs: int | None = None,
    dimensions: int | None = None,
) -> None:
    """Call `consume`, from any thread, with batches that together hold each query once.

    One search serves all the rules, which must have one tolerance and one radius. `every_k`,
    ascending and ending at a rule's k, asks for the totals at each of its values. Query i leaves
    out training row `own_rows[i]`. "optimal" weights depend on `dimensions`, which by default are
    the index's columns.
    """
    for rule in rules:
        if rule.radius == math.inf and rule.k >= index.rows:
            check_k(rule.k, index.rows, own_rows is not None)
    weightings = [rule.weighting(dimensions or index.columns, every_k) for rule in rules]
    widest = max(rule.reach(own_rows is not None) for rule in rules)
    left_out = pair_with_points(own_rows, index.groups)
    points = len(index.groups.start) - 1 if len(index.groups.row) else index.rows
    cells = sum(len(each.k) for each in weightings) * responses.columns
    # Queries whose ties ran to the end of their lists, by how many points to fetch next time.
    unfinished: dict[int, list[Ints]] = {}

    def weigh(batch: Batch) -> None:
        outcomes = [
            weigh_batch(batch, index.groups, responses, rule, weighting, left_out)
            for rule, weighting in zip(rules, weightings, strict=True)
        ]
        weighed = [each for each, _ in outcomes]
        if any(short for _, short in outcomes):
            sizes = batch.lists.stop - batch.lists.start
            lacks_row_beyond = sum(each.members.boundary[:, 3] for each in weighed)
            is_short = (lacks_row_beyond > 0) & (sizes < points)
            # Powers of two, so that lists of like lengths are searched again together.
            wanted = 1 << np.frexp(sizes + 1)[1].astype(np.int64)
            for size in np.unique(wanted[is_short]).tolist():
                unfinished.setdefault(size, []).append(batch.position[is_short & (wanted == size)])
            weighed = [each.select(~is_short) for each in weighed]
        if len(weighed[0].position):
            consume(weighed)

    def search_again(size: int, position: Ints) -> None:
        reach = Reach(size, widest.tolerance, counts_rows=False)
        index.search(
            queries[position],
            reach,
            lambda batch: weigh(Batch(position[batch.position], batch.lists)),
            n_jobs,
            cells,
        )

    index.search(queries, widest, weigh, n_jobs, cells)
    while unfinished:
        size, positions = unfinished.popitem()
        search_again(size, np.concatenate(positions))


def find_totals(
    index: Searchable,
    queries: Any,
    responses: Responses,
    rule: Rule,
    own_rows: Ints | None = None,
    n_jobs: int | None = None,
) -> Floats:
    """Each query's totals, of shape (queries, the responses' columns)."""
    totals = np.empty((queries.shape[0], responses.columns))

    def write(weighed: list[Weighed]) -> None:
        totals[weighed[0].position] = weighed[0].totals[:, 0]

    weigh_neighborhoods(index, queries, responses, [rule], write, own_rows=own_rows, n_jobs=n_jobs)
    return totals


def weigh_batch(
    batch: Batch,
    groups: Groups,
    responses: Responses,
    rule: Rule,
    weighting: Weighting,
    left_out: Ints = NOBODY,
) -> tuple[Weighed, int]:
    """Apply the rule to ranked lists. Also counts those that hold no row beyond their ties."""
    position, lists = batch
    own = left_out[position] if len(left_out) else NOBODY
    if callable(rule.weights):
        weighting = weighting._replace(
            given=_call_weights(rule.weights, lists, groups, own, rule.k)
        )
    weighed, call = combining(batch, groups, responses, weighting, own)
    refused, short = call()
    if refused >= 0:
        inside, end, places, _ = weighed.members.boundary[refused]
        rows = np.sort(weighed.rows_of(refused, np.arange(inside, end))[0])
        raise RefusedTie(int(position[refused]), rows, int(places), float(lists.distance[inside]))
    return weighed, short


def combining(
    batch: Batch, groups: Groups, responses: Responses, weighting: Weighting, own: Ints
) -> tuple[Weighed, partial[tuple[int, int]]]:
    """The arrays for a batch's outcome, and the call that fills them."""
    position, lists = batch
    entries = len(lists.point)
    members = Members(
        np.empty(entries), np.empty(entries, np.int32), np.empty((len(position), 4), np.int64)
    )
    totals = np.zeros((len(position), len(weighting.k), responses.columns))
    given = lists, groups, own, weighting, responses.rows, responses.sums
    call = partial(combine, *given, members, totals, np.empty(entries + 1, np.int64))
    return Weighed(position, totals, lists, members, own, groups, responses), call


class RefusedTie(TieError):
    """Keeps the facts, so that a caller who knows the rows by other names can say it again."""

    def __init__(self, query: int, rows: Ints, places: int, distance: float) -> None:
        super().__init__(query, rows, places, distance)
        self.query, self.rows, self.places, self.distance = query, rows, places, distance

    def __str__(self) -> str:
        return self.describe(f"Query {self.query}", str)

    def describe(self, query: str, name_row: Callable[[int], str]) -> str:
        named = ", ".join(name_row(row) for row in self.rows[:_ROWS_NAMED].tolist())
        more = f" and {len(self.rows) - _ROWS_NAMED:,} more" if len(self.rows) > _ROWS_NAMED else ""
        places = "the last place" if self.places == 1 else f"the last {self.places} places"
        return (
            f"{query}: training rows {named}{more} tie at distance {self.distance:g} for {places}. "
            'Choose another k, or set ties to "share", "all" or "first".'
        )


def ask_weights(function: Callable[[Floats], Any], distances: Floats) -> Any:
    expected = "The weights function must take one argument, an array of distances"
    with explaining_signature(function, 1, expected):
        given = function(distances)
    return None if given is None else as_floats(given, "the weights function's result")


def _call_weights(
    weights: Callable[[Floats], Floats], lists: Neighborhoods, groups: Groups, own: Ints, k: int
) -> Floats:
    """A caller's weights for the k nearest rows' distances, as scikit-learn asks for them."""
    queries = len(lists.start)
    distances, rows = np.empty((queries, k)), np.empty((queries, k), np.int64)
    writing_nearest(Batch(np.arange(queries), lists), groups, own, distances, rows)()
    given = np.asarray(ask_weights(weights, distances), np.float64)
    if given.shape != distances.shape or not np.isfinite(given).all():
        raise NearkinError(
            f"The weights function must return finite numbers in the shape of its argument, "
            f"{distances.shape}; it returned shape {given.shape}, with "
            f"{np.count_nonzero(~np.isfinite(given))} not finite."
        )
    return given
