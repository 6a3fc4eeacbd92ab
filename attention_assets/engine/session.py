"""One run's hold on the working database. Opening and closing it for each step took longer than a small step."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import duckdb

from attention_assets.engine.plan import Plan
from attention_assets.engine.warehouse import Warehouse


class Session:
    def __init__(self, warehouse: Warehouse) -> None:
        self.plan: Plan | None = None
        """The last one read, until something is written. No other writer gets a turn in between."""
        self._warehouse = warehouse
        self._turn, self._connection = ExitStack(), ExitStack()
        self._db: duckdb.DuckDBPyConnection | None = None

    @contextmanager
    def connect(self) -> Iterator[duckdb.DuckDBPyConnection]:
        """As `Warehouse.connect`. An error closes the database."""
        self._turn.enter_context(self._warehouse.lock)
        with self._connection as opened:
            db, self._db = self._db or opened.enter_context(self._warehouse.connect()), None
            yield db
            self._db, self._connection = db, opened.pop_all()

    def disconnect(self) -> None:
        self._db = None
        self._connection.close()

    def close(self) -> None:
        with self._turn:
            self.disconnect()
