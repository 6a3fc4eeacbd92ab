"""Dagster's home inside the data folder, where the command and the UI share one history."""

import json
from pathlib import Path

from attention_assets.files import write_text
from attention_assets.folder import DataFolder
from attention_assets.orchestration.damage import require_whole_history

INSTANCE_SETTINGS = """\
# Written anew by each `attention run` and `attention ui`.
telemetry:
  enabled: false
nux:
  enabled: false
# Steps log through Dagster's events. Raw output could hold a query from a library's error.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
# No asset has an automation condition or a freshness policy, so their daemons would only poll.
auto_materialize:
  enabled: false
  use_sensors: false
freshness:
  enabled: false
retention:
  sensor:
    purge_after_days:
      skipped: 1
      failure: 30
      success: 30
  schedule:
    purge_after_days: 30
event_log_storage:
  module: attention_assets.orchestration.event_log
  class: EventLog
  config:
    base_dir: {events}
"""


def prepare_home(folder: DataFolder) -> Path:
    folder.state.mkdir(mode=0o700, exist_ok=True)
    require_whole_history(folder.dagster_home)
    events = json.dumps(str(folder.dagster_home / "history" / "runs"), ensure_ascii=False)
    write_text(folder.dagster_home / "dagster.yaml", INSTANCE_SETTINGS.format(events=events))
    return folder.dagster_home
