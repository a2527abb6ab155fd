"""What a fitted model holds, and what it needs while it answers, as tracemalloc counts them.

Run `python -m benchmarks.memory [WORD ...]`; words keep only the cases that have one in their name.
The word "working" keeps the table of working memory.
"""

import gc
import sys
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import nearkin
from benchmarks.harness import peak_of
from nearkin._runtime.arrays import Floats

ROWS, QUERIES = 100_000, 20_000
# These have no index to earn, so a few queries show all that they hold.
EXHAUSTIVE = ("hamming", "jaccard", "canberra", "braycurtis")
METRICS = (
    "manhattan", "chebyshev", "seuclidean", "sqeuclidean", "nan_euclidean", "gower", "cosine",
    "correlation", "mahalanobis", *EXHAUSTIVE,
)  # fmt: skip


class Case(NamedTuple):
    name: str
    fit: Callable[[Any], Callable[[Any], object]]  # from training rows to the method that answers
    rows: Any
    queries: Any
    responses: int = 0  # columns of them, beside the rows


def neighbors(rows: Any, **settings: Any) -> Callable[[Any], object]:
    return nearkin.NearestNeighbors(**settings).fit(rows).kneighbors


def regressor(rows: Any) -> Callable[[Any], object]:
    return nearkin.KNeighborsRegressor().fit(rows, response(rows)).predict


def classifier(rows: Any) -> Callable[[Any], object]:
    return nearkin.KNeighborsClassifier().fit(rows, response(rows) > 0).predict


def imputer(rows: Any) -> Callable[[Any], object]:
    return nearkin.KNNImputer().fit(rows).transform


def table_model(rows: Any, **settings: Any) -> Callable[[Any], object]:
    return nearkin.fit(rows.assign(y=response(rows)), "y", **settings).predict


def tabulating(rows: Any) -> Callable[[Any], object]:
    return nearkin.fit(rows.assign(y=response(rows)), "y", k=5).predict_table


def response(rows: Any) -> Floats:
    numbers = np.nan_to_num(pd.DataFrame(rows).select_dtypes("number").to_numpy()[:, :3])
    noise = np.random.default_rng(1).normal(0, 0.1, len(numbers))
    return np.sin(2 * numbers).sum(axis=1) + numbers.prod(axis=1) + noise


def drawn(columns: int, queries: int = QUERIES) -> tuple[Floats, Floats]:
    both = np.random.default_rng(0).normal(size=(ROWS + queries, columns))
    return both[:ROWS], both[ROWS:]


def with_blanks(rows: Floats) -> Floats:
    """In every column but the first, so that each row has something to be compared by."""
    is_blank = np.random.default_rng(2).random(rows.shape) < 0.08
    return np.where(is_blank & (np.arange(rows.shape[1]) > 0), np.nan, rows)


def with_copies(rows: Floats, share: float) -> Floats:
    """This share of the rows repeats one of the others."""
    distinct = round(len(rows) * (1 - share))
    return np.resize(rows[:distinct], rows.shape)


