import csv
import io
import random
import sys

import polars as pl
import pytest

from nearkin._tables import ReadOptions, choose_features, encode, read_batches, read_table, records
from nearkin.errors import NearkinError

CLEAN = "name,size,town\nAda,1.5,Zürich\nBo,2,Bern\nCy,3,Bern\n"
ROWS = [("Ada", "1.5", "Zürich"), ("Bo", "2", "Bern"), ("Cy", "3", "Bern")]
HEADER, BODY = CLEAN.split("\n", 1)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.rstrip(),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\r\r\n", ",\n", "\n\n")),
        *(CLEAN.replace(",", separator) for separator in ";\t|"),
        *(CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")),
        "sep=:\n" + CLEAN.replace(",", ":"),
        HEADER + "\n" + BODY.replace("\n", ",\n"),
        "Sizes, by town\n\n" + CLEAN,
        "Sizes, by town, 2024, final\n\n" + CLEAN,
        HEADER + "\n----,-,---\n" + BODY,
        "Sizes,,\n,,\n" + CLEAN,
        "# made by hand\n# columns: name, size, town\n" + CLEAN,
        "Exported,2024-03-01\nBy,Office\n" + CLEAN,
        "Person,,Place\n" + CLEAN,
        "```csv\n" + CLEAN + "```\n",
        CLEAN + "\nSource: the census\nPage 1 of 1\n",
        CLEAN + "Figures are not yet final\n",
        CLEAN + "Note: provisional,,\n",
        CLEAN + "\n(3 rows affected)\n",
        CLEAN + "Total,6.5,\n",
        CLEAN + ",6.5,Total\n",
        CLEAN + "Total,6.5,\nAverage,2.17,\n\nSource: the census\n",
        CLEAN.replace("Cy", "Subtotal,3.5,\nCy"),
        CLEAN.replace("Cy", HEADER + "\nCy"),
        CLEAN + " \n,,\n,,,,,\n\x1a",
    ],
)
def test_each_way_of_saving_gives_the_same_cells(read, content):
    table = read(content)
    assert table.frame.columns == ["name", "size", "town"]
    assert table.frame.rows() == ROWS


def test_a_table_may_start_in_the_second_column(read):
    table = read(",,,\n" + "".join(f",{line}\n" for line in CLEAN.splitlines()))
    assert table.frame.select("name", "size", "town").rows() == ROWS


def test_skipped_rows_are_reported_and_the_rest_keep_their_numbers(read):
    table = read("Sizes\n\n" + CLEAN.replace("Bo", "\nBo") + "Total,6.5,\nSource: census\n")
    assert [notice.split(": ", 1)[1] for notice in table.notices] == [
        'skipped 1 title: row 1 "Sizes".',
        "skipped 1 empty row: row 5.",
        'skipped 1 total: row 8 "Total".',
        'skipped 1 footer row: row 9 "Source: census".',
    ]
    assert table.take([2, 0]).where(0, "size").endswith('table.csv, row 7, column "size"')


@pytest.mark.parametrize(
    "last", ["Di,,", "Di de la Mare,,", ",,Basel", ",4,", "Total,4,Bern", "NA,,"]
)
def test_a_sparse_or_oddly_named_last_row_is_data(read, last):
    table = read(CLEAN + last + "\n")
    assert (len(table), table.notices) == (4, [])


@pytest.mark.parametrize(
    "text",
    [
        "loss,paid\nPartial,10\nTheft,20\nTotal,900\n",
        "loss,paid\nTotal,10\nTheft,20\nTotal,30\n",
        "loss,paid,town\nTotal,10,Bern\nTheft,20,Chur\nTotal,30,\n",
    ],
)
def test_a_category_called_total_is_data(read, text):
    assert len(read(text)) == 3


def test_a_total_is_known_by_its_sum(read):
    assert len(read("loss,paid\nFire,10\nTheft,20\nTotal,30\n")) == 2
    assert len(read("town,a,b\nBern,1,2\nChur,3,4\nZug,5,6\n,9,12\n")) == 3


def test_a_word_in_the_last_row_of_numbers_is_not_a_footer(read):
    with pytest.raises(NearkinError, match=r'row 5, column "a": "forty"'):
        choose_features(read("a,b\n1,2\n2,3\n3,4\nforty,\n"))


