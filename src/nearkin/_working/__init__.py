"""Small problems solved step by step, by the code that predicts."""

from nearkin._working.working import Working, solve

__all__ = ["Working", "solve"]
