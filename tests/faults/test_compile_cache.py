"""Processes that start together, whatever state the compile cache is in."""

from subprocess import PIPE

import pytest

# One small kernel, since they are all cached in the same way.
SCRIPT = """
import sys
import numpy as np, numba
from nearkin._runtime.progress import Listener, listening
from nearkin._search.points import bin_rows

class Watcher(Listener):
    state = "cached"
    def compiling(self):
        self.state = "compiled"

print("ready", flush=True)
sys.stdin.read()
with listening(watcher := Watcher()):
    print(bin_rows(np.array([2, 0, 2, 1], np.int32), 3)[1].tolist() == [1, 3, 0, 2], watcher.state)
"""


@pytest.fixture
def together(python):
    def run(count, cache):
        env = {"NUMBA_CACHE_DIR": str(cache)}
        processes = [python.start(SCRIPT, env=env, stdin=PIPE) for _ in range(count)]
        assert all(process.stdout.readline() == "ready\n" for process in processes)
        for process in processes:
            process.stdin.close()
            process.stdin = None
        outcomes = [python.finish(process) for process in processes]
        assert all(out.startswith("True") and not errors for _, out, errors in outcomes), outcomes
        return {out.split()[1] for _, out, _ in outcomes}

    return run


def test_a_cold_cache_and_then_a_damaged_one(together, tmp_path):
    assert "compiled" in together(3, tmp_path)
    assert together(1, tmp_path) == {"cached"}
    (saved,) = tmp_path.rglob("*.kernel")
    content = saved.read_bytes()
    middle = len(content) // 2
    for damaged in (b"", content[:middle] + b"\xcc" * 9 + content[middle + 9 :]):
        saved.write_bytes(damaged)
        assert "compiled" in together(2, tmp_path)
    assert together(1, tmp_path) == {"cached"}


def test_a_cache_that_cannot_be_written(together, tmp_path):
    # Permissions do not stop the superuser, but no folder can be made inside a file.
    (tmp_path / "file").touch()
    assert together(2, tmp_path / "file" / "cache") == {"compiled"}


def test_a_cache_folder_that_exists_but_takes_no_file(python, tmp_path):
    """As on a full disk, or where another user installed the package."""
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    env = {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
    assert python.output(full + SCRIPT, env=env).split() == ["ready", "True", "compiled"]


def test_the_spare_core_compiles_the_very_kernels_that_a_prediction_needs(python, tmp_path):
    script = """
import os, pathlib, numpy as np
from nearkin._rule import Responses, Rule, find_totals
from nearkin._search import Index, Metric
from nearkin._warmup import compile_rule

def saved():
    return {path.name for path in pathlib.Path(os.environ["NUMBA_CACHE_DIR"]).rglob("*.kernel")}

compile_rule()
ahead = saved()
rows = np.random.default_rng(0).normal(size=(500, 3))
index = Index(rows, Metric(), engine="tree")
find_totals(index, rows, Responses(index.groups, rows[:, :1]), Rule(3))
for names in (ahead, saved() - ahead):
    print(*{name.rpartition("_")[0] for name in names})
"""
    _, out, errors = python.finish(python.start(script, env={"NUMBA_CACHE_DIR": str(tmp_path)}))
    ahead, later = (set(line.split()) for line in out.splitlines())
    assert ahead == {"combine", "rank", "confirm", "nearest_of_each_class"}, errors
    assert "walk_tree" in later
    assert not ahead & later
