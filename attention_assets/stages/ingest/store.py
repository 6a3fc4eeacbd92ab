"""`raw_log` as a store of rows that outlast their files. It may hold the user's only copy of them.

Its unit is a file day: what one file holds for one day. A file day is replaced when its file is edited, and held when
its file is gone or has moved on. Held rows leave only by expiry, `attention prune` or `attention forget`.
"""

import hashlib
import re
import secrets
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from itertools import count
from pathlib import Path
from typing import Any, Literal, NamedTuple

import duckdb
import polars as pl
import pyarrow as pa

from attention_assets.engine.database import literal
from attention_assets.engine.step import Build
from attention_assets.engine.table import Table
from attention_assets.errors import UserError, counted
from attention_assets.folder import DataFolder, literal_path, write_text
from attention_assets.stages.ingest.tables import RAW_LOG
from attention_assets.stages.ingest.views import LINE_BITMAP, LINES_PER_BITMAP
from attention_assets.text import WEB_ADDRESS, page_sql, site_sql

SLACK = 0.1
"""This share of a day's rows may be out of order, or corrected, between two exports."""
LATE_ROWS = 0.2
"""A file with at most this share of a day's rows may just hold late ones."""
ONE_HOST_SHARE, ONE_HOST_PAGES = 0.9, 10
"""A log is of one host if that has this share of the clicks on web addresses, over at least this many pages."""
ALL_LINES, LATER_ONE_IN = 30_000, 17
"""That is judged from all of a file's first lines, and from one in so many of the rest."""

Key = tuple[str, date | None]
"""A file and a day. Without a day, it stands for the file's rows that were set aside undated."""


_FIELDS = ["user_id", "query", "searched_at", "click", "query_id"]
"""Two rows that agree in these are copies, unless their figures differ."""
_FIGURES = ["searches", "clicks", "results", "revenue", "segments", "follows"]
_ADDS_UP = "(user_id ISNULL OR searches NOTNULL OR revenue NOTNULL)"
"""Equal rows of this kind may each count, or share a line's revenue, so one cannot stand for another."""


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


@dataclass(frozen=True)
class ParsedFile:
    """A row of `parsed_files`."""

    file: str
    content: str | None
    rules: str | None
    layout: str | None
    notes: list[str]


@dataclass
class LogFiles:
    """The files that are in logs/ now, beside those of the last run. Each is known by its name."""

    before: dict[str, ParsedFile]
    now: dict[str, ParsedFile]
    known_as: dict[str, str]
    """For each file that need not be parsed again, the name under which it was parsed."""
    remote: set[str]
    """Fetched files whose copy is deleted. Their source still has them, so no other file takes over their rows."""
    parsed: dict[str, Path]
    """For each file that this run has parsed, the Parquet file of its rows."""

    def rows_sql(self, names: Iterable[str]) -> str:
        return parsed_rows_sql({name: self.parsed[name] for name in names})


def parsed_rows_sql(paths: dict[str, Path]) -> str:
    """A subquery for the rows of these parsed files, each with its file's name in `file`."""
    names = ", ".join(map(literal, paths))
    files = ", ".join(literal(literal_path(path)) for path in paths.values())
    return f"""(SELECT *, [{names}][file_index::BIGINT + 1] AS file
        FROM read_parquet([{files}], hive_partitioning = false))"""


# What became of the stored rows


@dataclass
class Changes:
    names: dict[Key, str] = field(default_factory=dict)
    """The name from now on of each stored day that stays."""
    replaced: list[FileDay] = field(default_factory=list)
    held: list[FileDay] = field(default_factory=list)
    """The days that lost their source, under their new names."""


def find_changes(build: Build, files: LogFiles, stored: list[FileDay], found: list[FileDay]) -> Changes:
    """Sort the stored days into those that a file still has, those that an edit replaces, and those to hold."""
    changes, twins = Changes(), defaultdict(list)
    for day in (day for day in stored if day.file not in files.remote):
        twins[day.log_date, day.digest].append(day)
    new: dict[Key, FileDay] = {}
    for day in found:
        if twins[day.log_date, day.digest]:
            changes.names[twins[day.log_date, day.digest].pop(0).key] = day.file
        elif day.file in files.parsed:
            new[day.key] = day

    edits = _Edits(build, files, stored, found)
    mentioned, copies = {day.key for day in found}, dict[str, str]()
    # Bytes that were read again by other rules replace their rows, unless those rules find no row at all.
    readable = {files.now[day.file].content for day in found}
    reread = {name for name, file in files.before.items() if file.content in readable} - files.remote
    taken = {*files.now, *(day.file for day in stored)}
    for day in (day for day in stored if day.key not in changes.names):
        successor = new.get((day.origin or "", day.log_date))
        if day.file in reread or (successor and edits.is_edit(day, successor)):
            changes.replaced.append(day)
            continue
        if day.file not in copies:
            copies[day.file] = earlier_copy(day.file, taken) if day.file in files.now else day.file
        changes.names[day.key] = copies[day.file]
        # Rows that are held beside their file's new version of that day must survive its later versions too.
        origin = None if (day.origin, day.log_date) in mentioned else day.origin
        changes.held.append(replace(day, file=copies[day.file], state="held", origin=origin))
    return changes


