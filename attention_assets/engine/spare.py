"""A second copy of what cannot be built again: the rows that were read, the ids and the history.

A large warehouse rests as the published file alone, and this is what restores it. It is a folder of Parquet files, each
named after its content, so a new day writes only what changed. An index, replaced last, lists those that belong.
"""

import json
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import duckdb

from attention_assets.engine.code import digest
from attention_assets.engine.database import among, build_of, literal
from attention_assets.engine.table import APPLIED_DAYS, Table
from attention_assets.folder import literal_path, replacing, write_text

_PARQUET = """FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, PARQUET_VERSION v2, WRITE_BLOOM_FILTER false,
    DICTIONARY_SIZE_LIMIT 16"""
_WRITERS = 3
"""One day has too few rows to keep the database's threads busy."""


class Part(NamedTuple):
    table: str
    file: str
    size: int


class Spare:
    def __init__(self, folder: Path) -> None:
        self._folder, self._index = folder, folder / "index.json"

    def build(self) -> str | None:
        """The build that it is a copy of. None if there is no spare, or any of it is missing or cut off."""
        build, parts = self._read_index()
        return build if all(map(self._is_whole, parts)) else None

    def save(self, db: duckdb.DuckDBPyConnection, tables: list[Table]) -> None:
        whole = {part.file for part in self._read_index()[1] if self._is_whole(part)}

        def write(table: str, rows: str, content: object) -> Part:
            path = self._folder / f"{table}-{digest(content)}.parquet"
            if path.name not in whole:
                with replacing(path) as partial, db.cursor() as cursor:
                    cursor.execute(
                        f"USE warehouse; COPY (FROM {table} WHERE {rows}) TO {literal(str(partial))} ({_PARQUET})"
                    )
            return Part(table, path.name, path.stat().st_size)

        with ThreadPoolExecutor(_WRITERS) as pool:
            parts = list(pool.map(lambda part: write(*part), _contents(db, tables)))
        write_text(self._index, json.dumps([build_of(db), parts]))
        for path in {*self._folder.iterdir()} - {self._index, *(self._folder / part.file for part in parts)}:
            path.unlink()

    def load(self, db: duckdb.DuckDBPyConnection) -> None:
        """Into empty tables. The next run builds all else again."""
        parts = self._read_index()[1]
        for table in dict.fromkeys(part.table for part in parts):
            files = [literal_path(self._folder / part.file) for part in parts if part.table == table]
            db.execute(f"INSERT INTO {table} BY NAME FROM read_parquet(?, hive_partitioning = false)", [files])

    def remove(self) -> None:
        self._index.unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            shutil.rmtree(self._folder)

    def _read_index(self) -> tuple[str | None, list[Part]]:
        with suppress(FileNotFoundError, ValueError):
            build, parts = json.loads(self._index.read_bytes())
            return build, [Part(*part) for part in parts]
        return None, []

    def _is_whole(self, part: Part) -> bool:
        path = self._folder / part.file
        return path.exists() and path.stat().st_size == part.size


def _contents(db: duckdb.DuckDBPyConnection, tables: list[Table]) -> Iterator[tuple[str, str, object]]:
    """For each part: its table, an SQL condition on its rows, and something that changes when they do."""
    days = db.execute("SELECT log_date, list([file, digest] ORDER BY file) FROM source_days GROUP BY 1 ORDER BY 1")
    for day, files in days.fetchall():
        yield "raw_log", among([day]), files
    kept = [table for table in tables if table.name not in ("raw_log", APPLIED_DAYS.name)]
    rows = {table.name: "true" for table in kept if table.accumulates or table.keeps_input or table.outlasts_fresh}
    rows |= {f"previous.{table.name}": "true" for table in kept if table.remembered}
    rows["rejected_rows"] = "log_date IS NULL"
    for table, condition in rows.items():
        [(total,)] = db.execute(f"SELECT sum(hash(hash(*COLUMNS(*)))) FROM {table} WHERE {condition}").fetchall()
        if total is not None:
            yield table, condition, total
