"""The `supplied_profiles` step."""

from datetime import date, timedelta

from attention_assets.files import literal_path
from attention_assets.forgotten import load_forgotten
from attention_assets.ingest.calendar import bulk_of, first_retained
from attention_assets.ingest.log_file import Parse
from attention_assets.ingest.notes import file_notes, rejection_notes, unmatched_notes
from attention_assets.ingest.personal_numbers import PERSONAL_NUMBER, with_personal_numbers
from attention_assets.ingest.profile_file import parse_profiles
from attention_assets.ingest.source import Source
from attention_assets.step import Build
from attention_assets.tables.ingest import REJECTED_PROFILE_ROWS, SUPPLIED_PROFILES

_ROWS = "read_parquet($path, hive_partitioning = false)"


def build_supplied_profiles(build: Build) -> None:
    paths = _parse(build)
    if not paths:
        return
    retained = _first_retained(build, list(paths.values()))
    blocked = [user.strip() for user in build.overrides.blocked_users]
    contents: set[int] = set()
    matched: set[str] = set()
    for name, path in paths.items():
        [(content, users)] = build.db.execute(
            f"""SELECT sum(hash(user_id, attention, weight, log_date)) FILTER (reason IS NULL),
            list(DISTINCT user_id) FILTER (list_contains($blocked::VARCHAR[], user_id)) FROM {_ROWS}""",
            {"path": path, "blocked": blocked},
        ).fetchall()
        judged = f"""(SELECT * REPLACE (coalesce(reason, CASE WHEN list_contains($blocked::VARCHAR[], user_id)
            THEN 'blocked user' WHEN $copy THEN 'copy of another file'
            WHEN attention IN (SELECT unnest($personal::VARCHAR[])) THEN '{PERSONAL_NUMBER}' END) AS reason),
            $name AS file
            FROM {_ROWS} WHERE log_date IS NULL OR log_date >= $retained)"""
        given = {"path": path, "name": name, "blocked": blocked, "copy": content in contents, "retained": retained}
        items = build.frame(f"SELECT DISTINCT attention FROM {_ROWS}", path=path)["attention"]
        given["personal"] = with_personal_numbers(items, build.settings.cleaning.own_numbers, are_items=True).to_list()
        build.insert(SUPPLIED_PROFILES, f"SELECT * EXCLUDE (reason) FROM {judged} WHERE reason IS NULL", **given)
        build.insert(
            REJECTED_PROFILE_ROWS, f"SELECT file, line, reason FROM {judged} WHERE reason IS NOT NULL", **given
        )
        contents.add(content)
        matched.update(users or [])

    empty = not build.value("SELECT count(*) FROM supplied_profiles")
    if empty:
        build.notes.append("The profile files hold no usable row.")
    build.notes += rejection_notes(build.db, REJECTED_PROFILE_ROWS.name, routine_too=empty)
    build.notes += unmatched_notes("blocked_users", [user in matched for user in blocked], "profiles/")


def supplied_in_window(build: Build) -> str:
    """SQL for the rows that the models cover. Rows without a date are in every window, and have no age."""
    window = build.settings.window
    last_row = build.value("SELECT max(log_date) FROM supplied_profiles")
    last_day = window.as_of or max(filter(None, [last_row, *build.days]), default=date.max)
    span = min(timedelta(window.days - 1) if window.days else timedelta.max, last_day - date.min)
    return f"""SELECT user_id, attention, (DATE '{last_day}' - log_date)::INTEGER AS age, coalesce(weight, 1) AS weight
        FROM supplied_profiles WHERE coalesce(age BETWEEN 0 AND {span.days}, true) AND coalesce(weight, 1) > 0"""


def _parse(build: Build) -> dict[str, str]:
    """Where each file's parsed rows lie, by its name."""
    folder, forgotten = build.folder, load_forgotten(build.folder)
    sources = [Source(path, folder.name_of(path), build.settings.input) for path in folder.profile_files()]
    stamps = [source.stamp() for source in sources]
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
    return {task.source.name: literal_path(task.target) for task in tasks}


def _first_retained(build: Build, paths: list[str]) -> date:
    if not build.settings.retention_days:
        return date.min
    days = f"SELECT log_date, count(*) FROM {_ROWS} WHERE log_date IS NOT NULL GROUP BY 1"
    rows = dict(build.db.execute(days, {"path": paths}).fetchall())
    return first_retained(bulk_of(rows, build.settings.input.max_gap_days), build.settings.retention_days)
