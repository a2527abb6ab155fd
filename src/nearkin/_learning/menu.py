"""The neighbourhoods that the settings leave to choose from."""

from dataclasses import dataclass, replace
from typing import Literal

from nearkin._learning.trend import Trend
from nearkin._rule import Rule
from nearkin._tuning.settings import Settings

SpaceName = Literal["weighted", "mixed", "named"]

_NEAR = 128
_BANDWIDTHS = 0.5, 1.0, 2.0, 4.0
_WIDE = 256, 1024, 4096, 8192


def is_faint(trend: Trend) -> bool:
    """Whether the trend explains too little for held-out rows to tell good blends from bad."""
    return trend.signal < 0.03


def _wide_k(trend: Trend) -> int:
    """A mean of k rows carries 1/k of their noise, which must stay well under the signal."""
    if not is_faint(trend):
        return _WIDE[0]
    # Without a sure column, the pull toward the mean removes the noise more cheaply.
    return next((k for k in _WIDE if k * trend.signal >= 32), _WIDE[-1]) if trend.sure else _WIDE[1]


@dataclass(frozen=True)
class Menu:
    settings: Settings
    rows: int

    @property
    def spaces(self) -> list[SpaceName]:
        settings = self.settings
        is_named = any(each is not None for each in (settings.k, settings.metric, settings.p))
        is_open = not is_named and settings.scale == "standard"
        return ["weighted", "mixed"] if is_open or settings.metric == "learned" else ["named"]

    @property
    def strengths(self) -> list[float]:
        if self.settings.adjust is None and self.settings.k is None:
            return [0.0, 1.0]
        return [float(bool(self.settings.adjust))]

    @property
    def most_parts(self) -> int:
        return 3 if self.settings.k is None else 1

    def searches(self, space: SpaceName, trend: Trend) -> list[list[Rule]]:
        """The rules to try in a space, in lists that share a search; the widest comes last."""
        settings, kernels = self.settings, self.settings.kernels
        if settings.k is not None:
            return [[settings.rule(settings.k, kernel) for kernel in kernels]]
        if settings.weights not in (None, "auto"):
            near = [self._rule(2**power, kernel) for power in range(8) for kernel in kernels]
        else:
            near, kernels = [self._rule(k, "biweight") for k in (8, 32, _NEAR)], ["uniform"]
            unit = self._rule(_NEAR, "exponential")
            # A learned distance is in units of this kernel's bandwidth; a named one is not.
            near += [replace(unit, bandwidth=each) for each in _BANDWIDTHS if space != "named"]
        if space == "weighted":
            return [list(dict.fromkeys(near))]
        wide = self._rule(_wide_k(trend), kernels[0])
        near = [rule for rule in dict.fromkeys(near) if rule != wide]
        return [near, [wide]] if near and is_faint(trend) else [[*near, wide]]

    def _rule(self, k: int, kernel: str) -> Rule:
        return self.settings.rule(min(k, max(self.rows // 2, 1)), kernel)
