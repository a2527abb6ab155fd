import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import nearkin
from nearkin.cli import main, terminal

HOMES, NEW = (
    str(Path(__file__).parents[2] / "examples" / name) for name in ("homes.csv", "homes_new.csv")
)


def test_fit_info_predict_evaluate(tmp_path, capsys):
    path = str(tmp_path / "homes.nearkin")
    assert (
        main(["fit", HOMES, "--target", "price", "-k", "4", "--weights", "distance", "-o", path])
        == 0
    )
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "k = 4, distance weights" in printed.err
    assert main(["info", path, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["k"] == 4
    assert main(["predict", path, NEW, "--interval", "0.8"]) == 0
    output, model = pl.read_csv(io.StringIO(capsys.readouterr().out)), nearkin.load(path)
    assert output.columns == [*pl.read_csv(NEW).columns, "prediction", "lower", "upper", "note"]
    assert output["prediction"].to_list() == model.predict(NEW).tolist()
    assert output["lower", "upper"].to_numpy().tolist() == model.predict_interval(NEW, 0.8).tolist()
    assert main(["evaluate", path, HOMES, "--json"]) == 0
    assert "are training rows" in json.loads(capsys.readouterr().out)["notices"][-1]


def test_choose_k(capsys):
    assert main(["choose-k", HOMES, "--target", "price", "-k", "1-5,9", "--json"]) == 0
    curve = nearkin.choose_k(HOMES, target="price", k=[1, 2, 3, 4, 5, 9])
    assert json.loads(capsys.readouterr().out) == curve.to_dict()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--target prise -k 3", 'Did you mean "price"'),
        ("--target price -k 0", "1 or more"),
        ("--target price -k 2.5", "whole number"),
        ("--target price -k 5000", "is 5000, but there are only"),
        ("--target price -k 3 --ties fist", "Did you mean 'first'"),
        ("--target price -k 3 --interval 90", "below 1"),
        ("--target price -k 3 -o out.doc", "must end in"),
        ("-k 3", "--target"),
    ],
)
def test_bad_input_exits_with_its_cause(options, cause, capsys):
    assert main(["predict", HOMES, NEW, *options.split()]) == 2
    printed = capsys.readouterr()
    assert printed.out == ""
    assert cause in printed.err


def test_long_work_draws_a_bar_on_a_terminal(monkeypatch, capsys):
    monkeypatch.setattr(terminal, "_QUIET_SECONDS", 0.0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    main(["predict", HOMES, NEW, "--target", "price", "-k", "3"])
    assert "100% of 3 rows" in capsys.readouterr().err


def run_python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_small_jobs_load_no_compiler_and_give_the_compiled_bits():
    arguments = [
        "predict",
        HOMES,
        NEW,
        "--target",
        "price",
        "-k",
        "6",
        "--weights",
        "gaussian",
        "--p",
        "3",
    ]
    printed = run_python(
        f"import sys; from nearkin.cli import main; main({arguments})\n"
        "assert not {'numba', 'sklearn'} & set(sys.modules)"
    )
    expected = nearkin.fit(HOMES, "price", k=6, weights="gaussian", p=3).predict(NEW)
    assert pl.read_csv(io.StringIO(printed))["prediction"].to_list() == expected.tolist()


def test_help_loads_no_library():
    code = "import sys; from nearkin.cli.parser import build_parser; build_parser(); print(*sys.modules)"
    assert not {"numpy", "polars", "numba"} & set(run_python(code).split())


SEARCHES = """
import hashlib, numpy as np
from nearkin._rule import Responses, Rule, find_totals
from nearkin._runtime import progress
from nearkin._search import Index, Metric
progress.Listener.compiling = lambda self: print("compiling")
rows = np.random.default_rng(0).integers(0, 30, (3000, 13)) / 10
for engine in ("scan", "skim", "tree"):
    index = Index(rows, Metric(), engine=engine)
    totals = find_totals(index, rows[:200] + 0.05, Responses(index.groups, rows), Rule(9, "distance"))
    print(hashlib.sha256(totals.tobytes()).hexdigest())
"""


def test_a_generic_processor_gives_the_same_bits_and_a_second_process_compiles_nothing():
    run_python(SEARCHES)
    native = run_python(SEARCHES).split()
    assert len(native) == 3
    # Bounds are checked in the same run, as each variant has to be compiled afresh.
    generic = run_python(SEARCHES, NUMBA_CPU_NAME="generic", NUMBA_BOUNDSCHECK="1").replace(
        "compiling", ""
    )
    assert generic.split() == native == native[::-1]


def test_after_warmup_a_prediction_compiles_nothing(tmp_path):
    assert main(["warmup"]) == 0
    rows = np.random.default_rng(0).normal(size=(4000, 12))
    pl.DataFrame(rows).write_csv(path := tmp_path / "rows.csv")
    command = [sys.executable, "-m", "nearkin", "predict", path, path, "--target", "column_0"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0
    assert "Compiling" not in done.stderr


@pytest.fixture
def ledger(tmp_path):
    path = tmp_path / "ledger.csv"
    path.write_text('id,x,"Cost, net",y\n002,0,1.5,1e200\n001,1,2.5,3e200\n5001,5,4.5,9e200\n')
    return str(path)


def test_a_name_with_a_comma_and_several_targets(ledger, capsys):
    predict = ["predict", ledger, ledger, "--id", "id", "-k", "1", "--target", "x"]
    assert main([*predict, "--ignore", '"Cost, net"']) == 0
    assert "Features  y\n" in capsys.readouterr().err
    assert main([*predict, "--target", "Cost, net"]) == 0
    output = pl.read_csv(io.StringIO(capsys.readouterr().out))
    assert output["prediction_x", "prediction_Cost, net"].row(2) == (5, 4.5)


@pytest.mark.parametrize(("row", "x"), [("2", 1), ("002", 0), ("5001", 5)])
def test_an_id_of_digits_finds_its_row(ledger, capsys, row, x):
    fitting = ["--target", "y", "--id", "id", "-k", "1"]
    assert main(["explain", ledger, ledger, *fitting, "--row", row, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["query"]["x"] == x


def test_a_loss_that_would_overflow_is_given_in_a_larger_unit(ledger, tmp_path, capsys):
    model = str(tmp_path / "ledger.nearkin")
    assert main(["fit", ledger, "--target", "y", "-k", "1", "-o", model, "--json"]) == 0
    error = json.loads(capsys.readouterr().out)["held_out"]
    assert (error["loss"], error["unit"]) == (pytest.approx((4 + 4 + 36) / 3), 1e200)
    assert main(["choose-k", ledger, "--target", "y"]) == 0
    assert "(target in units of 1e+200) 14.6667" in capsys.readouterr().out


def test_a_model_is_not_saved_over_a_table(ledger):
    before = Path(ledger).read_text()
    assert main(["fit", HOMES, "--target", "price", "-k", "1", "-o", ledger]) == 2
    assert Path(ledger).read_text() == before
