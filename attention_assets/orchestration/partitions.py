"""The log's calendar as Dagster partitions."""

from datetime import UTC, date, datetime, timedelta

import dagster as dg

from attention_assets.folder import Calendar


def daily_partitions(calendar: Calendar | None) -> dg.DailyPartitionsDefinition | None:
    if calendar is None:
        return None
    # Dagster offers only days that have ended in UTC, unless the offset lets later ones in.
    days_ahead = (calendar.last - datetime.now(UTC).date()).days + 1
    return dg.DailyPartitionsDefinition(
        start_date=str(calendar.first), end_date=str(calendar.last + timedelta(1)), end_offset=max(days_ahead, 0)
    )


def range_tags(days: list[date]) -> dict[str, str]:
    """The tags that make one run of all days from the first of these to the last."""
    if not days:
        return {}
    return {
        "dagster/asset_partition_range_start": str(min(days)),
        "dagster/asset_partition_range_end": str(max(days)),
    }


def requested_days(context: dg.AssetExecutionContext) -> list[date] | None:
    """None for a run that names no partition, which means every day."""
    if context.assets_def.partitions_def and (context.has_partition_key or context.has_partition_key_range):
        return [date.fromisoformat(key) for key in context.partition_keys]
    return None
