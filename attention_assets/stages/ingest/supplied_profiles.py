"""The `supplied_profiles` step. As with logs, rows stay when their file goes or stops mentioning their day."""

from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

import polars as pl

from attention_assets.engine.database import age_sql
from attention_assets.engine.step import Build
from attention_assets.stages.ingest.addresses import stored_id
from attention_assets.stages.ingest.columns import NO_USER, PROFILE, identifier, present
from attention_assets.stages.ingest.containers import read_rows
from attention_assets.stages.ingest.figures import NumberReader
from attention_assets.stages.ingest.notes import (
    FORGOTTEN,
    OFF_CALENDAR,
    PERSONAL_NUMBER,
    file_notes,
    rejection_notes,
    unmatched_notes,
)
from attention_assets.stages.ingest.parsing import Parse, Salt
from attention_assets.stages.ingest.personal_numbers import with_personal_numbers
from attention_assets.stages.ingest.settings import Cleaning, Input
from attention_assets.stages.ingest.source import Source
from attention_assets.stages.ingest.store import earlier_copy, held_notes, load_forgotten, parsed_rows_sql
from attention_assets.stages.ingest.tables import (
    BLOCKED_PROFILES,
    PROFILE_FILES,
    REJECTED_PROFILE_ROWS,
    SUPPLIED_PROFILES,
)
from attention_assets.stages.ingest.times import TimeReader, calendar_of, first_retained, without_cut_time

MAX_ATTENTION_LENGTH = 1000
"""A row whose attention has more characters is set aside."""

_SCHEMA = pl.Schema(
    {
        "line": pl.Int64,
        "reason": pl.String,
        "user_id": pl.String,
        "attention": pl.String,
        "weight": pl.Float64,
        "log_date": pl.Date,
    }
)


# The found and the held rows, each with the reason to set it aside. Only late dates are off the calendar: an interest
# may well be years older than the rest, but one from far ahead would age all the others.
_JUDGED = f"""
    SELECT * REPLACE (CASE WHEN reason IS NOT NULL THEN reason
        WHEN list_contains($blocked::VARCHAR[], user_id) THEN 'blocked user'
        WHEN attention IN (SELECT unnest($personal::VARCHAR[])) THEN '{PERSONAL_NUMBER}' END AS reason)
    FROM (SELECT * REPLACE (coalesce(reason, if(log_date > $last, '{OFF_CALENDAR}', NULL)) AS reason) FROM {{found}}
        UNION ALL BY NAME FROM {{held}})
    WHERE log_date IS NULL OR log_date >= $retained"""


def build_supplied_profiles(build: Build) -> None:
    paths, contents = _parse(build)
    if not paths and not build.value("SELECT count(*) FROM profile_files"):
        return
    found = _found_rows(build, paths)
    _store(build, found, _held_rows(build, found, contents), contents)


def _parse(build: Build) -> tuple[dict[str, Path], dict[str, str]]:
    """Where each file's parsed rows lie, and the digest of its bytes, by its name."""
    folder, forgotten = build.folder, load_forgotten(build.folder)
    sources = [Source(path, folder.name_of(path), build.settings[Input]) for path in folder.profile_files()]
    stamps = [source.stamp() for source in sources]
    contents = folder.digests([source.path for source in sources])
    paths = {source.name: build.scratch / f"profiles-{number}.parquet" for number, source in enumerate(sources)}
    zone, has_spare_threads = build.settings.timezone, len(sources) < build.threads
    salt = Salt(folder)
    tasks = [Parse(source, zone, forgotten, paths[source.name], has_spare_threads, salt.value) for source in sources]
    parsed = list(build.map(parse_profiles, tasks)) if tasks else []
    salt.keep_if_used(parsed, build.db)
    for source, stamp in zip(sources, stamps, strict=True):
        source.require_stamp(stamp)
    build.notes += file_notes({source.name: sorted(source.notes) for source in parsed})
    return paths, contents


