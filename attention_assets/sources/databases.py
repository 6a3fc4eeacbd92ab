"""A query's rows, day by day, from a database that SQLAlchemy reaches or from a DuckDB file.

A day becomes JSON Lines, which keep nested values, exact decimals and times with their offsets whatever the driver.
The lines are sorted, so that the same rows give the same file in whichever order they come.
"""

import gzip
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from importlib.util import find_spec
from pathlib import Path
from tempfile import mkdtemp
from threading import Timer
from typing import Any
from urllib.parse import quote
from zoneinfo import ZoneInfo

import duckdb
import sqlalchemy

from attention_assets.engine.code import digest
from attention_assets.engine.database import literal
from attention_assets.engine.settings import BOUND, MEMORY_PER_THREAD, RemoteSource, Settings
from attention_assets.errors import UserError
from attention_assets.folder import DataFolder, literal_path
from attention_assets.sources.failures import each_within, from_environment, missing_driver, within
from attention_assets.sources.ledger import Entry

BATCH_ROWS = 10_000
"""So many rows are in memory at a time."""
DOUBTFUL_DAYS = 30
"""A day that came back empty, or with fewer rows than before, is asked for again until it is so many days old."""
MOST_DAYS = 10_000
"""A first day that lies further back is a slip, and would cost a query for each day."""

_SUFFIX = ".jsonl.gz"
Bounds = dict[str, date]


class DailyQuery:
    unit = "day"

    def __init__(self, source: RemoteSource, folder: DataFolder, settings: Settings, today: date) -> None:
        self._source, self._folder, self._settings, self._today = source, folder, settings, today
        self._database: _Server | _DuckDBFile | None = None

    def versions(self) -> dict[str, str | None]:
        """A file name for each day, and a digest of what decides its rows."""
        source = self._source
        assert source.first_day
        last = min(source.last_day or date.max, self._today - timedelta(0 if source.include_today else 1))
        if (count := (last - source.first_day).days + 1) > MOST_DAYS:
            raise UserError(f"it spans more than {MOST_DAYS:,} days; set a later first_day, or a last_day")
        if count < 1:
            raise UserError("its first_day has not ended yet; set an earlier one, or include_today = true")
        version = digest([source.database, (source.query or "").split(), self._settings.timezone])
        return {f"{source.first_day + timedelta(offset)}{_SUFFIX}": version for offset in range(count)}

    def may_have_changed(self, name: str, entry: Entry) -> bool:
        """Whether the day was still recent when it was last fetched. After a pause, such a day may be long past."""
        day, recent = date.fromisoformat(self.label(name)), self._source.refetch_days
        if entry.size == 0 or entry.size < entry.most:
            recent = max(recent, DOUBTFUL_DAYS)
        return (entry.fetched_on - day).days <= recent

    def label(self, name: str) -> str:
        return name.removesuffix(_SUFFIX)

    def download(self, name: str, target: Path) -> int:
        """Returns the number of rows. Without any, there is no file."""
        seconds, unsorted = self._source.timeout_seconds, target.with_name("unsorted")
        database = self._database = self._database or within(seconds, self._open)
        rows = 0
        with unsorted.open("wb") as file:
            for block in each_within(seconds, database.lines(self._bounds(date.fromisoformat(self.label(name))))):
                rows += block.count(b"\n")
                file.write(block)
        if rows:
            _sort(unsorted, target, self._settings)
        unsorted.unlink()
        return rows

    def close(self) -> None:
        if self._database:
            with suppress(Exception):
                within(self._source.timeout_seconds, self._database.close)

    def _bounds(self, day: date) -> Bounds:
        """From midnight to midnight in the folder's zone, which are 23 or 25 hours apart when the clocks change."""
        start, end = (datetime.combine(day + timedelta(n), time(), ZoneInfo(self._settings.timezone)) for n in (0, 1))
        return {"day": day, "start": start, "end": end}

    def _open(self) -> "_Server | _DuckDBFile":
        address = from_environment(self._source.database or "").removeprefix("duckdb:///")
        query, seconds = (self._source.query or "").strip().rstrip(";"), self._source.timeout_seconds
        if "://" in address:
            return _Server(_url(address, self._folder), query, self._settings.timezone, seconds)
        return _DuckDBFile(self._folder.root / Path(address).expanduser(), query, self._settings, self._folder, seconds)


def _url(address: str, folder: DataFolder) -> sqlalchemy.URL:
    try:
        url = sqlalchemy.make_url(re.sub("^postgres://", "postgresql://", address))
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise UserError("its `database` is no valid URL; write it like postgresql://user@host:5432/name") from None
    if url.drivername == "postgresql" and not find_spec("psycopg"):
        return url.set(drivername="postgresql+psycopg2")
    if url.drivername == "sqlite" and not url.query:
        # Otherwise SQLite would make an empty database of a wrong name.
        path = quote(str(folder.root / (url.database or "")))
        return url.set(database=f"file:{path}", query={"mode": "ro", "uri": "true"})
    return url


