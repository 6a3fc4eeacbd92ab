"""All the definitions of one data folder."""

import warnings
from datetime import date

import dagster as dg

from attention_assets.folder import DataFolder
from attention_assets.orchestration.assets import all_assets, all_checks
from attention_assets.orchestration.automation import calendar_sensor, daily_schedule, daily_time, files_sensor
from attention_assets.orchestration.calendar import calendar_guard, daily_partitions
from attention_assets.orchestration.explain import explain_job
from attention_assets.orchestration.resource import WarehouseResource
from attention_assets.orchestration.runs import JOB
from attention_assets.orchestration.sources import source_names

warnings.filterwarnings("ignore", "Parameter `backfill_policy`", dg.BetaWarning)


def definitions_for(
    folder: DataFolder,
    as_of: date | None = None,
    loggers: dict[str, dg.LoggerDefinition] | None = None,
    fetch: bool = True,
) -> dg.Definitions:
    calendar, daily, sources = folder.calendar(), daily_time(folder), source_names(folder)
    return dg.Definitions(
        assets=all_assets(daily_partitions(calendar), sources),
        asset_checks=all_checks(sources),
        jobs=[
            dg.define_asset_job(JOB, description="Brings every asset up to date, and publishes the warehouse."),
            explain_job,
        ],
        schedules=[daily_schedule(folder, *daily)],
        sensors=[files_sensor(folder, sources), calendar_sensor(folder, calendar, daily, sources)],
        resources={
            "warehouse": WarehouseResource(data=str(folder.root), as_of=str(as_of) if as_of else None, fetch=fetch),
            "calendar": calendar_guard(calendar),
        },
        loggers=loggers,
        # Steps take turns at one database, so more processes would only add their start-up.
        executor=dg.in_process_executor,
    )
