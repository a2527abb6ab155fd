import os
import subprocess
import sys
from pathlib import Path

import pytest
from invented import FEATURES, policies

import nearkin

# Only so that a hang fails the test; a cold compile cache on a busy machine fits well within it.
PATIENCE = 600
COMMAND = "import sys; from nearkin.cli import main; sys.exit(main(sys.argv[1:]))"


class Python:
    """Starts fresh interpreters in a folder. They can import the tests' helpers."""

    def __init__(self, folder):
        self.folder, self.started = folder, []

    def start(self, script, *arguments, env=None, **streams):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        # A background job hands down an ignored Ctrl-C.
        script = (
            f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n{script}"
        )
        paths = filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")])
        process = subprocess.Popen(
            [sys.executable, "-c", script, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)} | (env or {}),
            text=True,
            **pipes | streams,
        )
        self.started.append(process)
        return process

    def start_command(self, line, before="", **options):
        return self.start(f"{before}\n{COMMAND}", *line.split(), **options)

    def finish(self, process):
        out, errors = process.communicate(timeout=PATIENCE)
        return process.returncode, out, errors

    def command(self, line, before="", **options):
        """The exit status and the standard error of `nearkin LINE`."""
        status, _, errors = self.finish(self.start_command(line, before, **options))
        assert "Traceback" not in errors
        return status, errors

    def output(self, script, *arguments, **options):
        status, out, errors = self.finish(self.start(script, *arguments, **options))
        assert status == 0, errors
        return out


@pytest.fixture
def python(tmp_path):
    runner = Python(tmp_path)
    yield runner
    for process in runner.started:
        process.kill()
        process.wait()


@pytest.fixture
def files(tmp_path):
    """A folder with train.csv, new.csv and a saved model."""
    train = policies(2000)
    train.to_csv(tmp_path / "train.csv", index=False)
    policies(4000, seed=1).to_csv(tmp_path / "new.csv", index=False)
    nearkin.fit(train, "amount", features=FEATURES, k=5).save(tmp_path / "model")
    return tmp_path
