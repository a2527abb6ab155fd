import csv
import errno
import os
import stat
import subprocess
import sys
from datetime import date

import openpyxl
import polars as pl
import pytest

from nearkin._runtime.files import atomic_write
from nearkin._tables import check_output, read_table, with_results, write_table
from nearkin.errors import NearkinError

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =A1", "\tx", "-cmd|'x'!A1"]
HARMLESS = ["-5", "-337,23", "+1.5e3", "-1 234,5 €", "-$4", "-", "007", "a=b", 'x,\n"y"']


@pytest.mark.parametrize(("name", "separator"), [("out.csv", ","), ("out.TSV", "\t")])
def test_formulas_are_escaped_and_numbers_are_not(tmp_path, name, separator):
    frames = [pl.DataFrame({"=h": texts, "": -1.5}) for texts in (FORMULAS, HARMLESS)]
    write_table(iter(frames), tmp_path / name)
    with (tmp_path / name).open(newline="", encoding="utf-8") as file:
        rows = list(csv.reader(file, delimiter=separator))
    texts = [f"'{text}" for text in FORMULAS] + HARMLESS
    assert rows == [["'=h", ""], *([text, "-1.5"] for text in texts)]


def test_standard_output(capsys):
    write_table([pl.DataFrame({"^a$": ["", "é"], "*": [float("nan"), 2.0]})], None)
    assert capsys.readouterr().out == "^a$,*\n,\né,2.0\n"


def test_a_terminal_gets_no_control_codes(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    write_table([pl.DataFrame({"a": ["\x1b[2J"]})], None)
    assert capsys.readouterr().out == "a\n\ufffd[2J\n"


@pytest.mark.parametrize("count", [1, 12])
def test_parquet_keeps_every_row_in_order(tmp_path, count):
    frames = [pl.DataFrame({"id": [f"{n:03}", "=x"], "n": n}) for n in range(count)]
    write_table(iter(frames), tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet").equals(pl.concat(frames))
    assert os.listdir(tmp_path) == ["out.parquet"]


def test_a_workbook_holds_text_as_text_and_numbers_as_numbers(tmp_path):
    columns = {
        "id": ["007", "12"],
        "=x": ["-1.5", None],
        "long": ["1234567890123456789", "1"],
        "text": ["=1+1", "<r>x</r>"],
        "day": [date(2024, 1, 2), None],
        "p": [0.1, float("nan")],
    }
    write_table(pl.DataFrame(columns).iter_slices(1), tmp_path / "out.xlsx")
    header, first, second = openpyxl.load_workbook(tmp_path / "out.xlsx").active.iter_rows()
    assert [cell.data_type for cell in header + first] == list("ssssss" + "snssdn")
    assert [cell.value for cell in first[:4]] == ["007", -1.5, "1234567890123456789", "=1+1"]
    assert [cell.value for cell in second] == ["12", None, "1", "<r>x</r>", None, None]


@pytest.mark.parametrize("values", [range(1_048_576), ["x" * 32_768]], ids=["rows", "cell"])
def test_what_a_sheet_cannot_hold_is_refused(tmp_path, values):
    with pytest.raises(NearkinError, match="Write CSV or Parquet"):
        write_table([pl.DataFrame({"a": values})], tmp_path / "out.xlsx")
    assert os.listdir(tmp_path) == []


def test_no_input_column_is_lost_to_a_result():
    table = read_table({"Note": "a", "Note_input": "b"})
    output = with_results(table, pl.DataFrame({"note": ["c"]}))
    assert output.to_dicts() == [{"Note_input_input": "a", "Note_input": "b", "note": "c"}]


def test_outputs_are_checked_early(save, tmp_path):
    source = save("a\n1\n")
    (tmp_path / "link.csv").symlink_to(source)
    cases = {"a.json": "must end in", "none/a.csv": "no folder", "link.csv": "also an input"}
    for name, message in cases.items():
        with pytest.raises(NearkinError, match=message):
            check_output(tmp_path / name, [{"a": 1}, "-", source])
    check_output(tmp_path / "a.json", [source], is_table=False)


@pytest.mark.parametrize("name", ["old.csv", "old.parquet", "old.xlsx"])
def test_a_failure_part_way_leaves_the_old_file(save, tmp_path, name):
    def frames():
        yield pl.DataFrame({"a": [1]})
        raise OSError(errno.ENOSPC, "No space left on device")

    path = save("old", name)
    with pytest.raises(NearkinError, match="No space left"):
        write_table(frames(), path)
    assert (path.read_text(), os.listdir(tmp_path)) == ("old", [name])


def test_a_disk_that_fills_is_a_clear_error_in_every_format(save, tmp_path):
    paths = [save("old", f"old.{extension}") for extension in ("csv", "parquet", "xlsx")]
    script = """
import resource, sys, numpy, polars
from nearkin._tables import write_table
from nearkin.errors import NearkinError
frame = polars.DataFrame({"a": numpy.random.default_rng(0).random(10_000)})
resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))
for path in sys.argv[1:]:
    try:
        write_table(frame.iter_slices(2000), path)
    except NearkinError as error:
        print(str(error).split()[:2])
"""
    result = subprocess.run([sys.executable, "-c", script, *paths], capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("['Cannot', 'write']\n" * 3, "")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"] * 3


def test_a_kill_leaves_the_old_file(save):
    path = save("old")
    script = """
import os, signal, sys
from nearkin._runtime.files import atomic_write
with atomic_write(sys.argv[1]) as temporary:
    temporary.write_text("half")
    os.kill(os.getpid(), signal.SIGKILL)
"""
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == -9
    assert path.read_text() == "old"


def test_permissions_are_normal_or_kept(save, tmp_path):
    normal, private = save("", "normal"), save("", "private")
    private.chmod(0o600)
    for path in (tmp_path / "new", private):
        with atomic_write(path) as temporary:
            temporary.write_text("new")
    assert (tmp_path / "new").stat().st_mode == normal.stat().st_mode
    assert (stat.S_IMODE(private.stat().st_mode), private.read_text()) == (0o600, "new")
