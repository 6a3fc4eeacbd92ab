"""A real PostgreSQL server as a source."""

import gzip
import json
import socket
import time
from contextlib import closing
from datetime import date, datetime

import pytest
import sqlalchemy

from attention_assets.engine.settings import load_settings
from attention_assets.sources.databases import DailyQuery
from attention_assets_tests.folders import build, make_folder, rows
from attention_assets_tests.postgres import postgres  # noqa: F401
from attention_assets_tests.sources.support import (
    COLUMNS,
    QUERY,
    database_source,
    edit,
    fetch,
    files_with,
    refresh,
    searches,
    stored,
)

FOUR_DAYS = sorted(searches([1, 2, 3, 4]))


@pytest.fixture
def sql(postgres, monkeypatch):  # noqa: F811
    monkeypatch.setenv("SHOP_URL", postgres)
    engine = sqlalchemy.create_engine(postgres.replace("://", "+psycopg2://"), isolation_level="AUTOCOMMIT")
    with engine.connect() as db:
        db.exec_driver_sql(f"DROP TABLE IF EXISTS searches; CREATE TABLE searches ({COLUMNS})")
        db.exec_driver_sql("INSERT INTO searches VALUES (%s, %s, %s)", FOUR_DAYS)
        yield db.exec_driver_sql
    engine.dispose()


@pytest.fixture
def folder(sql, tmp_path):
    return make_folder(tmp_path, {"attention.toml": database_source("SHOP_URL")})


def test_a_late_row_rebuilds_its_day_alone(folder, sql):
    fetch(folder)
    build(folder, "cleaned_log")
    sql("UPDATE searches SET query = query WHERE user_id = 'u1'")  # These rows now come last.
    fetch(folder)
    assert build(folder, "cleaned_log") == []
    built = "SELECT day(log_date), built_at FROM build_steps WHERE step = 'cleaned_log'"
    before = set(rows(folder, built))
    sql("INSERT INTO searches VALUES ('u9', 'late', '2026-03-03 08:00')")
    fetch(folder)
    build(folder, "cleaned_log")
    assert [day for day, _ in set(rows(folder, built)) - before] == [3]
    assert rows(folder, "SELECT count(*), max(file) FILTER (query = 'late') FROM cleaned_log") == [
        (21, "sources/shop/2026-03-03.jsonl.gz")
    ]


@pytest.mark.parametrize("kind", ["TIMESTAMP", "TIMESTAMPTZ"])
def test_days_run_from_midnight_in_the_folders_zone_when_the_clocks_change(folder, sql, today, kind):
    clocks = [datetime(2026, 3, 8), datetime(2026, 3, 8, 23, 59, 59), datetime(2026, 3, 9), datetime(2026, 3, 9, 23)]
    sql(f"SET TimeZone = 'America/New_York'; TRUNCATE searches; ALTER TABLE searches ALTER searched_at TYPE {kind}")
    sql("INSERT INTO searches VALUES ('u', 'tent', %s)", [(clock,) for clock in clocks])
    edit(folder, "[sources", 'timezone = "America/New_York"\n[sources')
    today(10)
    refresh(folder)
    assert rows(folder, "SELECT searched_at, file FROM raw_log ORDER BY 1") == [
        (clock, f"sources/shop/{clock.date()}.jsonl.gz") for clock in clocks
    ]


def test_values_keep_their_types_and_colons_and_percent_signs_stay_text(folder):
    values = r"""12345678901234567890.10 AS exact, '{"a": [1, {"b": "ü :x"}]}'::jsonb AS nested,
        ARRAY['x', NULL] AS list, '\\xff'::bytea AS bytes, '100% a:b' AS text, :day::text AS day,
        timestamptz '2026-03-01 10:00:00.5+02' AS at"""
    edit(folder, QUERY, f"SELECT {values};")
    assert fetch(folder).problem is None
    assert json.loads(gzip.decompress(folder.fetched_files()[0].read_bytes())) == {
        "exact": "12345678901234567890.10",
        "nested": {"a": [1, {"b": "ü :x"}]},
        "list": ["x", None],
        "bytes": "ff",
        "text": "100% a:b",
        "day": "2026-03-01",
        "at": "2026-03-01T08:00:00.500000+00:00",
    }


def test_ga4_events_with_json_parameters_are_read_as_from_a_file(folder):
    events = """SELECT 'view_search_results' AS event_name, user_id AS user_pseudo_id,
        (extract(epoch FROM searched_at) * 1000000)::bigint AS event_timestamp,
        jsonb_build_array(jsonb_build_object('key', 'search_term', 'value', jsonb_build_object('string_value', query)))
        AS event_params"""
    edit(folder, "SELECT *", events)
    refresh(folder)
    assert stored(folder) == FOUR_DAYS


def test_rows_arrive_in_batches_before_the_query_has_ended(folder, monkeypatch):
    """The last row cannot be made, so only a stream gives the others."""
    monkeypatch.setattr("attention_assets.sources.databases.BATCH_ROWS", 2)
    edit(folder, QUERY, "SELECT 1 / (9 - n), :day AS day FROM generate_series(1, 9) AS n")
    settings = load_settings(folder)
    database = DailyQuery(settings.sources["shop"], folder, settings, date(2026, 3, 5))._open()
    with closing(database), closing(database.lines({"day": date(2026, 3, 1)})) as blocks:
        assert next(blocks).count(b"\n") == 2


def test_a_connection_that_ends_in_the_middle_of_a_day_loses_nothing(folder, monkeypatch):
    refresh(folder)
    monkeypatch.setattr("attention_assets.sources.databases.BATCH_ROWS", 2)
    ends = "CASE WHEN query = 'tent 2 4' THEN pg_terminate_backend(pg_backend_pid()) END"
    edit(folder, "SELECT *", f"SELECT *, {ends} AS ends")
    ledger, _ = refresh(folder)
    assert "did not give 3 days of the 4 due, first 2026-03-02: it could not be reached, or it broke" in ledger.problem
    assert stored(folder) == FOUR_DAYS
    assert not folder.fetching.exists()


@pytest.mark.parametrize(
    ("selected", "message"),
    [
        ("query::int", "failed on a value"),
        ("typed", "refused the query; try it in the database's own client (UndefinedColumn at `typed`)"),
        ("query, query", "two columns called `query`"),
        ("nextval('counter')", "may only read"),
        ("pg_sleep(60)", "raise timeout_seconds"),
    ],
)
def test_a_failing_query_is_explained_without_its_rows(folder, sql, selected, message):
    sql("CREATE SEQUENCE IF NOT EXISTS counter")
    edit(folder, "SELECT *", f"SELECT {selected}")
    edit(folder, "first_day", "timeout_seconds = 1\nfirst_day")
    problem = fetch(folder).problem
    assert message in problem
    assert "tent" not in problem


def test_a_wrong_password_is_named_and_written_nowhere(folder, postgres, monkeypatch):  # noqa: F811
    monkeypatch.setenv("SHOP_URL", postgres.replace("tester:", "tester:hunter2"))
    assert "refused the login" in fetch(folder).problem
    assert files_with("hunter2", folder.root) == []


def test_a_server_that_never_answers_is_given_up(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        source = database_source(f"postgresql://127.0.0.1:{silent.getsockname()[1]}/shop", more="timeout_seconds = 0.5")
        started = time.monotonic()
        assert "no answer for 0.5 s" in fetch(make_folder(tmp_path, {"attention.toml": source})).problem
        assert time.monotonic() - started < 10
