import subprocess
import sys
from datetime import date, datetime

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from nearkin._tables import (
    ReadOptions,
    choose_features,
    encode,
    like_caller,
    parquet,
    read_batches,
    read_table,
    with_results,
    workbook,
)
from nearkin.errors import NearkinError

DATA = {
    "x": [1.5, None, 3],
    "town": ["Bern", "Chur", None],
    "ok": [True, None, False],
    "day": [date(1970, 1, 2), None, date(1970, 1, 4)],
}
CODES = [[1.5, 0, 1, 1], [np.nan, 1, 2, np.nan], [3, 2, 0, 3]]


@pytest.mark.parametrize(
    "make",
    [
        dict,
        pl.DataFrame,
        pl.LazyFrame,
        pa.table,
        pd.DataFrame,
        lambda data: pd.DataFrame(data).convert_dtypes().astype({"day": "datetime64[ns]"}),
        lambda data: pd.DataFrame(data).astype({"town": "category", "ok": "category"}),
        lambda data: pa.table(data).to_pandas(types_mapper=pd.ArrowDtype),
        lambda data: pl.DataFrame(data).to_dicts(),
        lambda data: pd.DataFrame(data).to_dict("records"),
        lambda data: pd.DataFrame(data).to_numpy(),
    ],
)
def test_every_kind_of_frame_gives_the_same_codes(make):
    assert_array_equal(choose_features(read_table(make(DATA))).codes, CODES)


def test_one_row_and_no_rows():
    columns = choose_features(read_table(DATA)).columns
    frame = pd.DataFrame(DATA)
    for position in range(3):
        for row in (frame.iloc[position], frame.iloc[position].to_dict()):
            assert_array_equal(encode(read_table(row), columns).codes, [CODES[position]])
    assert encode(read_table(frame.iloc[:0]), columns).codes.shape == (0, 4)


def test_rows_of_a_frame_are_never_skipped():
    assert len(read_table({"a": ["x", None, "Total"], "b": [1, None, 1]})) == 3


def test_ordered_categoricals_keep_their_order():
    sizes = pd.Categorical(["S", "L", None], categories=["S", "M", "L"], ordered=True)
    features = choose_features(read_table(pd.DataFrame({"size": sizes})))
    assert (features.columns[0].kind, features.columns[0].levels) == ("ordered", ("S", "M", "L"))
    assert_array_equal(features.codes[:, 0], [0, 2, np.nan])


@pytest.mark.parametrize(
    "source", [3, np.zeros(3), {"a": [1], "b": [1, 2]}, pd.DataFrame([[1, 2]], columns=["a", "a"])]
)
def test_what_is_no_table_is_refused(source):
    with pytest.raises(NearkinError):
        read_table(source)


def test_results_come_back_in_the_callers_type():
    source = pd.DataFrame({0: pd.array([1, None], "Int8"), "note": ["a", "b"]}, index=[7, 7])
    results = pl.DataFrame({"prediction": [0.5, 1.5], "note": ["", "far"]})
    output = like_caller(with_results(read_table(source), results), source)
    assert output.index.tolist() == [7, 7]
    assert output.columns.tolist() == [0, "note_input", "prediction", "note"]
    assert output[0].dtype == "Int8"
    assert output.iloc[1].tolist()[1:] == ["b", 1.5, "far"]
    assert like_caller(results, source).columns.tolist() == ["prediction", "note"]
    assert like_caller(results, pa.table(DATA)).to_pydict() == results.to_dict(as_series=False)
    assert like_caller(results, "a.csv") is results