@pytest.mark.parametrize(
    ("text", "columns", "rows"),
    [
        ("x\n1\n\n3\n\n", ["x"], [("1",), (None,), ("3",)]),
        ("x\n1,5\n2\n2,25\n", ["x"], [("1,5",), ("2",), ("2,25",)]),
        ("colour\nred\ndark blue\n", ["colour"], [("red",), ("dark blue",)]),
        ("a,b\n1,\n", ["a", "b"], [("1", None)]),
        ("a,b,c,d\nx,,,\n", list("abcd"), [("x", None, None, None)]),
        ("a;b\n1,5;2,5\n", ["a", "b"], [("1,5", "2,5")]),
        ("1.5,red\n2.5,blue\n", ["x0", "x1"], [("1.5", "red"), ("2.5", "blue")]),
        ("0,1\n5,6\n", ["0", "1"], [("5", "6")]),
        ("town,2023\nBern,6\n", ["town", "2023"], [("Bern", "6")]),
        (",x\n0,5\n1,6\n", ["", "x"], [("0", "5"), ("1", "6")]),
        ("a,,c\n1,2,3\n", ["a", "Unnamed: 1", "c"], [("1", "2", "3")]),
        ("a,,c\nu,v,w\nu,v,z\n", ["a", "Unnamed: 1", "c"], [("u", "v", "w"), ("u", "v", "z")]),
        ('"a","b"\n"1",7,8\n"2",9,6\n', ["", "a", "b"], [("1", "7", "8"), ("2", "9", "6")]),
        ('a,b\n5" pipe,1\n6" pipe,2\n', ["a", "b"], [('5" pipe', "1"), ('6" pipe', "2")]),
        ('a,b\n"Big" Jo,1\n', ["a", "b"], [('"Big" Jo', "1")]),
        ('a, b\n1, "x, ""y"""\n', ["a", "b"], [("1", 'x, "y"')]),
        ("^a$,*\n1,−2\n", ["^a$", "*"], [("1", "−2")]),
    ],
)
def test_small_and_odd_tables(read, text, columns, rows):
    table = read(text)
    assert (table.frame.columns, table.frame.rows()) == (columns, rows)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no rows"),
        ("a,b\n\n", "has no rows"),
        ("a,a\n1,2\n", '2 columns are named "a"'),
        ('a,b\n"x\ny",2\n3,4,5\n6,7\n', "line 4 has 3 fields"),
        ("a,b\n1,2,3\n", "line 2 has 3 fields"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "line 3 has 2 fields"),
        ("a,b,c\nx,2,3\ny,5,6\nz,7", "line 4 has 2 fields"),
        ('a,b\n1,2\n"3,4\n5,6\n', "line 3: a quote opens"),
        ('a,b\n1,2\n"3,4\n5,"x y"\n', "line 3: a quote opens"),
        ("a,b\n1," + "x" * 1_000_001 + "\n", "line 2: a cell is larger"),
        ("," * 100_000 + "a\n", "100,001 columns"),
        ("," * 9_999 + "a\n" + "\n" * 10_000, "most lines from line 1 on are empty"),
        ("x" * 17_000_000, "line longer"),
        (b"\xd0\xcf\x11\xe0" + bytes(20), "Excel workbook"),
        (b"PK\x03\x04 cut short", "cannot be read as a workbook"),
        (b"PAR1\x15 cut short", "cannot be read as Parquet"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(NearkinError, match=message):
        read(content)


def test_options_settle_the_encoding_and_the_separator(read):
    table = read("a b\nЖ 1\n".encode("cp1251"), encoding="cp1251", separator="space")
    assert table.frame.rows() == [("Ж", "1")]
    with pytest.raises(NearkinError, match="--encoding"):
        read(CLEAN.encode("cp1252"), encoding="utf-8")


@pytest.mark.parametrize(
    "options", [{"encoding": "zip"}, {"separator": ";;"}, {"decimal": "x"}, {"date_format": "dd"}]
)
def test_a_wrong_option_is_named(options):
    with pytest.raises(NearkinError, match=f"{next(iter(options))}="):
        ReadOptions(**options)


def test_standard_input_and_missing_files(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert read_table("-").frame.rows() == ROWS
    for path in (tmp_path, tmp_path / "absent.csv"):
        with pytest.raises(NearkinError, match="Cannot read"):
            read_table(path)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(records, "BLOCK_BYTES", 2048)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_batches_hold_the_rows_that_were_written(save, small_blocks, encoding):
    generator = random.Random(1)
    texts = ["plain", "a, b", 'say "no"', "two\nlines"]
    rows = [(str(row), generator.choice(texts + ["Genève"] * (row > 900))) for row in range(2000)]
    text = io.StringIO()
    csv.writer(text).writerows([("n", "text"), *rows, ("Source: a test",)])
    path = save(text.getvalue().encode(encoding))
    batches = list(read_batches(path))
    assert len(batches) > 10
    assert pl.concat([batch.frame for batch in batches]).rows() == rows
    assert read_table(path).frame.rows() == rows
    assert batches[-1].where(len(batches[-1]) - 1).endswith("row 2001")


@pytest.mark.parametrize(
    ("first", "usual", "code"), [("1,5", "2,125", 2.125), ("13/01/1970", "02/01/1970", 1.0)]
)
def test_a_reading_holds_from_batch_to_batch(save, small_blocks, first, usual, code):
    columns = choose_features(read_table({"v": [1.5 if "," in first else "2000-01-01"]})).columns
    path = save(f"n\tv\n0\t{first}\n" + f"1\t{usual}\n" * 2000)
    batches = [encode(batch, columns).codes for batch in read_batches(path)]
    assert len(batches) > 3
    assert (batches[-1] == code).all()


def test_a_later_batch_cannot_change_a_reading(save, small_blocks):
    columns = choose_features(read_table({"v": ["2000-01-01"]})).columns
    path = save("n,v\n" + "1,13/01/2024\n" * 1000 + "1,01/13/2024\n" * 1000)
    with pytest.raises(NearkinError, match=r"row 1002.*day first"):
        for batch in read_batches(path):
            encode(batch, columns)
