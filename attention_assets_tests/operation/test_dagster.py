"""The assets and their checks, without a server."""

import os
import runpy
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from unittest.mock import patch

import dagster as dg
import pytest

from attention_assets.engine.registry import STEP_OF, STEPS
from attention_assets.engine.runner import Pipeline
from attention_assets.folder import Calendar, DataFolder
from attention_assets.orchestration.assembly import definitions_for
from attention_assets.orchestration.calendar import daily_partitions
from attention_assets_tests.folders import make_folder
from attention_assets_tests.operation.instances import history_of, launch, without_pages
from attention_assets_tests.operation.support import (
    PROCESSES,
    QUICK,
    clean_build,
    differences,
    hold_back_last_day,
    published,
    small_folder,
    snapshot,
)

CHECKS = {check.find_faults.__name__: (step, check) for step in STEPS for check in step.checks}
PROMISED_ASSETS = {
    *("raw_log", "cleaned_log", "synset_map", "query_keywords", "taxonomy", "clusters", "user_profiles"),
    *("site_profiles", "user_communities", "site_categories", "user_site_mappings", "user_attentions"),
    *("user_attention_network", "louvain_hierarchy", "topic_members", "bkb_labels", "related_concepts", "report"),
}


def test_every_asset_is_described_and_on_the_logs_calendar(sample_folder):
    definitions = definitions_for(sample_folder)
    dg.Definitions.validate_loadable(definitions)
    specs = {spec.key.to_user_string(): spec for spec in definitions.resolve_all_asset_specs()}
    assert specs.keys() >= PROMISED_ASSETS
    for name, spec in specs.items():
        assert spec.description
        assert spec.group_name != "default"
        assert spec.partitions_def.get_partition_keys() == [str(day) for day in sample_folder.calendar().days]
        assert name not in STEP_OF or spec.metadata["dagster/column_schema"].columns
    graph = definitions.resolve_asset_graph()
    above_publishing = {key.to_user_string() for key in graph.get_ancestor_asset_keys(dg.AssetKey("report"))}
    assert above_publishing == specs.keys() - {"report"}


@pytest.mark.parametrize("days_ahead", [-400, -1, 0, 1, 5])
def test_the_calendar_ends_on_the_logs_last_day_even_today_or_later(days_ahead):
    last = datetime.now(UTC).date() + timedelta(days_ahead)
    calendar = Calendar(last - timedelta(2), last)
    assert daily_partitions(calendar).get_partition_keys() == [str(day) for day in calendar.days]


def test_a_bad_file_or_setting_does_not_break_the_code_location(tmp_path):
    folder = make_folder(tmp_path, {"logs/a.tsv.gz": b"\x1f\x8b broken", "attention.toml": "timezone = 5"})
    script = "from attention_assets.definitions import defs; print(len(defs.resolve_all_asset_specs()))"
    output = subprocess.check_output(
        [sys.executable, "-c", script], env=os.environ | {"ATTENTION_DATA": str(folder.root)}
    )
    assert int(output) > len(PROMISED_ASSETS)


def test_loading_the_definitions_reads_no_log(tmp_path):
    folder = small_folder(tmp_path, rows=100)
    with patch.dict(os.environ, ATTENTION_DATA=str(folder.root)):
        assert runpy.run_module("attention_assets.definitions")["defs"]
    assert not folder.working.exists()


def test_a_run_cleans_and_tags_only_a_new_day(tmp_path):
    folder = small_folder(tmp_path, settings=QUICK)
    put_back = hold_back_last_day(folder)
    with history_of(folder) as instance:
        launch(folder, instance)
        [(first_run,)] = published(folder, "SELECT max(built_at) FROM build_steps")
        put_back()
        result = launch(folder, instance)
    rebuilt = published(
        folder, "SELECT step, log_date FROM build_steps WHERE built_at > ? AND log_date NOTNULL", first_run
    )
    assert sorted(rebuilt) == [(step, date(2025, 3, 4)) for step in ("cleaned_log", "synset_map")]
    assert [check.passed for check in result.get_asset_check_evaluations()] == [True] * (len(CHECKS) + 1)
    cleaned = result.asset_materializations_for_node("cleaned_log")[-1]
    assert cleaned.partition == "2025-03-04"
    counts = [(cleaned.metadata[f"dagster/{key}"].value,) for key in ("row_count", "partition_row_count")]
    assert counts == published(folder, "SELECT unnest([count(*), count_if(day(log_date) = 4)]) FROM cleaned_log")


def run_one_day(root, day):
    with without_pages():
        definitions_for(DataFolder(root)).resolve_job_def("refresh").execute_in_process(partition_key=day)


def test_ten_days_as_ten_runs_at_once_all_succeed(tmp_path):
    folder = small_folder(tmp_path / "data", days=10, settings=QUICK)
    days = Pipeline(folder).stage().days
    runs = [PROCESSES.Process(target=run_one_day, args=(folder.root, str(day))) for day in days]
    for run in runs:
        run.start()
    for run in runs:
        run.join()
    assert [run.exitcode for run in runs] == [0] * 10
    assert differences(snapshot(folder), snapshot(clean_build(folder, tmp_path / "clean"))) == []


@pytest.mark.parametrize(
    ("check_name", "damage"),
    [
        ("rows_add_up", "DELETE FROM cleaned_log WHERE line = 2"),
        ("log_is_usable", "UPDATE log_usability SET usable = false"),
        ("has_no_cycle", "UPDATE taxonomy SET parent = 'dog.n.01' WHERE synset = 'animal.n.01'"),
        ("each_synset_in_one_cluster", "INSERT INTO clusters FROM clusters LIMIT 1"),
        ("each_synset_in_one_cluster", "DELETE FROM clusters WHERE synset = 'entity.n.01'"),
        ("is_a_tree", "UPDATE louvain_hierarchy SET parent_id = topic_id WHERE depth = 2"),
        ("is_a_tree", "INSERT INTO topic_members FROM topic_members LIMIT 1"),
    ],
)
def test_each_check_finds_its_fault(sample_copy, check_name, damage):
    pipeline = Pipeline(DataFolder(sample_copy.root))
    assert pipeline.check(*CHECKS[check_name]) == []
    with pipeline.connect() as db:
        db.execute(damage)
    assert pipeline.check(*CHECKS[check_name])


def test_a_check_rebuilds_nothing_and_does_not_judge_a_stale_model(sample_copy):
    sample_copy.settings.write_text("[clusters]\nthreshold = 0.3")
    pipeline = Pipeline(sample_copy)
    assert pipeline.check(*CHECKS["each_synset_in_one_cluster"]) is None
    assert "clusters" in pipeline.plan().stale()
