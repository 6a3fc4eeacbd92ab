"""A query's days, from a DuckDB file: what is asked for, and what becomes of the rows."""

import gzip
import json
import shutil
import sqlite3
import time
from contextlib import closing
from datetime import date, datetime

import pytest

from attention_assets.engine.runner import Pipeline
from attention_assets.erasure import erase_users
from attention_assets.errors import UserError
from attention_assets_tests.folders import make_folder, prune, rows
from attention_assets_tests.sources.support import (
    COLUMNS,
    QUERY,
    change,
    database_source,
    duckdb_folder,
    edit,
    fetch,
    files_with,
    held,
    insert,
    refresh,
    searches,
    stored,
)

FOUR_DAYS = sorted(searches([1, 2, 3, 4]))


@pytest.fixture
def folder(tmp_path):
    return duckdb_folder(tmp_path, FOUR_DAYS, more="refetch_days = 2")


def days_of(names):
    return [int(name[8:10]) for name in names]


def test_a_day_is_fetched_once_and_the_last_few_again_also_after_a_pause(folder, today):
    insert(folder, searches([5, 6, 7, 8]))
    assert days_of(fetch(folder).fetched) == [1, 2, 3, 4]
    assert days_of(fetch(folder).fetched) == [3, 4]
    today(9)
    assert days_of(fetch(folder).fetched) == [3, 4, 5, 6, 7, 8]
    assert days_of(fetch(folder).fetched) == [7, 8]
    edit(folder, "refetch_days = 2", "refetch_days = 0\ninclude_today = true")
    assert days_of(fetch(folder).fetched) == [9]
    assert days_of(fetch(folder, refetch=True).fetched) == [*range(1, 10)]


def test_an_empty_day_is_asked_for_again_for_a_month(tmp_path, today):
    folder = duckdb_folder(tmp_path, searches([1, 3]), more="refetch_days = 0\nlast_day = 2026-03-03")
    assert "gave no rows for 1 day, last 2026-03-02" in fetch(folder).notes[0]
    today(20, month=4)
    assert days_of(fetch(folder).fetched) == [2]
    assert fetch(folder).fetched == []


def test_the_same_rows_in_another_order_are_not_read_again_and_a_row_ends_at_its_line(folder):
    refresh(folder)
    edit(folder, "< :end", "< :end ORDER BY query DESC;")
    ledger, was_read = refresh(folder)
    assert (len(ledger.fetched), ledger.changed, was_read) == (4, [], False)
    [(file, line)] = rows(folder, "SELECT file, line FROM raw_log WHERE query = 'tent 2 3'")
    assert file == "sources/shop/2026-03-02.jsonl.gz"
    copy = folder.state / file
    assert json.loads(gzip.decompress(copy.read_bytes()).splitlines()[line - 1])["query"] == "tent 2 3"
    assert (copy.stat().st_mode & 0o777, folder.sources.stat().st_mode & 0o777) == (0o600, 0o700)


def test_a_corrected_row_replaces_the_old_one(folder):
    refresh(folder)
    change(folder, "UPDATE searches SET query = 'stove' WHERE query = 'tent 4 0'")
    refresh(folder)
    assert {query for _, query, _ in stored(folder)} ^ {query for _, query, _ in FOUR_DAYS} == {"stove", "tent 4 0"}


def test_an_empty_or_smaller_day_loses_nothing_and_is_asked_for_until_it_is_whole(folder, today):
    refresh(folder)
    missing = [row for row in FOUR_DAYS if row[2].day == 3 or row[1] == "tent 4 2"]
    change(folder, "DELETE FROM searches WHERE query IN ?", [query for _, query, _ in missing])
    ledger, _ = refresh(folder)
    assert "fewer rows than before for 2 days, first 2026-03-03 (0 in place of 5)" in ledger.notes[0]
    assert (stored(folder), held(folder)) == (FOUR_DAYS, 6)
    edit(folder, "refetch_days = 2", "refetch_days = 2\nlast_day = 2026-03-04")
    today(20)
    refresh(folder)
    insert(folder, missing)
    assert days_of(refresh(folder)[0].fetched) == [3, 4]
    assert (stored(folder), held(folder)) == (FOUR_DAYS, 0)


