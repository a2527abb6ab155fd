"""One table in many spellings, end to end through the command line."""

import re

import polars as pl
import pytest

from nearkin.cli import main

OPTIONS = ["--target", "claim_amount_eur", "--id", "policy_id", "--ignore", "notes", "-k", "3"]
SKIPPED = {"title": "title", "footer": "footer row", "total": "total"}


@pytest.fixture
def predict(capsys):
    def run(training, new):
        status = main(["predict", str(training), str(new), *OPTIONS])
        return status, *capsys.readouterr()

    return run


def results_of(output):
    return pl.read_csv(output.encode(), infer_schema=False).select("prediction", "note").rows()


def test_every_spelling_predicts_as_the_clean_file_does(shared, predict):
    clean, spellings = shared / "files" / "clean.csv", sorted(shared.glob("files/same/*"))
    expected = results_of(predict(clean, clean)[1])
    assert len(set(expected)) > 15 and len(expected) == 30 and spellings
    for path in spellings:
        for pair in ((path, clean), (clean, path)):
            status, output, said = predict(*pair)
            assert status == 0, said
            assert results_of(output) == expected, pair
            if kind := SKIPPED.get(path.stem.partition("-")[0]):
                assert re.search(rf"skipped \d+ {kind}s?: row \d+", " ".join(said.split())), said


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("word-in-numbers", 'row 14, column "age": "forty"'),
        ("ambiguous-dates", "start_date.*2 June 2024.*6 February 2024.*--date-format"),
        ("extra-field", "line 31"),
        ("unclosed-quote", "line 26"),
        ("duplicate-name", '"age"'),
        ("header-only", "no rows"),
        ("empty", "no rows"),
    ],
)
def test_a_refused_file_names_its_cause(shared, predict, name, cause):
    folder = shared / "files"
    status, output, said = predict(folder / "refused" / f"{name}.csv", folder / "clean.csv")
    assert (status, output) == (2, "")
    assert re.search(cause, said), said
