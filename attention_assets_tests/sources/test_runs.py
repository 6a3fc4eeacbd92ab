"""Sources in whole runs: the command, Dagster's assets and its sensors."""

from datetime import date, datetime

import dagster as dg

from attention_assets.engine.runner import Pipeline
from attention_assets.evaluation.held_out import trial_of
from attention_assets.orchestration.assembly import definitions_for
from attention_assets_tests.command import attention
from attention_assets_tests.operation.instances import (
    age_files,
    history_of,
    launch,
    not_green,
    unsynced,
    without_pages,
)
from attention_assets_tests.operation.support import NO_ENCODER, published
from attention_assets_tests.ports import free_port
from attention_assets_tests.sources.support import database_source, duckdb_folder, files_with, insert, searches

SHOP = dg.AssetKey(["sources", "shop"])


def test_a_folder_of_sources_alone_is_built_and_one_that_is_down_holds_up_no_other(tmp_path, monkeypatch):
    folder = duckdb_folder(tmp_path, searches([1, 2, 3, 4]), NO_ENCODER)

    def command(*arguments):
        with without_pages():
            return attention(*arguments, "--data", tmp_path)

    assert "Source shop has not been fetched" in command("status")[1]
    folder.settings.write_text(folder.settings.read_text() + database_source("APP_URL").replace("shop", "app"))
    monkeypatch.setenv("APP_URL", f"postgresql://ann:hunter2@127.0.0.1:{free_port()}/app")
    succeeded, printed = command("run")
    assert not succeeded
    assert "Source shop: fetched 4 days, 4 new or changed." in printed
    assert "Source app did not give 4 days of the 4 due, first 2026-03-01: it could not be reached" in printed
    assert published(folder, "SELECT count(*) FROM cleaned_log") == [(20,)]
    assert "hunter2" not in printed + command("status")[1]
    assert files_with("hunter2", tmp_path) == []
    assert "sources/shop/2026-03-02.jsonl.gz" in command("explain", "query", "tent 2 3")[1]

    printed = command("run")[1]
    assert "fetched 3 days, 0 new or changed" in printed
    assert "Already up to date" in printed

    monkeypatch.setattr("attention_assets.sources.fetch._Fetch", None)
    with trial_of(Pipeline(folder), date(2026, 3, 3)) as trial:
        trial.build_up_to("cleaned_log")
        with trial.connect() as db:
            assert db.execute("SELECT count(*) FROM cleaned_log").fetchall() == [(20,)]
    assert len(folder.fetched_files()) == 4


def test_a_first_run_that_gets_nothing_publishes_nothing(tmp_path):
    (tmp_path / "attention.toml").write_text(database_source("NO_SUCH_VARIABLE"))
    succeeded, printed = attention("run", "--data", tmp_path)
    assert not succeeded
    assert "NO_SUCH_VARIABLE is not set" in printed
    assert not (tmp_path / "attention.duckdb").exists()


def test_only_a_run_fetches_and_what_it_fetches_sets_off_no_other(tmp_path, today):
    folder = duckdb_folder(tmp_path, searches([1, 2, 3, 4]), NO_ENCODER)
    settings = folder.settings.read_text()
    folder.settings.write_text(settings + '[sources.gone]\nurl = "nowhere/"')
    with history_of(folder) as instance:
        definitions, context = definitions_for(folder), dg.build_sensor_context(instance)

        def tick(sensor="changed_files"):
            age_files(folder)
            return definitions.resolve_sensor_def(sensor)(context).skip_message

        assert definitions.resolve_asset_graph().get(SHOP).child_keys == {
            *map(dg.AssetKey, ["source_files", "raw_log"])
        }
        assert "waits for Materialize" in tick()
        assert not folder.sources.exists()
        assert launch(folder, instance).success
        assert "No file has changed" in tick()

        definitions = definitions_for(folder)
        assert "is current" in tick("follow_calendar")
        folder.settings.write_text(settings)
        assert "waits until the definitions are reloaded" in tick()
        assert "sources have changed" in tick("follow_calendar")
        definitions = definitions_for(folder)

        today(6)
        insert(folder, [*searches([5]), ("u9", "late", datetime(2026, 3, 3, 8))])
        assert launch(folder, instance).success
        assert published(folder, "SELECT count(*) FROM cleaned_log") == [(26,)]
        assert (not_green(folder, instance), unsynced(folder, instance)) == ({}, {})
        page = instance.get_latest_materialization_event(SHOP).asset_materialization.metadata
        assert [page[title].value for title in ("days fetched this time", "of them new or changed")] == [4, 2]
        assert "No file has changed" in tick()

        (tmp_path / "shop.duckdb").unlink()
        result = launch(folder, instance, SHOP.path)
        [check] = result.get_asset_check_evaluations()
        assert (result.success, check.passed) == (True, False)
        assert "No file has changed" in tick()
