"""`raw_log` as a store. Its unit is what one file holds for one day, and `file_days` lists those."""

import hashlib
import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any, Literal, NamedTuple

import duckdb
import polars as pl
import pyarrow as pa

from attention_assets.engine.step import Build
from attention_assets.errors import UserError
from attention_assets.folder import DataFolder, write_text
from attention_assets.stages.ingest.sites import busiest_hosts_sql
from attention_assets.stages.ingest.tables import FILE_DAYS, RAW_LOG

Key = tuple[str, date | None]
"""A file and a day. Without a day, it stands for the file's rows that were set aside undated."""

_FIELDS = ["user_id", "query", "searched_at", "click", "query_id"]


@dataclass(frozen=True)
class FileDay:
    """A row of `file_days`."""

    file: str
    log_date: date
    rows: int
    digest: int | None
    first: datetime
    last: datetime
    hosts: dict[str, Any] | None
    zone: str
    state: Literal["read", "held", "misdated", "expired"]
    origin: str | None

    @property
    def key(self) -> Key:
        return self.file, self.log_date

    @property
    def is_stored(self) -> bool:
        return self.state in ("read", "held")


def load_file_days(build: Build) -> list[FileDay]:
    days = [FileDay(*row) for row in build.db.execute("FROM file_days ORDER BY file, log_date").fetchall()]
    touched = describe_again(build, [day for day in days if day.digest is None])
    return sorted([*(day for day in days if day.digest is not None), *touched], key=lambda day: day.key)


def save_file_days(build: Build, days: list[FileDay]) -> None:
    build.db.execute("DELETE FROM file_days")
    schema = build.db.table("file_days").limit(0).to_arrow_table().schema
    build.insert(FILE_DAYS, pl.DataFrame(pa.Table.from_pylist([vars(day) for day in days], schema)))


def describe(build: Build, rows: str) -> list[FileDay]:
    """The days of any rows that have the columns of `raw_log`."""
    found = build.db.execute(
        f"""SELECT * FROM (
            SELECT file, log_date, count(*), bit_xor(hash(hash(line, {", ".join(_FIELDS)}, account_id, utc_offset))),
                min(searched_at), max(searched_at)
            FROM {rows} WHERE log_date IS NOT NULL GROUP BY ALL
        ) LEFT JOIN ({busiest_hosts_sql(rows)}) USING (file, log_date) ORDER BY file, log_date"""
    )
    return [FileDay(*row, build.settings.timezone, "read", row[0]) for row in found.fetchall()]  # type: ignore[call-arg]


def describe_again(build: Build, days: list[FileDay]) -> list[FileDay]:
    """After some of their rows have left `raw_log`. A day that has none left is left out."""
    if not days:
        return []
    was = {day.key: day for day in days}
    return [
        replace(day, zone=was[day.key].zone or day.zone, state=was[day.key].state, origin=was[day.key].origin)
        for day in describe(build, f"(FROM raw_log WHERE {among(build.db, was)})")
    ]


def among(db: duckdb.DuckDBPyConnection, keys: Iterable[Key], name: str = "chosen") -> str:
    """A condition on `file` and `log_date`, good until the next one of that name."""
    chosen = pl.DataFrame(list(keys), {"file": pl.String, "log_date": pl.Date}, orient="row")
    db.register(name, chosen.to_arrow())
    # The range lets DuckDB skip other days unread.
    span = f"log_date BETWEEN '{chosen['log_date'].min()!s}' AND '{chosen['log_date'].max()!s}'"
    return f"{span} AND (file, log_date) IN (SELECT (file, log_date) FROM {name})" if chosen.height else "false"


def add(build: Build, parsed_rows: str, days: list[FileDay], order: str = "") -> None:
    wanted = among(build.db, (day.key for day in days))
    build.insert(RAW_LOG, f"SELECT * EXCLUDE (reason) FROM {parsed_rows} WHERE {wanted} {order}")


