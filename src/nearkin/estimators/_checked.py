"""An estimator's settings once checked. That takes longer than a small fit, so it is remembered."""

from collections.abc import Callable
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

from nearkin._rule import Rule
from nearkin._tuning.settings import Settings
from nearkin.estimators._metrics import Distance

# What may change without a new fit; all but the last, `n_jobs`, change the rule.
_CHANGEABLE = ("n_neighbors", "radius", "weights", "ties", "tie_tolerance", "n_jobs")
changeable_settings = attrgetter(*_CHANGEABLE)
# All that a check may read.
CHECKED = (
    *_CHANGEABLE, "vote_ties", "adjust", "random_state", "algorithm", "leaf_size", "metric", "p",
    "metric_params", "scale",
)  # fmt: skip
_checked_settings = attrgetter(*CHECKED)


class Checked(NamedTuple):
    distance: Distance
    settings: Settings
    rule: Rule
    norm: int | None  # set where nothing is learned from the rows, so that a fit may be deferred
    changeable: tuple[Any, ...]


@lru_cache(maxsize=1000, typed=True)
def _place_for(kind: type, *settings: Any) -> list[Checked]:
    """Raises TypeError for a setting that could change, or that the cache should not keep alive."""
    if not all(isinstance(each, int | float | str | None) for each in settings):
        raise TypeError
    return []


def checked_once(estimator: Any, check: Callable[[], Checked]) -> Checked:
    kind: type = type(estimator)
    try:
        place = _place_for(kind, *_checked_settings(estimator))
    except TypeError:
        place = []
    if not place:
        place.append(check())
    return place[0]
