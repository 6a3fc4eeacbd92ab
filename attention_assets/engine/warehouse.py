"""The working database: writers take turns, each write is one transaction, and the result is published whole.

A small warehouse is published as a copy, and so is stored twice. A large one is published by moving it: between runs
there is only the published file and a `Spare`, and the first write of the next run copies it back.
"""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb
from filelock import FileLock

from attention_assets.engine.database import (
    Damaged,
    InUse,
    attach,
    attach_to,
    build_of,
    check_format,
    is_damage,
    literal,
    open_published,
)
from attention_assets.engine.formats import (
    FORMAT_VERSION,
    STORES_ROWS,
    clear_up_earlier_format,
    format_of,
    migrate,
)
from attention_assets.engine.previous import keep_previous
from attention_assets.engine.settings import Compute
from attention_assets.engine.spare import Spare
from attention_assets.engine.table import Table
from attention_assets.folder import DataFolder, copy_access, copy_file, replacing

LARGE_BYTES = 500_000_000
"""From this size on, a second whole copy costs more than building the tables again after a loss."""
MOST_FREE_SHARE = 1 / 3
"""If more of its rows are deleted, or of a large one's blocks free, a database is written anew before publishing."""
FEW_ROWS = 20_000
"""Smaller tables are not looked at for that."""


