"""The log's calendar as Dagster partitions."""

from datetime import UTC, date, datetime, timedelta

import dagster as dg

from attention_assets.folder import Calendar

Partitions = dg.PartitionsDefinition | None
Guard = dg.ResourceParam[None]
"""Asking for this resource runs `calendar_guard` before the first step."""


def one_run(partitions: Partitions) -> dg.BackfillPolicy | None:
    return dg.BackfillPolicy.single_run() if partitions else None


def daily_partitions(calendar: Calendar | None) -> dg.DailyPartitionsDefinition | None:
    if calendar is None:
        return None
    # Dagster offers only days that have ended in UTC, unless the offset lets later ones in.
    days_ahead = (calendar.last - datetime.now(UTC).date()).days + 1
    return dg.DailyPartitionsDefinition(
        start_date=str(calendar.first), end_date=str(calendar.last + timedelta(1)), end_offset=max(days_ahead, 0)
    )


def last_day_tags(calendar: Calendar | None) -> dict[str, str]:
    """A run of partitioned assets must name a day. Any will do: it builds and reports whatever else is due."""
    return {"dagster/partition": str(calendar.last)} if calendar else {}


def calendar_guard(calendar: Calendar | None) -> dg.ResourceDefinition:
    @dg.resource
    def guard(context: dg.InitResourceContext) -> None:
        """Stops a run that was launched from an older calendar, before Dagster does so with an error of its own."""
        days = days_named_by(context.run) if context.run else []
        if calendar and not (days and str(calendar.first) <= days[0] and days[-1] <= str(calendar.last)):
            raise dg.Failure(
                f"This run asks for {' to '.join(days) or 'no day'}, but the log now runs from {calendar.first} to"
                f" {calendar.last}. Click Reload definitions, and launch it again.",
                allow_retries=False,
            )

    return guard


def days_named_by(run: dg.DagsterRun) -> list[str]:
    """The one day that it was launched for, the ends of its range, or none."""
    tags = ("dagster/partition", "dagster/asset_partition_range_start", "dagster/asset_partition_range_end")
    return sorted({run.tags[tag] for tag in tags if tag in run.tags})


def requested_days(context: dg.AssetExecutionContext) -> list[date] | None:
    """None while there is no calendar, as before the first run."""
    if context.assets_def.partitions_def and (context.has_partition_key or context.has_partition_key_range):
        return [date.fromisoformat(key) for key in context.partition_keys]
    return None
