"""Random cells and damaged files: each gives an answer that holds together, or a NearkinError."""

import json
import random
from contextlib import suppress

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from nearkin._tables import (
    Column,
    ReadOptions,
    choose_features,
    encode,
    read_table,
    read_target,
    write_table,
)
from nearkin.errors import NearkinError

PIECES = [*"0123456789.,-+()%$€ '\"/:eET\t\n;\0²٣１é", "NA", "inf", "Total", "Mar", "yes", "9" * 20]
CELLS = [
    *("1.234", "1,234", "12", "-5.5", "(3,5)", "$1,000.50", "5%", "7 kg", "007", "1e308", ""),
    *("2024-02-29", "01/02/2024", "31.12.99", "2024-01-01T10:00+02:00", "1 Mar 2024", "23:59:59"),
    *("yes", "N", "NA", "Bern", "Total", "Source: x", "9999-12-31", "0000-00-00"),
]
OPTIONS = [{}, {}, {}, {"decimal": ","}, {"date_format": "%d/%m/%Y"}, {"date_format": "%Q %"}]


def mutated(generator, text):
    at = generator.randint(0, len(text))
    return text[:at] + generator.choice(PIECES) + text[at + generator.randint(0, 2) :]


def random_cells(generator, count):
    usual = generator.sample(CELLS, generator.randint(1, 2))
    cells = generator.choices(usual, k=count)
    return [mutated(generator, cell) if generator.random() < 0.3 else cell for cell in cells]


def is_read_consistently(source, options):
    """False if the table is refused. Otherwise its stored columns must give its own codes."""
    try:
        table = read_table(source, options)
        with suppress(NearkinError):
            read_target(table, table.frame.columns[-1])
        features = choose_features(table, keep_all=True)
    except NearkinError:
        return False
    columns = [Column.from_json(json.loads(json.dumps(c.to_json()))) for c in features.columns]
    assert_array_equal(encode(table, columns).codes, features.codes, str(table.frame.rows()))
    assert not np.isinf(features.codes).any()
    assert all(
        isinstance(c.show(code), str) for c, code in zip(columns, features.codes[0], strict=True)
    )
    with suppress(NearkinError):
        choose_features(table)
    with suppress(NearkinError):
        encode(read_table({column.name: CELLS[len(table) :][:2] for column in columns}), columns)
    return True


@pytest.mark.parametrize("seed", range(3))
def test_random_columns(seed):
    generator = random.Random(seed)
    accepted = 0
    for _ in range(80):
        name = generator.choice(["v", "id", "", "X", "row_no"])
        source = {name: random_cells(generator, generator.randint(1, 7))}
        accepted += is_read_consistently(source, ReadOptions(**generator.choice(OPTIONS)))
    assert accepted > 20


@pytest.mark.parametrize("seed", range(3))
def test_random_files(save, seed):
    generator = random.Random(seed)
    accepted = 0
    for _ in range(60):
        count, separator = generator.randint(1, 6), generator.choice(",;\t")
        names = "abc"[: generator.randint(1, 3)]
        columns = [[name, *random_cells(generator, count)] for name in names]
        text = "\n".join(separator.join(row) for row in zip(*columns, strict=True))
        content = mutated(generator, text).encode(generator.choice(["utf-8", "utf-16"]))
        accepted += is_read_consistently(save(content), ReadOptions())
    assert accepted > 10


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx", "t.parquet"])
def test_damaged_bytes(save, tmp_path, name):
    generator = random.Random(0)
    write_table([pl.DataFrame({"a": [1.5, 2.5], "b": ["x", "y"]})], tmp_path / name)
    whole = (tmp_path / name).read_bytes()
    accepted = 0
    for _ in range(60):
        at = generator.randrange(len(whole))
        content = whole[:at] + generator.randbytes(1) + whole[at + generator.choice([1, 1, 9999]) :]
        accepted += is_read_consistently(save(content, name), ReadOptions())
    assert 0 < accepted < 60
