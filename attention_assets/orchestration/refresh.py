"""Whether a run is due. This looks at the files' dates and at Dagster's history, and reads no log and no table."""

import time
from contextlib import suppress
from pathlib import Path

import dagster as dg

from attention_assets.errors import UserError
from attention_assets.folder import DataFolder, file_stamp
from attention_assets.pipeline.code import code_digest, digest
from attention_assets.pipeline.steps import STEP_OF, STEPS

JOB = "refresh"
PUBLISHED, REPORT = "published_warehouse", "report"

STATE_TAG = ".attention/state"
"""On every run: `state_of` its folder at the start."""
ATTEMPT_TAG = "attention/attempt"
BAD_INPUT_TAG = "attention/stopped_by"
"""On a run that would fail again until somebody mends a file."""
SUMMARY_TAG = ".attention/summary"


def watched_files(folder: DataFolder) -> list[Path]:
    read = {path for step in STEPS for path in step.files(folder)}
    return [path for path in {*read, folder.settings, folder.overrides} if path.exists()]


def state_of(folder: DataFolder) -> str:
    """Changes with any file that a run reads, and with the code. What cannot be listed is a state too."""
    try:
        files = {folder.name_of(path): file_stamp(path) for path in watched_files(folder)}
    except (UserError, OSError) as error:
        files = {"": str(error)}
    return digest([files, [code_digest(step) for step in STEPS]])


def was_written_within(folder: DataFolder, seconds: float) -> bool:
    with suppress(UserError, OSError):
        return any(abs(time.time() - path.stat().st_mtime) < seconds for path in watched_files(folder))
    return False


def last_runs(instance: dg.DagsterInstance) -> tuple[list[dg.RunRecord], bool]:
    """The latest run of each asset, newest first, and whether every asset has one."""
    keys = [dg.AssetKey(name) for name in (*STEP_OF, PUBLISHED, REPORT)]
    ids = [run_id for record in instance.get_asset_records(keys) if (run_id := record.asset_entry.last_run_id)]
    records = instance.get_run_records(dg.RunsFilter(run_ids=[*set(ids)])) if ids else []
    return list(records), len(ids) == len(keys) and len(records) == len(set(ids))


def shows_all_green(instance: dg.DagsterInstance) -> bool:
    """Each asset's step reports every day that it holds, so its latest run speaks for all of them."""
    records, is_complete = last_runs(instance)
    return is_complete and all(record.dagster_run.is_success for record in records)