def earlier_copy(file: str, taken: Collection[str]) -> str:
    """The name for rows whose file now holds others, so that a file and a line always mean one row."""
    return next(name for number in count(1) if (name := f"{file} (earlier copy {number})") not in taken)


class _Edits:
    """A file's new rows for a day replace its old ones, unless the file has plainly moved on to the next export."""

    def __init__(self, build: Build, files: LogFiles, stored: list[FileDay], found: list[FileDay]) -> None:
        self._build, self._files = build, files
        self._ended: dict[str | None, datetime] = {day.origin: day.last for day in sorted(stored, key=lambda d: d.last)}
        self._days: dict[str, list[FileDay]] = defaultdict(list)
        self._rows: Counter[date] = Counter()
        for day in found:
            self._days[day.file].append(day)
        for day in stored:
            self._rows[day.log_date] += day.rows

    def is_edit(self, old: FileDay, new: FileDay) -> bool:
        """The file has moved on if it ends later than before, and its new rows for the day take over where the old ones
        end, are the old ones without their start (a sliding window), or are a few late ones."""
        if new.rows < old.rows and new.file.startswith(f"{self._build.folder.sources.name}/"):
            return False  # A source may have answered in part, so what it lacks is held.
        first, last = self._days[new.file][0], self._days[new.file][-1]
        goes_on = last is not new
        is_small = goes_on and new.rows <= LATE_ROWS * self._rows[new.log_date]
        if last.last <= self._ended[old.origin] or not (new.first > old.first or is_small):
            return True
        search = "(coalesce(user_id, query, ''), searched_at)"
        [(later, shared)] = self._build.db.execute(
            f"""SELECT count(DISTINCT line) FILTER (searched_at > $first), count(DISTINCT line) FILTER ({search} IN (
                SELECT {search} FROM {self._files.rows_sql([new.file])} WHERE log_date = $day))
            FROM raw_log WHERE {among(self._build.db, [old.key])}""",
            {"first": new.first, "day": new.log_date},
        ).fetchall()
        takes_over = new.first > old.first and later <= SLACK * old.rows
        window_slid = new.first > old.first and goes_on and first is new and shared >= (1 - SLACK) * later
        only_late_rows = is_small and not shared
        return not (takes_over or window_slid or only_late_rows)


# Reading and changing file days


def load_file_days(build: Build) -> list[FileDay]:
    days = [FileDay(*row) for row in build.db.execute("FROM file_days ORDER BY file, log_date").fetchall()]
    touched = describe_again(build, [day for day in days if day.digest is None])
    return sorted([*(day for day in days if day.digest is not None), *touched], key=lambda day: day.key)


def save(build: Build, table: Table, rows: Iterable[FileDay | ParsedFile]) -> None:
    """Replace the rows of `file_days` or `parsed_files`."""
    build.db.execute(f"DELETE FROM {table.name}")
    schema = build.db.table(table.name).limit(0).to_arrow_table().schema
    build.insert(table, pl.DataFrame(pa.Table.from_pylist([vars(row) for row in rows], schema)))


def describe(build: Build, rows: str) -> list[FileDay]:
    """The days of any rows that have the columns of `raw_log`."""
    columns = ["line", *_FIELDS, *_FIGURES, "account_id", "utc_offset", "no_click_column"]
    found = build.db.execute(
        f"""SELECT * FROM (
            SELECT file, log_date, sum(bit_count(lines)), (sum(hashes) % {2**64})::UBIGINT, min(first), max(last)
            FROM (
                SELECT file, log_date, {LINE_BITMAP} AS lines, min(searched_at) AS first, max(searched_at) AS last,
                    sum(hash(hash({", ".join(columns)}))) AS hashes
                FROM {rows} WHERE log_date IS NOT NULL GROUP BY file, log_date, line // {LINES_PER_BITMAP}
            ) GROUP BY file, log_date
        ) LEFT JOIN ({_busiest_hosts_sql(rows)}) USING (file, log_date) ORDER BY file, log_date"""
    )
    return [FileDay(*row, build.settings.timezone, "read", row[0]) for row in found.fetchall()]  # type: ignore[call-arg]


