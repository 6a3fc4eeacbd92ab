"""The definitions under someone's own Dagster: `dagster dev` from workspace.yaml, with its history in PostgreSQL."""

import json
from contextlib import closing

import psycopg2
import pytest

from attention_assets.engine.runner import Pipeline
from attention_assets_tests.operation.servers import Server
from attention_assets_tests.operation.support import QUICK, published, small_folder
from attention_assets_tests.postgres import postgres  # noqa: F401

DAYS = ["2025-03-01", "2025-03-02"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = small_folder(tmp_path_factory.mktemp("data"), rows=600, days=len(DAYS), settings=QUICK)
    Pipeline(folder).stage()
    return folder


@pytest.fixture(scope="module")
def dagster(folder, postgres, tmp_path_factory):  # noqa: F811
    home = tmp_path_factory.mktemp("dagster")
    # SQLAlchemy's default driver is not the one that dagster-postgres brings.
    url = postgres.replace("postgresql:", "postgresql+psycopg2:")
    settings = {"storage": {"postgres": {"postgres_url": url}}, "telemetry": {"enabled": False}}
    (home / "dagster.yaml").write_text(json.dumps(settings))
    command = ["dagster", "dev", "--workspace", "workspace.yaml"]
    with Server(command, home / "log", ATTENTION_DATA=folder.root, DAGSTER_HOME=home) as server:
        yield server


def test_a_backfill_on_postgresql_publishes_and_every_day_is_green(dagster, folder, postgres):  # noqa: F811
    assert dagster.offered_days() == DAYS
    assert "published_warehouse" in dagster.not_green()
    backfill = dagster.launch_backfill(DAYS)
    assert dagster.outcome_of_backfill(backfill) == "COMPLETED_SUCCESS"
    assert dagster.not_green() == []
    assert published(folder, "SELECT DISTINCT log_date::VARCHAR FROM search_topics ORDER BY 1") == [
        (day,) for day in DAYS
    ]
    with closing(psycopg2.connect(postgres)) as db, db.cursor() as cursor:
        cursor.execute("SELECT status FROM runs WHERE backfill_id = %s", [backfill])
        assert cursor.fetchall() == [("SUCCESS",)]
    assert not folder.dagster_home.exists()


def test_a_dagster_that_does_not_serve_the_report_shows_no_link_to_it(dagster):
    entries = "metadataEntries { __typename }"
    report = dagster.asset("report", f"{entries} assetMaterializations {{ {entries} }}")
    assert report
    assert "UrlMetadataEntry" not in json.dumps(report)
