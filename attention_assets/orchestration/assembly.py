"""All the definitions of one data folder."""

import warnings
from contextlib import suppress
from datetime import date

import dagster as dg

from attention_assets.errors import UserError
from attention_assets.folder import DataFolder
from attention_assets.orchestration.assets import all_assets, all_checks
from attention_assets.orchestration.automation import calendar_sensor, daily_schedule, files_sensor
from attention_assets.orchestration.explain import explain_job
from attention_assets.orchestration.partitions import daily_partitions
from attention_assets.orchestration.refresh import JOB
from attention_assets.orchestration.resource import WarehouseResource
from attention_assets.pipeline.runner import Pipeline

QUICK_TO_STAGE_BYTES = 50_000_000

warnings.filterwarnings("ignore", "Parameter `backfill_policy`", dg.BetaWarning)


def definitions_for(
    folder: DataFolder, as_of: date | None = None, loggers: dict[str, dg.LoggerDefinition] | None = None
) -> dg.Definitions:
    calendar = folder.calendar()
    return dg.Definitions(
        assets=all_assets(daily_partitions(calendar)),
        asset_checks=all_checks(),
        jobs=[
            dg.define_asset_job(JOB, description="Brings every asset up to date, and publishes the warehouse."),
            explain_job,
        ],
        schedules=[daily_schedule(folder)],
        sensors=[files_sensor(folder), calendar_sensor(folder, calendar)],
        resources={"warehouse": WarehouseResource(data=str(folder.root), as_of=str(as_of) if as_of else None)},
        loggers=loggers,
        # Steps take turns at one database, so more processes would only add their start-up.
        executor=dg.in_process_executor,
    )


def stage_if_new(folder: DataFolder) -> None:
    """Give a small, never-built folder its calendar, so that the first Materialize already offers its days."""
    size = sum(path.stat().st_size for path in folder.log_files())
    if not folder.working.exists() and 0 < size < QUICK_TO_STAGE_BYTES:
        with suppress(UserError):  # The first run will report it; the code location must still load.
            Pipeline(folder).stage()
