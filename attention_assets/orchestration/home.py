"""Dagster's home inside the data folder, where the command and the UI share one history: making, checking, wiping."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import dagster as dg

from attention_assets.errors import UserError
from attention_assets.folder import DataFolder, write_text

INSTANCE_SETTINGS = """\
# Written anew by each `attention run` and `attention ui`.
telemetry:
  enabled: false
nux:
  enabled: false
# Steps log through Dagster's events. Raw output could hold a query from a library's error.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
# No asset has an automation condition or a freshness policy, so their daemons would only poll.
auto_materialize:
  enabled: false
  use_sensors: false
freshness:
  enabled: false
retention:
  sensor:
    purge_after_days:
      skipped: 1
      failure: 30
      success: 30
  schedule:
    purge_after_days: 30
event_log_storage:
  module: attention_assets.orchestration.event_log
  class: EventLog
  config:
    base_dir: {events}
"""


def prepare_home(folder: DataFolder) -> Path:
    folder.state.mkdir(mode=0o700, exist_ok=True)
    require_whole_history(folder.dagster_home)
    events = json.dumps(str(folder.dagster_home / "history" / "runs"), ensure_ascii=False)
    write_text(folder.dagster_home / "dagster.yaml", INSTANCE_SETTINGS.format(events=events))
    return folder.dagster_home


def require_whole_history(home: Path) -> None:
    """The files are left alone, because a UI may have them open."""
    for file in sorted(home.rglob("*.db")):
        if _is_damaged(file):
            raise UserError(
                f"Dagster's history is damaged in {file}; stop `attention ui` if it runs, delete the folder {home}"
                " and try again, which loses the list of past runs and no result."
            )


def _is_damaged(file: Path) -> bool:
    try:
        with closing(sqlite3.connect(f"{file.absolute().as_uri()}?mode=rw", uri=True)) as db:
            return db.execute("PRAGMA quick_check(1)").fetchall() != [("ok",)]
    except sqlite3.DatabaseError as error:
        # A file that is busy, or has just been removed with its run, is no damage.
        return error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))
    except UnicodeDecodeError:
        # SQLite's message quotes the garbled schema.
        return True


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
