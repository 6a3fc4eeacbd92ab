"""What is known of a folder's runs: which files each saw, how the last ones ended, and which are alive.

This looks at the files' dates and at Dagster's history, and reads no log and no table. A killed process cannot tell
Dagster, so a process holds a lock file while it works on a run. A file that nobody holds was left by a dead process.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import dagster as dg
from filelock import FileLock, Timeout

from attention_assets.engine.code import code_digest, digest
from attention_assets.engine.registry import STEP_OF, STEPS
from attention_assets.errors import UserError
from attention_assets.folder import DataFolder, file_stamp

JOB = "refresh"
PUBLISHED, REPORT = "published_warehouse", "report"

STATE_TAG = ".attention/state"
"""On every run: `state_of` its folder at the start."""
ATTEMPT_TAG = "attention/attempt"
BAD_INPUT_TAG = "attention/stopped_by"
"""On a run that would fail again until somebody mends a file."""
SUMMARY_TAG = ".attention/summary"


def watched_files(folder: DataFolder) -> list[Path]:
    """Not what was fetched: a run writes that itself, and would set off the next one."""
    read = {path for step in STEPS for path in step.files(folder) if not path.is_relative_to(folder.sources)}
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


_LAUNCHED = [dg.DagsterRunStatus[name] for name in ("NOT_STARTED", "STARTING", "STARTED", "CANCELING")]


@contextmanager
def working_on(folder: DataFolder, run_id: str) -> Iterator[None]:
    """The run counts as alive during this block, and as dead if the process ends within it."""
    with _lock_files(folder) as directory:
        path = directory / f"{run_id}.{uuid4().hex}"
        lock = FileLock(path, thread_local=False)
        lock.acquire()
    try:
        yield
    finally:
        with _lock_files(folder):
            lock.release()
            path.unlink(missing_ok=True)


def close_dead_runs(folder: DataFolder, instance: dg.DagsterInstance) -> set[str]:
    """Fail each run whose process died at work, and return the ids of the live ones. Safe on any instance."""
    with _lock_files(folder) as directory:
        for path in list(directory.iterdir()):
            with suppress(Timeout):
                with FileLock(path, blocking=False):
                    if run := instance.get_run_by_id(path.stem):
                        _close(instance, run)
                path.unlink(missing_ok=True)
        return {path.stem for path in directory.iterdir()}


def close_abandoned_runs(folder: DataFolder, instance: dg.DagsterInstance) -> None:
    """Also fail runs that died before they took a lock. Only for the folder's own history, while no daemon runs."""
    close_dead_runs(folder, instance)
    with _lock_files(folder) as directory:
        alive = {path.stem for path in directory.iterdir()}
        for run in instance.get_runs(dg.RunsFilter(statuses=_LAUNCHED)):
            if run.run_id not in alive:
                _close(instance, run)


def _close(instance: dg.DagsterInstance, run: dg.DagsterRun) -> None:
    if run.status == dg.DagsterRunStatus.CANCELING:
        instance.report_run_canceled(run)
    elif not run.is_finished:
        instance.report_run_failed(run, "The run's process was killed.")


@contextmanager
def _lock_files(folder: DataFolder) -> Iterator[Path]:
    """One process at a time, so that none meets a file that is being taken or given up."""
    directory = folder.state / "live-runs"
    folder.state.mkdir(mode=0o700, exist_ok=True)
    directory.mkdir(exist_ok=True)
    with FileLock(directory.with_suffix(".lock")):
        yield directory
