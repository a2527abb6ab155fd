"""Coverage of 90% intervals and sets on the public tables, and claim rates beside a Poisson GLM.

Run `python -m benchmarks.calibration`.
"""

import json
import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import mean_poisson_deviance

import nearkin
from benchmarks.harness import DATA, peak_of, timed

FOLDS, COVERAGE = 5, 0.9
IMAGES = ("mnist", "zip")


def held_out(name: str) -> list[tuple[pd.DataFrame, pd.DataFrame]]:
    table = pd.read_parquet(DATA / f"{name}.parquet").drop(
        columns=["fold", "split", "claimcst0"], errors="ignore"
    )
    fold = np.random.default_rng(0).permutation(len(table)) % FOLDS
    return [(table[fold != number], table[fold == number]) for number in range(FOLDS)]


def constant_width(model: nearkin.Model) -> float:
    """Of the plain conformal interval, from the same held-out errors."""
    rows = model.held_out
    errors = np.abs(model.predictor.training.observed(rows.rows) - rows.mean)
    return 2 * float(np.quantile(errors, COVERAGE, method="higher"))


def print_coverage(name: str, about: dict[str, Any]) -> list[nearkin.Model]:
    settings = {key: about.get(key) for key in ("target", "task", "categorical", "exposure")}
    models, covered, sizes = [], [], []
    for train, test in held_out(name):
        models.append(model := nearkin.fit(train, **settings))
        found = model.evaluate(test, COVERAGE).coverage
        covered.append(found["observed"])
        sizes.append(found["mean_size"] / (constant_width(model) if model.classes is None else 1))
    size = f"{np.mean(sizes):.2f} " + ("of constant width" if model.classes is None else "classes")
    print(f"| {name} | {np.mean(covered):.1%} | {size} |", flush=True)
    return models


def print_claim_rates(models: list[nearkin.Model]) -> None:
    rates: dict[str, list[Any]] = {}
    folds = held_out("datacar")
    for model, (train, test) in zip(models, folds, strict=True):
        rates.setdefault("nearkin", []).append(model.predict(test))
        rates.setdefault("constant", []).append(
            np.full(len(test), train.numclaims.sum() / train.exposure.sum())
        )
        for name, bands in (
            ("GLM, age bands as numbers", []),
            ("GLM, age bands as levels", ["veh_age", "agecat"]),
        ):
            both = pd.concat([train, test]).drop(columns=["numclaims", "exposure"])
            design = pd.get_dummies(
                both, columns=["veh_body", "gender", "area", *bands], drop_first=True
            )
            glm = PoissonRegressor(alpha=0, solver="newton-cholesky")
            glm.fit(design[: len(train)], train.numclaims / train.exposure, train.exposure)
            rates.setdefault(name, []).append(glm.predict(design[len(train) :]))
    rows = pd.concat([test for _, test in folds])
    print(
        "\n| datacar | Poisson deviance | Actual over expected | Least rate |\n| --- | ---: | ---: | ---: |"
    )
    for name, parts in rates.items():
        rate = np.concatenate(parts)
        deviance = mean_poisson_deviance(
            rows.numclaims / rows.exposure, rate, sample_weight=rows.exposure
        )
        balance = rows.numclaims.sum() / (rate * rows.exposure).sum()
        print(f"| {name} | {deviance:.5f} | {balance:.3f} | {rate.min():.3f} |")


def print_wide_curve() -> None:
    def choose() -> None:
        settings = {"target": "numclaims", "exposure": "exposure", "ignore": ["claimcst0"]}
        nearkin.choose_k(DATA / "datacar.parquet", k=range(1, 5001), **settings)

    seconds, peak = timed(lambda: peak_of(choose))
    print(f"\nEvery k up to 5,000 on datacar: {seconds:.0f} s, peak {peak / 1e6:.0f} MB.")


def main() -> None:
    if not (index := DATA / "index.json").exists():
        raise SystemExit(f"The public tables are needed, and {index} is not there.")
    warnings.simplefilter("ignore", nearkin.NearkinWarning)
    print("| Table | Coverage | Mean size |\n| --- | ---: | --- |")
    tables = {
        name: about for name, about in json.loads(index.read_text()).items() if name not in IMAGES
    }
    models = {name: print_coverage(name, about) for name, about in tables.items()}
    print_claim_rates(models["datacar"])
    print_wide_curve()


main()