class _Server:
    def __init__(self, url: sqlalchemy.URL, query: str, zone: str, seconds: float) -> None:
        self._kind, self._zone, self._seconds = url.get_backend_name(), zone, seconds
        # To SQLAlchemy, any other word after a colon would be a parameter too, and `:day::text` would be none.
        parts = BOUND.split(query)
        parts[::2] = [part.replace(":", r"\:") for part in parts[::2]]
        parts[1::2] = [f":{name} " for name in parts[1::2]]
        self._query = sqlalchemy.text("".join(parts))
        try:
            self._engine = sqlalchemy.create_engine(url, hide_parameters=True)
        except (ImportError, sqlalchemy.exc.NoSuchModuleError):
            extra = "postgres" if self._kind == "postgresql" and url.drivername != "postgresql+psycopg" else None
            raise missing_driver(extra, f"the package that SQLAlchemy needs for {url.drivername}://") from None

    def lines(self, bounds: Bounds) -> Iterator[bytes]:
        """Nothing is ever committed."""
        with self._engine.connect() as connection:
            given: dict[str, Any] = bounds
            if self._kind == "postgresql":
                # In the folder's zone, a column without a zone compares with the bounds as the reader will date it.
                session = """SELECT set_config('transaction_read_only', 'on', true),
                    set_config('TimeZone', :zone, true), set_config('statement_timeout', :limit, true)"""
                limit = str(round(self._seconds * 1000))
                connection.execute(sqlalchemy.text(session), {"zone": self._zone, "limit": limit})
            elif self._kind == "sqlite":
                given = {name: str(bound)[: len("2026-03-01 00:00:00")] for name, bound in bounds.items()}
            result = connection.execution_options(stream_results=True, max_row_buffer=BATCH_ROWS).execute(
                self._query, given
            )
            names = _distinct([*result.keys()])
            for rows in result.partitions(BATCH_ROWS):
                yield "".join(f"{_JSON.encode(dict(zip(names, row, strict=True)))}\n" for row in rows).encode()

    def close(self) -> None:
        self._engine.dispose()


def _plain(value: Any) -> str:
    """What JSON has no type for."""
    if isinstance(value, datetime):
        return value.isoformat("T" if value.tzinfo else " ")
    if isinstance(value, bytes | memoryview):
        return value.hex()
    return format(value, "f") if isinstance(value, Decimal) else str(value)


_JSON = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_plain)


def _distinct(names: list[str]) -> list[str]:
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise UserError(f"its query gives two columns called `{twice}`; rename one with AS")
    return names


class _DuckDBFile:
    def __init__(self, path: Path, query: str, settings: Settings, folder: DataFolder, seconds: float) -> None:
        if not path.is_file():
            raise UserError("its `database` is no URL, and no DuckDB file is there; a path starts at the data folder")
        self._query, self._seconds = BOUND.sub(r"$\1", query), seconds
        self._db = _memory_database(settings, folder.fetching)
        self._db.execute(f"ATTACH {literal(str(path))} AS {_quoted(path.stem)} (READ_ONLY); USE {_quoted(path.stem)}")
        self._db.execute(f"SET TimeZone = {literal(settings.timezone)}")

    def lines(self, bounds: Bounds) -> Iterator[bytes]:
        used = {name: bound for name, bound in bounds.items() if re.search(rf"\${name}\b", self._query)}
        with self._bounded():
            self._db.execute(f"SELECT to_json(fetched_row) FROM (\n{self._query}\n) AS fetched_row", used)
        while True:
            with self._bounded():
                if not (rows := self._db.fetchmany(BATCH_ROWS)):
                    return
            yield "".join(f"{line}\n" for (line,) in rows).encode()

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def _bounded(self) -> Iterator[None]:
        """This query runs in our own process, so it must be stopped and not only left behind."""
        timer = Timer(self._seconds, self._db.interrupt)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()


def _quoted(name: str) -> str:
    """The name that DuckDB itself gives a file's database, which queries and views may use."""
    name = f"{name}_db" if name in ("main", "temp", "system") else name
    return '"' + name.partition(".")[0].replace('"', '""') + '"'


def _memory_database(settings: Settings, scratch: Path) -> duckdb.DuckDBPyConnection:
    """Two may be open at once, one to ask and one to sort, so each spills to a folder of its own."""
    config: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "memory_limit": f"{settings.compute.database_memory}B",
        "threads": min(settings.compute.thread_count, settings.compute.database_memory // MEMORY_PER_THREAD),
        "temp_directory": mkdtemp(dir=scratch),
    }
    return duckdb.connect(config=config).execute("SET enable_progress_bar = false")


def _sort(unsorted: Path, target: Path, settings: Settings) -> None:
    """What does not fit the memory is sorted on disk."""
    with (
        _memory_database(settings, target.parent) as db,
        target.open("wb") as file,
        gzip.GzipFile("", "wb", compresslevel=3, fileobj=file, mtime=0) as packed,
    ):
        db.execute(
            "SELECT json::VARCHAR FROM read_ndjson_objects(?, hive_partitioning = false) ORDER BY 1",
            [literal_path(unsorted)],
        )
        while rows := db.fetchmany(BATCH_ROWS):
            packed.write("".join(f"{line}\n" for (line,) in rows).encode())
