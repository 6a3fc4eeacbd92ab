"""Dagster's SQLite event log, with its engines kept.

Dagster makes a new engine, and so compiles its SQL again, for every event. A backfill writes an event for each asset
and day, which took longer than building the tables.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import sqlalchemy
from dagster._core.storage.event_log.sqlite.sqlite_event_log import INDEX_SHARD_NAME, SqliteEventLogStorage


class EventLog(SqliteEventLogStorage):
    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> "EventLog":
        return cls(inst_data=inst_data, **config_value)

    @contextmanager
    def _connect(self, shard: str) -> Iterator[sqlalchemy.Connection]:
        with self._db_lock:
            engine = _engine(self.conn_string_for_shard(shard), stays_open=shard == INDEX_SHARD_NAME)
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
