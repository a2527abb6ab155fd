"""Neighbourhoods in, means, votes and quantiles out. The rule exists only here."""

from nearkin._rule.nearest import nearest_k
from nearkin._rule.responses import Responses
from nearkin._rule.rule import Rule
from nearkin._rule.votes import Vote
from nearkin._rule.weighing import Weighed, find_totals, weigh_neighborhoods

__all__ = [
    "Responses",
    "Rule",
    "Vote",
    "Weighed",
    "find_totals",
    "nearest_k",
    "weigh_neighborhoods",
]