def drop(db: duckdb.DuckDBPyConnection, keys: Iterable[Key]) -> None:
    db.execute(f"DELETE FROM raw_log WHERE {among(db, keys)}")


def relabel(db: duckdb.DuckDBPyConnection, names: dict[Key, str]) -> bool:
    """Give rows another file's name wherever they show it, all at once. Returns whether any name differs."""
    changes = [(file, day, name) for (file, day), name in names.items() if name != file]
    if changes:
        db.register("names", pl.DataFrame(changes, {"was": pl.String, "day": pl.Date, "name": pl.String}, orient="row"))
        for table in ("raw_log", "cleaned_log", "rejected_rows"):
            db.execute(
                f"UPDATE {table} SET file = name FROM names WHERE file = was AND log_date IS NOT DISTINCT FROM day"
            )
    return bool(changes)


def move_to_zone(build: Build, days: list[FileDay]) -> list[FileDay]:
    """Date held rows in the zone of the settings. As in a file, a time without an offset keeps its clock."""
    if not days:
        return []
    zone, origins = build.settings.timezone, {day.file: day.origin for day in days}
    instant = "(searched_at - to_seconds(utc_offset))"
    local = f"timezone($zone, timezone('UTC', {instant}))"
    build.db.execute(
        f"""UPDATE raw_log SET searched_at = {local}, log_date = {local}::DATE,
            utc_offset = date_diff('second', {instant}, {local})
        WHERE utc_offset IS NOT NULL AND list_contains($files, file)""",
        {"zone": zone, "files": [*origins]},
    )
    build.db.register("moved", pl.DataFrame({"file": [*origins]}))
    moved = describe(build, "(FROM raw_log SEMI JOIN moved USING (file))")
    return [replace(day, state="held", origin=origins[day.file]) for day in moved]


def drop_copies(build: Build, held: list[FileDay], read: list[FileDay]) -> list[FileDay]:
    """Held rows that a present file has too are stored once, under that file. Returns what is left of `held`."""
    same = " AND ".join(f"r.{name} IS NOT DISTINCT FROM raw_log.{name}" for name in _FIELDS)
    build.db.execute(
        f"""DELETE FROM raw_log WHERE {among(build.db, (day.key for day in held))} AND EXISTS (
            FROM (FROM raw_log WHERE {among(build.db, (day.key for day in read), "present")}) r WHERE {same})"""
    )
    return describe_again(build, held)


def withdraw(db: duckdb.DuckDBPyConnection, condition: str) -> list[Key]:
    """Delete single rows. The next run looks at their days again, and parses their files again."""
    keys = db.execute(f"SELECT DISTINCT file, log_date FROM raw_log WHERE {condition}").fetchall()
    if keys:
        db.execute(f"DELETE FROM raw_log WHERE {condition}")
        db.execute(f"UPDATE file_days SET digest = NULL WHERE {among(db, keys)}")
        db.execute("UPDATE parsed_files SET rules = NULL WHERE list_contains(?, file)", [[file for file, _ in keys]])
    return keys


_HEADER = "# Users to keep out of every table, as salt:SHA-256 of salt and id. `attention forget` adds to this file.\n"
_ENTRY = re.compile(r"([0-9a-f]{32}):([0-9a-f]{64})")


@dataclass(frozen=True)
class Forgotten:
    entries: tuple[tuple[str, str], ...] = ()
    """(salt, hash). A folder uses one salt, but the lists of two folders can be joined."""

    def __contains__(self, user_id: str) -> bool:
        return any(_hash(salt, user_id) == digest for salt, digest in self.entries)

    def sql(self, user_id: str) -> str:
        """An SQL condition: the user that this expression gives is forgotten."""
        tests = [
            f"sha256('{salt}' || {user_id}) IN ({', '.join(repr(h) for s, h in self.entries if s == salt)})"
            for salt in sorted({salt for salt, _ in self.entries})
        ]
        return f"coalesce({' OR '.join(tests)}, false)" if tests else "false"

    def in_raw_log(self) -> str:
        """The same for a row of `raw_log`. Each id is hashed once, however many rows it has."""
        return " OR ".join(
            f"{id_} IN (FROM (SELECT DISTINCT {id_} FROM raw_log) WHERE {self.sql(id_)})"
            for id_ in ("user_id", "account_id")
        )


