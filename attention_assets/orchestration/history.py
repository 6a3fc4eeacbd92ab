"""Keeping Dagster's history of a data folder small, and wiping it."""

import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date
from pathlib import Path

import dagster as dg

from attention_assets.folder import Calendar, DataFolder
from attention_assets.orchestration.event_log import EventLog
from attention_assets.orchestration.home import prepare_home

KEPT_RUNS, KEPT_BYTES = 30, 50_000_000
BACKFILL_SECONDS = 3600
"""The daemon goes on reading a backfill's events after its run has ended."""

_TRIM_EVENTS = """
DELETE FROM event_logs
WHERE run_id NOT IN (SELECT value FROM json_each(:untouched))
    AND id NOT IN (
        SELECT max(id) FROM event_logs
        WHERE dagster_event_type = 'ASSET_MATERIALIZATION' AND partition BETWEEN :first AND :last
        GROUP BY asset_key, partition)
    AND id NOT IN (
        SELECT max(id) FROM event_logs WHERE run_id IN (SELECT value FROM json_each(:kept))
        GROUP BY run_id, asset_key, dagster_event_type, CASE WHEN asset_key IS NULL THEN id END)"""
_DROP_PAGES = """
UPDATE event_logs
SET event = json_set(event, '$.dagster_event.event_specific_data.materialization.metadata_entries', json('[]'))
WHERE run_id IN (SELECT value FROM json_each(:dropped)) AND length(event) > 2500"""


def trim_history(instance: dg.DagsterInstance, run_id: str, calendar: Calendar | None) -> None:
    """Keep the latest runs, and of the others one small record for each asset and day. Only in a folder's own history.

    Call it when the run has brought every asset up to date: Dagster compares with older records only while one is not.
    """
    events = instance.event_log_storage
    if not isinstance(events, EventLog):
        return
    untouched, kept, dropped, size = [], list[str](), list[str](), 0
    for record in instance.get_run_records():
        run = record.dagster_run
        in_backfill = "dagster/backfill" in run.tags and time.time() - (record.end_time or 0) < BACKFILL_SECONDS
        if run.run_id == run_id or not run.is_finished or in_backfill:
            untouched.append(run.run_id)
            continue
        size += sum(file.stat().st_size for file in _files_of(events, run.run_id)[:1])
        (kept if len(kept) < KEPT_RUNS - 1 and size <= KEPT_BYTES else dropped).append(run.run_id)

    index, days = Path(events.path_for_shard("index")), calendar or Calendar(date.max, date.min)
    given = {"untouched": json.dumps(untouched), "kept": json.dumps(kept), "dropped": json.dumps(dropped)}
    with _shrinking(index) as db:
        # A run that is launched meanwhile is in neither list.
        [(newest,)] = db.execute("SELECT max(id) FROM event_logs WHERE run_id = ?", [run_id])
        db.execute(f"{_TRIM_EVENTS} AND id < {newest:d}", given | {"first": str(days.first), "last": str(days.last)})
        db.execute(_DROP_PAGES, given)
        db.execute("DELETE FROM asset_event_tags WHERE event_id NOT IN (SELECT id FROM event_logs)")
        db.execute("DELETE FROM asset_check_executions WHERE run_id IN (SELECT value FROM json_each(:dropped))", given)
    for old in dropped:
        instance.run_storage.delete_run(old)
        for file in _files_of(events, old):
            file.unlink(missing_ok=True)
    if dropped and not untouched[1:]:
        with _shrinking(index.parents[1] / "runs.db") as db:
            db.execute(
                """DELETE FROM snapshots WHERE NOT EXISTS (
                    SELECT 1 FROM runs WHERE instr(run_body, snapshots.snapshot_id))"""
            )


def _files_of(events: EventLog, run_id: str) -> list[Path]:
    shard = events.path_for_shard(run_id)
    return [file for suffix in ("", "-wal", "-shm") if (file := Path(shard + suffix)).exists()]


@contextmanager
def _shrinking(database: Path) -> Iterator[sqlite3.Connection]:
    """One transaction. Freed pages are used again, so the file is rewritten only when it is half empty."""
    with closing(sqlite3.connect(database, timeout=60)) as db:
        db.execute("PRAGMA secure_delete = ON")
        with db:
            yield db
        [(free, pages)] = db.execute("SELECT * FROM pragma_freelist_count, pragma_page_count")
        if 2 * free > pages:
            db.execute("VACUUM")
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def wipe_history(folder: DataFolder) -> None:
    """Every run and its metadata, through Dagster's own calls so that a running UI carries on."""
    home = prepare_home(folder)
    with dg.DagsterInstance.from_config(str(home)) as instance:
        instance.wipe()
    # SQLite keeps deleted rows in free pages and in its log.
    for database in home.rglob("*.db"):
        with closing(sqlite3.connect(database, timeout=60, isolation_level=None)) as db:
            db.execute("VACUUM")
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
