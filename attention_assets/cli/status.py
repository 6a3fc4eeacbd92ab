"""Saying what is stale and why, without building anything."""

from datetime import UTC

import duckdb
from filelock import Timeout

from attention_assets.engine.runner import Pipeline
from attention_assets.folder import DataFolder
from attention_assets.stages.ingest.held import held_notes

SHOWN_FILES = 5


def describe_status(pipeline: Pipeline) -> list[str]:
    try:
        with pipeline.warehouse.lock.acquire(timeout=2), pipeline.connect() as db:
            plan = pipeline.read_plan(db)
            published = pipeline.is_published(plan)
            files, held = _changed_logs(db, pipeline.folder), held_notes(db)
    except Timeout:
        return ["A run is at work in this folder; ask again when it has ended."]
    calendar = f"The log runs from {plan.days[0]} to {plan.days[-1]}." if plan.days else "No log has been read."
    if not (stale := plan.stale()):
        return [
            calendar,
            *held,
            "Everything is up to date." if published else "Every table is built, but not yet published.",
        ]
    if stale.get("source_files") == "its inputs changed" and files:
        more = f" and {len(files) - SHOWN_FILES} more" if len(files) > SHOWN_FILES else ""
        stale["source_files"] = ", ".join(files[:SHOWN_FILES]) + more
    width = max(map(len, stale))
    return [calendar, *held, "Stale:", *(f"  {name:{width}}  {why}" for name, why in stale.items())]


def _changed_logs(db: duckdb.DuckDBPyConnection, folder: DataFolder) -> list[str]:
    read = db.execute(
        "SELECT file, built_at FROM source_files, build_steps WHERE step = 'source_files' AND NOT held"
    ).fetchall()
    read_at = {file: moment.replace(tzinfo=UTC).timestamp() for file, moment in read}
    written_at = {folder.name_of(path): path.stat().st_ctime for path in folder.log_files()}
    return [
        *(f"{file} is new" for file in written_at if file not in read_at),
        *(f"{file} was edited" for file in written_at if written_at[file] > read_at.get(file, written_at[file])),
        *(f"{file} is gone" for file in sorted(read_at) if file not in written_at),
    ]
