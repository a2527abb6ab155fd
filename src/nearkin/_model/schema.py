"""What a model remembers of its training table, beside the numbers."""

from dataclasses import dataclass

import numpy as np

from nearkin._runtime.arrays import Array, Ints
from nearkin._tables import Column


@dataclass(frozen=True, eq=False)
class Schema:
    task: str
    # Sorted by name, like the columns of the codes, so that the table's own order changes nothing.
    features: tuple[Column, ...]
    table_order: tuple[int, ...]  # positions in `features`, as the table had them
    targets: tuple[Column, ...]
    classes: Array | None
    # Of each training row: its `id` cell, or else its row number in the table. Consecutive row
    # numbers are given by the first.
    ids: Array | int
    id: str | None = None
    sample_weight: str | None = None
    exposure: str | None = None
    class_weight: Array | None = None  # of each class; already part of the training weights
    cost: Array | None = None
    notices: tuple[str, ...] = ()  # what was skipped, merged or left out in reading

    def ids_of(self, rows: Ints | int) -> Array:
        return np.add(rows, self.ids) if isinstance(self.ids, int) else self.ids[rows]
