"""Each blank cell's estimate from the nearest rows that have a value in its column.

One search serves all of a row's blanks: it fetches more rows than k, and each blank takes its
donors from them. Rows whose lists fall short are searched again, more widely.
"""

import math
from typing import Any

import numpy as np

from nearkin._kernels.ragged import list_donors
from nearkin._rule import Responses, Rule
from nearkin._rule.nearest import NOBODY
from nearkin._rule.weighing import RefusedTie
from nearkin._runtime.arrays import Bools, Floats, Ints
from nearkin._search import Batch, Groups, Neighborhoods, Reach
from nearkin._search.engine import empty_lists
from nearkin._search.groups import first_rows
from nearkin.errors import NearkinError
from nearkin.estimators._weights import weigh_ragged

_WIDENING = 4
_MAX_CELLS = 2**31 - 1


class Donors:
    """`values` is (columns, training rows), NaN where blank. To the rule, each cell is a row."""

    def __init__(self, index: Any, values: Floats, rule: Rule) -> None:
        if values.size > _MAX_CELLS:
            raise NearkinError(
                f"{values.size:,} training cells are past the limit of {_MAX_CELLS:,}."
            )
        self._index, self._rule = index, rule
        groups = index.groups
        is_known = values == values
        self._share_known = is_known.mean(axis=1)
        if len(groups.row):
            is_known = np.ascontiguousarray(is_known[:, first_rows(groups)])
            shifts = np.arange(0, values.size, index.rows, dtype=np.int32)[:, None]
            start = np.append(groups.start[:-1] + shifts, np.int32(values.size))
            groups, values = Groups(start, (groups.row + shifts).ravel()), np.nan_to_num(values)
        self._is_known, self._groups = is_known, groups
        self._responses = Responses(groups, values.reshape(-1, 1))

    def estimate(self, queries: Floats, is_blank: Bools, n_jobs: int | None) -> Floats:
        """In the shape of `is_blank`; NaN where no donor can be compared with the query."""
        estimates, is_open = np.full(is_blank.shape, np.nan), is_blank.copy()
        share = np.average(self._share_known, weights=is_blank.sum(axis=0) + 1e-9)
        wanted = self._rule.k + 1
        # Three standard deviations more than the count that would hold enough donors on average.
        fetched = math.ceil((wanted + 3 * math.sqrt(wanted * (1 - share))) / share) + 1
        while (rows := np.flatnonzero(is_open.any(axis=1))).size:

            def consume(batch: Batch, rows: Ints = rows) -> None:
                self._settle(rows[batch.position], batch.lists, is_open, estimates)

            fetched = min(fetched, self._is_known.shape[1])
            cells = fetched * math.ceil(np.count_nonzero(is_open) / len(rows))
            reach = Reach(fetched, 0.0, counts_rows=False)
            self._index.search(queries[rows], reach, consume, n_jobs, cells)
            fetched *= _WIDENING
        return estimates

    def _settle(self, rows: Ints, lists: Neighborhoods, is_open: Bools, estimates: Floats) -> None:
        query, column = map(np.ascontiguousarray, np.nonzero(is_open[rows]))
        sizes, row = lists.stop - lists.start, rows[query]
        is_whole = sizes == self._is_known.shape[1]
        donors, is_settled = empty_lists(len(row), sizes[query].sum()), np.empty(len(row), bool)
        reach = Reach(self._rule.k, float(self._rule.tie_tolerance))
        list_donors(lists, is_whole, query, column, self._is_known, reach, donors, is_settled)
        is_open[row[is_settled], column[is_settled]] = False
        cells = np.flatnonzero(is_settled & (donors.stop > donors.start))
        batch = Batch(cells, donors._replace(start=donors.start[cells], stop=donors.stop[cells]))
        try:
            for weighed in weigh_ragged(
                batch, self._groups, self._responses, self._rule, NOBODY, self._index.columns
            ):
                total, weight = weighed.totals[:, 0].T
                estimates[row[weighed.position], column[weighed.position]] = total / weight
        except RefusedTie as tie:
            tied = tie.rows % self._index.rows
            raise RefusedTie(int(row[tie.query]), tied, tie.places, tie.distance) from None
