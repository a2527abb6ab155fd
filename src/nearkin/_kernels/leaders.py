"""The classes that tie for the lead of a vote."""

from nearkin._runtime.arrays import Floats
from nearkin._runtime.jit import kernel


@kernel
def level_leaders(shares: Floats, tolerance: float) -> None:
    """Raise each share that is within the tolerance of its line's greatest to that value."""
    for query in range(len(shares)):
        line, most = shares[query], shares[query, 0]
        for column in range(len(line)):
            most = line[column] if line[column] > most else most
        for column in range(len(line)):
            line[column] = most if line[column] >= most * (1.0 - tolerance) else line[column]