def test_rows_that_a_new_query_leaves_out_go_with_prune(folder):
    refresh(folder)
    edit(folder, "< :end", "< :end AND user_id <> 'u0'")
    refresh(folder)
    assert (stored(folder), held(folder)) == (FOUR_DAYS, 4)
    prune(folder)
    assert stored(folder) == [row for row in FOUR_DAYS if row[0] != "u0"]


def test_a_day_that_fails_holds_up_no_other_and_its_row_is_not_quoted(folder):
    edit(folder, "SELECT *", "SELECT *, if(query = 'tent 2 1', query, '1')::INT AS results")
    ledger = fetch(folder)
    assert days_of(ledger.fetched) == [1, 3, 4]
    assert "did not give 1 day of the 4 due, first 2026-03-02: the query failed on a value" in ledger.problem
    assert "tent" not in ledger.problem


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("SELECT *", "SELECT typed", "refused the query.*`typed`"),
        ("shop.duckdb", "other.duckdb", "no DuckDB file is there"),
        ("shop.duckdb", "NO_SUCH_VARIABLE", "NO_SUCH_VARIABLE is not set"),
        ("shop.duckdb", "nodriver://host/name", "driver is missing.*nodriver://"),
        ("shop.duckdb", "sqlite:///other.db", "was not found"),
        ("2026-03-01", "1970-01-01", "more than 10,000 days"),
        ("2026-03-01", "2026-03-05", "has not ended yet"),
    ],
)
def test_a_source_that_cannot_be_asked_says_why(folder, old, new, message):
    edit(folder, old, new)
    with pytest.raises(UserError, match=message):
        raise UserError(fetch(folder).problem)
    assert not [*folder.root.glob("other*")]


def test_a_query_without_end_is_stopped(folder):
    edit(folder, "SELECT *", "SELECT *, (SELECT max(hash(range)) FROM range(1e15::BIGINT)) AS slow")
    edit(folder, "refetch_days = 2", "timeout_seconds = 0.3")
    assert "raise timeout_seconds" in fetch(folder).problem
    time.sleep(0.1)
    used = time.process_time()
    time.sleep(0.2)
    assert time.process_time() - used < 0.1


def test_a_change_of_zone_loses_and_doubles_no_row(tmp_path):
    found = [(f"u{hour}", f"tent {day}", datetime(2026, 3, day, hour)) for day in (1, 2) for hour in range(day, 24, 3)]
    folder = duckdb_folder(tmp_path, found, settings='timezone = "UTC"\n')
    change(folder, "SET TimeZone = 'UTC'; ALTER TABLE searches ALTER searched_at TYPE TIMESTAMPTZ")
    refresh(folder)
    edit(folder, "UTC", "Asia/Tokyo")
    refresh(folder)
    assert rows(folder, "SELECT user_id, query, searched_at - INTERVAL 9 HOUR FROM raw_log ORDER BY ALL") == sorted(
        found
    )
    assert held(folder) == 0


def test_sqlite_compares_the_bounds_as_it_writes_times(tmp_path):
    found = [("u", "tent", datetime(2026, 3, 1)), ("u", "stove", datetime(2026, 3, 4, 23, 59, 59))]
    folder = make_folder(tmp_path, {"attention.toml": database_source("sqlite:///shop.db")})
    with closing(sqlite3.connect(tmp_path / "shop.db")) as db, db:
        db.execute(f"CREATE TABLE searches ({COLUMNS})")
        db.executemany("INSERT INTO searches VALUES (?, ?, ?)", [[*map(str, row)] for row in found])
    refresh(folder)
    assert stored(folder) == sorted(found)


