"""The reference distance for a screen's candidates, where their placed rows were not kept."""

from collections.abc import Callable
from functools import cache
from typing import Any

from nearkin._kernels import simd
from nearkin._kernels.casts import uint32
from nearkin._kernels.confirm import measure_candidates
from nearkin._kernels.curve_points import follow_curves
from nearkin._kernels.distance import Terms
from nearkin._kernels.neighborhoods import Neighborhoods
from nearkin._kernels.placing import TRAINING_AXIS, place_row
from nearkin._kernels.presort import presort
from nearkin._runtime.arrays import Floats, Ints
from nearkin._runtime.jit import kernel


@cache
def confirm_placed_for(norm: int, is_curved: bool) -> Callable[..., Any]:
    @kernel
    def confirm_placed(
        terms: Terms,
        placing: Any,
        rows: Floats,
        queries: Floats,
        found: Neighborhoods,
        placed: Floats,
        lines: Ints,
    ) -> None:
        """Place a few candidates at a time in the scratch `placed`, whose lines are `lines`."""
        columns = rows.shape[1]
        for query in range(len(queries)):
            start, stop = found.start[query], max(found.stop[query], 0)
            for first in range(start, stop, len(lines)):
                some = found.point[first : min(first + len(lines), stop)]
                for point in some:
                    simd.prefetch(rows, uint32(point) * columns)
                    simd.prefetch(rows, uint32(point) * columns + columns - 1)
                for i in range(len(some)):
                    if is_curved:
                        follow_curves(placing, rows[uint32(some[i])], placed[i])
                    else:
                        place_row(placing, rows[uint32(some[i])], TRAINING_AXIS, placed[i])
                out = found.distance[first:]
                measure_candidates(
                    norm, True, terms, placed, queries[query], lines[: len(some)], out
                )
            presort(found.distance[start:stop], found.point[start:stop])

    return confirm_placed