def _found_rows(build: Build, paths: dict[str, Path]) -> str:
    """The name of a temporary view of the rows of the files that are there, with the reason to set each aside."""
    if not paths:
        build.db.execute(f"CREATE TEMP TABLE found ({SUPPLIED_PROFILES.definition}, reason VARCHAR)")
        return "found"
    rows = parsed_rows_sql(paths)
    digests = f"""SELECT file, sum(hash(user_id, attention, weight, log_date)) AS digest
        FROM {rows} WHERE reason IS NULL GROUP BY 1"""
    build.db.execute(
        f"""CREATE TEMP TABLE copies AS
        SELECT file FROM ({digests}) QUALIFY row_number() OVER (PARTITION BY digest ORDER BY file) > 1;
        CREATE TEMP VIEW found AS
        SELECT * REPLACE (coalesce(reason, if(file IN (FROM copies), 'copy of another file', NULL)) AS reason)
        FROM {rows}"""
    )
    return "found"


def _held_rows(build: Build, found: str, contents: dict[str, str]) -> str:
    """The name of a temporary table of the stored rows that no file still has, and no edit has replaced."""
    before = dict(build.db.execute("SELECT file, content FROM profile_files").fetchall())
    changed = [name for name, content in before.items() if content not in contents.values()]
    copies = [earlier_copy(name, before) if name in contents else name for name in changed]
    build.db.execute(
        f"""CREATE TEMP TABLE held AS
        SELECT * REPLACE (list_extract($copies::VARCHAR[], list_position($changed::VARCHAR[], file)) AS file)
        FROM (FROM supplied_profiles UNION ALL FROM blocked_profiles) AS old
        WHERE list_contains($changed::VARCHAR[], file) AND NOT EXISTS (
            FROM (SELECT DISTINCT file, log_date FROM {found} WHERE user_id IS NOT NULL) AS new
            WHERE new.file = old.file AND new.log_date IS NOT DISTINCT FROM old.log_date
        ) AND NOT EXISTS (
            FROM {found} AS new WHERE new.user_id = old.user_id AND new.attention = old.attention
                AND new.log_date IS NOT DISTINCT FROM old.log_date
        ) AND NOT {load_forgotten(build.folder).sql("user_id")}""",
        {"changed": changed, "copies": copies},
    )
    return "held"


def _store(build: Build, found: str, held: str, contents: dict[str, str]) -> None:
    """Fill the step's tables with the found and the held rows, and write its notes."""
    dated = f"""SELECT log_date, count(*) FROM (SELECT log_date FROM {found} WHERE reason IS NULL
        UNION ALL SELECT log_date FROM {held}) WHERE log_date IS NOT NULL GROUP BY 1"""
    rows = dict(build.db.execute(dated).fetchall())
    calendar = calendar_of(rows, build.settings[Input].max_gap_days)
    retained = first_retained(rows, build.settings.retention_days)
    if build.value("SELECT count(*) FROM supplied_profiles WHERE log_date < $retained", retained=retained):
        build.folder.needs_compaction.touch()
    for table in (SUPPLIED_PROFILES, BLOCKED_PROFILES, PROFILE_FILES):
        build.db.execute(f"DELETE FROM {table.name}")
    blocked = [stored_id(build.folder, user.strip()) for user in build.overrides.blocked_users]
    items = build.frame(f"SELECT attention FROM {found} UNION SELECT attention FROM {held}")["attention"]
    personal = with_personal_numbers(items, build.settings[Cleaning].own_numbers, are_items=True).to_list()
    given = {"blocked": blocked, "personal": personal, "retained": retained, "last": calendar and calendar.last}
    judged = _JUDGED.format(found=found, held=held)
    for table, wanted in (
        (SUPPLIED_PROFILES, "reason IS NULL"),
        (BLOCKED_PROFILES, f"reason IN ('blocked user', '{PERSONAL_NUMBER}')"),
        (REJECTED_PROFILE_ROWS, "reason IS NOT NULL"),
    ):
        build.insert(table, f"SELECT {', '.join(table.column_names)} FROM ({judged}) WHERE {wanted}", **given)
    counted = build.frame(
        """SELECT file, count(*) AS rows FROM (FROM supplied_profiles UNION ALL FROM blocked_profiles)
        GROUP BY 1 ORDER BY 1"""
    )
    content = pl.col("file").replace_strict(contents, default=None, return_dtype=pl.String)
    build.insert(PROFILE_FILES, counted.with_columns(content=content, held=content.is_null()))

    empty = not build.value("SELECT count(*) FROM supplied_profiles")
    if empty and contents:
        build.notes.append("The profile files hold no usable row.")
    build.notes += rejection_notes(build.db, REJECTED_PROFILE_ROWS.name, routine_too=empty)
    build.notes += held_notes(build.db, "profile")
    matched = build.frame("SELECT DISTINCT user_id FROM blocked_profiles")["user_id"]
    build.notes += unmatched_notes("blocked_users", [user in matched for user in blocked], "profiles/")


