"""`attention ui`: Dagster's web server, daemon and code server, on loopback, over the folder's own history."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import mkdtemp

import dagster as dg
import sqlalchemy
from filelock import FileLock, Timeout

from attention_assets.engine.runner import Pipeline
from attention_assets.errors import UserError
from attention_assets.folder import DATA_VARIABLE, DataFolder
from attention_assets.orchestration.automation import UI_VARIABLE
from attention_assets.orchestration.calendar import days_named_by
from attention_assets.orchestration.home import prepare_home
from attention_assets.orchestration.metadata import REPORT_ROUTE, SERVED_VARIABLE
from attention_assets.orchestration.runs import SUMMARY_TAG, close_abandoned_runs, close_dead_runs

HOST = "127.0.0.1"
LOCATION = "attention_assets.definitions"
WATCH_SECONDS = 5

# The `dagster-daemon` of this environment, which need not be on the PATH.
_DAEMON = "import importlib.metadata as m; m.entry_points(group='console_scripts')['dagster-daemon'].load()()"

Services = dict[str, subprocess.Popen[bytes]]


# The group's leader reads a pipe that only this process writes to. The system closes it even after SIGKILL.
_LEADER = """trap '' HUP INT TERM; read _; kill -TERM 0; sleep 1; rm -rf "$0"; kill -KILL 0"""


@dataclass(frozen=True)
class ProcessGroup:
    leader: int
    temporary: Path
    """A private directory for the group's temporary files, which goes with it."""

    def start(self, command: list[str], silent: bool = False) -> subprocess.Popen[bytes]:
        output = subprocess.DEVNULL if silent else None
        return subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=os.environ | {"TMPDIR": str(self.temporary)},
            process_group=self.leader,
        )


@contextmanager
def process_group() -> Iterator[ProcessGroup]:
    """After the block, the processes of the group and their children are asked to end, and then killed."""
    temporary = mkdtemp(prefix="attention-")
    with subprocess.Popen(["/bin/sh", "-c", _LEADER, temporary], stdin=subprocess.PIPE, process_group=0) as leader:
        yield ProcessGroup(leader.pid, Path(temporary))


def prepare_ui(folder: DataFolder, port: int, progress: Callable[[str], None]) -> str | None:
    """Read the logs for their calendar. Returns what is wrong with the input, which need not stop the UI."""
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        raise UserError(f"Port {port} is not free; choose another with --port.") from None
    try:
        Pipeline(folder, progress=progress).stage()
    except UserError as error:
        return str(error)
    return None


def serve_ui(folder: DataFolder, port: int, say: Callable[[str], None]) -> None:
    """Until interrupted. This process is the web server, and the others end with it."""
    home, address = prepare_home(folder), f"http://{HOST}:{port}"
    with _only_server(folder), dg.DagsterInstance.from_config(str(home)) as instance:
        os.environ.update(
            {"DAGSTER_HOME": str(home), DATA_VARIABLE: str(folder.root), UI_VARIABLE: address, SERVED_VARIABLE: "1"}
        )
        # Dagster would read a .env in the directory it starts in.
        os.chdir(home)
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, signal.default_int_handler)
        say(f"Starting the Dagster UI at {address}. Ctrl-C stops it.")
        news = RunNews(instance, address)

        def catch_up(close: Callable[[DataFolder, dg.DagsterInstance], object]) -> None:
            close(folder, instance)
            for line in news.lines():
                say(line)

        catch_up(close_abandoned_runs)
        try:
            with suppress(KeyboardInterrupt), process_group() as group:
                workspace, services = _start_services(group)
                with _watching(services, lambda: catch_up(close_dead_runs)):
                    options = ["--host", HOST, "--port", str(port), "--dagster-log-level", "warning"]
                    run_webserver(folder, [*options, "--workspace", str(workspace)])
        finally:
            catch_up(close_abandoned_runs)


@contextmanager
def _only_server(folder: DataFolder) -> Iterator[None]:
    """Two daemons on one history would launch every run twice."""
    try:
        held = FileLock(folder.state / "ui.lock").acquire(blocking=False)
    except Timeout:
        raise UserError(f"Another `attention ui` already serves {folder.root}; use that one, or stop it.") from None
    with held:
        yield


def _start_services(group: ProcessGroup) -> tuple[Path, Services]:
    """Start the code server and then the daemon. Returns them, and the workspace file that points to the first."""
    endpoint, workspace = group.temporary / "code", group.temporary / "workspace.yaml"
    server = {"socket": str(endpoint), "location_name": LOCATION}
    workspace.write_text(json.dumps({"load_from": [{"grpc_server": server}]}), encoding="utf-8")
    start = [sys.executable, "-m", "dagster", "code-server", "start", "--use-python-environment-entry-point"]
    options = ["--socket", str(endpoint), "--module-name", LOCATION, "--location-name", LOCATION]
    # Runs share its output, where Dagster prints every event and a library's error may quote a query.
    services = {"code server": group.start([*start, *options], silent=True)}
    while not endpoint.exists():
        _check(services)
        time.sleep(0.1)
    daemon = [sys.executable, "-c", _DAEMON, "run", "--workspace", str(workspace), "--log-level", "warning"]
    return workspace, services | {"daemon": group.start(daemon)}


@contextmanager
def _watching(services: Services, chore: Callable[[], None]) -> Iterator[None]:
    """Do the chore every few seconds. If a service stops, the block is interrupted and ends in an error."""
    done = threading.Event()

    def watch() -> None:
        try:
            while not done.wait(WATCH_SECONDS):
                _check(services)
                # A full disk or a busy history must not take the UI down.
                with suppress(OSError, sqlalchemy.exc.OperationalError):
                    chore()
        finally:
            if not done.is_set():
                os.kill(os.getpid(), signal.SIGINT)

    with ThreadPoolExecutor(1) as thread:
        watcher = thread.submit(watch)
        try:
            yield
        finally:
            done.set()
            watcher.result()


def _check(services: Services) -> None:
    for name, process in services.items():
        if process.poll() is not None:
            raise UserError(f"Dagster's {name} stopped with status {process.returncode}, so the UI stops too.")


def run_webserver(folder: DataFolder, options: list[str]) -> None:
    """`dagster-webserver` in this process, until it is interrupted."""
    from dagster_webserver.cli import cli
    from dagster_webserver.webserver import DagsterWebserver
    from starlette.responses import FileResponse, PlainTextResponse, Response
    from starlette.routing import Route

    def report(_: object) -> Response:
        headers = {"Cache-Control": "no-cache"}
        if folder.report.is_file():
            return FileResponse(folder.report, headers=headers)
        return PlainTextResponse("There is no report yet. Materialize all assets, then reload this page.", 404, headers)

    # Dagster has no setting for a page of one's own. Its last route takes every path, so ours goes first.
    routes = DagsterWebserver.build_routes
    DagsterWebserver.build_routes = lambda self: [Route(REPORT_ROUTE, report), *routes(self)]  # type: ignore[method-assign]
    with cli.make_context("dagster-webserver", options) as context:
        cli.invoke(context)


_ENDINGS = {
    dg.DagsterRunStatus.SUCCESS: "succeeded",
    dg.DagsterRunStatus.FAILURE: "failed",
    dg.DagsterRunStatus.CANCELED: "was cancelled",
}
_STORING_SECONDS = 60
"""A run's new state may be stored this long after the time that it bears."""


class RunNews:
    """What the command prints: a line when a run starts, and one when it ends."""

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
