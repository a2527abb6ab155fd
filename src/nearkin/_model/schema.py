"""What a model remembers of its training table, beside the numbers."""

from dataclasses import dataclass

from nearkin._runtime.arrays import Array
from nearkin._tables import Column


@dataclass(frozen=True, eq=False)
class Schema:
    task: str
    # Sorted by name, like the columns of the codes, so that the table's own order changes nothing.
    features: tuple[Column, ...]
    table_order: tuple[int, ...]  # positions in `features`, as the table had them
    targets: tuple[Column, ...]
    classes: Array | None
    ids: Array  # of each training row: its `id` cell, or else its row number in the table
    id: str | None = None
    sample_weight: str | None = None
    exposure: str | None = None
    class_weight: Array | None = None  # of each class; already part of the training weights
    cost: Array | None = None
    notices: tuple[str, ...] = ()  # what was skipped, merged or left out in reading
