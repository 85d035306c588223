"""Saved files that are damaged, and paths that can't be used."""

import json
from pathlib import Path

import numpy as np
import pytest

import saddlescope as ss
from saddlescope.games import datasets
from saddlescope.views.store import Array, Stored

VALUES = np.arange(6000).reshape(2, -1) % 7


def damaged(whole):
    """With one bit changed in each byte in turn, and cut short."""
    for i in range(len(whole)):
        yield whole[:i] + bytes([whole[i] ^ 1 << i % 8]) + whole[i + 1 :]
    for length in range(0, len(whole), 17):
        yield whole[:length]


@pytest.mark.slow
@pytest.mark.parametrize(
    "read", [lambda path: ss.load(path).arrays["labels"].values, datasets.samples], ids=["result", "data"]
)
def test_damage_is_harmless_or_reported(read, tmp_path):
    path = tmp_path / "saved.npz"
    Stored({"verb": "basins"}, {"labels": Array(("y", "x"), VALUES)}).save(path)
    refused = 0
    for content in damaged(path.read_bytes()):
        path.write_bytes(content)
        try:
            assert np.array_equal(read(path), VALUES)
        except ss.InputError:
            refused += 1
    assert refused > 400


@pytest.mark.parametrize(
    "change", [{"format": "one"}, {"result": "[]"}, {"dimensions": "[]"}, {"labels": VALUES[0]}, {"labels": None}]
)
def test_a_file_of_other_contents_is_not_a_result(change, tmp_path):
    entries = {"format": 1, "result": "{}", "dimensions": json.dumps({"labels": ["y", "x"]}), "labels": VALUES}
    np.savez(tmp_path / "other.npz", **entries | change)
    with pytest.raises(ss.InputError, match="not a whole result"):
        ss.load(tmp_path / "other.npz")


def test_a_missing_file_is_not_called_damaged(tmp_path):
    with pytest.raises(ss.InputError, match="can't be read"):
        ss.load(tmp_path / "missing.npz")


def test_long_names(tmp_path):
    stored = Stored({}, {})
    stored.save(tmp_path / f"{'a' * 250}.npz")
    for path in (tmp_path / f"{'a' * 300}.npz", Path("~no-such-user/a.npz")):
        with pytest.raises(ss.InputError, match="can't be written"):
            stored.save(path)
    assert len(list(tmp_path.iterdir())) == 1
