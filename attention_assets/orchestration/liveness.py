"""Telling live runs from dead ones.

A killed process cannot tell Dagster, so its run would stay in progress for ever. While a process works on a run it
holds a lock file named after the run, and removes it afterwards. A file that nobody holds was left by a dead process.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import dagster as dg
from filelock import FileLock, Timeout

from attention_assets.folder import DataFolder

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
