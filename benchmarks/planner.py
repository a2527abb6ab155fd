"""How close the planner's choice comes to our best engine, on random shapes.

Run `python -m benchmarks.planner [COUNT [SEED]]`.
"""

import sys
from functools import partial

from benchmarks.harness import geometric_mean, timed
from benchmarks.search_jobs import random_shapes
from nearkin._rule import nearest_k
from nearkin._runtime.arrays import Array
from nearkin._search import Index, Metric

# The skim is not tried past this many terms, where it would take seconds.
MOST_SKIMMED = 3e10
ENGINES = ("skim", "tree", "scan", "plain_scan")


def search(rows: Array, queries: Array, k: int, engine: str | None) -> None:
    nearest_k(Index(rows, Metric(), engine=engine), queries, k)


def main(count: int = 40, seed: int = 0) -> None:
    print(
        "| Shape | Planner, ms | Skim | Tree | Scan | Plain | Over the best |\n| --- |"
        + " ---: |" * 6
    )
    ratios = []
    for name, rows, queries, k in random_shapes(count, seed):
        engines = [None, *ENGINES[rows.size * len(queries) > MOST_SKIMMED :]]
        times = dict.fromkeys(engines, float("inf"))
        # In turns, so that no engine always meets memory as another left it.
        for turn in range(9):
            for engine in engines:
                if turn < 2 or times[engine] < min(0.15 / turn, 3 * min(times.values())):
                    # Twice, since the first run finds the caches as another engine left them.
                    run = partial(search, rows, queries, k, engine)
                    times[engine] = min(times[engine], timed(run)[0], timed(run)[0])
        cells = [f"{1e3 * times[each]:.3g}" if each in times else "" for each in (None, *ENGINES)]
        ratios.append(times.pop(None) / min(times.values()))
        shape = f"{name}: {rows.shape}, {len(queries)} queries, k = {k}"
        print(f"| {shape} | {' | '.join(cells)} | {ratios[-1]:.2f} |", flush=True)
    behind = sum(ratio > 1.2 for ratio in ratios)
    print(
        f"\nGeometric mean {geometric_mean(ratios):.2f}, worst {max(ratios):.2f}; {behind} over 1.2."
    )


main(*map(int, sys.argv[1:]))
