"""Copying a large file, and the numbers that stand for texts."""

import random

import duckdb
import pytest

from attention_assets import folder
from attention_assets.engine.database import key_of


@pytest.mark.parametrize("size", [0, 9 * 8192, 9 * 8192 + 4096, 9 * 8192 + 77])
def test_a_file_is_copied_whole_whatever_its_size(tmp_path, monkeypatch, size):
    monkeypatch.setattr(folder, "_COPIED_AT_ONCE", 8192)
    (tmp_path / "one").write_bytes(content := random.Random(size).randbytes(size))
    (tmp_path / "other").write_bytes(b"longer" * size)
    folder.copy_file(tmp_path / "one", tmp_path / "other")
    assert (tmp_path / "other").read_bytes() == content


def test_ids_that_differ_in_their_8th_and_16th_digits_have_different_keys():
    ids = "SELECT printf('%08d%08d', a, b) AS id FROM range(300) a(a), range(300) b(b)"
    assert duckdb.sql(f"SELECT count(DISTINCT {key_of('id')}) FROM ({ids})").fetchall() == [(90_000,)]
