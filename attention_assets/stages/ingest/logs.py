"""The step that brings log files into `raw_log`, and keeps there what they once held."""

from collections import Counter, defaultdict
from dataclasses import replace
from datetime import date

from attention_assets.engine.step import Build
from attention_assets.folder import Calendar
from attention_assets.stages.ingest import store as file_days
from attention_assets.stages.ingest.calendar import calendar_of, first_retained
from attention_assets.stages.ingest.changes import find_changes
from attention_assets.stages.ingest.notes import OFF_CALENDAR, file_notes, rejection_notes, retell_rejections
from attention_assets.stages.ingest.settings import Input
from attention_assets.stages.ingest.sites import has_one_host
from attention_assets.stages.ingest.staging import ParsedFile, Stage
from attention_assets.stages.ingest.store import FileDay, Key, held_notes, load_forgotten
from attention_assets.stages.ingest.tables import REJECTED_ROWS, SOURCE_DAYS, SOURCE_FILES


def build_source_files(build: Build) -> None:
    if (forgotten := load_forgotten(build.folder)).entries and file_days.withdraw(build.db, forgotten.in_raw_log()):
        build.folder.needs_compaction.touch()
    before = file_days.load_file_days(build)
    stage = Stage(build)
    found = _days_found(build, stage, before)
    changes = find_changes(build, stage, [day for day in before if day.is_stored], found)

    file_days.drop(build.db, (day.key for day in changes.replaced))
    _forget_undated(build, stage)
    renamed: dict[Key, str] = {(was, None): name for name, was in stage.known_as.items()}
    if file_days.relabel(build.db, changes.names | renamed):
        retell_rejections(build.db)
    moved = [day for day in changes.held if day.zone != build.settings.timezone]
    held = file_days.move_to_zone(build, moved) + [day for day in changes.held if day.zone == build.settings.timezone]

    stored = {(name, day) for (_, day), name in changes.names.items()}
    judged, held, leaving = _judge(build, found, held)
    leaving += [day for day in judged if not day.is_stored and day.key in stored]
    if leaving:
        file_days.drop(build.db, (day.key for day in leaving))
        build.folder.needs_compaction.touch()
    added = [day for day in judged if day.is_stored and day.key not in stored]
    redated = [
        new for old, new in zip(found, judged, strict=True) if (old.state == "misdated") != (new.state == "misdated")
    ]
    stage.parse(sorted({day.file for day in [*added, *redated]}))
    _add(build, stage, added)
    _reject_undated(build, stage, judged)

    known = {(day.log_date, day.digest) for day in before if day.state == "held"}
    newly_held = [day for day in held if (day.log_date, day.digest) not in known]
    shared = {day.log_date for day in [*added, *newly_held]} & {day.log_date for day in judged if day.is_stored}
    if overlapping := [day for day in held if day.log_date in shared]:
        rest = file_days.drop_copies(build, overlapping, [day for day in judged if day.log_date in shared])
        held = rest + [day for day in held if day.log_date not in shared]
    # The same rows may come back under another name before the day is cleaned, and its fingerprint would not tell.
    altered = [day.log_date for day in [*added, *changes.replaced, *leaving]]
    build.db.execute(
        "UPDATE build_steps SET inputs = '' WHERE step = 'cleaned_log' AND log_date IN ?", [altered or [date.min]]
    )

    days = sorted(judged + held, key=lambda day: day.key)
    file_days.save_file_days(build, days)
    _list(build, stage.save({day.file for day in held}), days)


def _days_found(build: Build, stage: Stage, before: list[FileDay]) -> list[FileDay]:
    """Those of the files that are there now."""
    name_of = {was: name for name, was in stage.known_as.items()}
    known = [replace(day, file=name_of[day.file], origin=name_of[day.file]) for day in before if day.file in name_of]
    parsed = file_days.describe(build, stage.view([*stage.parsed])) if stage.parsed else []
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


def _add(build: Build, stage: Stage, days: list[FileDay]) -> None:
    """Days lie together, so that reading one is cheap. Files of one day need no sorting, and so load side by side."""
    by_file = defaultdict(list)
    for day in sorted(days, key=lambda day: day.log_date):
        by_file[day.file].append(day)
    if single := [name for name, its_days in by_file.items() if len(its_days) == 1]:
        file_days.add(build, stage.view(single), [by_file.pop(name)[0] for name in single])
    for name, its_days in by_file.items():
        file_days.add(build, stage.view([name]), its_days, "ORDER BY log_date, line")


def _forget_undated(build: Build, stage: Stage) -> None:
    """Those of a file whose name now stands for other bytes."""
    reused = sorted(stage.now.keys() - stage.known_as.values())
    build.db.execute("DELETE FROM rejected_rows WHERE log_date IS NULL AND list_contains(?::VARCHAR[], file)", [reused])


def _reject_undated(build: Build, stage: Stage, days: list[FileDay]) -> None:
    if not stage.parsed:
        return
    build.db.execute("DELETE FROM rejected_rows WHERE log_date IS NULL AND list_contains(?, file)", [[*stage.parsed]])
    misdated = file_days.among(build.db, (day.key for day in days if day.state == "misdated"))
    build.insert(
        REJECTED_ROWS,
        f"""SELECT file, line, coalesce(reason, $stray) AS reason FROM {stage.view([*stage.parsed])}
        WHERE log_date IS NULL OR {misdated}""",
        stray=OFF_CALENDAR,
    )


def _list(build: Build, files: dict[str, ParsedFile], days: list[FileDay]) -> None:
    """Fill `source_files` and `source_days`, and tell the user what they should know."""
    build.db.execute("DELETE FROM rejected_rows WHERE log_date IS NULL AND file NOT IN (SELECT file FROM parsed_files)")
    one_host = has_one_host([day.hosts for day in days if day.is_stored and day.hosts])
    build.insert(
        SOURCE_DAYS,
        """SELECT log_date, file, rows, printf('%016x%d', digest, $one_host::INT) AS digest, $one_host AS one_host,
            state = 'held' AS held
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
    build.notes += held_notes(build.db, "log")
    if one_host:
        build.notes.append(
            "Nearly all clicks share one host, so each page is a site, unless cleaning.site says otherwise."
        )
    if files and not any(day.is_stored for day in days):
        build.notes.append("The log files hold no search with a user and a time, so there is no calendar.")
    if not files and not days and not build.folder.profile_files():
        build.notes.append("There is no search log yet; put one in logs/, or profiles in profiles/.")
