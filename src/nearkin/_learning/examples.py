"""A sample of the training rows, in the dense form that learning works on."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from nearkin._predictor import Training
from nearkin._runtime.arrays import Floats, Ints

Kind = Literal["numbers", "rates", "classes"]


@dataclass(frozen=True)
class Examples:
    """The rows are in a seeded random order, so the first so many are a fair sample."""

    codes: Floats
    levels: Ints
    responses: Floats  # a column per target, or a 0/1 column per class
    weights: Floats  # row weight times exposure, averaging 1
    folds: Ints  # rows of one fold must not vouch for each other, unless all are in one
    kind: Kind

    @classmethod
    def of(cls, training: Training, rows: Ints, folds: Ints, kind: Kind) -> "Examples":
        weights = relative(training.mass[rows])
        codes, responses = training.codes[rows], training.observed(rows)
        return cls(codes, training.levels, responses, weights, folds[rows], kind)

    def __len__(self) -> int:
        return len(self.codes)

    def first(self, count: int) -> "Examples":
        arrays = {name: getattr(self, name)[:count] for name in ("codes", "responses", "folds")}
        return replace(self, weights=relative(self.weights[:count]), **arrays)

    def mean(self) -> Floats:
        return np.average(self.responses, axis=0, weights=self.weights)

    def spread(self) -> Floats:
        """The unit of each response: a target's standard deviation, or 1 for classes."""
        if self.kind == "classes":
            return np.ones(self.responses.shape[1])
        return root_mean_square(self.responses - self.mean(), self.weights)


def relative(weights: Floats) -> Floats:
    """Weights that average 1, none of them too small to divide by."""
    weights = np.maximum(weights / weights.max(), 1e-12)
    return weights / weights.mean()


def root_mean_square(values: Floats, weights: Floats | None = None) -> Floats:
    """Per column, without overflow, and 1 in place of 0 so that it can divide."""
    largest = np.abs(values).max(axis=0, initial=0.0)
    largest = np.where(largest > 0, largest, 1.0)
    root = np.sqrt(np.average((values / largest) ** 2, axis=0, weights=weights))
    return largest * np.where(root > 0, root, 1.0)
