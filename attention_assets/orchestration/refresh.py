"""Deciding what one run should ask for. The command, the schedule and the sensor all ask here."""

from datetime import date

import dagster as dg

from attention_assets.orchestration.assets import PUBLISHED
from attention_assets.pipeline.outputs import report_is_stale
from attention_assets.pipeline.runner import Pipeline
from attention_assets.pipeline.steps import DAILY_STEPS

JOB = "refresh"


def days_to_refresh(pipeline: Pipeline, instance: dg.DagsterInstance) -> list[date] | None:
    """Stage new files. Then the days that are stale or that Dagster has not seen, or None if nothing is to do.

    Each partition costs Dagster an event for each asset, so stale models alone ask for just the last day. A folder
    without logs has no days, and gives an empty list.
    """
    plan = pipeline.stage()
    seen = instance.get_materialized_partitions(dg.AssetKey(PUBLISHED))
    stale = {day for step in DAILY_STEPS for day in plan.stale_days(step)}
    if days := [day for day in plan.days if day in stale or str(day) not in seen]:
        return days
    if plan.stale() or not pipeline.is_published(plan) or report_is_stale(pipeline.folder):
        return plan.days[-1:]
    return None
