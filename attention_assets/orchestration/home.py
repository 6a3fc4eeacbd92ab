"""Dagster's home inside the data folder, where the command and the UI share one history."""

from pathlib import Path

from attention_assets.files import write_text
from attention_assets.folder import DataFolder

INSTANCE_SETTINGS = """\
telemetry:
  enabled: false
nux:
  enabled: false
# Steps log through Dagster's events. Raw output could hold a query from a library's error.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
retention:
  sensor:
    purge_after_days:
      skipped: 1
"""


def prepare_home(folder: DataFolder) -> Path:
    folder.state.mkdir(mode=0o700, exist_ok=True)
    if not (settings := folder.dagster_home / "dagster.yaml").exists():
        write_text(settings, INSTANCE_SETTINGS)
    return folder.dagster_home
