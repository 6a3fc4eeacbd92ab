"""A folder's Dagster history without a server: launching runs as the UI does, and asking what it would show."""

import os
from contextlib import contextmanager
from unittest.mock import patch

import dagster as dg
from dagster._core.definitions.data_version import CachingStaleStatusResolver
from dagster._core.loader import LoadingContextForTest

from attention_assets.orchestration.assembly import definitions_for
from attention_assets.orchestration.calendar import last_day_tags
from attention_assets.orchestration.home import prepare_home


def history_of(folder):
    return dg.DagsterInstance.from_config(str(prepare_home(folder)))


@contextmanager
def without_pages():
    """Drawing them is most of a small run's work."""
    with patch("attention_assets.orchestration.metadata.page_of", return_value={}):
        yield


def launch(folder, instance, *assets, days=(), tags=None):
    """A run of these assets, or of all, for the range of these days, or else as the schedule asks for it."""
    if days:
        tags = {"dagster/asset_partition_range_start": str(days[0]), "dagster/asset_partition_range_end": str(days[-1])}
    tags = tags or last_day_tags(folder.calendar())
    job = definitions_for(folder).resolve_job_def("refresh")
    selection = [*map(dg.AssetKey, assets)] or None
    with without_pages():
        return job.execute_in_process(instance=instance, tags=tags, asset_selection=selection, raise_on_error=False)


def failure_of(result):
    event = result.get_step_failure_events()[0]
    return event.step_failure_data.user_failure_data.description


def not_green(folder, instance):
    """The days of each asset that are missing, failed or in progress."""
    found = {}
    for spec in definitions_for(folder).resolve_all_asset_specs():
        days = spec.partitions_def.get_partition_keys()
        statuses = instance.get_status_by_partition(spec.key, days, spec.partitions_def) or dict.fromkeys(days)
        if bad := [day for day, status in statuses.items() if not status or status.name != "MATERIALIZED"]:
            found[spec.key.to_user_string()] = bad
    return found


def unsynced(folder, instance):
    """The days of each asset that the UI calls Unsynced, by the code that the UI asks."""
    graph = definitions_for(folder).resolve_asset_graph()
    resolver = CachingStaleStatusResolver(instance, graph, LoadingContextForTest(instance))
    days = [*map(str, folder.calendar().days)]
    found = {
        key.to_user_string(): [day for day in days if resolver.get_status(key, day).name == "STALE"]
        for key in graph.get_all_asset_keys()
    }
    return {asset: stale for asset, stale in found.items() if stale}


def age_files(folder):
    """So that the sensor does not take them for files that are still being written."""
    for path in [*folder.logs.rglob("*"), folder.settings]:
        if path.exists() and path.stat().st_mtime:
            os.utime(path, (0, 0))
