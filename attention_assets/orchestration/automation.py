"""Running unattended: a daily schedule, a sensor for new files, and one that keeps the UI's calendar current."""

import os
import time
from contextlib import suppress
from urllib.parse import urlsplit

import dagster as dg

from attention_assets.engine.settings import Settings, load_settings
from attention_assets.errors import UserError
from attention_assets.folder import Calendar, DataFolder
from attention_assets.orchestration.calendar import last_day_tags
from attention_assets.orchestration.runs import (
    ATTEMPT_TAG,
    BAD_INPUT_TAG,
    JOB,
    STATE_TAG,
    close_dead_runs,
    last_runs,
    state_of,
    was_written_within,
)
from attention_assets.orchestration.sources import source_names

UI_VARIABLE = "ATTENTION_UI_URL"
TICK_SECONDS = 10
SETTLE_SECONDS = 5
"""A file written more recently than this may still be arriving."""
STARTING_SECONDS = 600
"""A run that has not begun its work after this long holds up no other."""
ATTEMPTS = 3
"""For the same files. A run that is killed for lack of memory would otherwise be retried for ever."""


def daily_time(folder: DataFolder) -> tuple[str, str]:
    """The schedule's cron string and time zone."""
    settings = Settings()
    with suppress(UserError):  # The run will report it; the code location must still load.
        settings = load_settings(folder)
    return f"{settings.daily_run_at.minute} {settings.daily_run_at.hour} * * *", settings.timezone


def daily_schedule(folder: DataFolder, cron: str, zone: str) -> dg.ScheduleDefinition:
    @dg.schedule(
        job_name=JOB, cron_schedule=cron, execution_timezone=zone, default_status=dg.DefaultScheduleStatus.RUNNING
    )
    def daily_refresh() -> dg.RunRequest:
        """Fetches from the sources, builds missing and changed days as one run, and tries again what has failed."""
        return dg.RunRequest(tags=last_day_tags(folder.calendar()))

    return daily_refresh


def files_sensor(folder: DataFolder, sources: list[str]) -> dg.SensorDefinition:
    @dg.sensor(job_name=JOB, minimum_interval_seconds=TICK_SECONDS, default_status=dg.DefaultSensorStatus.RUNNING)
    def changed_files(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Launches one run when logs, profiles, settings or corrections change, and when a run was cut short."""
        alive, state = close_dead_runs(folder, context.instance), state_of(folder)
        records, is_complete = last_runs(context.instance)
        if context.cursor is None:
            context.update_cursor(state)
        if any(_is_at_work(record, alive) for record in records):
            return dg.SkipReason("A run is already at work.")
        if was_written_within(folder, SETTLE_SECONDS):
            return dg.SkipReason("A file is still being written.")
        if source_names(folder) != sources:
            return dg.SkipReason("The sources have changed, so the run waits until the definitions are reloaded.")

        runs = [record.dagster_run for record in records]
        current = [run for run in runs if run.tags.get(STATE_TAG) == state]
        if not (cut_short := next((run for run in runs if not run.is_success), None)):
            if is_complete and current == runs and folder.published.exists():
                return dg.SkipReason("No file has changed.")
            if not folder.published.exists() and context.cursor == state:
                return dg.SkipReason("The first build waits for Materialize, or for a file to change.")
        attempts = 0
        if cut_short and cut_short in current:
            attempts = int(cut_short.tags.get(ATTEMPT_TAG, 1))
            if cut_short.status == dg.DagsterRunStatus.CANCELED:
                return dg.SkipReason("The last run was cancelled, and no file has changed since.")
            if BAD_INPUT_TAG in cut_short.tags or attempts >= ATTEMPTS:
                return dg.SkipReason(f"Run {cut_short.run_id[:8]} failed, and no file has changed since.")
        tags = {STATE_TAG: state} | ({ATTEMPT_TAG: str(attempts + 1)} if attempts else {})
        return dg.RunRequest(tags=tags | last_day_tags(folder.calendar()))

    return changed_files


def _is_at_work(record: dg.RunRecord, alive: set[str]) -> bool:
    is_recent = time.time() - record.update_timestamp.timestamp() < STARTING_SECONDS
    return not record.dagster_run.is_finished and (is_recent or record.dagster_run.run_id in alive)


def calendar_sensor(
    folder: DataFolder, calendar: Calendar | None, daily: tuple[str, str], sources: list[str]
) -> dg.SensorDefinition:
    @dg.sensor(minimum_interval_seconds=TICK_SECONDS, default_status=dg.DefaultSensorStatus.RUNNING)
    def follow_calendar(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        """Reloads this code location when the log's first or last day changes, the daily time, or the sources."""
        if (folder.calendar(), daily_time(folder), source_names(folder)) == (calendar, daily, sources):
            return dg.SkipReason("The calendar is current.")
        if not (address := os.environ.get(UI_VARIABLE)) or context.code_location_origin is None:
            return dg.SkipReason(
                f"The days or sources have changed. Reload definitions, or set {UI_VARIABLE} to have it done."
            )
        reload_location(address, context.code_location_origin.location_name)
        return dg.SkipReason("Reloaded the calendar.")

    return follow_calendar


def reload_location(address: str, name: str) -> None:
    from dagster_graphql import DagsterGraphQLClient, DagsterGraphQLClientError, ReloadRepositoryLocationStatus

    url = urlsplit(address)
    client = DagsterGraphQLClient(url.netloc + url.path.rstrip("/"), use_https=url.scheme == "https")
    try:
        answer = client.reload_repository_location(name)
        refusal = None if answer.status == ReloadRepositoryLocationStatus.SUCCESS else answer.message
    except DagsterGraphQLClientError as error:
        refusal = str(error.__cause__ or error)
    if refusal is not None:
        raise dg.Failure(f"The web server did not reload {name}, so it still offers the old calendar: {refusal}")