class Warehouse:
    def __init__(self, folder: DataFolder, tables: list[Table], compute: Compute) -> None:
        self.folder = folder
        self.tables = tables
        self.compute = compute
        # Only the owner may look in: it holds whole search histories.
        folder.state.mkdir(mode=0o700, exist_ok=True)
        self.lock = FileLock(folder.state / "writer.lock", is_singleton=True)
        self.spare = Spare(folder.spare)

    @contextmanager
    def connect(self) -> Iterator[duckdb.DuckDBPyConnection]:
        """Wait for other writers, then open the working database. Call `make_writable` before writing to it."""
        with self._turn(), self._open() as db:
            try:
                check_format(db, self.folder)
                self._limit(db)
                self._bring_up_to_date(db)
                yield db
            except duckdb.Error as error:
                if not is_damage(error):
                    raise
                working, published = self.folder.working, self.folder.published
                cure = "delete it, and the next run starts from attention.duckdb"
                if self.spare.build():
                    cure = f"delete it{' and ' + published.name if working.exists() else ''}, and the next run builds"
                    cure += " it again with its rows, ids and history"
                raise Damaged(f"{working if working.exists() else published} is damaged; {cure}.") from None

    def make_writable(self, db: duckdb.DuckDBPyConnection) -> None:
        """If the connection reads the published file, give it a working copy instead. Not inside a transaction."""
        if db.execute("SELECT readonly FROM duckdb_databases() WHERE database_name = 'warehouse'").fetchall()[0][0]:
            self._copy_back()
            db.execute("USE memory; DETACH warehouse")
            attach_to(db, self.folder.working)

    @contextmanager
    def writing(self, db: duckdb.DuckDBPyConnection) -> Iterator[None]:
        """One transaction on a connection from `connect`."""
        self.make_writable(db)
        with transaction(db):
            yield

    @contextmanager
    def read_published(self) -> Iterator[duckdb.DuckDBPyConnection]:
        with self._turn(), open_published(self.folder) as db:
            self._limit(db)
            yield db

    def has_large_working_copy(self) -> bool:
        working = self.folder.working
        return working.exists() and working.stat().st_size >= LARGE_BYTES

    def checkpoint(self, db: duckdb.DuckDBPyConnection) -> None:
        """Free the blocks of replaced tables for later steps, and the memory that deleting took.

        Until then DuckDB holds 8 bytes for every row of a table from which scattered rows were deleted.
        """
        if self.has_large_working_copy():
            db.execute("CHECKPOINT warehouse")

    def publish(self) -> None:
        """Readers of the old file keep it until they close it; nobody sees a mix."""
        working = self.folder.working
        with self.lock:
            with self.connect() as db:
                self.make_writable(db)
                # Closing would do this too, but would keep quiet about a full disk.
                db.execute("CHECKPOINT warehouse")
                [(free,)] = db.execute(
                    "SELECT free_blocks / total_blocks FROM pragma_database_size() WHERE database_name = 'warehouse'"
                ).fetchall()
                if is_large := self.has_large_working_copy():
                    self.spare.save(db, self.tables)
                wasted = max(_deleted_share(db), free if is_large else 0)
            if self.folder.needs_compaction.exists() or wasted > MOST_FREE_SHARE:
                self.compact(working)
                self.folder.needs_compaction.unlink(missing_ok=True)
            if is_large:
                self._publish_by_moving(working)
            else:
                self.spare.remove()
                self.publish_copy_of(working)

    def publish_copy_of(self, database: Path) -> None:
        with self.lock, replacing(self.folder.published) as partial:
            partial.touch(mode=0o600)
            copy_file(database, partial)
            self._prepare_to_replace(partial)

    def _publish_by_moving(self, database: Path) -> None:
        database.chmod(0o600)
        self._prepare_to_replace(database)
        os.utime(database)
        try:
            database.replace(self.folder.published)
        except OSError as error:
            # .attention/ may be on another disk.
            if error.errno != errno.EXDEV:
                raise
            self.publish_copy_of(database)
            database.unlink()

    def _prepare_to_replace(self, successor: Path) -> None:
        """It holds the whole log, so it is private unless the file that it replaces says otherwise."""
        if self.folder.published.exists():
            copy_access(self.folder.published, successor)
        _log_of(self.folder.published).unlink(missing_ok=True)

    def compact(self, database: Path) -> None:
        """Write the database anew. Until then, deleted rows stay readable in its freed blocks."""
        with self.lock, replacing(database) as rewritten, self.open_copy(database) as db:
            db.execute("CHECKPOINT warehouse")
            db.execute(f"ATTACH {literal(str(rewritten))} AS rewritten")
            db.execute("COPY FROM DATABASE warehouse TO rewritten; CHECKPOINT rewritten")

    @contextmanager
    def open_copy(self, database: Path) -> Iterator[duckdb.DuckDBPyConnection]:
        """For writing. A file of an earlier release is migrated."""
        with self._scratch(), attach(database) as db:
            self._limit(db)
            self._bring_up_to_date(db)
            yield db

    def give_up_spare(self) -> None:
        """A whole working database takes its place, until the next publishing. For a writer who has connected."""
        if not self.folder.working.exists():
            self._copy_back()
        self.spare.remove()

    def compact_before_publishing(self) -> None:
        self.folder.needs_compaction.touch()

    def reset(self) -> None:
        """Forget all earlier work but the rows that were read. The published file stays until the next build."""
        with self.connect() as db, self.writing(db):
            self.compact_before_publishing()
            keep_previous(db, self.tables)
            db.execute("CREATE TEMP TABLE undated AS FROM rejected_rows WHERE log_date IS NULL")
            for schema, table in self._declared():
                if not (table.keeps_input or table.outlasts_fresh):
                    create(db, table, schema)
            db.execute("INSERT INTO rejected_rows FROM undated")
            db.execute("UPDATE parsed_files SET rules = NULL; DELETE FROM state.published")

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
        # Merging row groups that are partly filled would write each large table twice.
        db.execute("SET max_vacuum_tasks = 0")
        # A small build or a new day then compresses its rows once, at its end.
        db.execute("SET checkpoint_threshold = '512MB'")

    def _open(self) -> duckdb.DuckDBPyConnection:
        """The best copy that there is: the working one, the published one, or what the spare has."""
        working, published = self.folder.working, self.folder.published
        with suppress(Damaged):
            if working.exists():
                return attach(working)
        if spare := self.spare.build():
            with suppress(Damaged, InUse):
                if published.exists() and not working.exists():
                    db = attach(published, read_only=True)
                    if build_of(db) == spare:
                        return db
                    db.close()
            with suppress(Damaged):
                if published.exists():
                    self._copy_back(spare)
                    return attach(working)
            self._start_anew(from_spare=True)
            return attach(working)
        cure = "restore attention.duckdb from a backup, or delete {} to start again from the files that are there now"
        if published.exists():
            try:
                self._copy_back()
            except Damaged:
                lost = "both it and .attention/" if working.exists() else "it"
                raise Damaged(f"{published} is damaged and has no good copy; {cure.format(lost)}.") from None
        elif working.exists():
            raise Damaged(f"{working} is damaged; {cure.format('it')}.")
        else:
            self._start_anew(from_spare=False)
        return attach(working)

    def _copy_back(self, build: str | None = None) -> None:
        """Make a working database of the published file, if that is whole, and of this build if one is named."""
        with replacing(self.folder.working) as partial:
            copy_file(self.folder.published, partial)
            with attach(partial, read_only=True) as db:
                if build not in (None, build_of(db)):
                    raise Damaged(f"{self.folder.published} is not the last build.")
            _log_of(self.folder.working).unlink(missing_ok=True)

    def _start_anew(self, from_spare: bool) -> None:
        with replacing(self.folder.working) as partial, attach(partial) as db:
            self._limit(db)
            with transaction(db):
                db.execute("CREATE SCHEMA state; CREATE SCHEMA previous")
                db.execute(f"CREATE TABLE state.format AS SELECT {FORMAT_VERSION} AS version")
                db.execute("CREATE TABLE state.published (build VARCHAR)")
            if from_spare:
                self._bring_up_to_date(db)
                self.spare.load(db)
            db.execute("CHECKPOINT warehouse")
            _log_of(self.folder.working).unlink(missing_ok=True)

    def _bring_up_to_date(self, db: duckdb.DuckDBPyConnection) -> None:
        present = set(
            db.execute(
                """SELECT schema_name, table_name FROM duckdb_tables()
                UNION ALL SELECT schema_name, view_name FROM duckdb_views() WHERE schema_name = 'previous'"""
            ).fetchall()
        )
        if missing := [(schema, table) for schema, table in self._declared() if (schema, table.name) not in present]:
            with self.writing(db):
                for schema, table in missing:
                    create(db, table, schema)
                db.execute("CREATE OR REPLACE VIEW window_log AS FROM cleaned_log WHERE log_date IN (FROM model_days)")
        if (version := format_of(db)) < STORES_ROWS:
            clear_up_earlier_format(self.folder)
        if version < FORMAT_VERSION:
            with self.writing(db):
                keep_previous(db, self.tables)
                migrate(db, self.tables)

    def _declared(self) -> list[tuple[str, Table]]:
        return [("main", table) for table in self.tables] + [("previous", t) for t in self.tables if t.remembered]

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


def _deleted_share(db: duckdb.DuckDBPyConnection) -> float:
    """Of the stored rows. DuckDB drops a row group only once all its rows are deleted."""
    stored = dict(
        db.execute(
            f"""SELECT format('"{{}}"."{{}}"', schema_name, table_name), estimated_size FROM duckdb_tables()
            WHERE database_name = 'warehouse' AND estimated_size >= {FEW_ROWS}"""
        ).fetchall()
    )
    [(live,)] = db.execute(" + ".join(["SELECT 0", *(f"(SELECT count(*) FROM {name})" for name in stored)])).fetchall()
    return 1 - live / sum(stored.values()) if stored else 0


def _log_of(database: Path) -> Path:
    return database.with_name(f"{database.name}.wal")
