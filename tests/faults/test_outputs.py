"""Whatever goes wrong while writing, nothing that was there is lost."""

import os
import signal

import pytest

from nearkin.cli import main

resource = pytest.importorskip("resource")

WRITERS = [
    ("fit train.csv --target amount -k 3 -o", "out.nearkin"),
    ("predict model new.csv -o", "out.csv"),
    ("predict model new.csv -o", "out.parquet"),
    ("predict model new.csv -o", "out.xlsx"),
]
# Python would otherwise meet the limit first, and leave its own bytecode cut short.
FULL_DISK = """import resource, sys
sys.dont_write_bytecode = True
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))"""
# The system then ends the process in the middle of the write that passes the limit.
KILLED = f"""{FULL_DISK}
import signal
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
"""


@pytest.mark.parametrize(("line", "name"), WRITERS)
def test_a_full_disk(python, files, line, name):
    (files / name).write_text("old")
    before = set(files.iterdir())
    status, errors = python.command(f"{line} {name}", FULL_DISK)
    assert status == 2
    assert f"Cannot write {name}" in errors
    assert (files / name).read_text() == "old"
    assert set(files.iterdir()) == before


@pytest.mark.parametrize(("line", "name"), WRITERS)
def test_a_kill_in_the_middle_of_a_write(python, files, monkeypatch, line, name):
    monkeypatch.chdir(files)
    assert main([*line.split(), name]) == 0
    old = (files / name).read_bytes()
    assert python.command(f"{line} {name}", KILLED)[0] == -signal.SIGXFSZ
    assert list(files.glob(".nearkin-*/*")), "the process was killed before it began to write"
    assert (files / name).read_bytes() == old


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_full_disk_behind_standard_output(python, files, unbuffered):
    with open(files / "out.csv", "w") as out:
        env = {"PYTHONUNBUFFERED": unbuffered}
        status, errors = python.command("predict model new.csv", FULL_DISK, stdout=out, env=env)
    assert status == 2
    assert "Exception" not in errors


@pytest.mark.parametrize(
    "line",
    [
        "predict model new.csv -o new.csv",
        "predict model new.csv -o ./folder/../new.csv",
        "predict model new.csv -o soft.csv",
        "predict model new.csv -o hard.csv",
        "predict model.csv new.csv -o model.csv",
        "predict train.csv new.csv --target amount -k 3 -o train.csv",
        "fit train.csv --target amount -k 3 -o train.csv",
        "report model -o model",
        "report model new.csv -o new.csv",
        "explain model.png new.csv --plot model.png",
        "choose-k train.png --target amount --plot train.png",
    ],
)
def test_an_output_that_is_also_an_input(files, monkeypatch, capsys, line):
    monkeypatch.chdir(files)
    os.mkdir("folder")
    os.symlink("new.csv", "soft.csv")
    links = {
        "hard.csv": "new.csv",
        "model.csv": "model",
        "model.png": "model",
        "train.png": "train.csv",
    }
    for name, original in links.items():
        os.link(original, name)
    before = {path: path.read_bytes() for path in files.iterdir() if path.is_file()}
    assert main(line.split()) == 2
    assert "is also an input" in capsys.readouterr().err
    assert all(path.read_bytes() == content for path, content in before.items())


def test_an_output_that_is_also_standard_input(python, files):
    with open(files / "new.csv") as new:
        status, errors = python.command("predict model - -o new.csv", stdin=new)
    assert (status, "is also an input" in errors) == (2, True)


@pytest.mark.parametrize(
    "line",
    [
        "predict model new.csv",
        "info model --json",
        "solve --distances 1 --responses 2 -k 1",
        "--help",
    ],
)
def test_a_closed_pipe_is_quiet(python, files, line):
    reader, writer = os.pipe()
    os.close(reader)
    status, errors = python.command(line, stdout=writer, env={"PYTHONUNBUFFERED": ""})
    os.close(writer)
    assert status in (0, 141)
    assert "pipe" not in errors.lower()
