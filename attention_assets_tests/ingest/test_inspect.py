import json

import pytest

from attention_assets_tests.command import attention
from attention_assets_tests.folders import make_folder
from attention_assets_tests.ingest.saving import WAYS, delimited, json_lines
from attention_assets_tests.ingest.test_columns import log
from attention_assets_tests.ingest.test_exports import request


@pytest.fixture(autouse=True)
def _outside_any_data_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("ATTENTION_DATA", raising=False)
    monkeypatch.chdir(tmp_path)


def test_it_shows_what_reading_and_cleaning_would_do_and_writes_nothing(tmp_path):
    lines = [request("/?q=red+kite%1B[2J"), request("/?q=me@shop.example"), request("/?q=a", agent="Googlebot/2.1")]
    make_folder(tmp_path, {"access.log": "".join(lines)})
    succeeded, shown = attention("inspect", "access.log")
    assert succeeded
    for part in ["access log", "red kite", "1 search by 1 user", "e-mail address", "keep_crawlers"]:
        assert part in shown
    assert "192.0.2" not in shown
    assert "\x1b" not in shown
    assert [path.name for path in tmp_path.iterdir()] == ["access.log"]


def test_it_names_the_settings_to_add_and_follows_those_of_a_folder(tmp_path):
    settings = '[input.columns]\nuser = "member"'
    make_folder(tmp_path, {"a.csv": delimited(log(user=[], member=["m-17"])), "shop/attention.toml": settings})
    succeeded, shown = attention("inspect", "a.csv")
    assert not succeeded
    assert settings in shown
    assert json.loads(attention("inspect", "a.csv", "--data", "shop", "--json")[1])["rows"][0]["user_id"] == "m-17"
    assert [path.name for path in (tmp_path / "shop").iterdir()] == ["attention.toml"]


@pytest.mark.parametrize("save", [delimited, json_lines, WAYS["json array"], WAYS["parquet"]])
def test_only_the_start_of_a_long_file_is_read(tmp_path, monkeypatch, save):
    monkeypatch.setattr("attention_assets.stages.ingest.inspection.TRIED_ROWS", 10)
    make_folder(tmp_path, {"a": save(log(user=[f"u{number}" for number in range(500)]))})
    found = json.loads(attention("inspect", "a", "--json")[1])
    assert (found["is_whole"], found["set_aside"]) == (False, [])
    assert 10 <= found["rows_read"] == found["users"] < 200


def test_a_report_with_large_counts(tmp_path):
    make_folder(tmp_path, {"a": "query,searches\n" + "".join(f"kite {number},1000000\n" for number in range(2000))})
    assert "2,000,000,000 searches by 0 users" in attention("inspect", "a")[1]


def test_an_empty_file_and_a_missing_one(tmp_path):
    make_folder(tmp_path, {"a": ""})
    assert "holds no rows" in attention("inspect", "a")[1]
    assert attention("inspect", "b") == (False, "There is no file b.")