def test_a_forgotten_user_is_in_no_copy_even_after_a_refetch(folder):
    insert(folder, [("zora", "rare words", datetime(2026, 3, day, 12)) for day in (1, 4)])
    refresh(folder)
    assert len(files_with("zora", folder.sources)) == 2
    erase_users(folder, ["zora"])
    assert files_with("zora", folder.state) == []
    refresh(folder)
    ledger, was_read = refresh(folder)
    assert (days_of(ledger.fetched), was_read) == ([3, 4], False)
    insert(folder, [late := ("u9", "late", datetime(2026, 3, 4, 8))])
    refresh(folder)
    prune(folder)
    assert (stored(folder), held(folder)) == ([*FOUR_DAYS, late], 0)
    assert files_with("zora", folder.state) == []

    # Nor while a copy cannot be read.
    edit(folder, "SELECT *", "SELECT user_id AS visitor_code, query AS a, searched_at AS b")
    with pytest.raises(UserError, match="sources/shop/"):
        refresh(folder)
    assert files_with("zora", folder.state) == []


def test_an_expired_day_is_in_no_copy_and_returns_with_a_longer_retention(folder):
    refresh(folder)
    edit(folder, "[sources", "retention_days = 2\n[sources")
    for refetch in (False, False, True):
        ledger, _ = refresh(folder, refetch)
        assert days_of(ledger.fetched) == ([1, 2, 3, 4] if refetch else [3, 4])
        assert [path.name[:10] for path in folder.fetched_files()] == ["2026-03-03", "2026-03-04"]
    assert rows(folder, "SELECT min(log_date) FROM raw_log") == [(date(2026, 3, 3),)]
    edit(folder, "retention_days = 2", "")
    refresh(folder)
    assert stored(folder) == FOUR_DAYS


def test_a_fresh_build_and_lost_copies_lose_no_row_and_prune_takes_none(folder):
    refresh(folder)
    Pipeline(folder).warehouse.reset()
    assert days_of(refresh(folder)[0].fetched) == [3, 4]
    shutil.copy(folder.working, folder.published)
    shutil.rmtree(folder.state)
    prune(folder)
    source = (folder.root / "shop.duckdb").rename(folder.root / "away")
    assert fetch(folder).problem
    prune(folder)
    assert (stored(folder), held(folder)) == (FOUR_DAYS, 0)
    source.rename(folder.root / "shop.duckdb")
    change(folder, "DELETE FROM searches WHERE searched_at < '2026-03-02'")
    refresh(folder)
    assert (stored(folder), held(folder)) == (FOUR_DAYS, 5)


def test_a_deleted_copy_is_fetched_again_if_the_warehouse_has_lost_its_rows(folder):
    erase_users(folder, ["nobody"])
    refresh(folder)
    assert folder.fetched_files() == []
    folder.working.unlink()
    refresh(folder)
    assert stored(folder) == FOUR_DAYS


def test_a_renamed_source_counts_once_and_a_removed_one_is_held(folder):
    refresh(folder)
    edit(folder, "sources.shop", "sources.web")
    fetch(folder, "web")
    Pipeline(folder).build_up_to()
    assert (stored(folder), held(folder)) == (FOUR_DAYS, 0)
    folder.settings.write_text("")
    Pipeline(folder).build_up_to()
    assert (stored(folder), held(folder), [*folder.sources.iterdir()]) == (FOUR_DAYS, 20, [])
    prune(folder, "sources/web")
    assert stored(folder) == []


def test_a_duckdb_file_is_only_read(folder):
    edit(folder, QUERY, "FROM searches WHERE searched_at::DATE = :day) AS x; DELETE FROM searches; FROM (SELECT :day")
    before = (folder.root / "shop.duckdb").read_bytes()
    assert fetch(folder).problem
    assert (folder.root / "shop.duckdb").read_bytes() == before
