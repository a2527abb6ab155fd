import json
import math
from datetime import UTC, date, datetime, time

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from nearkin._tables import Column, choose_features, encode, encode_row, read_table
from nearkin.errors import ModelFileError, NearkinError

NAN = math.nan


def typed(table):
    features = choose_features(table, features=["v"])
    return features.columns[0], features.codes[:, 0]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", " 2.5 ", "", "NA", "-", "1e3", "#DIV/0!"], [1, 2.5, NAN, NAN, NAN, 1000, NAN]),
        (["1,5", "-2", "1,234"], [1.5, -2, 1.234]),
        (["1,234.5", "12,000"], [1234.5, 12000]),
        (["1,234,567", "12,000"], [1234567, 12000]),
        (["1.234,5", "12.000"], [1234.5, 12000]),
        (["1.234.567", "12.000"], [1234567, 12000]),
        (["1\u00a0234,5", "1 000"], [1234.5, 1000]),
        (["1'234.50", "1’000"], [1234.5, 1000]),
        (["12,34,567.5"], [1234567.5]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["(3.5)", "4-", "−5", "+6", "１２"], [-3.5, -4, -5, 6, 12]),
        (["$1,200.50", "-$3", "$-4", "($5)", "$ (6)", "7"], [1200.5, -3, -4, -5, -6, 7]),
        (["$1,200.50", " $-   "], [1200.5, 0]),
        (["$1,200", "$35,000"], [1200, 35000]),
        (["12,50 €", "EUR 3"], [12.5, 3]),
        (["12.3%", "-5 %"], [0.123, -0.05]),
        (["1 year", "2 years"], [1, 2]),
        (["70kg", "81.5 kg"], [70, 81.5]),
        (["007.5", "010"], [7.5, 10]),
    ],
)
def test_numbers(read_column, cells, values):
    column, codes = typed(read_column(cells))
    assert column.kind == "number"
    assert_array_equal(codes, values)


@pytest.mark.parametrize(
    "cells",
    [
        ("2024-03-13", "2024-01-02"),
        ("2024/3/13", "2024/1/2"),
        ("13/03/2024", "02/01/2024"),
        ("3/13/24", "1/2/24"),
        ("13.03.2024", "2024-01-02"),
        ("13-03-24", "02-01-24"),
        ("13MAR2024", "02JAN2024:00:00:00"),
        ("13-Mar-24", "2 Jan 2024"),
        ("March 13th, 2024", "Tue, Jan 2, 2024"),
        ("13. März 2024", "2 janvier 2024"),
        ("2024-03-13T01:30:00+01:30", "2024-01-02 00:00:00Z"),
        ("3/13/2024 12:00 AM", "1/2/2024 0:00"),
    ],
)
def test_dates(read_column, cells):
    column, codes = typed(read_column(cells))
    assert [column.show(code) for code in codes] == ["2024-03-13", "2024-01-02"]
    assert codes.tolist() == [19795, 19724]


def test_a_month_is_its_first_day(read_column):
    assert typed(read_column(["1970-02", "Feb 1970", "02/1970"]))[1].tolist() == [31] * 3


def test_text_and_typed_moments_have_the_same_codes(read_column):
    moment = datetime(2024, 3, 13, 18, 0, 1, 250000)
    tables = [
        read_column([str(moment)]),
        read_column(["13/3/2024 6:00:01.25 pm"]),
        read_table({"v": moment}),
        read_table(pl.DataFrame({"v": [moment.replace(tzinfo=UTC)]})),
    ]
    assert {typed(table)[1][0] for table in tables} == {(19795 * 86400 + 64801.25) / 86400}


def test_times(read_column):
    column, codes = typed(read_column(["08:30", "1:05:02 PM", "", "36:00:00"]))
    assert_array_equal(codes, [30600, 47102, NAN, 129600])
    assert column.show(47102) == "13:05:02"
    assert encode(read_table({"v": time(8, 30)}), [column]).codes == 30600


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "forty"], 'row 4, column "v": "forty" is not a number'),
        (["1", "inf"], 'row 3, column "v": "inf" is infinite'),
        (["1.5", "2.5", "3,5"], '"3,5" is not a number'),
        (["1,234", "5"], "could be 1.234 or 1234.*--decimal"),
        (["1.234", "5,678"], "could be 5.678 or 5678"),
        (["$5", "$6", "€7"], '"€7" is not in the column\'s unit'),
        (["5", "6", "7 million"], '"7 million" is not a plain number'),
        (["0.5", "0.25", "30", "40%"], '"40%" is not a plain number'),
        (["01/02/2024"], "1 February 2024.*2 January 2024.*--date-format"),
        (["2024-01-01", "2024-01-02", "2023-02-29"], '"2023-02-29" is not a date'),
        (["13/01/2024", "14/01/2024", "01/15/2024"], '"01/15/2024" is not a date'),
    ],
)
def test_what_is_wrong_or_ambiguous_is_refused(read_column, cells, message):
    with pytest.raises(NearkinError, match=message):
        typed(read_column(cells))