def as_table(rows: Floats, levels: int = 0) -> pd.DataFrame:
    """With `levels`, the later half of the columns are categories."""
    table = pd.DataFrame(rows).add_prefix("x")
    for name in table.columns[rows.shape[1] // 2 :] if levels else ():
        table[name] = pd.Categorical((table[name] * 1000 % levels).astype(int).astype(str))
    return table


def array_cases() -> Iterator[Case]:
    for columns in (1, 2, 3, 8, 50):
        rows, queries = drawn(columns)
        yield Case(f"neighbours, {columns}", neighbors, rows, queries)
        yield Case(f"regressor, {columns}", regressor, rows, queries, 1)
        yield Case(f"classifier, {columns}", classifier, rows, queries, 1)
    for columns in (1, 2, 8):
        rows, queries = drawn(columns)
        for share in (0.1, 0.5, 0.99):
            name, copies = f"{share:.0%} duplicates, {columns}", with_copies(rows, share)
            yield Case(f"neighbours, {name}", neighbors, copies, queries)
            yield Case(f"regressor, {name}", regressor, copies, queries, 1)
        zeros = rows * (np.arange(ROWS) % 10 > 0)[:, None]
        yield Case(f"regressor, 10% one row, {columns}", regressor, zeros, queries, 1)


def metric_cases() -> Iterator[Case]:
    rows, queries = drawn(2)
    yield Case("metric haversine, 2", partial(neighbors, metric="haversine"), rows / 4, queries / 4)
    for metric in METRICS:
        for columns in (3, 8):
            rows, queries = drawn(columns, 100 if metric in EXHAUSTIVE else QUERIES)
            fit = partial(neighbors, metric=metric)
            yield Case(f"metric {metric}, {columns}", fit, rows, queries)
    for columns in (2, 8):
        rows, queries = map(with_blanks, drawn(columns))
        yield Case(f"imputer, {columns}", imputer, rows, queries)


def table_cases() -> Iterator[Case]:
    for columns in (2, 8):
        rows, queries = drawn(columns)
        tables = {
            "numbers": (as_table(rows), as_table(queries)),
            "categories": (as_table(rows, 6), as_table(queries, 6)),
            "10% duplicates": (as_table(with_copies(rows, 0.1)), as_table(queries)),
            "50% duplicates": (as_table(with_copies(rows, 0.5)), as_table(queries)),
            "blanks": (as_table(with_blanks(rows)), as_table(with_blanks(queries))),
            "blank queries": (as_table(rows), as_table(with_blanks(queries))),
        }
        for kind, table in tables.items():
            yield Case(f"frame regressor, {kind}, {columns}", regressor, *table, 1)
            yield Case(f"fit with k, {kind}, {columns}", partial(table_model, k=5), *table, 1)
    for columns in (1, 2, 3, 5, 8, 30):
        numbers = map(as_table, drawn(columns))
        yield Case(f"automatic fit, {columns}", table_model, *numbers, 1)
    mixed = (as_table(side, 6) for side in drawn(8))
    yield Case("automatic fit, categories, 8", table_model, *mixed, 1)


def held_bytes(case: Case) -> int:
    """What is freed with the model, so that modules and compiled code do not count."""
    tracemalloc.start()
    try:
        answer = case.fit(case.rows)
        answer(case.queries[:1])
        answer(case.queries)
        gc.collect()
        with_model = tracemalloc.get_traced_memory()[0]
        del answer
        gc.collect()
        return with_model - tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


def show_held(cases: list[Case]) -> None:
    print("| Model, columns | Held, over the float64 data |\n| --- | ---: |")
    for case in cases:
        data = 8 * len(case.rows) * (case.rows.shape[1] + case.responses)
        print(f"| {case.name} | {held_bytes(case) / data:.2f} |", flush=True)


def show_working() -> None:
    counts = (500_000, 1_000_000, 2_000_000)
    print("\n| Peak MB beyond the output |", *(f"{count:,} queries |" for count in counts))
    print("| --- |" + " ---: |" * len(counts))
    rows, queries = (side / 4 for side in drawn(2, max(counts)))
    fits = {"regressor": regressor, "classifier": classifier, "neighbours": neighbors}
    fits |= {name: partial(neighbors, metric=name) for name in ("haversine", "mahalanobis")}
    cases = [Case(name, fit, rows, queries) for name, fit in fits.items()]
    mixed = as_table(rows, 6), as_table(queries, 6)
    cases += [
        Case("fit with k, categories", partial(table_model, k=5), *mixed),
        Case("fit with k, text", partial(table_model, k=5), mixed[0], mixed[1].astype(str)),
        Case("predict_table", tabulating, *mixed),
        Case("frame regressor, categories", regressor, *mixed),
        Case("imputer", imputer, with_blanks(rows), with_blanks(queries)),
    ]
    for name, fit, rows, queries, _ in cases:
        answer = fit(rows)
        output = np.asarray(answer(queries[:QUERIES])).nbytes / QUERIES
        peaks = [peak_of(partial(answer, queries[:count])) - output * count for count in counts]
        print(f"| {name} |", *(f"{peak / 1e6:.1f} |" for peak in peaks), flush=True)


def main(*words: str) -> None:
    cases = [*array_cases(), *metric_cases(), *table_cases()]
    if chosen := [case for case in cases if any(word in case.name for word in words or [""])]:
        show_held(chosen)
    if not words or "working" in words:
        show_working()


if __name__ == "__main__":
    main(*sys.argv[1:])
