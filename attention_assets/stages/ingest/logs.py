"""The `source_files` step: it parses the log files that are new or changed, and brings the store up to date."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq

from attention_assets.engine.step import Build
from attention_assets.folder import Calendar, replacing
from attention_assets.sources.ledger import known_sources, still_at_source
from attention_assets.stages.ingest import store
from attention_assets.stages.ingest.columns import LOG, NO_CLICK, NO_USER, identifier, present
from attention_assets.stages.ingest.containers import block_database, read_rows
from attention_assets.stages.ingest.notes import FORGOTTEN, OFF_CALENDAR, file_notes, rejection_notes, retell_rejections
from attention_assets.stages.ingest.settings import Input
from attention_assets.stages.ingest.source import Source
from attention_assets.stages.ingest.store import FileDay, Forgotten, Key, LogFiles, ParsedFile
from attention_assets.stages.ingest.tables import FILE_DAYS, PARSED_FILES, REJECTED_ROWS, SOURCE_DAYS, SOURCE_FILES
from attention_assets.stages.ingest.times import TimeReader, calendar_of, first_retained, without_cut_time

SCHEMA = pl.Schema(
    {
        "line": pl.Int64(),
        "reason": pl.String(),
        "log_date": pl.Date(),
        "user_id": pl.String(),
        "query": pl.String(),
        "searched_at": pl.Datetime("us"),
        "click": pl.String(),
        "query_id": pl.String(),
        "account_id": pl.String(),
        "utc_offset": pl.Int32(),
        "searches": pl.Int64(),
        "clicks": pl.Int64(),
        "results": pl.Int32(),
        "revenue": pl.Float64(),
        "segments": pl.String(),
        "follows": pl.Boolean(),
    }
)
"""A parsed log file. `reason` says why a row is set aside, and is NULL for the others."""
_FIGURES = ("searches", "clicks", "results", "revenue")


def build_source_files(build: Build) -> None:
    forgotten, zone = store.load_forgotten(build.folder), build.settings.timezone
    if forgotten.entries and store.withdraw(build.db, forgotten.in_raw_log()):
        build.folder.needs_compaction.touch()
    before = store.load_file_days(build)
    parser = _LogParser(build, forgotten)
    files = parser.files
    parser.parse(parser.sources.keys() - files.known_as.keys())
    found = _days_found(build, files, before)

    # Follow the files: drop the rows that an edit replaced, and rename those that moved or are now held.
    changes = store.find_changes(build, files, [day for day in before if day.is_stored], found)
    store.drop(build.db, (day.key for day in changes.replaced))
    _drop_undated(build, files.now.keys() - files.known_as.values())
    renamed: dict[Key, str] = {(was, None): name for name, was in files.known_as.items()}
    if store.relabel(build.db, changes.names | renamed):
        retell_rejections(build.db)
    held = store.move_to_zone(build, [day for day in changes.held if day.zone != zone])
    held += [day for day in changes.held if day.zone == zone]

    # Follow the calendar: drop the days that left it, and add those that are new to it.
    stored = {(name, day) for (_, day), name in changes.names.items()}
    judged, held, leaving = _judge(build, found, held)
    leaving += [day for day in judged if not day.is_stored and day.key in stored]
    if leaving:
        store.drop(build.db, (day.key for day in leaving))
        build.folder.needs_compaction.touch()
    added = [day for day in judged if day.is_stored and day.key not in stored]
    redated = [
        new for old, new in zip(found, judged, strict=True) if (old.state == "misdated") != (new.state == "misdated")
    ]
    parser.parse({day.file for day in [*added, *redated]})
    store.add(build, files, added)
    _reject_undated(build, files, judged)

    # Held rows that a present file has too are stored once.
    known = {(day.log_date, day.digest) for day in before if day.state == "held"}
    newly_held = [day for day in held if (day.log_date, day.digest) not in known]
    shared = {day.log_date for day in [*added, *newly_held]} & {day.log_date for day in judged if day.is_stored}
    if overlapping := [day for day in held if day.log_date in shared]:
        rest = store.drop_copies(build, overlapping, [day for day in judged if day.log_date in shared])
        held = rest + [day for day in held if day.log_date not in shared]
    # The same rows may come back under another name before the day is cleaned, and its fingerprint would not tell.
    altered = [day.log_date for day in [*added, *changes.replaced, *leaving]]
    build.db.execute(
        "UPDATE build_steps SET inputs = '' WHERE step = 'cleaned_log' AND log_date IN ?", [altered or [date.min]]
    )

    days = sorted(judged + held, key=lambda day: day.key)
    gone = ({day.file for day in held} & files.before.keys()) - files.now.keys()
    listed = files.now | {name: replace(files.before[name], content=None, notes=[]) for name in gone}
    # A fetched file is not gone while its source has it, even if its copy is.
    remote = still_at_source(build.folder, files.before.keys() - files.now.keys())
    listed |= {name: replace(files.before[name], rules=None) for name in remote if files.before[name].content}
    listed = dict(sorted(listed.items()))
    store.save(build, FILE_DAYS, days)
    store.save(build, PARSED_FILES, listed.values())
    _summarise(build, listed, days)


def _days_found(build: Build, files: LogFiles, before: list[FileDay]) -> list[FileDay]:
    """The file days of the files that are there now."""
    name_of = {was: name for name, was in files.known_as.items()}
    known = [replace(day, file=name_of[day.file], origin=name_of[day.file]) for day in before if day.file in name_of]
    parsed = store.describe(build, files.rows_sql(files.parsed)) if files.parsed else []
    return sorted(known + parsed, key=lambda day: day.key)


def _judge(
    build: Build, found: list[FileDay], held: list[FileDay]
) -> tuple[list[FileDay], list[FileDay], list[FileDay]]:
    """The found days with their states, the held days that stay, and those that expire.

    A held day is never taken as misdated, since no later setting could bring it back.
    """
    rows: Counter[date] = Counter()
    for day in {(day.log_date, day.digest): day for day in found + held}.values():
        rows[day.log_date] += day.rows
    calendar = calendar_of(rows, build.settings[Input].max_gap_days) or Calendar(date.max, date.max)
    ends = [calendar.first, calendar.last, *(day.log_date for day in held)]
    first, last, retained = min(ends), max(ends), first_retained(rows, build.settings.retention_days)
    judged = [
        replace(
            day, state="expired" if day.log_date < retained else "read" if first <= day.log_date <= last else "misdated"
        )
        for day in found
    ]
    return judged, [day for day in held if day.log_date >= retained], [day for day in held if day.log_date < retained]


def _drop_undated(build: Build, names: Iterable[str]) -> None:
    """Delete the undated rejects under these file names, which now stand for other bytes or are read anew."""
    build.db.execute(
        "DELETE FROM rejected_rows WHERE log_date IS NULL AND list_contains(?::VARCHAR[], file)", [[*names]]
    )


def _reject_undated(build: Build, files: LogFiles, days: list[FileDay]) -> None:
    """List the rows of the parsed files that have no day on the calendar in `rejected_rows`."""
    if not files.parsed:
        return
    _drop_undated(build, files.parsed)
    misdated = store.among(build.db, (day.key for day in days if day.state == "misdated"))
    build.insert(
        REJECTED_ROWS,
        f"""SELECT file, line, min(coalesce(reason, $stray)) AS reason FROM {files.rows_sql(files.parsed)}
        WHERE log_date IS NULL OR {misdated} GROUP BY file, line""",
        stray=OFF_CALENDAR,
    )


def _summarise(build: Build, files: dict[str, ParsedFile], days: list[FileDay]) -> None:
    """Fill `source_files` and `source_days`, and tell the user what they should know."""
    build.db.execute("DELETE FROM rejected_rows WHERE log_date IS NULL AND file NOT IN (SELECT file FROM parsed_files)")
    one_host = store.has_one_host([day.hosts for day in days if day.is_stored and day.hosts])
    build.insert(
        SOURCE_DAYS,
        """SELECT log_date, file, rows, printf('%016x%d', digest, $one_host::INT) AS digest, $one_host AS one_host,
            state = 'held' AND file NOT IN (SELECT file FROM parsed_files WHERE content NOTNULL) AS held
        FROM file_days WHERE state IN ('read', 'held') ORDER BY file, log_date""",
        one_host=one_host,
    )
    build.insert(
        SOURCE_FILES,
        """SELECT file, coalesce(stored, 0) + coalesce(undated, 0) AS rows, coalesce(expired, 0) AS expired_rows,
            layout, content IS NULL AS held
        FROM parsed_files FULL JOIN (
            SELECT file, sum(rows) FILTER (state IN ('read', 'held')) AS stored,
                sum(rows) FILTER (state = 'expired') AS expired
            FROM file_days GROUP BY 1
        ) USING (file)
        LEFT JOIN (SELECT file, count(*) AS undated FROM rejected_rows WHERE log_date IS NULL GROUP BY 1) USING (file)
        ORDER BY file""",
    )
    build.notes += file_notes({name: file.notes for name, file in files.items()})
    build.notes += rejection_notes(build.db, "(FROM rejected_rows WHERE log_date IS NULL)")
    build.notes += store.held_notes(build.db, "log")
    if one_host:
        build.notes.append(
            "Nearly all clicks share one host, so each page is a site, unless cleaning.site says otherwise."
        )
    if files and not any(day.is_stored for day in days):
        build.notes.append("The log files hold no search with a user and a time, so there is no calendar.")
    if not files and not days and not build.folder.profile_files() and not known_sources(build.folder):
        build.notes.append("There is no search log yet; put one in logs/, or profiles in profiles/.")


class _LogParser:
    """Parses log files into the step's scratch folder when asked, and records them in `files`."""

    def __init__(self, build: Build, forgotten: Forgotten) -> None:
        self._build, self._forgotten = build, forgotten
        folder, paths = build.folder, build.folder.log_files()
        self.sources = {
            folder.name_of(path): Source(path, folder.name_of(path), build.settings[Input]) for path in paths
        }
        self._stamps = {name: source.stamp() for name, source in self.sources.items()}
        self._contents = folder.digests(paths)
        self._rules = build.version
        # The list of forgotten users matters only to the files that hold one.
        self._rules_with_list = _digest(self._rules, str(forgotten))
        before = {row[0]: ParsedFile(*row) for row in build.db.execute("FROM parsed_files").fetchall()}
        known_as = self._match(before)
        now = {name: replace(before[was], file=name) for name, was in known_as.items()}
        self.files = LogFiles(before, now, known_as, parsed={})

    def parse(self, wanted: set[str]) -> None:
        build, parsed = self._build, self.files.parsed
        if not (names := sorted(wanted - parsed.keys())):
            return
        parsed |= {name: build.scratch / f"{_digest(name)}.parquet" for name in names}
        zone, has_spare_threads = build.settings.timezone, len(names) < build.threads
        tasks = [Parse(self.sources[name], zone, self._forgotten, parsed[name], has_spare_threads) for name in names]
        build.progress(f"reading {len(names)} of the log files")
        for name, source in zip(names, build.map(parse_log, tasks), strict=True):
            source.require_stamp(self._stamps[name])
            reasons = pl.scan_parquet(parsed[name], glob=False, hive_partitioning=False).select("reason")
            holds_one = self._forgotten.entries and reasons.filter(reason=FORGOTTEN).head(1).collect().height
            rules = self._rules_with_list if holds_one else self._rules
            self.files.now[name] = ParsedFile(name, self._contents[name], rules, source.layout, sorted(source.notes))

    def _match(self, before: dict[str, ParsedFile]) -> dict[str, str]:
        """For each file whose bytes were parsed before by the same rules, the name that it had then."""
        valid = {
            name: file.content for name, file in before.items() if file.rules in (self._rules, self._rules_with_list)
        }
        matched = {name: name for name, content in self._contents.items() if valid.get(name) == content}
        renamed = {content: name for name, content in valid.items() if name not in matched}
        for name, content in self._contents.items():
            if name not in matched and content in renamed:
                matched[name] = renamed.pop(content)
        return matched