def describe_again(build: Build, days: list[FileDay]) -> list[FileDay]:
    """These days as they are after some of their rows have left `raw_log`. A day that has none is left out."""
    if not days:
        return []
    was = {day.key: day for day in days}
    return [
        replace(day, zone=was[day.key].zone or day.zone, state=was[day.key].state, origin=was[day.key].origin)
        for day in describe(build, f"(FROM raw_log WHERE {among(build.db, was)})")
    ]


def _busiest_hosts_sql(rows: str) -> str:
    """For each file and day of these rows: its clicks on web addresses, and those and a few pages of the top host."""
    return f"""WITH clicks AS MATERIALIZED (
            SELECT *, hash({site_sql("click")}) AS host
            FROM (
                SELECT file, log_date, click, sum(if(line > {ALL_LINES}, {LATER_ONE_IN}, 1)) AS clicks FROM {rows}
                WHERE click IS NOT NULL AND (line <= {ALL_LINES} OR line % {LATER_ONE_IN} = 0) GROUP BY ALL)
            WHERE regexp_matches(click, '{WEB_ADDRESS}')
        ), busiest AS (
            SELECT file, log_date, sum(clicks) AS web_clicks, max_by(host, (clicks, host)) AS host
            FROM (SELECT file, log_date, host, sum(clicks) AS clicks FROM clicks GROUP BY ALL) GROUP BY ALL
        )
        SELECT file, log_date, {{'web_clicks': web_clicks::BIGINT, 'host': host, 'clicks': sum(clicks)::BIGINT,
            'pages': min(DISTINCT hash({page_sql("click")}), {ONE_HOST_PAGES})}} AS hosts
        FROM busiest JOIN clicks USING (file, log_date, host) GROUP BY file, log_date, web_clicks, host"""


def has_one_host(days: list[dict[str, Any]]) -> bool:
    """Whether nearly all clicks go to one host, as on a shop's own search. It takes each file day's `hosts`."""
    clicks: Counter[int] = Counter()
    for day in days:
        clicks[day["host"]] += day["clicks"]
    return any(
        count >= ONE_HOST_SHARE * sum(day["web_clicks"] for day in days)
        and len({page for day in days if day["host"] == host for page in day["pages"]}) >= ONE_HOST_PAGES
        for host, count in clicks.most_common(1)
    )


def among(db: duckdb.DuckDBPyConnection, keys: Iterable[Key], name: str = "chosen") -> str:
    """An SQL condition that picks these file days. It holds until the next call with the same `name`."""
    chosen = pl.DataFrame(list(keys), {"file": pl.String, "log_date": pl.Date}, orient="row")
    db.register(name, chosen.to_arrow())
    # The range lets DuckDB skip other days unread.
    span = f"log_date BETWEEN '{chosen['log_date'].min()!s}' AND '{chosen['log_date'].max()!s}'"
    return f"{span} AND (file, log_date) IN (SELECT (file, log_date) FROM {name})" if chosen.height else "false"


