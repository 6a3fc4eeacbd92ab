"""Dagster's SQLite event log, with its engines kept.

Dagster makes a new engine, and so compiles its SQL again, for every event. A backfill writes an event for each asset
and day, which took longer than building the tables.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import dagster as dg
import sqlalchemy
from dagster._core.storage.event_log.sqlite.sqlite_event_log import INDEX_SHARD_NAME, SqliteEventLogStorage

DAY_ONLY_TAG = "attention/day_only"
"""On a materialization that only marks a day as done. The run's own page can do without it."""

_FOR_EACH_DAY = {dg.DagsterEventType.ASSET_MATERIALIZATION_PLANNED, dg.DagsterEventType.ASSET_MATERIALIZATION}


class EventLog(SqliteEventLogStorage):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        self._open_shards, self._tables = {INDEX_SHARD_NAME}, set[str]()
        super().__init__(*arguments, **options)

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> "EventLog":
        return cls(inst_data=inst_data, **config_value)

    def has_table(self, table_name: str) -> bool:
        if table_name not in self._tables and super().has_table(table_name):
            self._tables.add(table_name)
        return table_name in self._tables

    def store_event(self, event: dg.EventLogEntry) -> None:
        """A run's file stays open through a burst of events for each day. Some other event always follows."""
        if event.asset_materialization and DAY_ONLY_TAG in (event.asset_materialization.tags or {}):
            with self.index_connection() as index:
                event_id = index.execute(self.prepare_insert_event(event)).lastrowid
            # The asset's own record points to its latest event, which follows.
            self.store_asset_event_tags([event], [event_id])
            return
        with self._db_lock:
            if event.dagster_event_type in _FOR_EACH_DAY:
                self._open_shards.add(event.run_id)
            elif event.run_id in self._open_shards:
                self._open_shards.remove(event.run_id)
                _engine(self.conn_string_for_shard(event.run_id), stays_open=True).dispose()
        super().store_event(event)

    @contextmanager
    def _connect(self, shard: str) -> Iterator[sqlalchemy.Connection]:
        with self._db_lock:
            engine = _engine(self.conn_string_for_shard(shard), stays_open=shard in self._open_shards)
            if shard not in self._initialized_dbs:
                self._initdb(engine)
                self._initialized_dbs.add(shard)
            with engine.begin() as connection:
                yield connection


@lru_cache(maxsize=8)
def _engine(address: str, stays_open: bool) -> sqlalchemy.Engine:
    # The UI follows a run by watching its file, which SQLite updates when the connection closes.
    pool = sqlalchemy.QueuePool if stays_open else sqlalchemy.NullPool
    engine = sqlalchemy.create_engine(address, poolclass=pool, connect_args={"timeout": 30, "check_same_thread": False})
    # With a write-ahead log this is safe from corruption; a power cut may lose the last events, never a table.
    sqlalchemy.event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA synchronous = NORMAL"))
    return engine
