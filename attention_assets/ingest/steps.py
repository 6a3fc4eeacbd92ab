"""The steps of this package."""

from pathlib import Path

from attention_assets.folder import DataFolder
from attention_assets.ingest.cleaned_log import build_cleaned_log
from attention_assets.ingest.knowledge_base import build_knowledge_base, knowledge_base_files
from attention_assets.ingest.logs import build_source_files
from attention_assets.ingest.supplied_profiles import build_supplied_profiles
from attention_assets.step import Step
from attention_assets.tables.ingest import (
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


STEPS = [
    Step(
        [SOURCE_FILES, RAW_LOG],
        build_source_files,
        "ingest",
        kind="source",
        companions=[SOURCE_DAYS, PARSED_FILES, FILE_DAYS],
        settings=["input", "timezone", "retention_days"],
        files=lambda folder: [*folder.log_files(), *_forgotten(folder)],
    ),
    Step(
        [CLEANED_LOG],
        build_cleaned_log,
        "ingest",
        kind="daily",
        needs=[RAW_LOG],
        companions=[REJECTED_ROWS],
        settings=["cleaning"],
        overrides=["blocked_users", "blocked_sites"],
    ),
    Step(
        [SUPPLIED_PROFILES],
        build_supplied_profiles,
        "ingest",
        companions=[REJECTED_PROFILE_ROWS, BLOCKED_PROFILES, PROFILE_FILES],
        settings=["input", "timezone", "retention_days", "cleaning"],
        overrides=["blocked_users"],
        files=lambda folder: [*folder.profile_files(), *_forgotten(folder)],
    ),
    Step([KNOWLEDGE_BASE], build_knowledge_base, "ingest", settings=["input"], files=knowledge_base_files),
]
