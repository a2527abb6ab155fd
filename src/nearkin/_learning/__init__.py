"""Learning a distance, an adjustment of neighbours' responses, and a blend of neighbourhoods."""

from nearkin._learning.blend import is_convincing
from nearkin._learning.learner import learn

__all__ = ["is_convincing", "learn"]
