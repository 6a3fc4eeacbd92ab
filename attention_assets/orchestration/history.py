"""Wiping Dagster's history of a data folder."""

import sqlite3
from contextlib import closing

import dagster as dg

from attention_assets.folder import DataFolder
from attention_assets.orchestration.home import prepare_home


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
