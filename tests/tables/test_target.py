import math

import polars as pl
import pytest
from numpy.testing import assert_array_equal

from nearkin._tables import read_known_target, read_labels, read_numbers, read_table, read_target
from nearkin.errors import NearkinError

NAN = math.nan


@pytest.mark.parametrize(
    ("cells", "task", "classes", "values"),
    [
        (["b", "a", None, "B"], None, ["a", "B"], [1, 0, NAN, 1]),
        ([True, False], None, [False, True], [1, 0]),
        ([1, 0, None], None, [0, 1], [1, 0, NAN]),
        ([1.0, 0.0, NAN], None, [0.0, 1.0], [1, 0, NAN]),
        (["1", "0"], None, ["0", "1"], [1, 0]),
        ([10, 9, -1], "classification", [-1, 9, 10], [2, 1, 0]),
        ([10, 9], "ordinal", [9, 10], [1, 0]),
    ],
)
def test_classes_keep_their_type(cells, task, classes, values):
    target = read_target(read_table({"y": cells}), "y", task)
    assert target.task == (task or "classification")
    assert repr(target.classes.tolist()) == repr(classes)
    assert_array_equal(target.values, values)


def test_classes_from_a_file(read_column):
    assert read_target(read_column(["1.0", "0", "NA"]), "v").classes.tolist() == [0, 1]
    assert read_target(read_column(["007", "010"]), "v").classes.tolist() == ["007", "010"]
    assert read_target(read_column(["Yes", "No", "Yes", "y"]), "v").classes.tolist() == [
        "No",
        "Yes",
    ]


def test_numbers_are_regression_unless_they_could_be_labels():
    assert read_target(read_table({"y": [10, 14, 14, 22]}), "y").task == "regression"
    counts = read_table({"y": [0, 1, 2] * 20})
    with pytest.raises(NearkinError, match=r"amounts or labels.*task="):
        read_target(counts, "y")
    assert read_target(counts, "y", has_exposure=True).values[:3].tolist() == [0, 1, 2]


def test_an_ordinal_target_needs_its_order():
    table = read_table({"y": ["high", "low"]})
    with pytest.raises(NearkinError, match="ordinal="):
        read_target(table, "y", "ordinal")
    named = read_target(table, "y", order=["low", "high"])
    typed = read_target(read_table(table.frame.cast(pl.Enum(["low", "high"]))), "y")
    for target in (named, typed):
        assert (target.task, target.classes.tolist()) == ("ordinal", ["low", "high"])
        assert target.values.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("cells", "task", "message"),
    [
        ([None, None], None, "blank in every row"),
        (["a"], "regression", "is not a number"),
        (["2024-01-01"], None, "holds dates"),
        ([1], "guess", "takes regression"),
        (range(10_001), "classification", "10,001 classes"),
    ],
)
def test_refused_targets(cells, task, message):
    with pytest.raises(NearkinError, match=message):
        read_target(read_table({"y": cells}), "y", task)


def test_a_test_table_is_read_against_known_classes():
    column = read_target(read_table({"y": ["a", "b"]}), "y").column
    assert_array_equal(read_known_target(read_table({"Y": ["B", "c", ""]}), column), [1, -1, NAN])


def test_weights_and_identifiers(read):
    table = read("id;w\n007;0,5\n010;\n")
    assert read_labels(table, "ID").tolist() == ["007", "010"]
    assert_array_equal(read_numbers(table, "w"), [0.5, NAN])
