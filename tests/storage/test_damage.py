"""Files that must be refused."""

import json
import os

import numpy as np
import pytest
import safetensors.numpy
from forgery import put_together, signed, take_apart, try_forgeries
from invented import FEATURES, policies

import nearkin
from nearkin import ModelFileError, NearkinError
from nearkin._model.storage import container
from nearkin._model.storage.file import is_model_file
from nearkin.cli import main


@pytest.fixture(scope="module")
def content(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model"
    nearkin.fit(policies(30), "band", features=FEATURES, k=3).save(path)
    return path.read_bytes()


@pytest.fixture
def refusal(tmp_path):
    def load(content):
        (tmp_path / "model.csv").write_bytes(content)
        with pytest.raises(ModelFileError, match=r"model\.csv") as caught:
            nearkin.load(tmp_path / "model.csv")
        return str(caught.value)

    return load


def test_every_cut_and_every_changed_byte(content, refusal, tmp_path):
    for at in range(len(content)):
        assert "cut short" in refusal(content[:at])
        assert at < 8 or is_model_file(tmp_path / "model.csv")
        assert "damaged" in refusal(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])
        assert is_model_file(tmp_path / "model.csv")
    assert "damaged" in refusal(content + b"\n")


def test_a_newer_format(content, refusal):
    description, arrays = take_apart(content)
    newer = description | {"format": 2, "records": "of another kind"}
    assert "newer release of nearkin: its format is 2" in refusal(put_together(newer, arrays))


def test_other_files(refusal, tmp_path):
    weights = safetensors.numpy.save({"layer": np.zeros(3)})
    for other in (b"age,amount\n1,2\n", b"\x80\x04cos\ngetcwd\n)R.", weights):
        assert "not a nearkin model file" in refusal(other)
    os.mkfifo(tmp_path / "pipe")
    for name, message in (("pipe", "a pipe"), (".", "a folder"), ("missing", "Cannot read")):
        assert not is_model_file(tmp_path / name)
        with pytest.raises(ModelFileError, match=message):
            nearkin.load(tmp_path / name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
def test_a_table_is_not_a_model_whatever_its_name(encoding, tmp_path):
    (tmp_path / "table.nearkin").write_text("age,amount\n1,2\n", encoding)
    assert not is_model_file(tmp_path / "table.nearkin")


@pytest.mark.parametrize(
    ("array", "value"),
    [
        ("training.labels", 3),
        ("training.labels", -1),
        ("training.codes", 1e9),
        ("training.codes", 0.5),
        ("training.codes", np.nan),
        ("training.levels", 2**40),
        ("scaled_space.weight", np.nan),
    ],
)
def test_values_that_a_kernel_would_trust(content, refusal, array, value):
    description, arrays = take_apart(content)
    (name,) = (each for each in arrays if each.startswith(array))
    arrays[name] = np.full_like(arrays[name], value)
    assert "impossible value" in refusal(put_together(description, arrays))


def test_headers_made_to_exhaust_the_reader(content, refusal):
    start = content[8:114]
    for rest in (rb"\",\"records\":" + b"[" * 100_000 + b'"}}', b'"},"x":' + b"[" * 100_000):
        header = start + rest
        assert "damaged" in refusal(signed(len(header).to_bytes(8, "little") + header))
    size = int.from_bytes(content[:8], "little")
    header = json.loads(content[8 : 8 + size])
    header["x"] = {"dtype": "F64", "shape": [2**40, 2**40], "data_offsets": [0, 2**60]}
    text = json.dumps(header, separators=(",", ":")).encode()
    assert "damaged" in refusal(
        signed(len(text).to_bytes(8, "little") + text + content[8 + size :])
    )
    assert "limit is 32,000,000" in refusal((2**40).to_bytes(8, "little") + content[8:])


def test_what_could_not_be_loaded_is_not_saved(monkeypatch, tmp_path):
    monkeypatch.setattr(container, "MAX_HEADER_BYTES", 1000)
    with pytest.raises(NearkinError, match="limit is 1,000"):
        nearkin.fit(policies(30), "amount", k=3).save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_the_command_line_names_the_damage(content, tmp_path, capsys):
    policies(3).to_csv(tmp_path / "new.csv")
    for name, damaged in (("model", content[:500]), ("empty.nearkin", b"")):
        (tmp_path / name).write_bytes(damaged)
        assert main(["predict", str(tmp_path / name), str(tmp_path / "new.csv")]) == 2
        assert "cut short" in capsys.readouterr().err


def test_forged_files_are_refused_or_work(tmp_path):
    outcomes = try_forgeries(tmp_path, 120)
    assert outcomes["refused"] > 300
    assert outcomes["usable"] > 30
