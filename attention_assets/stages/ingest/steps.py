"""The steps that read the input files and clean the log."""

from pathlib import Path

import duckdb

from attention_assets.engine.step import Check, Step
from attention_assets.folder import DataFolder
from attention_assets.sources.copies import tending_copies
from attention_assets.sources.ledger import listings
from attention_assets.stages.ingest.cleaning import build_cleaned_log
from attention_assets.stages.ingest.knowledge_base import build_knowledge_base, knowledge_base_files
from attention_assets.stages.ingest.logs import build_source_files
from attention_assets.stages.ingest.settings import Cleaning, Input
from attention_assets.stages.ingest.supplied_profiles import build_supplied_profiles
from attention_assets.stages.ingest.tables import (
    BLOCKED_PROFILES,
    CLEANED_LOG,
    FILE_DAYS,
    KNOWLEDGE_BASE,
    PARSED_FILES,
    PROFILE_FILES,
    RAW_LOG,
    REJECTED_PROFILE_ROWS,
    REJECTED_ROWS,
    SOURCE_DAYS,
    SOURCE_FILES,
    SUPPLIED_PROFILES,
)


def _forgotten(folder: DataFolder) -> list[Path]:
    return [folder.forgotten] if folder.forgotten.exists() else []


def rows_add_up(db: duckdb.DuckDBPyConnection) -> list[str]:
    """On every day that is built, rows read = rows kept + rows set aside."""
    days = db.execute(
        """WITH read AS (SELECT log_date, sum(rows) AS read FROM source_days GROUP BY 1),
        fates AS (SELECT log_date FROM cleaned_log UNION ALL SELECT log_date FROM rejected_rows),
        doubtful AS (
            SELECT log_date, coalesce(read, 0) AS read_rows FROM read
            FULL JOIN (SELECT log_date, count(*) AS placed FROM fates GROUP BY 1) USING (log_date)
            WHERE read_rows <> coalesce(placed, 0) AND log_date NOTNULL AND log_date NOT IN (FROM stale_days)
        ), placed AS (
            -- A list of clicks, or a report's row, is several rows of cleaned_log. Only such days need this count.
            SELECT log_date, count(*) AS placed FROM (
                SELECT DISTINCT log_date, file, line FROM cleaned_log SEMI JOIN doubtful USING (log_date)
                UNION ALL SELECT log_date, file, line FROM rejected_rows
            ) GROUP BY 1
        )
        SELECT log_date, read_rows, coalesce(placed, 0) AS placed_rows FROM doubtful LEFT JOIN placed USING (log_date)
        WHERE read_rows <> placed_rows ORDER BY 1"""
    ).fetchall()
    return [f"{day}: {read} read, {placed} kept or set aside." for day, read, placed in days]


STEPS = [
    Step(
        [SOURCE_FILES, RAW_LOG],
        build_source_files,
        "ingest",
        kind="source",
        companions=[SOURCE_DAYS, PARSED_FILES, FILE_DAYS],
        settings=[Input, "timezone", "retention_days"],
        files=lambda folder: [*folder.log_files(), *listings(folder), *_forgotten(folder)],
        around=tending_copies,
    ),
    Step(
        [CLEANED_LOG],
        build_cleaned_log,
        "ingest",
        kind="daily",
        needs=[RAW_LOG, SOURCE_DAYS],
        companions=[REJECTED_ROWS],
        settings=[Cleaning],
        overrides=["blocked_users", "blocked_sites"],
        checks=[Check(rows_add_up)],
    ),
    Step(
        [SUPPLIED_PROFILES],
        build_supplied_profiles,
        "ingest",
        companions=[REJECTED_PROFILE_ROWS, BLOCKED_PROFILES, PROFILE_FILES],
        settings=[Input, "timezone", "retention_days", Cleaning],
        overrides=["blocked_users"],
        files=lambda folder: [*folder.profile_files(), *_forgotten(folder)],
    ),
    Step([KNOWLEDGE_BASE], build_knowledge_base, "ingest", settings=[Input], files=knowledge_base_files),
]
