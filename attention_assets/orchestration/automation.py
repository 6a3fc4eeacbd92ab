"""Running unattended: a daily schedule, a sensor for new files, and one that keeps the UI's calendar current."""

import os
import time
from contextlib import suppress
from urllib.parse import urlsplit

import dagster as dg
from filelock import Timeout

from attention_assets.errors import UserError
from attention_assets.folder import Calendar, DataFolder, file_stamp
from attention_assets.orchestration.liveness import close_dead_runs
from attention_assets.orchestration.partitions import range_tags
from attention_assets.orchestration.refresh import JOB, days_to_refresh
from attention_assets.pipeline.code import digest
from attention_assets.pipeline.runner import Pipeline
from attention_assets.pipeline.steps import STEPS
from attention_assets.settings import load_settings

UI_VARIABLE = "ATTENTION_UI_URL"
TICK_SECONDS = 10
SETTLE_SECONDS = 5
"""A file written more recently than this may still be arriving."""


def daily_schedule(folder: DataFolder) -> dg.ScheduleDefinition:
    zone = "UTC"
    with suppress(UserError):  # The run will report it; the code location must still load.
        zone = load_settings(folder).timezone

    @dg.schedule(
        job_name=JOB,
        cron_schedule="0 3 * * *",
        execution_timezone=zone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    def daily_refresh(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Backfills missing and changed days as one run."""
        return _request(folder, context.instance) or dg.SkipReason("A run is already at work.")

    return daily_refresh


def files_sensor(folder: DataFolder) -> dg.SensorDefinition:
    @dg.sensor(job_name=JOB, minimum_interval_seconds=TICK_SECONDS, default_status=dg.DefaultSensorStatus.RUNNING)
    def changed_files(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Launches one run when logs, profiles, the knowledge base, settings or corrections change."""
        close_dead_runs(folder, context.instance)
        read = {path for step in STEPS for path in step.files(folder)}
        files = [path for path in {*read, folder.settings, folder.overrides} if path.exists()]
        state = digest({folder.name_of(path): file_stamp(path) for path in files})
        if state == context.cursor:
            return dg.SkipReason("No file has changed.")
        if context.cursor is None and not folder.published.exists():
            context.update_cursor(state)
            return dg.SkipReason("The first build waits for Materialize, or for a file to change.")
        if any(abs(time.time() - path.stat().st_mtime) < SETTLE_SECONDS for path in files):
            return dg.SkipReason("A file is still being written.")
        if (request := _request(folder, context.instance)) is None:
            return dg.SkipReason("A run is already at work.")
        context.update_cursor(state)
        return request

    return changed_files


def calendar_sensor(folder: DataFolder, loaded: Calendar | None) -> dg.SensorDefinition:
    @dg.sensor(minimum_interval_seconds=TICK_SECONDS, default_status=dg.DefaultSensorStatus.RUNNING)
    def follow_calendar(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        """Reloads this code location when the log's first or last day changes, so that the UI offers those days."""
        if folder.calendar() == loaded:
            return dg.SkipReason("The calendar is current.")
        if not (address := os.environ.get(UI_VARIABLE)) or context.code_location_origin is None:
            return dg.SkipReason(f"The calendar has changed. Reload definitions, or set {UI_VARIABLE} to have it done.")
        from dagster_graphql import DagsterGraphQLClient

        url = urlsplit(address)
        client = DagsterGraphQLClient(url.netloc + url.path.rstrip("/"), use_https=url.scheme == "https")
        client.reload_repository_location(context.code_location_origin.location_name)
        return dg.SkipReason("Reloaded the calendar.")

    return follow_calendar


def _request(folder: DataFolder, instance: dg.DagsterInstance) -> dg.RunRequest | dg.SkipReason | None:
    """None while another writer has the warehouse: a tick may not wait long."""
    try:
        pipeline = Pipeline(folder)
        with pipeline.warehouse.lock.acquire(timeout=5):
            days = days_to_refresh(pipeline, instance)
    except Timeout:
        return None
    except UserError:
        # A failed run is what people notice and alert on, and it fails with this same message.
        days = [calendar.last] if (calendar := folder.calendar()) else []
    return dg.SkipReason("Everything is up to date.") if days is None else dg.RunRequest(tags=range_tags(days))
