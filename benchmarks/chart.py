"""Draws the leads that `python -m benchmarks --json FILE` saved.

Run `python -m benchmarks.chart FILE docs/images/benchmark.png`.
"""

import json
import sys
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.harness import Result

SUITES = ("search", "jobs")


def main(source: str, target: str) -> None:
    saved = json.loads(Path(source).read_text())
    results = sorted(
        (Result(**each) for suite in SUITES for each in saved[suite]), key=lambda each: each.lead
    )
    figure = Figure(figsize=(9, 0.3 * len(results) + 1), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(
        [each.name for each in results], [each.lead for each in results], color="#2a6f97"
    )
    axes.bar_label(
        bars, [f"{each.lead:.1f}× {each.fastest_peer}" for each in results], padding=4, fontsize=9
    )
    axes.axvline(1, color="white", linewidth=1)
    axes.set(xlabel="The fastest peer's time over nearkin's", xlim=(0, 1.25 * results[-1].lead))
    axes.margins(y=0.01)
    axes.tick_params(axis="y", length=0, labelsize=9)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(target, dpi=110)


main(*sys.argv[1:])
