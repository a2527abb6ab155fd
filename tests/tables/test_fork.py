"""A forked child has lost Polars' threads, and must give the parent's answers all the same."""

import faulthandler
import multiprocessing
import sys
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import nearkin
from nearkin._runtime import forks

pytestmark = [
    pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork"),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]
SECONDS = 60
_work = []


def _refuse_query(*_, **__):
    raise AssertionError("A Polars query in a forked child may wait for ever.")


def _run():
    pl.LazyFrame.collect = _refuse_query
    faulthandler.dump_traceback_later(
        SECONDS, exit=True, file=sys.__stderr__
    )  # Shows where it hangs.
    with warnings.catch_warnings(action="ignore"):
        return _work[-1](), forks._deputy._connection is not None


def in_child(work):
    """The work's result in a pool's worker, and whether it needed a second process."""
    pl.Series(["starts the threads"]).str.contains("a")
    _work.append(work)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply_async(_run).get(timeout=SECONDS + 1)


def assert_same_in_child(work, needs_second_process):
    with warnings.catch_warnings(action="ignore"):
        expected = work()
    found, used_second_process = in_child(work)
    assert used_second_process == needs_second_process
    for ours, theirs in zip(found, expected, strict=True):
        if isinstance(ours, pd.DataFrame):
            pd.testing.assert_frame_equal(ours, theirs)
        else:
            assert_array_equal(ours, theirs)


def policies(rows):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "age": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(40, 9, rows)),
            "doors": rng.integers(2, 6, rows),
            "garage": rng.random(rows) < 0.5,
            "town": rng.choice(np.array(["Ash", "Elm", None]), rows),
            "body": pd.Categorical(rng.choice(["van", "car"], rows)),
            "size": pd.Categorical(rng.choice(["S", "M"], rows), ["S", "M", "L"], ordered=True),
            "start": pd.to_datetime(rng.integers(19_000, 20_000, rows), unit="D"),
            "cost": rng.gamma(2, 100, rows),
            "claimed": rng.choice(["yes", "no"], rows),
        }
    )


@pytest.mark.parametrize("rows", [3, 25_000])
def test_predicting_for_frames_needs_no_second_process(rows):
    training, new = policies(60), policies(rows)
    new.loc[0, ["town", "body", "age"]] = ["Oak", None, 1e6]
    new = pd.concat([new, new], ignore_index=True)
    costs, claims = (nearkin.fit(training, target, k=3) for target in ("cost", "claimed"))
    sparse = nearkin.fit(training, "claimed", k=3, features=["age", "town"])
    estimator = nearkin.KNeighborsRegressor().fit(training.iloc[:, :7], training["cost"])
    numbers = nearkin.fit(training[["age", "doors", "cost"]].to_numpy(), "x2", k=3)

    def work():
        return [
            costs.predict(new),
            costs.predict_interval(new),
            costs.predict_table(new, interval=0.8),
            costs.predict(new.head(3).to_dict("list")),
            costs.predict(new.iloc[0].to_dict()),
            claims.predict_proba(new),
            sparse.predict_table(new.assign(town=None), interval=0.8),
            estimator.predict(new.iloc[:, :7]),
            numbers.predict(new[["age", "doors"]].to_numpy()),
        ]

    assert_same_in_child(work, needs_second_process=False)


def test_files_fitting_and_text_work_too(tmp_path):
    training = policies(30_000)
    training.loc[5, "cost"] = None
    training.to_csv(tmp_path / "training.csv", index=False)
    training.head(9).to_parquet(tmp_path / "new.parquet")
    new = training.head(9)
    whole = pl.from_pandas(training).with_columns(tags=pl.lit([1]), place=pl.struct("town", "age"))
    in_pieces = pl.concat([whole] * 2, rechunk=False)

    def work():
        model = nearkin.fit(tmp_path / "training.csv", "cost", k=3)
        estimator = nearkin.KNeighborsClassifier().fit(training.iloc[:, :7], training["claimed"])
        return [
            model.predict(tmp_path / "new.parquet"),
            model.predict(new.assign(age="41,5", start="31 Jan 2024")),
            model.predict_table(pa.table(new))["prediction"].to_numpy(),
            model.predict(in_pieces.slice(29_998, 5)),
            [str(model.explain(new.head(1))), str(model.evaluate(new.dropna()))],
            nearkin.fit(in_pieces, "claimed", k=3).predict_proba(new),
            nearkin.fit(in_pieces, "cost", k=3).predict(in_pieces.slice(20_000, 20_000)),
            estimator.predict(new.iloc[:, :7]),
        ]

    assert_same_in_child(work, needs_second_process=True)


def test_an_error_reaches_the_child_as_it_is():
    model = nearkin.fit(policies(20), "cost", k=3, features=["age"])
    with pytest.raises(nearkin.NearkinError, match='row 2, column "age": "old" is not a number'):
        in_child(lambda: model.predict({"age": ["41", "old"]}))
    with pytest.raises(nearkin.NearkinError, match="Collect it before"):
        in_child(lambda: model.predict(pl.LazyFrame({"age": [41]})))
