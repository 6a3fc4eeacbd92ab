"""The steps that bring log files into the warehouse: `source_files` and `raw_log`."""

from collections import Counter
from datetime import date
from pathlib import Path

import polars as pl

from attention_assets.files import literal_path
from attention_assets.folder import Calendar
from attention_assets.ingest.calendar import bulk_of, first_retained
from attention_assets.ingest.notes import OFF_CALENDAR, file_notes, rejection_notes
from attention_assets.ingest.sites import HostCount
from attention_assets.ingest.staging import Stage
from attention_assets.step import Build
from attention_assets.tables.ingest import RAW_LOG, REJECTED_ROWS, SOURCE_DAYS, SOURCE_FILES


def build_source_files(build: Build) -> None:
    stage = Stage(build, build.version[:8])
    files = stage.identify(build.folder.log_files())
    summaries = stage.summaries(files)
    distinct = {file.key: summary for file, summary in zip(files, summaries, strict=True)}
    rows: Counter[date] = Counter()
    for summary in distinct.values():
        rows.update(summary.rows)
    calendar = bulk_of(rows, build.settings.input.max_gap_days) or Calendar(date.max, date.max)
    retained = first_retained(calendar, build.settings.retention_days)
    expired = [max((day for day in summary.rows if day < retained), default=None) for summary in summaries]
    one_host = sum((summary.hosts for summary in distinct.values()), HostCount()).one_host

    wanted = list(zip(files, expired, strict=True))
    stage.provide(wanted)
    stage.keep_only(wanted)

    build.db.execute("DELETE FROM rejected_rows WHERE log_date IS NULL")
    listed, days = [], []
    for (file, through), summary in zip(wanted, summaries, strict=True):
        name = file.source.name
        kept = {day: count for day, count in sorted(summary.rows.items()) if day >= retained}
        dated = {day: count for day, count in kept.items() if calendar.first <= day <= calendar.last}
        dropped = sum(summary.rows.values()) - sum(kept.values())
        listed.append((name, sum(kept.values()) + summary.undated, dropped, summary.layout, file.key, through))
        days += [
            (day, name, count, f"{summary.digests[day]:016x}{one_host:d}", one_host) for day, count in dated.items()
        ]
        if summary.undated or dated != kept:
            _reject_undated(build, name, stage.rows_path(file.key, through), calendar)
    build.insert(SOURCE_FILES, pl.DataFrame(listed, SOURCE_FILES.column_names, orient="row", infer_schema_length=None))
    build.insert(SOURCE_DAYS, pl.DataFrame(days, SOURCE_DAYS.column_names, orient="row"))

    build.notes += file_notes({f.source.name: summary.notes for f, summary in zip(files, summaries, strict=True)})
    build.notes += rejection_notes(build.db, "(FROM rejected_rows WHERE log_date IS NULL)")
    if one_host:
        build.notes.append(
            "Nearly all clicks share one host, so each page is a site, unless cleaning.site says otherwise."
        )
    if files and not days:
        build.notes.append("The log files hold no search with a user and a time, so there is no calendar.")
    if not files and not build.folder.profile_files():
        build.notes.append("There is nothing to read yet; put search logs in logs/, or profiles in profiles/.")


def build_raw_log(build: Build) -> None:
    needed = build.db.execute(
        """SELECT file, staged, expired_through FROM source_files
        WHERE file IN (SELECT file FROM source_days WHERE log_date IN (FROM build_days)) ORDER BY file"""
    ).fetchall()
    if not needed:
        return
    stage = Stage(build, needed[0][1].partition("-")[0])
    lost = [(name, key, through) for name, key, through in needed if not stage.rows_path(key, through).exists()]
    files = stage.identify([build.folder.root / name for name, _, _ in lost])
    for file, (_, key, _) in zip(files, lost, strict=True):
        if file.key != key:
            raise file.source.changed()
    stage.provide([(file, through) for file, (_, _, through) in zip(files, lost, strict=True)])
    paths = {name: literal_path(stage.rows_path(key, through)) for name, key, through in needed}
    # Days lie together, so that reading one is cheap. Files of one day need no sorting, and so load side by side.
    one_day = build.frame(
        "SELECT file FROM source_days WHERE file IN $names GROUP BY 1 HAVING count(*) = 1 ORDER BY min(log_date), file",
        names=[*paths],
    )["file"]
    if len(one_day):
        _load(build, {name: paths.pop(name) for name in one_day})
    for name, path in paths.items():
        _load(build, {name: path}, "ORDER BY log_date, line")


def _load(build: Build, paths: dict[str, str], order: str = "") -> None:
    build.insert(
        RAW_LOG,
        f"""SELECT * EXCLUDE (reason), $names[file_index::BIGINT + 1] AS file
        FROM read_parquet($paths, hive_partitioning = false)
        WHERE log_date BETWEEN $first AND $last AND list_contains($days, log_date) {order}""",
        names=[*paths],
        paths=[*paths.values()],
        first=build.days[0],
        last=build.days[-1],
        days=build.days,
    )


def _reject_undated(build: Build, name: str, path: Path, calendar: Calendar) -> None:
    build.insert(
        REJECTED_ROWS,
        """SELECT $name AS file, line, coalesce(reason, $stray) AS reason
        FROM read_parquet($path, hive_partitioning = false)
        WHERE log_date IS NULL OR log_date NOT BETWEEN $first AND $last""",
        name=name,
        stray=OFF_CALENDAR,
        path=literal_path(path),
        first=calendar.first,
        last=calendar.last,
    )