def test_options_and_other_columns_settle_what_is_ambiguous(read, read_column):
    assert typed(read_column(["1.234"], decimal=","))[1] == 1234
    assert typed(read_column(["1.234"], separator=","))[1] == 1.234
    assert typed(read("a;v\n0,5;1.234\n"))[1] == 1234
    assert typed(read('a,v\n0.5,"1,234"\n'))[1] == 1234
    assert typed(read("a,v\n1/31/1970,2/1/1970\n"))[1] == 31
    assert typed(read_column(["02.01.1970"]))[1] == 1
    assert typed(read_column(["02/01/70"], date_format="%m/%d/%Y"))[1] == 31
    assert typed(read_column(["19700201"], date_format="%Y%m%d"))[1] == 31


def test_a_query_is_read_as_training_was_unless_it_shows_otherwise(read):
    columns = choose_features(read("x;d\n1,5;13/01/1970\n2;14/01/1970\n")).columns
    assert encode(read("x;d\n1.250;02/01/1970\n"), columns).codes.tolist() == [[1250, 1]]
    assert encode(read("x,d\n1.250,01/13/1970\n"), columns).codes.tolist() == [[1.25, 12]]
    assert encode(read_table({"X ": 2, "D": date(1970, 1, 3)}), columns).codes.tolist() == [[2, 2]]


def test_a_query_must_be_in_the_training_unit():
    columns = choose_features(read_table({"w": ["70 kg", "80 kg"], "x": [1, 2]})).columns
    assert encode(read_table({"w": 75, "x": "$5"}), columns).codes.tolist() == [[75, 5]]
    for row in [{"w": "165 lb", "x": 1}, {"w": 75, "x": "5 million"}]:
        with pytest.raises(NearkinError, match="is not"):
            encode(read_table(row), columns)


def test_spellings_are_merged_and_reported(read_column):
    features = choose_features(read_column(["Zürich", "bern", "ZU\u0308RICH ", "Zürich", ""]))
    assert features.columns[1].levels == ("bern", "Zürich")
    assert features.codes[:, 1].tolist() == [1, 0, 1, 1, 2]
    assert 'merged spellings "Zürich" = ' in features.notices[0]


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["yes", "Y", "TRUE", "1", "no", "no", "yes", "0", "NA"], ("no", "yes")),
        (["Ltd", "Ltd.", "Ltd", "plc"], ("Ltd", "plc")),
        (["F", "N"], ("F", "N")),
        (["None", "Mild", "NA"], ("Mild", "None")),
        (["EU", "NA", "APAC"], ("APAC", "EU", "NA")),
        (["01234", "75001"], ("01234", "75001")),
        (["10", "9", "other", "other", "spare"], ("9", "10", "other", "spare")),
    ],
)
def test_levels(read_column, cells, levels):
    column, _ = typed(read_column(cells))
    assert (column.kind, column.levels) == ("category", levels)


def test_queries_find_levels_however_they_are_spelt(read):
    columns = choose_features(read("zip,ok\n01234,Y\n01234,N\n75001,N\n")).columns
    encoded = encode(read_table({"zip": [1234, 75001.0, 9], "ok": [True, False, None]}), columns)
    assert encoded.codes.tolist() == [[0, 1], [1, 0], [-1, 2]]
    assert encoded.codes.flags.c_contiguous
    unseen = [(item.column, item.rows.tolist(), item.texts.to_list()) for item in encoded.unseen]
    assert unseen == [("zip", [2], ["9.0"]), ("ok", [2], [""])]


def test_ordered_levels():
    table = read_table({"v": ["high", "LOW", None]})
    features = choose_features(table, ordinal={"V": ["low", "mid", "high"]})
    assert_array_equal(features.codes[:, 0], [2, 0, NAN])
    encoded = encode(read_table({"v": ["mid", "top", None]}), features.columns)
    assert_array_equal(encoded.codes[:, 0], [1, NAN, NAN])
    assert encoded.unseen[0].texts.to_list() == ["top"]
    with pytest.raises(NearkinError, match='"high" is not among the ordered levels'):
        choose_features(table, ordinal={"v": ["low", "mid"]})


def mixed_frame():
    rows = np.arange(60)
    return pl.DataFrame(
        {
            "Unnamed: 0": rows,
            "PolicyID": rows * 7,
            "claim_no": rows + 500,
            "IDpol": rows * 2,
            "customerid": rows + 9,
            "plate": [f"ZH{row}" for row in rows],
            "notes": [f"the car hit post {row % 50}" for row in rows],
            "empty": [None] * 60,
            "x": rows + 1,
            "year": rows + 1950,
            "paid": rows * 3,
            "store_id": rows % 4,
            "marital": (rows % 3).astype(str),
        }
    )


