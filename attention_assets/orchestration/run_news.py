"""What `attention ui` prints: a line when a run starts, and one when it ends."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime

import dagster as dg

from attention_assets.orchestration.calendar import days_named_by
from attention_assets.orchestration.runs import SUMMARY_TAG

_ENDINGS = {
    dg.DagsterRunStatus.SUCCESS: "succeeded",
    dg.DagsterRunStatus.FAILURE: "failed",
    dg.DagsterRunStatus.CANCELED: "was cancelled",
}
_STORING_SECONDS = 60
"""A run's new state may be stored this long after the time that it bears."""


class RunNews:
    def __init__(self, instance: dg.DagsterInstance, address: str) -> None:
        self._instance, self._address = instance, address
        self._began = self._looked = time.time()
        self._told: set[tuple[str, float]] = set()

    def lines(self) -> list[str]:
        """What has happened since the last call."""
        now, since = time.time(), datetime.fromtimestamp(self._looked - _STORING_SECONDS, UTC)
        records = self._instance.get_run_records(dg.RunsFilter(updated_after=since))
        lines = []
        for moment, run_id, line in sorted(news for record in records for news in self._news_of(record)):
            if moment >= self._began and (run_id, moment) not in self._told:
                self._told.add((run_id, moment))
                lines.append(f"{datetime.fromtimestamp(moment):%Y-%m-%d %H:%M:%S} Run {run_id[:8]} {line}")
        self._looked = now
        return lines

    def _news_of(self, record: dg.RunRecord) -> Iterator[tuple[float, str, str]]:
        run, start, end = record.dagster_run, record.start_time, record.end_time
        if start:
            yield start, run.run_id, f"started: {_subject(run)}. {self._address}/runs/{run.run_id}"
        if end and run.is_finished:
            took = f" after {end - start:.0f} s" if start else ""
            yield end, run.run_id, f"{_ENDINGS[run.status]}{took}. {self._reason(run)}".strip()

    def _reason(self, run: dg.DagsterRun) -> str:
        """Only our own messages are repeated, since a library's error may quote a row of the log."""
        if run.status != dg.DagsterRunStatus.FAILURE:
            return run.tags.get(SUMMARY_TAG, "")
        kinds = {dg.DagsterEventType.STEP_FAILURE, dg.DagsterEventType.RUN_FAILURE}
        events = [entry.get_dagster_event() for entry in self._instance.all_logs(run.run_id, of_type=kinds)]
        if not events or not events[0].is_step_failure:
            return (events and events[0].message) or ""
        step, failure = events[0].step_key, events[0].step_failure_data
        if failure.user_failure_data and failure.user_failure_data.description:
            return f"{step}: {failure.user_failure_data.description}"
        error = failure.error and (failure.error.cause or failure.error)
        return f"{step} raised {error.cls_name if error else 'an error'}; the run's page has the details."


def _subject(run: dg.DagsterRun) -> str:
    # Dagster's own name for the job of the Materialize button is __ASSET_JOB.
    job = "materialize" if run.job_name.startswith("__") else run.job_name
    return f"{job} {' to '.join(days_named_by(run))}".strip()