def add(build: Build, files: LogFiles, days: list[FileDay], found: list[FileDay]) -> None:
    """Add these of the `found` days, in order, so that reading a day is cheap. Files of one day load together."""
    by_file = defaultdict(list)
    for day in sorted(days, key=lambda day: day.log_date):
        by_file[day.file].append(day)
    lengths = Counter(day.file for day in found)
    single = [name for name, its_days in by_file.items() if len(its_days) == 1]
    sorted_loads = [([name], "ORDER BY log_date, line") for name, its_days in by_file.items() if len(its_days) > 1]
    for names, order in [(single, ""), *sorted_loads] if single else sorted_loads:
        keys = [day.key for name in names for day in by_file[name]]
        is_whole = len(keys) == sum(lengths[name] for name in names)
        wanted = "log_date NOTNULL" if is_whole else among(build.db, keys)
        build.insert(RAW_LOG, f"SELECT * EXCLUDE (reason) FROM {files.rows_sql(names)} WHERE {wanted} {order}")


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
    is_held, is_read = among(build.db, (day.key for day in held)), among(build.db, (day.key for day in read), "present")
    same = [f"r.{name} IS NOT DISTINCT FROM raw_log.{name}" for name in _FIELDS]
    # A file may give figures that its earlier copy lacks.
    same += [f"(raw_log.{name} ISNULL OR r.{name} = raw_log.{name})" for name in _FIGURES]
    # Rows that add up go only together: all that a file has of one user, or of nobody, at one time.
    moments = f"""SELECT file, hash(user_id, searched_at) AS moment,
            (count(*), sum(hash(hash({", ".join(_FIELDS + _FIGURES)})))) AS content
        FROM raw_log WHERE {_ADDS_UP} AND {{}} GROUP BY ALL"""
    build.db.execute(
        f"""DELETE FROM raw_log WHERE {is_held} AND NOT {_ADDS_UP} AND EXISTS (
            FROM (FROM raw_log WHERE {is_read}) r WHERE {" AND ".join(same)});
        DELETE FROM raw_log WHERE {is_held} AND {_ADDS_UP} AND (file, hash(user_id, searched_at)) IN (
            SELECT (file, moment) FROM ({moments.format(is_held)})
            SEMI JOIN ({moments.format(is_read)}) USING (moment, content))"""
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


# Held rows, which `attention prune` drops


Kind = Literal["log", "profile"]


_HELD = {
    "log": "SELECT file, sum(rows), min(log_date), max(log_date) FROM source_days WHERE held GROUP BY 1 ORDER BY 3, 1",
    "profile": "SELECT file, rows, NULL, NULL FROM profile_files WHERE held ORDER BY 1",
}


class Held(NamedTuple):
    """The rows that are held of one file."""

    file: str
    rows: int
    first: date | None
    last: date | None

    def is_from(self, name: str) -> bool:
        """Whether the rows are of that file, an earlier copy of it, or any file under that folder."""
        return self.file == name or self.file.startswith((f"{name} (earlier copy ", f"{name}/"))

    def __str__(self) -> str:
        return f"{self.file}: {counted(self.rows, 'row')}{_span(self.first, self.last)}"


def held_files(db: duckdb.DuckDBPyConnection, *kinds: Kind) -> list[Held]:
    return [Held(*row) for kind in kinds or _HELD for row in db.execute(_HELD[kind]).fetchall()]


def held_notes(db: duckdb.DuckDBPyConnection, *kinds: Kind) -> list[str]:
    notes = []
    for held in filter(None, (held_files(db, kind) for kind in kinds or ("log", "profile"))):
        span = _span(held[0].first, max((file.last for file in held if file.last), default=None))
        more = f" and {len(held) - 1:,} more" if held[1:] else ""
        notes.append(
            f"Held without a source: {counted(sum(file.rows for file in held), 'row')}{span}, "
            f"read from {held[0].file}{more}. "
            "They stay until `attention prune`."
        )
    return notes


def drop_held(db: duckdb.DuckDBPyConnection, files: list[str]) -> None:
    """Drop the rows of these held files, inside a transaction. The next run takes them out of every other table."""
    for table in ("raw_log", "file_days", "supplied_profiles", "blocked_profiles", "profile_files"):
        db.execute(f"DELETE FROM {table} WHERE list_contains(?, file)", [files])
    db.execute("DELETE FROM build_steps WHERE step IN ('source_files', 'supplied_profiles')")


def _span(first: date | None, last: date | None) -> str:
    return "" if first is None else f" of {first}" if first == last else f" of {first} to {last}"


# Forgotten users, whom `attention forget` lists


_HEADER = "# Users to keep out of every table, as salt:SHA-256 of salt and id. `attention forget` adds to this file.\n"
_ENTRY = re.compile(r"([0-9a-f]{32}):([0-9a-f]{64})")


@dataclass(frozen=True)
class Forgotten:
    """The list of forgotten users. It holds salted SHA-256 digests, so it names nobody."""

    entries: tuple[tuple[str, str], ...] = ()
    """Pairs of salt and digest. A folder uses one salt, but the lists of two folders can be joined."""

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
        """An SQL condition for the forgotten users' rows of `raw_log`. It hashes each id once, and not each row."""
        return " OR ".join(
            f"{id_} IN (FROM (SELECT DISTINCT {id_} FROM raw_log) WHERE {self.sql(id_)})"
            for id_ in ("user_id", "account_id")
        )


def load_forgotten(folder: DataFolder) -> Forgotten:
    entries = []
    for number, line in enumerate(_list_text(folder).splitlines(), start=1):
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
    write_text(folder.forgotten, f"{(_list_text(folder) or _HEADER).rstrip()}\n{salt}:{_hash(salt, user_id)}\n")
    return True


def _list_text(folder: DataFolder) -> str:
    return folder.forgotten.read_text(encoding="utf-8-sig", errors="replace") if folder.forgotten.exists() else ""


def _hash(salt: str, user_id: str) -> str:
    return hashlib.sha256((salt + user_id).encode()).hexdigest()
