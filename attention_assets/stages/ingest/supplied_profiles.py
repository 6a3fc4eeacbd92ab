"""The `supplied_profiles` step. As with logs, rows stay when their file goes or stops mentioning their day."""

from datetime import date, timedelta
from pathlib import Path

import polars as pl

from attention_assets.engine.database import age_sql
from attention_assets.engine.step import Build
from attention_assets.stages.ingest.calendar import calendar_of, first_retained
from attention_assets.stages.ingest.changes import earlier_copy
from attention_assets.stages.ingest.log_file import Parse
from attention_assets.stages.ingest.notes import (
    OFF_CALENDAR,
    PERSONAL_NUMBER,
    file_notes,
    rejection_notes,
    unmatched_notes,
)
from attention_assets.stages.ingest.personal_numbers import with_personal_numbers
from attention_assets.stages.ingest.profile_file import parse_profiles
from attention_assets.stages.ingest.settings import Cleaning, Input
from attention_assets.stages.ingest.source import Source
from attention_assets.stages.ingest.staging import parsed_view
from attention_assets.stages.ingest.store import held_notes, load_forgotten
from attention_assets.stages.ingest.tables import (
    BLOCKED_PROFILES,
    PROFILE_FILES,
    REJECTED_PROFILE_ROWS,
    SUPPLIED_PROFILES,
)

# An interest may well be years older than the rest, but one from far ahead would age all the others.
_JUDGED = f"""
    SELECT * REPLACE (CASE WHEN reason IS NOT NULL THEN reason
        WHEN list_contains($blocked::VARCHAR[], user_id) THEN 'blocked user'
        WHEN attention IN (SELECT unnest($personal::VARCHAR[])) THEN '{PERSONAL_NUMBER}' END AS reason)
    FROM (SELECT * REPLACE (coalesce(reason, if(log_date > $last, '{OFF_CALENDAR}', NULL)) AS reason) FROM found
        UNION ALL BY NAME FROM held)
    WHERE log_date IS NULL OR log_date >= $retained"""


def build_supplied_profiles(build: Build) -> None:
    paths, contents = _parse(build)
    if not paths and not build.value("SELECT count(*) FROM profile_files"):
        return
    _gather(build, paths)
    _find_held(build, contents)
    _store(build, contents)


def _gather(build: Build, paths: dict[str, Path]) -> None:
    """Make the temporary view `found`: the rows of the files that are there, with the reason to set each aside."""
    if not paths:
        build.db.execute(f"CREATE TEMP TABLE found ({SUPPLIED_PROFILES.definition}, reason VARCHAR)")
        return
    rows = parsed_view(build.db, paths)
    digests = f"""SELECT file, sum(hash(user_id, attention, weight, log_date)) AS digest
        FROM {rows} WHERE reason IS NULL GROUP BY 1"""
    build.db.execute(
        f"""CREATE TEMP TABLE copies AS
        SELECT file FROM ({digests}) QUALIFY row_number() OVER (PARTITION BY digest ORDER BY file) > 1;
        CREATE TEMP VIEW found AS
        SELECT * REPLACE (coalesce(reason, if(file IN (FROM copies), 'copy of another file', NULL)) AS reason)
        FROM {rows}"""
    )


def _find_held(build: Build, contents: dict[str, str]) -> None:
    """Fill the temporary table `held` with the stored rows that no file has, or has replaced."""
    before = dict(build.db.execute("SELECT file, content FROM profile_files").fetchall())
    changed = [name for name, content in before.items() if content not in contents.values()]
    copies = [earlier_copy(name, before) if name in contents else name for name in changed]
    build.db.execute(
        f"""CREATE TEMP TABLE held AS
        SELECT * REPLACE (list_extract($copies::VARCHAR[], list_position($changed::VARCHAR[], file)) AS file)
        FROM (FROM supplied_profiles UNION ALL FROM blocked_profiles) AS old
        WHERE list_contains($changed::VARCHAR[], file) AND NOT EXISTS (
            FROM (SELECT DISTINCT file, log_date FROM found WHERE user_id IS NOT NULL) AS new
            WHERE new.file = old.file AND new.log_date IS NOT DISTINCT FROM old.log_date
        ) AND NOT EXISTS (
            FROM found AS new WHERE new.user_id = old.user_id AND new.attention = old.attention
                AND new.log_date IS NOT DISTINCT FROM old.log_date
        ) AND NOT {load_forgotten(build.folder).sql("user_id")}""",
        {"changed": changed, "copies": copies},
    )


def _store(build: Build, contents: dict[str, str]) -> None:
    dated = """SELECT log_date, count(*) FROM (SELECT log_date FROM found WHERE reason IS NULL
        UNION ALL SELECT log_date FROM held) WHERE log_date IS NOT NULL GROUP BY 1"""
    rows = dict(build.db.execute(dated).fetchall())
    calendar = calendar_of(rows, build.settings[Input].max_gap_days)
    retained = first_retained(rows, build.settings.retention_days)
    if build.value("SELECT count(*) FROM supplied_profiles WHERE log_date < $retained", retained=retained):
        build.folder.needs_compaction.touch()
    for table in (SUPPLIED_PROFILES, BLOCKED_PROFILES, PROFILE_FILES):
        build.db.execute(f"DELETE FROM {table.name}")
    blocked = [user.strip() for user in build.overrides.blocked_users]
    items = build.frame("SELECT attention FROM found UNION SELECT attention FROM held")["attention"]
    personal = with_personal_numbers(items, build.settings[Cleaning].own_numbers, are_items=True).to_list()
    given = {"blocked": blocked, "personal": personal, "retained": retained, "last": calendar and calendar.last}
    for table, wanted in (
        (SUPPLIED_PROFILES, "reason IS NULL"),
        (BLOCKED_PROFILES, f"reason IN ('blocked user', '{PERSONAL_NUMBER}')"),
        (REJECTED_PROFILE_ROWS, "reason IS NOT NULL"),
    ):
        build.insert(table, f"SELECT {', '.join(table.column_names)} FROM ({_JUDGED}) WHERE {wanted}", **given)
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
    last_day = window.as_of or max(filter(None, [last_row, *build.days]), default=date.max)
    span = min(timedelta(window.days - 1) if window.days else timedelta.max, last_day - date.min)
    return f"""SELECT user_id, attention, {age_sql(last_day)} AS age, coalesce(weight, 1) AS weight
        FROM supplied_profiles WHERE coalesce(age BETWEEN 0 AND {span.days}, true) AND coalesce(weight, 1) > 0"""


def _parse(build: Build) -> tuple[dict[str, Path], dict[str, str]]:
    """Where each file's parsed rows lie, and the digest of its bytes, by its name."""
    folder, forgotten = build.folder, load_forgotten(build.folder)
    sources = [Source(path, folder.name_of(path), build.settings[Input]) for path in folder.profile_files()]
    stamps = [source.stamp() for source in sources]
    contents = folder.digests([source.path for source in sources])
    tasks = [
        Parse(
            source,
            build.settings.timezone,
            forgotten,
            build.scratch / f"profiles-{number}.parquet",
            len(sources) < build.threads,
        )
        for number, source in enumerate(sources)
    ]
    notes = list(build.map(parse_profiles, tasks)) if tasks else []
    for source, stamp in zip(sources, stamps, strict=True):
        source.require_stamp(stamp)
    build.notes += file_notes({source.name: said for source, said in zip(sources, notes, strict=True)})
    return {task.source.name: task.target for task in tasks}, contents
