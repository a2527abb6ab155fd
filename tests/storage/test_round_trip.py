"""What is loaded is what was saved."""

import hashlib
import json
import os
import pickle
import shutil
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from invented import FEATURES, policies
from safetensors import safe_open

import nearkin
from nearkin import ModelFileError, NearkinError
from nearkin._model.storage import container

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.NearkinWarning")
TRAIN, NEW = policies(300), policies(20, seed=1)
SAVED = Path(__file__).parent / "saved"


def fit(target="amount", table=TRAIN, **settings):
    return nearkin.fit(table, target, **{"features": FEATURES, "k": 5} | settings)


def reloaded(model, folder):
    model.save(folder / "model")
    return nearkin.load(folder / "model")


def assert_same(model, other, rows=NEW):
    interval = 0.8 if len(model.schema.targets) == 1 else None
    tables = (each.predict_table(rows, interval) for each in (model, other))
    pd.testing.assert_frame_equal(*tables, check_exact=True)
    assert model.info() == other.info()
    assert model.explain(rows[:1]).to_dict() == other.explain(rows[:1]).to_dict()
    assert repr(model.curve) == repr(other.curve)


@pytest.mark.parametrize(
    "settings",
    [
        {"id": "policy", "exposure": "years"},
        {"target": ["amount", "years"], "metric": "chebyshev", "tie_tolerance": 0},
        {"k": np.int64(3), "weights": ["uniform", "rank"], "shrink": np.True_, "cv": 3},
        {"target": "band", "class_weight": "balanced", "cost": {"low": {"high": 5}}},
        {"target": "band", "ordinal": {"band": ["low", "middle", "high"]}, "metric": "gower"},
        {"target": "years", "task": "classification", "vote_ties": "random", "random_state": 2**62},
        {"k": None, "metric": "learned", "adjust": True},
        {"target": "band", "k": None},
    ],
)
def test_saving_and_pickling_change_no_bit(settings, tmp_path):
    model = fit(**settings)
    loaded = reloaded(model, tmp_path)
    assert_same(model, loaded)
    assert_same(model, pickle.loads(pickle.dumps(model)))
    # Use, such as building indexes, leaves no trace in the file.
    for each in (model, loaded):
        each.save(tmp_path / "again")
        assert (tmp_path / "again").read_bytes() == (tmp_path / "model").read_bytes()
    spaces = [[part.space for part in each.predictor.recipe.parts] for each in (model, loaded)]
    assert [spaces[0].index(each) for each in spaces[0]] == [
        spaces[1].index(each) for each in spaces[1]
    ]


def test_every_kind_of_column_and_text(tmp_path):
    texts = ["", "nul\0", "😀", '"\\', "é"]
    table = TRAIN.assign(
        policy=texts * 60,
        day=pd.date_range("2020-01-01", periods=300),
        street=[f"{texts[number % 5]} {number % 150}" for number in range(300)],
        is_large=TRAIN.amount > 3,
    )
    model = fit("is_large", table, id="policy", features=["day", "street", "age"])
    loaded = reloaded(model, tmp_path)
    assert_same(model, loaded, table[:20])
    assert loaded.schema.features == model.schema.features
    rows = np.arange(model.training_rows)
    assert loaded.schema.ids_of(rows).tolist() == model.schema.ids_of(rows).tolist()
    assert loaded.classes.dtype == bool


@pytest.mark.parametrize("ids", [pl.Series([1.5, 2, 3], dtype=pl.Float32), [Decimal(1)] * 3])
def test_a_tiny_table_with_unusual_ids(ids, tmp_path):
    table = pl.DataFrame({"x": [1e-200, 2e-200, 4e-200], "y": [1.5, 2, 1e300], "name": ids})
    model = nearkin.fit(table, "y", id="name", k=2)
    assert reloaded(model, tmp_path).predict({"x": 0.0}) == [1.75]


def test_weights_do_not_depend_on_earlier_queries(tmp_path):
    model, row = fit(table=policies(300, blanks=False), weights="optimal"), NEW.dropna()
    model.predict(NEW.assign(age=np.nan))
    assert np.array_equal(model.predict(row), reloaded(model, tmp_path).predict(row))


def test_the_file_is_as_documented_and_holds_only_what_is_used(tmp_path):
    path = tmp_path / "model"
    fit(table=TRAIN.assign(secret="classified"), n_jobs=1).save(path)
    content = path.read_bytes()
    with safe_open(path, "numpy") as file:
        description = json.loads(file.metadata()["nearkin"])
    checksum = description["sha256"].encode()
    assert content[50:114] == checksum
    assert hashlib.sha256(content.replace(checksum, b"0" * 64)).hexdigest().encode() == checksum
    assert description["format"] == 1
    assert not any(word in content for word in (b"classified", b"secret", b"p0-1", b"n_jobs"))
    assert nearkin.load(path).predictor.n_jobs is None
    assert nearkin.load(path, n_jobs=2).predictor.n_jobs == 2
    (tmp_path / "plain").touch()
    assert path.stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_a_weights_function_is_refused(tmp_path):
    with pytest.raises(NearkinError, match="weights are a function"):
        fit(weights=np.ones_like).save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["textbook", "learned"])
def test_a_file_of_the_first_format_still_predicts_the_same(name):
    expected = pd.read_csv(SAVED / f"{name}.csv")
    found = nearkin.load(SAVED / f"{name}.nearkin").predict_table(expected[FEATURES], 0.8)
    columns = [name for name in found if name != "note"]
    pd.testing.assert_frame_equal(found[columns], expected[columns], rtol=1e-12)


class TestMappedFile:
    @pytest.fixture(autouse=True)
    def map_every_file(self, monkeypatch):
        monkeypatch.setattr(container, "MAPPED_BYTES", 0)

    def test_its_arrays_are_pages_of_the_file(self, tmp_path):
        model = fit()
        loaded = reloaded(model, tmp_path)
        owner = loaded.predictor.training.codes
        while isinstance(owner, np.ndarray):
            assert owner.flags.writeable
            owner = owner.base
        assert type(owner.obj).__name__ == "mmap"
        assert_same(model, loaded)
        assert_same(model, pickle.loads(pickle.dumps(loaded)))

    def test_it_makes_the_same_report_when_ties_are_refused(self, tmp_path):
        table = {"x": np.sqrt(np.arange(40.0)), "y": np.arange(40.0) / 3}
        model = nearkin.fit(table, "y", k=2, ties="error")
        model.report(tmp_path / "fitted.html")
        reloaded(model, tmp_path).report(tmp_path / "loaded.html")
        assert (tmp_path / "loaded.html").read_bytes() == (tmp_path / "fitted.html").read_bytes()

    def test_saving_over_it_or_deleting_it_does_no_harm(self, tmp_path):
        model = fit()
        loaded = reloaded(model, tmp_path)
        loaded.save(tmp_path / "model")
        fit(table=TRAIN[:9]).save(tmp_path / "model")
        os.remove(tmp_path / "model")
        assert_same(model, loaded)

    def test_copying_over_it_is_an_error_and_not_a_crash(self, tmp_path):
        loaded = reloaded(fit(), tmp_path)
        loaded.predict(NEW)
        fit(table=TRAIN[:9]).save(tmp_path / "other")
        shutil.copyfile(tmp_path / "other", tmp_path / "model")
        row = {"age": 20, "value": 0.1, "region": "east"}
        for use in (loaded.predict, loaded.explain, loaded.predict_table, lambda _: loaded.info()):
            with pytest.raises(ModelFileError, match="has changed since it was loaded"):
                use(row)
