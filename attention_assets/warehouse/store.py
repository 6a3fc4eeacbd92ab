"""The working database: writers take turns, each write is one transaction, and the result is published whole."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
from filelock import FileLock

from attention_assets.files import replacing
from attention_assets.folder import DataFolder
from attention_assets.settings.operation import Compute
from attention_assets.tables.table import Table
from attention_assets.warehouse.connection import attach, check_format, literal, open_published
from attention_assets.warehouse.formats import FORMAT_VERSION, format_of, migrate


class Warehouse:
    def __init__(self, folder: DataFolder, tables: list[Table], compute: Compute) -> None:
        self.folder = folder
        self.tables = tables
        self.compute = compute
        # Only the owner may look in: it holds whole search histories.
        folder.state.mkdir(mode=0o700, exist_ok=True)
        self.lock = FileLock(folder.state / "writer.lock", is_singleton=True)
        self._holds_dropped_days = folder.state / "compact-before-publishing"

    @contextmanager
    def connect(self) -> Iterator[duckdb.DuckDBPyConnection]:
        """Wait for other writers, then open the working database."""
        with self._turn():
            if not self.folder.working.exists():
                self._start(from_published=self.folder.published.exists())
            with attach(self.folder.working) as db:
                check_format(db, self.folder)
                self._limit(db)
                self._bring_up_to_date(db)
                yield db

    @contextmanager
    def read_published(self) -> Iterator[duckdb.DuckDBPyConnection]:
        with self._turn(), open_published(self.folder) as db:
            self._limit(db)
            yield db

    def publish(self) -> None:
        """Readers of the old file keep it until they close it; nobody sees a mix."""
        with self.lock:
            with self.connect() as db:
                # Closing would do this too, but would keep quiet about a full disk.
                db.execute("CHECKPOINT warehouse")
            if self._holds_dropped_days.exists():
                self.compact(self.folder.working)
                self._holds_dropped_days.unlink()
            with replacing(self.folder.published) as partial:
                shutil.copyfile(self.folder.working, partial)
                if self.folder.published.exists():
                    shutil.copymode(self.folder.published, partial)
                _log_of(self.folder.published).unlink(missing_ok=True)

    def compact(self, database: Path) -> None:
        """Write the database anew. Until then, deleted rows stay readable in its freed blocks."""
        with self.lock, replacing(database) as rewritten:
            with self.open_copy(database) as db:
                db.execute("CHECKPOINT warehouse")
                db.execute(f"ATTACH {literal(str(rewritten))} AS rewritten")
                db.execute("COPY FROM DATABASE warehouse TO rewritten; CHECKPOINT rewritten")
            shutil.copymode(database, rewritten)

    @contextmanager
    def open_copy(self, database: Path) -> Iterator[duckdb.DuckDBPyConnection]:
        """For writing. A file of an earlier release is migrated."""
        with self._scratch(), attach(database) as db:
            self._limit(db)
            self._bring_up_to_date(db)
            yield db

    def compact_before_publishing(self) -> None:
        self._holds_dropped_days.touch()

    def reset(self) -> None:
        """Forget all earlier work. The published file stays until the next build replaces it."""
        with self.lock:
            shutil.rmtree(self.folder.staged, ignore_errors=True)
            self._start(from_published=False)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self.lock:
            self._sweep()
            with self._scratch():
                yield

    @contextmanager
    def _scratch(self) -> Iterator[None]:
        self.folder.scratch.mkdir(exist_ok=True)
        try:
            yield
        finally:
            shutil.rmtree(self.folder.scratch, ignore_errors=True)

    def _limit(self, db: duckdb.DuckDBPyConnection) -> None:
        db.execute(f"SET temp_directory = {literal(str(self.folder.scratch / 'spill'))}")
        db.execute(f"SET memory_limit = '{self.compute.database_memory}B'")
        db.execute(f"SET threads = {self.compute.thread_count}")

    def _start(self, from_published: bool) -> None:
        """The published file is a whole copy, so ids and history outlive a deleted `.attention/`."""
        with replacing(self.folder.working) as partial:
            if from_published:
                shutil.copyfile(self.folder.published, partial)
            else:
                with attach(partial) as db:
                    db.execute("CREATE SCHEMA state; CREATE SCHEMA previous")
                    db.execute(f"CREATE TABLE state.format AS SELECT {FORMAT_VERSION} AS version")
                    db.execute("CREATE TABLE state.published (build VARCHAR)")
                    db.execute("CHECKPOINT warehouse")
            _log_of(self.folder.working).unlink(missing_ok=True)

    def _bring_up_to_date(self, db: duckdb.DuckDBPyConnection) -> None:
        present = set(db.execute("SELECT schema_name, table_name FROM duckdb_tables()").fetchall())
        wanted = [("main", table) for table in self.tables] + [("previous", t) for t in self.tables if t.remembered]
        if missing := [(schema, table) for schema, table in wanted if (schema, table.name) not in present]:
            with transaction(db):
                for schema, table in missing:
                    create(db, table, schema)
                db.execute("CREATE OR REPLACE VIEW window_log AS FROM cleaned_log WHERE log_date IN (FROM model_days)")
        if format_of(db) < FORMAT_VERSION:
            with transaction(db):
                migrate(db, self.tables)

    def _sweep(self) -> None:
        """What a killed writer left behind may be large, and holds personal data."""
        shutil.rmtree(self.folder.scratch, ignore_errors=True)
        for target in (self.folder.published, self.folder.working):
            for leftover in target.parent.glob(f".*{target.name}.*.partial*"):
                shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()


@contextmanager
def transaction(db: duckdb.DuckDBPyConnection) -> Iterator[None]:
    db.begin()
    try:
        yield
    except BaseException:
        db.rollback()
        raise
    db.commit()


def create(db: duckdb.DuckDBPyConnection, table: Table, schema: str = "main") -> None:
    """Make the table anew, empty."""
    db.execute(f"CREATE OR REPLACE TABLE {schema}.{table.name} ({table.definition})")
    db.execute(f"COMMENT ON TABLE {schema}.{table.name} IS {literal(table.description)}")


def _log_of(database: Path) -> Path:
    return database.with_name(f"{database.name}.wal")