def supplied_in_window(build: Build) -> str:
    """SQL for the rows that the models cover. Rows without a date are in every window, and have no age."""
    window = build.settings.window
    last_row = build.value("SELECT max(log_date) FROM supplied_profiles")
    last_day = window.as_of or max(filter(None, [last_row, *build.fit_days]), default=date.max)
    span = min(timedelta(window.days - 1) if window.days else timedelta.max, last_day - date.min)
    return f"""SELECT user_id, attention, {age_sql(last_day)} AS age, coalesce(weight, 1) AS weight
        FROM supplied_profiles WHERE coalesce(age BETWEEN 0 AND {span.days}, true) AND coalesce(weight, 1) > 0"""


# Parsing one file


def parse_profiles(task: Parse) -> Source:
    """Parse one profile file. Returns its source, with the notes filled in."""
    task.write(_blocks(task), _SCHEMA)
    return task.source


def _blocks(task: Parse) -> Iterator[pl.DataFrame]:
    source = task.source

    def column(role: str) -> Iterator[tuple[pl.Series, pl.Series]]:
        return ((block["line"], block[role]) for block in read_rows(source, PROFILE))

    times = TimeReader(source, task.zone, lambda: column("date"))
    weights = NumberReader(source, "weight", lambda: column("weight"))
    for block in without_cut_time(task.read_ahead(read_rows(source, PROFILE)), source, "date"):
        rows = block.select(
            "line",
            "problem",
            user_id=identifier("user", *NO_USER),
            attention=_composed(block["attention"].str.strip_chars()).replace("", None),
            weight=weights.read(block["weight"]),
            log_date=times.read(block["date"])["time"].dt.date(),
            has_weight=present("weight").is_not_null(),
            has_date=present("date").is_not_null(),
        )
        users, forgotten = task.stored_ids(rows["user_id"])
        attention, weight = pl.col("attention"), pl.col("weight")
        faults = {
            "no user": pl.col("user_id").is_null(),
            "no attention": attention.is_null(),
            "attention too long": attention.str.len_chars() > MAX_ATTENTION_LENGTH,
            "unreadable text": attention.str.contains("\ufffd", literal=True),
            "unreadable weight": pl.col("has_weight") & weight.is_null(),
            "weight not above 0": weight <= 0,
            "unreadable date": pl.col("has_date") & pl.col("log_date").is_null(),
        }
        reason = pl.coalesce(
            pl.when(forgotten).then(pl.lit(FORGOTTEN)),
            "problem",
            *(pl.when(test).then(pl.lit(name)) for name, test in faults.items()),
        )
        yield rows.with_columns(reason=reason, user_id=users)


def _composed(texts: pl.Series) -> pl.Series:
    """The texts in Unicode's NFC, which is slow to apply and changes no ASCII text."""
    return texts.str.normalize("NFC") if (texts.str.len_bytes() > texts.str.len_chars()).any() else texts