def _digest(*parts: str) -> str:
    return hashlib.sha256("\n".join(parts).encode(errors="replace")).hexdigest()[:24]


# Parsing one file


@dataclass(frozen=True)
class Parse:
    """The task of parsing one log or profile file. It may run on another machine, so its result is Parquet."""

    source: Source
    zone: str
    forgotten: Forgotten
    target: Path
    has_spare_threads: bool = False
    """There are fewer files than threads."""

    def read_ahead(self, blocks: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """The same blocks. With a spare thread, each is made while the caller works on the one before."""
        if not self.has_spare_threads:
            yield from blocks
            return
        with ThreadPoolExecutor(1) as pool:
            coming = pool.submit(next, blocks, None)
            while (block := coming.result()) is not None:
                coming = pool.submit(next, blocks, None)
                yield block

    def is_forgotten(self, users: pl.Series) -> pl.Series:
        if not self.forgotten.entries:
            return pl.repeat(False, len(users), eager=True)
        with block_database() as db:
            db.register("users", users.unique().to_frame("id").to_arrow())
            found = db.sql(f"SELECT id FROM users WHERE {self.forgotten.sql('id')}").pl()["id"]
        return users.is_in(found.implode()).fill_null(False)

    def write(self, blocks: Iterator[pl.DataFrame], schema: pl.Schema) -> int:
        """Write the target, and return the number of rows. A row with a `reason` keeps nothing else but its line."""
        rows, arrow_schema = 0, pl.DataFrame(schema=schema).to_arrow().schema
        blanked = pl.when(pl.col("reason").is_null()).then(pl.exclude("line", "reason")).name.keep()
        # Trying dictionaries on free text would take longer than all the rest of the writing.
        options = {"compression": "lz4", "use_dictionary": False, "write_statistics": ["log_date"]}
        with replacing(self.target) as partial, pq.ParquetWriter(partial, arrow_schema, **options) as writer:
            for block in self.read_ahead(blocks):
                writer.write_table(block.select(schema.names()).with_columns(blanked).cast(schema).to_arrow())
                rows += block.height
        return rows


def parse_log(task: Parse) -> Source:
    """Parse one log file, whatever the others hold. Returns its source, with the layout and notes filled in."""
    if not task.write(_blocks(task), SCHEMA):
        task.source.notes.add("holds no rows")
    return task.source


def _blocks(task: Parse) -> Iterator[pl.DataFrame]:
    source = task.source
    times = TimeReader(source, task.zone, lambda: ((b["line"], _when(b)) for b in read_rows(source, LOG)))
    segments = sorted(source.settings.segments)
    kind = replace(LOG, usual=LOG.usual | {f"segment {name}": name.replace("_", "").lower() for name in segments})
    for block in without_cut_time(task.read_ahead(read_rows(source, kind)), source, "time", "date"):
        if "account" not in block:
            block = block.with_columns(account=pl.lit(None, pl.String))
        rows = block.select(
            "line",
            "problem",
            "query",
            user_id=identifier("user", *NO_USER),
            account_id=identifier("account", *NO_USER),
            click=identifier("click", *NO_CLICK),
            query_id=present("query_id"),
            **{name: pl.col(name).cast(SCHEMA[name], strict=False) for name in LOG.usual if name in _FIGURES},
            segments=pl.struct(**{name: present(f"segment {name}") for name in segments}).struct.json_encode()
            if segments
            else None,
        ).hstack(times.read(_when(block)).rename({"time": "searched_at"}))
        no_user = pl.col("user_id").is_null()
        is_click = pl.col("click").is_not_null() & pl.col("query_id").is_not_null()
        forgotten = task.is_forgotten(rows["user_id"]) | task.is_forgotten(rows["account_id"])
        reason = pl.coalesce(
            pl.when(forgotten).then(pl.lit(FORGOTTEN)),
            "problem",
            pl.when(pl.col("searched_at").is_null()).then(pl.lit("unreadable time")),
        )
        # A click without a user gets user and query from its search. Its own text might be a forgotten user's.
        query = pl.when(~(no_user & is_click) & ~pl.col("query").is_in(["", "\\N"])).then("query")
        rows = rows.with_columns(pl.lit(None).alias(name) for name in SCHEMA if name not in rows)
        yield rows.with_columns(reason=reason, log_date=pl.col("searched_at").dt.date(), query=query)


def _when(block: pl.DataFrame) -> pl.Series:
    """The time, which some exports spread over a column for the date and one for the clock."""
    if block["time"].dtype != pl.String or block["date"].null_count() == block.height:
        return block["time"]
    if block["time"].null_count() == block.height:
        return block["date"]
    # A spreadsheet gives a date a clock of midnight, and a clock a date of its own day zero.
    clock = pl.col("time").str.strip_chars().str.replace(r"^1899-12-3[01] ", "")
    day = pl.col("date").str.strip_chars().str.replace(r"[ T]00:00:00(\.0+)?$", "")
    return block.select(
        pl.when(clock.str.contains(r"^\d\d?:\d\d"))
        .then(day + " " + clock)
        .otherwise(pl.coalesce(clock.replace("", None), day))
    ).to_series()
