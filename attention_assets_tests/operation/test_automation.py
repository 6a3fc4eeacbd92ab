"""When the sensors ask for a run or a reload. They do no work themselves."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from uuid import uuid4

import dagster as dg
import pytest

from attention_assets.orchestration.assembly import definitions_for
from attention_assets.orchestration.automation import ATTEMPTS, reload_location
from attention_assets_tests.folders import make_folder
from attention_assets_tests.operation.instances import age_files, failure_of, history_of, launch
from attention_assets_tests.operation.support import QUICK, hold_back_last_day, small_folder


@pytest.fixture
def folder(tmp_path):
    return small_folder(tmp_path, rows=200, days=2, settings=QUICK)


@pytest.fixture
def instance(folder):
    with history_of(folder) as instance:
        yield instance


@pytest.fixture
def tick(folder, instance):
    """Returns the tags of the run that the sensor asks for, or why it asks for none."""
    sensor, context = definitions_for(folder).resolve_sensor_def("changed_files"), dg.build_sensor_context(instance)

    def tick(settled=True):
        if settled:
            age_files(folder)
        answer = sensor(context)
        return answer.tags if isinstance(answer, dg.RunRequest) else answer.skip_message

    return tick


def start_run(instance, tags):
    run = instance.add_run(dg.DagsterRun("refresh", str(uuid4()), tags=tags, status=dg.DagsterRunStatus.STARTED))
    planned = dg.DagsterEvent.build_asset_materialization_planned_event
    data = dg._core.events.AssetMaterializationPlannedData(dg.AssetKey("report"))
    instance.report_dagster_event(planned("refresh", "report", data), run.run_id)
    return run


def test_the_sensor_asks_once_for_each_change_and_reads_no_file(folder, instance, tick):
    put_back = hold_back_last_day(folder)
    assert "waits for Materialize" in tick()
    put_back()
    assert "still being written" in tick(settled=False)
    tags = tick()
    assert not folder.working.exists()
    assert folder.calendar() is None
    assert launch(folder, instance, tags=tags).success
    assert "No file has changed" in tick()

    folder.settings.write_text("sede = 1")
    assert "did you mean `seed`" in failure_of(launch(folder, instance, tags=tick()))
    assert "failed, and no file has changed since" in tick()
    folder.settings.write_text(QUICK)
    assert launch(folder, instance, tags=tick()).success
    assert "No file has changed" in tick()


def test_logs_that_cannot_be_listed_give_one_failed_run(folder, instance, tick):
    tick()
    (folder.logs / "archive").symlink_to("unmounted")
    assert "logs/archive cannot be read" in failure_of(launch(folder, instance, tags=tick()))
    assert "failed, and no file has changed since" in tick()


def test_a_killed_run_is_tried_again_but_not_for_ever_and_a_cancelled_one_is_not(folder, instance, tick):
    tick()
    folder.settings.write_text("seed = 1")
    for _ in range(ATTEMPTS):
        run = start_run(instance, tick())
        assert "already at work" in tick()
        instance.report_run_failed(run)
    assert "failed, and no file has changed since" in tick()
    folder.settings.write_text("seed = 2")
    instance.report_run_canceled(start_run(instance, tick()))
    assert "was cancelled" in tick()


def test_the_schedule_keeps_the_folders_time_and_zone(tmp_path):
    folder = make_folder(tmp_path, {"attention.toml": 'timezone = "Asia/Tokyo"\ndaily_run_at = "05:30"'})
    schedule = definitions_for(folder).resolve_schedule_def("daily_refresh")
    assert (schedule.cron_schedule, schedule.execution_timezone) == ("30 5 * * *", "Asia/Tokyo")


@pytest.mark.parametrize(
    "answer",
    [
        {"__typename": "UnauthorizedError", "message": "read-only"},
        {"__typename": "ReloadNotSupported", "message": "read-only"},
        {
            "__typename": "WorkspaceLocationEntry",
            "locationOrLoadError": {"__typename": "PythonError", "message": "read-only"},
        },
    ],
    ids=lambda answer: answer["__typename"],
)
def test_a_reload_that_is_refused_is_a_failure(answer):
    class Refusing(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"data": {"reloadRepositoryLocation": answer}}).encode())

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        with pytest.raises(dg.Failure, match=r"did not reload shop.*read-only"):
            reload_location(f"http://127.0.0.1:{server.server_port}", "shop")
