"""Invented tables for the tests of saving, faults and clusters."""

import numpy as np
import pandas as pd


def policies(rows, seed=0, blanks=True):
    """Mixed columns on a coarse grid, so that ties and identical rows are common."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "policy": [f"p{seed}-{number}é" for number in range(rows)],
            "age": random.integers(18, 40, rows).astype(float),
            "value": random.integers(1, 9, rows) / 10,
            "region": random.choice(["north", "south", "east"], rows),
            "years": random.integers(1, 5, rows) / 2,
        }
    )
    signal = (table.age - 18) / 4 + 3 * table.value + (table.region == "east")
    table["amount"] = np.round(np.exp(signal / 4) + random.gamma(2.0, 0.2, rows), 3)
    noisy = signal + random.normal(0, 1, rows)
    table["band"] = np.array(["low", "middle", "high"])[np.digitize(noisy, [3.5, 5.5])]
    if blanks:
        table.loc[random.random(rows) < 0.03, "age"] = np.nan
        table.loc[random.random(rows) < 0.03, "region"] = None
    return table


FEATURES = ["age", "value", "region"]
