"""The `attention` command as a user meets it."""

import json
import re
import socket
import tomllib
from pathlib import Path

import pytest

from attention_assets import reference
from attention_assets.engine.settings import (
    Overrides,
    all_settings,
    load_overrides,
    load_settings,
    parse_settings,
)
from attention_assets.folder import DataFolder, file_stamp
from attention_assets_tests.command import run_command
from attention_assets_tests.folders import AOL_HEADER, build, make_folder
from attention_assets_tests.operation.support import NO_ENCODER, hold_back_last_day, published, small_folder


def test_init_writes_files_that_change_nothing_until_a_line_is_uncommented(tmp_path):
    assert run_command("init", tmp_path / "new")[0] == 0
    folder = DataFolder(tmp_path / "new")
    assert (load_settings(folder), load_overrides(folder)) == (all_settings()(), Overrides())
    uncommented = {
        path: tomllib.loads(re.sub(r"^# (\w+ = )", r"\1", path.read_text(), flags=re.MULTILINE))
        for path in (folder.settings, folder.overrides)
    }
    uncommented[folder.settings]["mappings"]["method"] = "distance"  # which the example threshold is for
    assert parse_settings(uncommented[folder.settings]).window.days == 90
    assert Overrides(**uncommented[folder.overrides]).senses
    folder.settings.write_text("seed = 1")
    run_command("init", folder.root)
    assert folder.settings.read_text() == "seed = 1"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"attention.toml": "min_user = 2"}, "did you mean `min_users`?"),
        ({"attention.toml": "half_life_days = 2"}, "`half_life_days` under [profiles]"),
        ({"attention.toml": "[window]\ndays = 0"}, "attention.toml, window.days: "),
        ({"attention.toml": "timezone = 'Mars/Olympus'"}, "is not a time zone"),
        ({"attention.toml": "seed ="}, "attention.toml is not valid TOML"),
        ({"overrides.toml": "blocked_user = []"}, "did you mean `blocked_users`?"),
        ({"logs/cut.tsv.gz": b"\x1f\x8b\x08\x00"}, "logs/cut.tsv.gz"),
        ({"knowledge-base.csv": "child,parent\na,b\nb,a\n"}, "a → b → a"),
    ],
)
def test_a_mistake_gets_one_sentence(tmp_path, files, message):
    folder = make_folder(tmp_path, {"logs/a.tsv": [(1, "dog", "2025-03-01 10:00:00")]} | files)
    said, _ = run_command("run", "--data", folder.root)
    assert message in said
    assert "\n" not in said
    assert not folder.published.exists()


def test_a_missing_or_empty_folder_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "--data DIR" in run_command("run")[0]
    assert "attention init nowhere" in run_command("run", "--data", "nowhere")[0]
    assert "nothing to read" in run_command("run", "--data", tmp_path)[0]
    assert "attention run" in run_command("diff", "--data", tmp_path)[0]


def test_a_log_with_only_a_header_gives_empty_tables_and_the_reason(tmp_path):
    folder = make_folder(tmp_path, {"logs/a.tsv": AOL_HEADER})
    status, printed = run_command("run", "--data", folder.root)
    assert status == 0
    assert "Note: " in printed
    assert published(folder, "SELECT count(*) FROM louvain_hierarchy") == [(0,)]


def test_run_status_and_diff_follow_a_new_day(tmp_path):
    folder = small_folder(tmp_path, rows=4_000, days=3, settings=NO_ENCODER)
    data = ("--data", folder.root)
    put_back = hold_back_last_day(folder)
    build(folder)
    put_back()
    assert re.search(r"source_files +logs/searches-2025-03-03.tsv is new\n", run_command("status", *data)[1])

    status, printed = run_command("run", *data)
    [(largest,)] = published(
        folder, "SELECT name FROM louvain_hierarchy WHERE depth = 1 ORDER BY size DESC, topic_id LIMIT 1"
    )
    assert status == 0
    assert "Read 4,000 log rows" in printed
    assert largest in printed
    stamps = file_stamp(folder.published), file_stamp(folder.report)
    assert "Already up to date" in run_command("run", *data)[1]
    assert (file_stamp(folder.published), file_stamp(folder.report)) == stamps

    assert run_command("diff", *data)[1].startswith("From 2025-03-02 to 2025-03-03; ")
    assert 0 < json.loads(run_command("diff", "2025-03-02", "2025-03-03", "--json", *data)[1])["same_leaf"] <= 1
    assert run_command("run", "--fresh", "--as-of", "2025-03-01", *data)[0] == 0
    assert published(folder, "SELECT log_date::TEXT, start FROM hierarchy_builds") == [("2025-03-01", "fresh")]


def test_demo_refuses_a_folder_with_real_logs(tmp_path):
    folder = make_folder(tmp_path, {"logs/a.tsv": AOL_HEADER})
    assert "already holds data" in run_command("demo", folder.root)[0]
    assert len(folder.log_files()) == 1


def test_ui_says_when_its_port_is_taken(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in run_command("ui", "--data", tmp_path, "--port", taken.getsockname()[1])[0]


@pytest.mark.parametrize("name", reference.PAGES)
def test_the_reference_pages_match_the_declarations(name):
    written = (Path(__file__).parents[2] / "docs" / name).read_text(encoding="utf-8")
    assert written == reference.PAGES[name](), "Run `make docs`."
