"""Ctrl-C. Work is counted in kernel calls, not seconds; benchmarks/scale.py times the delays."""

import json
import signal
import subprocess
import time

import polars as pl
import psutil

JOBS = """
import json, signal, threading
import numpy as np
import nearkin
from nearkin._rule import nearest_k
from nearkin._runtime.jit import kernel
from nearkin._search import Index, Metric

calls, stop_at, plain_call = [0], [None], kernel.__call__

def counted_call(self, *arguments):
    calls[0] += 1
    if stop_at[0] and calls[0] >= stop_at[0] and threading.current_thread() is threading.main_thread():
        stop_at[0], calls[0] = None, 0
        signal.raise_signal(signal.SIGINT)
    return plain_call(self, *arguments)

kernel.__call__ = counted_call
random = np.random.default_rng(0)
rows = random.random((1_500_000, 4))
table = {"a": rows[:3000, 0], "b": rows[:3000, 1], "y": rows[:3000].sum(axis=1)}
model = nearkin.fit(table, "y", k=20, n_jobs=2)

def search(engine, size, queries):
    return nearest_k(Index(rows[:size], Metric(), 2, engine=engine), rows[-queries:], 5, n_jobs=2)[1]

jobs = {
    "sweep": lambda: search("sweep", 20_000, 4000),
    "scan": lambda: search("scan", 20_000, 100_000),
    "tree": lambda: search("tree", 20_000, 200_000),
    "building": lambda: search("tree", len(rows), 2),
    "predict": lambda: model.predict({"a": rows[:200_000, 0], "b": rows[:200_000, 1]}),
    "choose_k": lambda: nearkin.choose_k(rows[:30_000], rows[:30_000, 0], k=range(1, 100), n_jobs=2).loss,
    "automatic": lambda: nearkin.fit(table, "y", n_jobs=2).predict(table),
}
report = {}
for name, job in jobs.items():
    calls[0] = 0
    expected = job()
    whole, stop_at[0], calls[0] = calls[0], calls[0] // 4 + 1, 0
    try:
        job()
    except KeyboardInterrupt:
        for thread in set(threading.enumerate()) - {threading.current_thread()}:
            thread.join()
        report[name] = calls[0] / whole, bool(np.array_equal(job(), expected))
    stop_at[0] = None
print(json.dumps([list(jobs), report]))
"""

HALF_WAY = """
import signal
from nearkin._model import results
from nearkin._tables import parquet
parquet.BATCH_ROWS, tabulate, batches = 1000, results.tabulate, []
def interrupted(*arguments):
    if batches:
        signal.raise_signal(signal.SIGINT)
    batches.append(1)
    return tabulate(*arguments)
results.tabulate = interrupted
"""


def test_an_interrupt_stops_the_work_and_spoils_nothing(python):
    jobs, report = json.loads(python.output(JOBS))
    assert list(report) == jobs
    for name, (share_done_afterwards, is_right_next_time) in report.items():
        assert share_done_afterwards < 0.4, name
        assert is_right_next_time, name


def test_an_interrupted_command_is_quiet_and_keeps_the_old_output(python, files):
    pl.read_csv(files / "new.csv").write_parquet(files / "new.parquet")
    (files / "out.csv").write_text("old")
    before = set(files.iterdir())
    assert python.command("predict model new.parquet -o out.csv", HALF_WAY)[0] == 130
    assert (files / "out.csv").read_text() == "old"
    assert set(files.iterdir()) == before


def test_an_interrupt_while_waiting_for_input(python, files):
    process = python.start_command("predict model -", stdin=subprocess.PIPE)
    # More than a pipe holds, so the write returns only once the command is reading.
    process.stdin.write((files / "new.csv").read_text() + "p,20,0.1,east,1,1,low\n" * 10_000)
    process.stdin.flush()
    # Python misses a signal that falls between two reads of one block, so let it come to rest.
    idle, status = 0, psutil.Process(process.pid).status
    while idle < 30 and process.poll() is None:
        idle = idle + 1 if status() == psutil.STATUS_SLEEPING else 0
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    assert process.wait(timeout=120) == 130
    assert "Traceback" not in process.stderr.read()
