"""The steps of this package."""

from pathlib import Path

import polars as pl

from attention_assets.folder import DataFolder
from attention_assets.step import Build, Step
from attention_assets.tables.ingest import (
    CLEANED_LOG,
    KNOWLEDGE_BASE,
    RAW_LOG,
    REJECTED_ROWS,
    SOURCE_DAYS,
    SOURCE_FILES,
    SUPPLIED_PROFILES,
)
from attention_assets.text import normalise_sql, site_sql


def _read_logs(build: Build) -> None:
    build.db.execute(f"CREATE TEMP TABLE log_rows ({RAW_LOG.definition})")
    for path in build.folder.log_files():
        build.db.execute(
            r"""INSERT INTO log_rows SELECT t::TIMESTAMP::DATE, $file, row_number() OVER () + 1, u, q, t::TIMESTAMP, c
            FROM read_csv($path, delim = '\t', quote = '', escape = '', header = true, auto_detect = false,
                null_padding = true, columns = {u: 'TEXT', q: 'TEXT', t: 'TEXT', r: 'TEXT', c: 'TEXT'})""",
            {"file": build.folder.name_of(path), "path": str(path)},
        )


def _source_files(build: Build) -> None:
    _read_logs(build)
    build.insert(SOURCE_FILES, "SELECT file, count(*) AS rows FROM log_rows GROUP BY 1")
    build.insert(
        SOURCE_DAYS,
        "SELECT log_date, file, count(*) AS rows, sum(hash(log_rows))::TEXT AS digest FROM log_rows GROUP BY 1, 2",
    )


def _raw_log(build: Build) -> None:
    _read_logs(build)
    build.insert(RAW_LOG, "FROM log_rows WHERE log_date IN (FROM build_days) ORDER BY log_date, file, line")


def _cleaned_log(build: Build) -> None:
    build.db.execute(
        f"""CREATE TEMP TABLE judged AS
        WITH plain AS (
            SELECT * REPLACE ({normalise_sql("query")} AS query), {site_sql("click")} AS site
            FROM raw_log WHERE log_date IN (FROM build_days)),
        gaps AS (
            SELECT *, coalesce(searched_at - lag(searched_at) OVER w > INTERVAL 30 MINUTE, true) AS starts
            FROM plain WINDOW w AS (PARTITION BY log_date, user_id ORDER BY searched_at, file, line)),
        sessions AS (
            SELECT *, ((log_date - DATE '1970-01-01') * 10000000000
                + sum(starts::INT) OVER (PARTITION BY log_date ORDER BY user_id, searched_at))::BIGINT AS session_id
            FROM gaps),
        searches AS (
            SELECT * REPLACE (min(searched_at) OVER (PARTITION BY session_id, query) AS searched_at) FROM sessions)
        SELECT *, (log_date - DATE '1970-01-01') * 10000000000
                + dense_rank() OVER (PARTITION BY log_date ORDER BY session_id, searched_at, query) AS search_id,
            CASE WHEN coalesce(query, '') IN ('', '-') THEN 'empty query'
                WHEN row_number() OVER (PARTITION BY session_id, query, site ORDER BY file, line) > 1
                    OR site IS NULL AND count(site) OVER (PARTITION BY session_id, query) > 0 THEN 'duplicate'
            END AS reason
        FROM searches"""
    )
    build.insert(CLEANED_LOG, f"SELECT {', '.join(CLEANED_LOG.column_names)} FROM judged WHERE reason IS NULL")
    build.insert(REJECTED_ROWS, "SELECT log_date, file, line, reason FROM judged WHERE reason IS NOT NULL")


def _supplied_profiles(build: Build) -> None:
    for path in build.folder.profile_files():
        rows = build.frame("FROM read_csv($path, all_varchar = true, header = true)", path=str(path))
        rows = rows.rename({"user": "user_id", "date": "log_date"}, strict=False).with_row_index("line", 2)
        build.insert(SUPPLIED_PROFILES, rows.insert_column(0, pl.lit(build.folder.name_of(path)).alias("file")))


def _knowledge_base(build: Build) -> None:
    for path in _knowledge_base_files(build.folder):
        build.insert(KNOWLEDGE_BASE, "FROM read_csv($path, all_varchar = true, header = true)", path=str(path))


def _knowledge_base_files(folder: DataFolder) -> list[Path]:
    return [folder.knowledge_base] if folder.knowledge_base.exists() else []


STEPS = [
    Step([SOURCE_FILES], _source_files, "ingest", "source", companions=[SOURCE_DAYS], files=DataFolder.log_files),
    Step([RAW_LOG], _raw_log, "ingest", "daily", needs=[SOURCE_FILES]),
    Step([CLEANED_LOG], _cleaned_log, "ingest", "daily", needs=[RAW_LOG], companions=[REJECTED_ROWS]),
    Step([SUPPLIED_PROFILES], _supplied_profiles, "ingest", files=DataFolder.profile_files),
    Step([KNOWLEDGE_BASE], _knowledge_base, "ingest", files=_knowledge_base_files),
]
