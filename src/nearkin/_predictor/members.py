"""One query's neighbourhood, row by row, for those who show the working."""

from typing import NamedTuple

import numpy as np

from nearkin._predictor.predictor import Predictor
from nearkin._predictor.recipe import Part
from nearkin._rule import Rule
from nearkin._rule.weighing import Neighbors
from nearkin._runtime.arrays import Bools, Floats, Ints


class Members(NamedTuple):
    """Ordered by (distance, row)."""

    row: Ints
    distance: Floats
    tie_share: Floats
    mass: Floats  # tie share x kernel x row weight x class weight x exposure
    is_tied: Bools  # whether it lies at the k-th distance
    places: int  # how many of the k places the tied rows have between them


def members_of(predictor: Predictor, part: Part, query: Floats, own: Ints | None = None) -> Members:
    """`query` has one coded row, which leaves out training row `own[0]`."""
    found: list[Neighbors] = []
    predictor.weigh(part, query, lambda weighed, _: found.append(weighed.neighbors(0)), own)
    row, distance, weight, is_tied, places = found[0]
    share = places / np.count_nonzero(is_tied) if part.rule.ties == "share" else 1.0
    mass = weight * predictor.training.mass[row]
    return Members(row, distance, np.where(is_tied, share, 1.0), mass, is_tied, places)


def nearest_of(predictor: Predictor, query: Floats, count: int, own: Ints | None = None) -> Members:
    """Exactly `count` rows, by the first part's distance."""
    rule = Rule(count, ties="first", tie_tolerance=0.0)
    return members_of(predictor, Part(predictor.recipe.parts[0].space, rule), query, own)
