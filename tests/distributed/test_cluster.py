"""On a real cluster of two processes."""

import os
import pickle
import signal
import socket
from functools import partial
from pathlib import Path

import cloudpickle
import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
from dask.local import get_sync
from distributed import get_task_stream
from invented import FEATURES, policies

import nearkin
from nearkin import NearkinError, distributed
from nearkin.cli import main
from nearkin.distributed import cluster, shards

TRAIN, NEW = policies(2000), policies(600, seed=1)
pytestmark = pytest.mark.filterwarnings("ignore::nearkin.NearkinWarning")


def test_the_cluster_listens_only_on_the_loopback_address(client):
    processes = [psutil.Process(pid) for pid in [os.getpid(), *client.run(os.getpid).values()]]
    sockets = [each for process in processes for each in process.net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


@pytest.mark.parametrize(("target", "k"), [("amount", 7), ("band", 2), ("amount", None)])
def test_spread_queries_are_bit_for_bit(client, target, k):
    model = nearkin.fit(TRAIN[:400], target, features=FEATURES, k=k)
    new = NEW.set_axis(NEW.index * 7)
    frame = dd.from_pandas(new, npartitions=5)
    found, expected = distributed.predict(model, frame, 0.9), model.predict_table(new, 0.9)
    assert found.divisions == frame.divisions
    assert found.dtypes.equals(expected.dtypes)
    pd.testing.assert_frame_equal(found.compute(), expected, check_exact=True)


def test_each_worker_receives_the_model_once(client, tmp_path):
    def note_arrival(folder=tmp_path):
        with open(folder / str(os.getpid()), "a") as log:
            log.write("x")

    class Tracer:
        def __reduce__(self):
            return note_arrival, ()

    model = nearkin.fit(TRAIN, "amount", features=FEATURES, k=7)
    workers = client.run(os.getpid).values()

    def trace(tracer=Tracer):
        reduce = nearkin.Model.__reduce__
        nearkin.Model.__reduce__ = lambda self: (*reduce(self), {"tracer": tracer()})

    client.run(trace)
    client.amm.stop()  # or Dask may drop an idle worker's copy, and send it again
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(nearkin.Model, "__reduce__", nearkin.Model.__reduce__)
        trace()
        results = distributed.predict(model, dd.from_pandas(NEW, npartitions=30))
        assert [len(results.compute()) for _ in range(5)] == [len(NEW)] * 5
    arrivals = [log.read_text() for pid in workers if (log := tmp_path / str(pid)).exists()]
    assert set(arrivals) == {"x"}


@pytest.mark.parametrize("target", ["amount", "band"])
def test_any_result_may_move_between_workers(target):
    """Dask pickles a task's result whenever the next task runs elsewhere."""
    settings = {"features": FEATURES, "k": 7}
    whole = nearkin.fit(TRAIN, target, **settings)
    with dask.config.set(scheduler=partial(get_sync, dumps=cloudpickle.dumps, loads=pickle.loads)):
        model = distributed.fit(
            dd.from_pandas(TRAIN, npartitions=3), target, sample=200, **settings
        )
        found = distributed.predict(model, dd.from_pandas(NEW, npartitions=2)).compute()
        predictions = model.predict(NEW)
    pd.testing.assert_frame_equal(found, whole.predict_table(NEW), rtol=1e-12, atol=1e-14)
    assert predictions.tolist() == found.prediction.tolist()


def test_a_bad_cell_is_placed_in_its_partition(client):
    model = nearkin.fit(TRAIN, "amount", features=FEATURES, k=7)
    new = NEW.assign(value=NEW.value.astype(str).where(NEW.index != 302, "much"))
    with pytest.raises(NearkinError, match='partition 1, row 3, column "value"'):
        distributed.predict(model, dd.from_pandas(new, npartitions=2)).compute()


def test_the_command_line_writes_the_same_bytes(client, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_LEAST_BATCH", 50)
    monkeypatch.chdir(tmp_path)
    nearkin.fit(TRAIN, "band", features=FEATURES, k=2).save("model")
    NEW.to_csv("new.csv", index=False)
    command = ["predict", "model", "new.csv", "--interval", "0.8", "-o"]
    assert main([*command, "here.csv"]) == 0
    with get_task_stream(client) as tasks:
        assert main([*command, "there.csv", "--scheduler", client.scheduler.address]) == 0
    assert len(tasks.data) >= 4
    assert Path("there.csv").read_bytes() == Path("here.csv").read_bytes()


def test_a_scheduler_that_does_not_answer(monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    model = nearkin.fit(TRAIN, "amount", features=FEATURES, k=7)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        port = silent.getsockname()[1]
        for address in (f"tcp://127.0.0.1:{port}", f"pigeon://127.0.0.1:{port}", " "):
            with pytest.raises(NearkinError, match="No Dask scheduler answers"):
                cluster.on_cluster(model, address).__enter__()


@pytest.mark.parametrize("is_sharded", [False, True])
def test_a_worker_killed_in_the_middle_changes_nothing(
    own_client, tmp_path, monkeypatch, is_sharded
):
    monkeypatch.setattr(shards, "_ROWS_PER_BATCH", 700)
    flag = tmp_path / "killed"

    def kill_this_worker_once(distances):
        """As a weights function, this runs in the middle of a worker's task."""
        if len(distances) and os.getpid() in workers and not flag.exists():
            flag.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return 1 / (1 + distances)

    workers = set(own_client.run(os.getpid).values())
    settings = {"features": FEATURES, "k": 7, "weights": kill_this_worker_once}
    model = whole = nearkin.fit(TRAIN, "amount", **settings)
    if is_sharded:
        model = distributed.fit(
            dd.from_pandas(TRAIN, npartitions=4), "amount", sample=200, **settings
        )
    found = distributed.predict(model, dd.from_pandas(NEW, npartitions=6)).compute()
    assert flag.exists()
    np.testing.assert_allclose(found.prediction, whole.predict(NEW), rtol=1e-12 * is_sharded)
    np.testing.assert_allclose(model.predict(NEW), whole.predict(NEW), rtol=1e-12 * is_sharded)
