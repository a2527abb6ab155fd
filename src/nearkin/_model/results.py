"""A model's answers as the columns of a table."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from nearkin._model.answers import answer_table
from nearkin._model.checks import Finding, Summary, notes_for

if TYPE_CHECKING:
    from nearkin._model.model import Model
    from nearkin._tables import Table


def tabulate_all(
    model: "Model", tables: Iterable["Table"], interval: float | None
) -> tuple[pl.DataFrame, Summary]:
    whole, summary = pl.DataFrame(), Summary()
    for table in tables:
        results, findings = tabulate(model, table, interval)
        whole = whole.vstack(results) if whole.width else results
        summary.add(findings)
    return whole, summary


def tabulate(
    model: "Model", table: "Table", interval: float | None
) -> tuple[pl.DataFrame, list[Finding]]:
    """A line for each of the table's rows; null where there is no answer."""
    answers = answer_table(model, table, with_spread=interval is not None and not model.votes)
    schema, estimates, rows = model.schema, answers.estimates, len(table)
    if schema.classes is None:
        names = (
            ["prediction"]
            if len(schema.targets) == 1
            else [f"prediction_{each.name}" for each in schema.targets]
        )
        columns = [
            pl.Series(name, values) for name, values in zip(names, estimates.mean.T, strict=True)
        ]
        if interval is not None:
            lower, upper = answers.intervals(interval).T
            columns += [pl.Series("lower", lower), pl.Series("upper", upper)]
    else:
        labels, probabilities = schema.classes.tolist(), model.votes[0].level(estimates.mean)
        columns = [pl.Series("prediction", labels)[answers.winners()]]
        columns += [
            pl.Series(f"p_{label}", values)
            for label, values in zip(labels, probabilities.T, strict=True)
        ]
        if interval is not None:
            sets, which = np.unique(answers.sets(interval), axis=0, return_inverse=True)
            texts = [" | ".join(map(str, schema.classes[members])) for members in sets]
            columns.append(pl.Series("set", texts, pl.String)[which])
    if len(answers.answered) < rows:
        line = np.full(rows, len(answers.answered))
        line[answers.answered] = np.arange(len(answers.answered))
        columns = [column.append(pl.Series([None], dtype=column.dtype))[line] for column in columns]
    return pl.DataFrame([*columns, notes_for(answers.findings, rows)]), answers.findings