def test_only_what_describes_a_row_is_a_feature():
    features = choose_features(read_table(mixed_frame()))
    assert {column.name: column.kind for column in features.columns} == {
        **dict.fromkeys(["x", "year", "paid"], "number"),
        **dict.fromkeys(["store_id", "marital"], "category"),
    }
    for part in ['"Unnamed: 0" (a row index)', '"notes" (free text)', '"empty" (all blank)']:
        assert part in features.notices[0]


def test_a_textbook_table_keeps_x_and_drops_its_row_numbers(read):
    features = choose_features(read("Obs.,X,year\n1,1,2001\n2,2,2002\n3,3,2003\n"))
    assert [column.name for column in features.columns] == ["X", "year"]


def test_named_columns_are_kept():
    table = read_table(mixed_frame())
    assert len(choose_features(table, keep_all=True).columns) == 13
    assert choose_features(table, features=["plate", "policyid"]).codes.shape == (60, 2)
    assert choose_features(table, categorical=["plate"]).columns[0].name == "plate"
    with pytest.raises(NearkinError, match="cannot be a feature too"):
        choose_features(table, features=["x", "paid"], reserved=["paid"])
    with pytest.raises(NearkinError, match=r'no column "yaer". Did you mean "year"'):
        choose_features(table, ignore=["yaer"])


def test_order_of_rows_and_columns_changes_nothing():
    frame = mixed_frame()
    order = np.random.default_rng(0).permutation(frame.height)
    straight = choose_features(read_table(frame))
    shuffled = choose_features(read_table(frame[order, ::-1]))
    assert shuffled.columns[::-1] == straight.columns
    assert_array_equal(shuffled.codes[:, ::-1], straight.codes[order])


def test_many_repeated_levels_are_one_category():
    levels = np.arange(100_000) % 50_000
    table = read_table(pl.DataFrame({"v": [f"area {level:05}" for level in levels], "x": levels}))
    assert_array_equal(choose_features(table).codes, np.column_stack([levels, levels]))


def test_one_column_cannot_stand_for_two():
    columns = choose_features(read_table({"t": [1.5], "T": [2.5]})).columns
    assert encode(read_table({"T": 1, "t": 2}), columns).codes.tolist() == [[2, 1]]
    with pytest.raises(NearkinError, match="cannot stand for both"):
        encode(read_table({"t": 2}), columns)


def test_the_quick_path_agrees_or_declines():
    columns = choose_features(read_table({"x": [1.5, 2], "c": ["a", "b"]})).columns
    row = {"c": "b", "x": 3}
    assert encode_row(row, columns) == encode(read_table(row), columns).codes[0].tolist() == [3, 1]
    for change in [{"x": math.inf}, {"x": "3"}, {"x": 10**400}, {"c": "z"}, {"c": ["b"]}]:
        assert encode_row(row | change, columns) is None


@pytest.mark.parametrize(
    ("change", "is_quick"),
    [
        ({"x": None}, True),
        ({"x": math.nan, "c": None}, True),
        ({"x": np.int32(4), "c": " B"}, True),
        ({"flag": False, "grade": 2}, True),
        ({"day": date(1969, 3, 1)}, True),
        ({"day": datetime(2024, 3, 1, 8, 30, 1, 7)}, True),
        ({"day": None, "grade": None}, True),
        ({"flag": None}, False),  # Training had no blank here, which earns a note.
        ({"day": "01/02/2024"}, False),
        ({"day": "2024-02-30"}, False),
        ({"day": datetime(2024, 3, 1, tzinfo=UTC)}, False),
    ],
)
def test_the_quick_path_takes_blanks_and_dates(change, is_quick):
    training = {"x": [1.5, 2], "c": ["b", None], "flag": [True, False], "grade": [1, 2]}
    table = read_table(training | {"day": ["2024-01-31", "2024-02-01"]})
    columns = choose_features(table, ordinal={"grade": [1, 2]}).columns
    row = {"x": 3, "c": "b", "flag": True, "grade": "1", "day": "2024-03-01"} | change
    quick = encode_row(row, columns)
    assert (quick is not None) == is_quick
    if is_quick:
        assert_array_equal(quick, encode(read_table(row), columns).codes[0])


def test_a_column_survives_json_and_damage_is_refused():
    column = Column("c", "category", ("a", "b"), has_blank=True)
    data = json.loads(json.dumps(column.to_json()))
    assert Column.from_json(data) == column
    assert [column.show(code) for code in (1, 2, -1)] == ["b", "(blank)", "(unseen)"]
    damaged = [None, {}, data | {"levels": ["a", "a"]}, data | {"kind": "number"}]
    for wrong in damaged + [data | {key: [[]]} for key in data]:
        with pytest.raises(ModelFileError):
            Column.from_json(wrong)
