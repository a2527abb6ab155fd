"""Prints a Markdown table for each suite: our time, the fastest peer's, and the lead."""

import argparse
import json
import secrets
import warnings
from collections.abc import Iterator
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

from benchmarks.harness import Job, Result, geometric_mean, race

SUITES = {
    "search": ("search_jobs", "jobs"),
    "jobs": ("other_jobs", "jobs"),
    "estimators": ("estimator_jobs", "jobs"),
    "tables": ("table_jobs", "jobs"),
    "grid": ("other_jobs", "grid_search_jobs"),
    "sizes": ("search_jobs", "size_jobs"),
    "random": ("search_jobs", "random_jobs"),
}


def print_table(jobs: Iterator[Job], only: str) -> list[Result]:
    print("| Job | nearkin, s | Fastest peer, s | Lead | scikit-learn, s | Peak MB |")
    print("| --- | ---: | --- | ---: | ---: | ---: |")
    results = []
    for job in jobs:
        if only in job.name:
            results.append(result := race(job))
            peer, familiar = result.fastest_peer, result.peers.get("scikit-learn")
            print(
                f"| {job.name} | {result.seconds:.3g} | {peer} {result.peers[peer]:.3g} | {result.lead:.1f} "
                f"| {f'{familiar:.3g}' if familiar else ''} | {result.peak_megabytes:.0f} |",
                flush=True,
            )
    if leads := [result.lead for result in results]:
        mean, behind = geometric_mean(leads), sum(lead < 1 for lead in leads)
        print(
            f"\nGeometric mean {mean:.1f}, least {min(leads):.2f}; behind on {behind} of {len(leads)}."
        )
    return results


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)} (default: search)"
    )
    parser.add_argument(
        "--only", default="", metavar="TEXT", help="only jobs with this in their names"
    )
    parser.add_argument("--count", type=int, default=30, help="how many random shapes")
    parser.add_argument(
        "--seed",
        type=int,
        default=secrets.randbelow(10**6),
        help="of the random shapes (default: fresh)",
    )
    parser.add_argument(
        "--json", type=Path, metavar="FILE", help="also save every time, for benchmarks.chart"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"there is no suite {min(unknown)!r}")
    warnings.simplefilter("ignore")
    saved = {}
    for suite in arguments.suites or ["search"]:
        module, function = SUITES[suite]
        extra = (arguments.count, arguments.seed) if suite == "random" else ()
        print(f"\n## {suite}" + f", seed {arguments.seed}" * bool(extra) + "\n")
        results = print_table(
            getattr(import_module(f"benchmarks.{module}"), function)(*extra), arguments.only
        )
        saved[suite] = [asdict(result) for result in results]
    if arguments.json:
        arguments.json.write_text(json.dumps(saved, indent=1))


main()