def test_imports_stay_light_and_pandas_needs_no_pyarrow():
    script = """
import sys
sys.modules["pyarrow"] = None
from nearkin._tables import Column, ReadOptions, encode_row
assert "polars" not in sys.modules
from nearkin._tables import choose_features, like_caller, read_table, write_table
assert not {"numba", "pandas"} & set(sys.modules)
import pandas
source = pandas.DataFrame({"a": ["x", None], "d": pandas.to_datetime(["1970-01-02", None])})
table = read_table(source)
print(choose_features(table).codes.tolist(), like_caller(table.frame, source).shape)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.strip() == "[[0.0, 1.0], [1.0, nan]] (2, 2)", result.stderr


def test_parquet_in_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "BATCH_CELLS", 100)
    path = tmp_path / "rows [1].parquet"
    pl.DataFrame({"x": range(1000)}).write_parquet(path, row_group_size=300)
    batches = list(read_batches(path))
    assert len(batches) > 1
    assert [x for batch in batches for x in batch.frame["x"]] == list(range(1000))
    assert batches[-1].row_numbers[-1] == 1000


@pytest.fixture
def save_book(tmp_path):
    def save(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


def test_a_workbook_keeps_its_types_and_its_row_numbers(save_book):
    rows = [["007", 1 / 3, datetime(1970, 1, 2, 12), True], ["010", 2, date(1970, 1, 3), False]]
    header = ["id", "x", "day", "ok"]
    path = save_book(cover=[["Read me"]], data=[[], ["Title"], header, *rows, ["Total", 7 / 3]])
    table = read_table(path)
    assert table.frame["id"].to_list() == ["007", "010"]
    assert choose_features(table).codes.tolist() == [[1 / 3, 1.5, 1], [2, 2, 0]]
    assert table.where(1).endswith("row 5")
    assert 'read sheet "data"' in table.notices[0]


def test_sheets_are_chosen_by_name_or_number(save_book):
    path = save_book(train=[["x", "y"], [1, 2]], new=[["x"], [3]])
    for sheet, rows in [(None, [(1, 2)]), ("NEW", [(3,)]), (2, [(3,)])]:
        assert read_table(path, ReadOptions(sheet=sheet)).frame.rows() == rows
    with pytest.raises(NearkinError, match='"train", "new"'):
        read_table(path, ReadOptions(sheet="other"))


def test_a_true_number_is_not_read_as_thousands(save_book):
    path = save_book(data=[["x", "y"], [1.234, "2,5"], [2.125, "3,5"]])
    assert choose_features(read_table(path)).codes.tolist() == [[1.234, 2.5], [2.125, 3.5]]
    with pytest.raises(NearkinError, match="is not a number"):
        choose_features(read_table(save_book(data=[["x"], [1.234], ["2,5"], ["3,5"]])))


def test_workbook_limits(save_book, monkeypatch):
    path = save_book(data=[["x", "y"], [1, 2]])
    book = openpyxl.load_workbook(path)
    book.active["XFD1048576"] = 1
    book.save(path)
    with pytest.raises(NearkinError, match="spans more than the limit"):
        read_table(path)
    monkeypatch.setattr(workbook, "MAX_WORKBOOK_BYTES", 1000)
    with pytest.raises(NearkinError, match="unpacks to more than"):
        read_table(path)


def test_a_cell_beyond_the_named_columns_is_kept(save_book):
    path = save_book(data=[["x", "y"], *[[1, 2]] * 150, [1, 2, "check"]])
    assert read_table(path).frame.row(-1) == (1, 2, "check")


def test_a_damaged_parquet_file_prints_nothing_of_its_own(tmp_path, capfd):
    path, rng = tmp_path / "rows.parquet", np.random.default_rng(0)
    pl.DataFrame({"a": np.arange(50.0), "b": ["x", None] * 25}).write_parquet(path)
    whole, panics = path.read_bytes(), 0
    footer = len(whole) - 8 - int.from_bytes(whole[-8:-4], "little")
    # The footer starts with the schema, and the sizes and places of the columns.
    for position in range(footer, footer + 150):
        path.write_bytes(whole[:position] + bytes([rng.integers(100, 127)]) + whole[position + 1 :])
        try:
            read_table(path)
        except NearkinError as error:
            panics += isinstance(error.__cause__, pl.exceptions.PanicException)
    assert capfd.readouterr().err == "", f"after {panics} panics"


def test_long_pandas_columns_are_read_as_short_ones_are():
    moments = pd.to_datetime(["2024-01-01 01:00", None]).tz_localize("Europe/Zurich")
    short = pd.DataFrame({"town": ["Bern", None], "at": moments, "n": pd.array([None, 2], "Int64")})
    columns = choose_features(read_table(short), keep_all=True).columns
    codes = encode(read_table(pd.concat([short] * 1500)), columns).codes
    assert_array_equal(codes, [[0, 19723, np.nan], [1, np.nan, 2]] * 1500)
