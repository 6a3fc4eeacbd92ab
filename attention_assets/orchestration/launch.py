"""`attention run`: one Dagster run in this process, recorded in the folder's own history."""

import logging
from collections.abc import Callable
from datetime import date
from uuid import uuid4

import dagster as dg
from filelock import FileLock

from attention_assets.errors import UserError
from attention_assets.folder import DataFolder
from attention_assets.orchestration.assembly import definitions_for
from attention_assets.orchestration.home import prepare_home
from attention_assets.orchestration.liveness import close_dead_runs, working_on
from attention_assets.orchestration.partitions import range_tags
from attention_assets.orchestration.refresh import JOB, days_to_refresh
from attention_assets.pipeline.runner import Pipeline, shortages_explained

FROM_COMMAND = {"attention/launched_by": "attention run"}


def materialize(
    folder: DataFolder, fresh: bool = False, as_of: date | None = None, progress: Callable[[str], None] = lambda _: None
) -> bool:
    """Bring the folder up to date. Returns whether there was anything to do."""
    pipeline = Pipeline(folder, as_of, progress)
    command_lock = FileLock(folder.state / "command.lock")
    if not _is_free(command_lock):
        progress("waiting for another run to end")
    with (
        command_lock,
        shortages_explained(folder),
        dg.DagsterInstance.from_config(str(prepare_home(folder))) as instance,
    ):
        close_dead_runs(folder, instance)
        if fresh:
            pipeline.warehouse.reset()
        if (days := days_to_refresh(pipeline, instance)) is None:
            return False
        progress("starting the Dagster run")
        job = definitions_for(folder, as_of, {"progress": _progress_logger(progress)}).resolve_job_def(JOB)
        try:
            with working_on(folder, run_id := str(uuid4())):
                tags = range_tags(days) | FROM_COMMAND
                job.execute_in_process({"loggers": {"progress": {}}}, instance, tags=tags, run_id=run_id)
        except dg.Failure as failure:
            raise UserError(failure.description) from None
        except dg.DagsterExecutionInterruptedError:
            raise UserError("The run was stopped; the next one goes on from here.") from None
        if stale := pipeline.publish():
            name, why = next(iter(stale.items()))
            raise UserError(f"The input changed during the run ({name}: {why}), so nothing was published; run again.")
    return True


def _is_free(lock: FileLock) -> bool:
    try:
        with lock.acquire(blocking=False):
            return True
    except TimeoutError:
        return False


def _progress_logger(progress: Callable[[str], None]) -> dg.LoggerDefinition:
    """Passes on what the steps say, and none of Dagster's own events."""

    class Forward(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.levelno == logging.INFO:
                progress(vars(record)["dagster_meta"]["orig_message"])

    logger = logging.Logger("progress")
    logger.addHandler(Forward())
    return dg.LoggerDefinition(lambda _: logger)
