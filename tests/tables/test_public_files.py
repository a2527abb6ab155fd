import json

import pytest
from numpy.testing import assert_array_equal

from nearkin._tables import choose_features, encode, read_labels, read_table, read_target


def features_of(table):
    return choose_features(table, ignore=["notes"], reserved=["claim_amount_eur", "policy_id"])


def test_every_spelling_gives_the_clean_files_codes(shared):
    clean = read_table(shared / "files" / "clean.csv")
    expected = features_of(clean)
    names = [column.name for column in expected.columns]
    for path in sorted((shared / "files" / "same").iterdir()):
        table = read_table(path)
        features = features_of(table)
        order = [names.index(clean.find(column.name)) for column in features.columns]
        assert_array_equal(features.codes, expected.codes[:, order], path.name)
        assert_array_equal(encode(clean, features.columns).codes, features.codes, path.name)
        assert_array_equal(encode(table, expected.columns).codes, expected.codes, path.name)
        assert_array_equal(*(read_labels(each, "policy_id") for each in (table, clean)))
        targets = [read_target(each, "claim_amount_eur").values for each in (table, clean)]
        assert_array_equal(*targets, path.name)


@pytest.mark.parametrize("name", ["datacar", "autobi", "credit_data", "diamonds", "california"])
def test_public_tables_need_no_preparation(shared, tmp_path, name):
    facts = json.loads((shared / "data" / "index.json").read_text())[name]
    table = read_table(shared / "data" / f"{name}.parquet")
    features = choose_features(table, reserved=[facts["target"]])
    assert len(features.columns) == table.frame.width - 1
    assert [column.name for column in features.columns if column.levels] == facts["categorical"]
    table.frame.write_csv(tmp_path / "saved.csv")
    saved = read_table(tmp_path / "saved.csv")
    assert_array_equal(encode(saved, features.columns).codes, features.codes)
    again = choose_features(saved, reserved=[facts["target"]], categorical=facts["categorical"])
    assert_array_equal(again.codes, features.codes)