def load_forgotten(folder: DataFolder) -> Forgotten:
    entries = []
    for number, line in enumerate(_text(folder).splitlines(), start=1):
        if entry := _ENTRY.fullmatch(line.strip()):
            entries.append((entry[1], entry[2]))
        elif line.strip() and not line.startswith("#"):
            raise UserError(
                f"{folder.forgotten.name}, line {number}, was not written by `attention forget`; "
                "delete that line and use the command."
            )
    return Forgotten(tuple(entries))


def forget(folder: DataFolder, user_id: str) -> bool:
    """Add a user to the list. False if they were on it already."""
    user_id, known = user_id.strip(), load_forgotten(folder)
    if user_id in known:
        return False
    salt = known.entries[0][0] if known.entries else secrets.token_hex(16)
    write_text(folder.forgotten, f"{(_text(folder) or _HEADER).rstrip()}\n{salt}:{_hash(salt, user_id)}\n")
    return True


def _text(folder: DataFolder) -> str:
    return folder.forgotten.read_text(encoding="utf-8-sig", errors="replace") if folder.forgotten.exists() else ""


def _hash(salt: str, user_id: str) -> str:
    return hashlib.sha256((salt + user_id).encode()).hexdigest()


Kind = Literal["log", "profile"]

_HELD = {
    "log": "SELECT file, sum(rows), min(log_date), max(log_date) FROM source_days WHERE held GROUP BY 1 ORDER BY 3, 1",
    "profile": "SELECT file, rows, NULL, NULL FROM profile_files WHERE held ORDER BY 1",
}


class Held(NamedTuple):
    file: str
    rows: int
    first: date | None
    last: date | None

    def is_from(self, name: str) -> bool:
        """That file, an earlier copy of it, or any file under that folder."""
        return self.file == name or self.file.startswith((f"{name} (earlier copy ", f"{name}/"))

    def __str__(self) -> str:
        return f"{self.file}: {_rows(self.rows)}{_span(self.first, self.last)}"


def held_files(db: duckdb.DuckDBPyConnection, *kinds: Kind) -> list[Held]:
    return [Held(*row) for kind in kinds or _HELD for row in db.execute(_HELD[kind]).fetchall()]


def held_notes(db: duckdb.DuckDBPyConnection, *kinds: Kind) -> list[str]:
    notes = []
    for held in filter(None, (held_files(db, kind) for kind in kinds or ("log", "profile"))):
        span = _span(held[0].first, max((file.last for file in held if file.last), default=None))
        more = f" and {len(held) - 1:,} more" if held[1:] else ""
        notes.append(
            f"Held without a source: {_rows(sum(file.rows for file in held))}{span}, read from {held[0].file}{more}. "
            "They stay until `attention prune`."
        )
    return notes


def drop_held(db: duckdb.DuckDBPyConnection, files: list[str]) -> None:
    """Drop the rows of these held files, inside a transaction. The next run takes them out of every other table."""
    for table in ("raw_log", "file_days", "supplied_profiles", "blocked_profiles", "profile_files"):
        db.execute(f"DELETE FROM {table} WHERE list_contains(?, file)", [files])
    db.execute("DELETE FROM build_steps WHERE step IN ('source_files', 'supplied_profiles')")


def _rows(count: int) -> str:
    return f"{count:,} {'row' if count == 1 else 'rows'}"


def _span(first: date | None, last: date | None) -> str:
    return "" if first is None else f" of {first}" if first == last else f" of {first} to {last}"
