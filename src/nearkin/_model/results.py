"""A model's answers as the columns of a table."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

if TYPE_CHECKING:
    from nearkin._model.model import Answers, Model


def result_columns(
    model: "Model", answers: "Answers", rows: int, interval: float | None
) -> pl.DataFrame:
    """A line for each of the table's rows; null where there is no answer."""
    schema, estimates = model.schema, answers.estimates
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
            lower, upper = model.intervals(estimates, interval).T
            columns += [pl.Series("lower", lower), pl.Series("upper", upper)]
    else:
        labels, probabilities = schema.classes.tolist(), model.votes[0].level(estimates.mean)
        columns = [pl.Series("prediction", labels).gather(model.winners(answers))]
        columns += [
            pl.Series(f"p_{label}", values)
            for label, values in zip(labels, probabilities.T, strict=True)
        ]
        if interval is not None:
            sets, which = np.unique(model.sets(estimates, interval), axis=0, return_inverse=True)
            texts = [" | ".join(map(str, schema.classes[members])) for members in sets]
            columns.append(pl.Series("set", texts, pl.String).gather(which))
    results = pl.DataFrame(columns)
    if len(answers.answered) == rows:
        return results
    line = pl.repeat(None, rows, dtype=pl.UInt32, eager=True).scatter(
        answers.answered, np.arange(len(answers.answered))
    )
    return pl.DataFrame([column.gather(line) for column in results])
