"""The training rows, as numbers."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nearkin._runtime.arrays import Array, Floats, Ints
from nearkin._runtime.hashing import canonical_order

PER_ROW = ("codes", "values", "labels", "weight", "exposure")


@dataclass(frozen=True, eq=False)
class Training:
    """The arrays are owned: nobody changes them again. There are `values` or `labels`, not both.

    An estimate has one *output* for each target of `values`, or for each class of each target.
    """

    codes: Floats  # C-contiguous: numbers with NaN for a blank, and level numbers
    levels: Ints  # for each column, its count of levels, a blank among them; 0 for a number
    values: Floats | None = None  # (rows, targets); totals, where there is an exposure
    labels: Ints | None = None  # (rows, targets), each counted from 0
    classes: tuple[int, ...] = ()  # how many each target has
    weight: Floats | None = None  # row weight times class weight, above 0
    exposure: Floats | None = None  # above 0

    def __len__(self) -> int:
        return self.codes.shape[0]

    def take(self, rows: Array) -> "Training":
        arrays = {name: getattr(self, name) for name in PER_ROW}
        return replace(
            self, **{name: array[rows] for name, array in arrays.items() if array is not None}
        )

    @property
    def outputs(self) -> int:
        return sum(self.classes) if self.values is None else self.values.shape[1]

    @property
    def targets(self) -> Array:
        """The values or the labels, whichever there are."""
        targets = self.labels if self.values is None else self.values
        assert targets is not None
        return targets

    @cached_property
    def class_slices(self) -> list[slice]:
        """Each target's outputs."""
        ends = np.cumsum(self.classes).tolist()
        return [slice(end - count, end) for end, count in zip(ends, self.classes, strict=True)]

    def output_labels(self, rows: Array | slice = slice(None)) -> Ints:
        """Labels as the numbers of their outputs."""
        assert self.labels is not None
        return self.labels[rows] + np.array([part.start for part in self.class_slices], np.int32)

    def observed(self, rows: Array | slice = slice(None)) -> Floats:
        """What a perfect estimate would be: values, rates, or a 1 for the row's class."""
        if self.values is not None:
            return (
                self.values[rows]
                if self.exposure is None
                else self.values[rows] / self.exposure[rows, None]
            )
        labels = self.output_labels(rows)
        observed = np.zeros((len(labels), self.outputs))
        np.put_along_axis(observed, labels, 1.0, axis=1)
        return observed

    @cached_property
    def mass(self) -> Floats:
        """How much each row counts in a mean or a loss: its weight times its exposure."""
        weight = np.broadcast_to(1.0, len(self)) if self.weight is None else self.weight
        return weight if self.exposure is None else weight * self.exposure

    @cached_property
    def mean(self) -> Floats:
        """The constant estimate: the overall mean, rate, or class shares."""
        if self.values is not None:
            return np.average(self.observed(), axis=0, weights=self.mass)
        mass = np.repeat(self.mass, len(self.classes))
        return np.bincount(self.output_labels().ravel(), mass, self.outputs) / self.mass.sum()

    @cached_property
    def is_never_negative(self) -> bool:
        return self.values is None or bool(self.values.min() >= 0)

    def mean_without(self, rows: Array) -> Floats:
        """For each of these rows, the constant estimate from all the others."""
        mass = self.mass[rows, None]
        odds = mass / np.maximum(self.mass.sum() - mass, 1e-300)
        return self.mean + (self.mean - self.observed(rows)) * odds

    def canonical_order(self, seed: int, *others: Array) -> Ints:
        """The seeded order from which folds and samples are drawn."""
        arrays = (self.codes, self.values, self.labels, self.weight, self.exposure, *others)
        tables = [array.reshape(len(self), -1) for array in arrays if array is not None]
        return canonical_order((column for table in tables for column in table.T), seed)
