"""A real Dagster web server and daemon, and what tests ask of them."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import Request, urlopen

import psutil
import pytest

from attention_assets_tests.ports import free_port

CHECKOUT = Path(__file__).parents[2]
PATIENCE_SECONDS = 420
ENDED = ("SUCCESS", "FAILURE", "CANCELED")


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        if found := condition():
            return found
        time.sleep(1)
    pytest.fail(f"Still waiting after {PATIENCE_SECONDS} s")


def still_running(processes):
    running = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                running.append(process)
    return running


class Server:
    """`python -m COMMAND --port PORT`, with its output in the file `log`."""

    def __init__(self, command, log, **variables):
        self.command, self.log = [sys.executable, "-m", *map(str, command)], log
        self.environment = os.environ | {name: str(value) for name, value in variables.items()}

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        """Each time on another port."""
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        with self.log.open("a") as output:
            self.process = subprocess.Popen(
                [*self.command, "--port", str(self.port)],
                cwd=CHECKOUT,
                env=self.environment,
                stdout=output,
                stderr=output,
            )
        try:
            self.wait_for(self._answers)
        except BaseException:
            self.kill()
            raise

    def kill(self):
        """End it and all that it started, without relying on it."""
        if self.process.poll() is None:
            for process in self.processes():
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        self.process.wait()

    def stop(self, how=signal.SIGINT):
        """Signal the main process alone, and wait for all to end. Returns its exit status."""
        processes = self.processes()
        self.process.send_signal(how)
        try:
            wait_for(lambda: not still_running(processes))
        finally:
            for process in still_running(processes):
                process.kill()
        return self.process.wait()

    def processes(self):
        main = psutil.Process(self.process.pid)
        return [main, *main.children(recursive=True)]

    def wait_for(self, condition):
        def checked():
            assert self.process.poll() is None, self.log.read_text()
            return condition()

        return wait_for(checked)

    def ask(self, query, **variables):
        body = json.dumps({"query": query, "variables": variables}).encode()
        with urlopen(
            Request(f"{self.url}/graphql", body, {"Content-Type": "application/json"}), timeout=120
        ) as response:
            answer = json.load(response)
        assert "errors" not in answer, answer["errors"]
        [data] = answer["data"].values()
        return data

    def asset(self, name, fields):
        return self.ask(f'{{ assetNodeOrError(assetKey: {{path: ["{name}"]}}) {{ ... on AssetNode {{ {fields} }} }} }}')

    def offered_days(self):
        return self.asset("raw_log", "partitionKeys").get("partitionKeys")

    def not_green(self):
        """The assets that have a missing, failed or unfinished day."""
        nodes = self.ask("{ assetNodes { assetKey { path } partitionStats { numPartitions numMaterialized } } }")
        counts = {node["assetKey"]["path"][0]: node["partitionStats"] for node in nodes}
        assert counts
        return [name for name, days in counts.items() if days["numMaterialized"] < days["numPartitions"]]

    def checks_not_green(self):
        checks = "... on AssetChecks { checks { name executionForLatestMaterialization { status } } }"
        nodes = self.ask(f"{{ assetNodes {{ assetChecksOrError {{ {checks} }} }} }}")
        found = [check for node in nodes for check in node["assetChecksOrError"]["checks"]]
        return [each["name"] for each in found if each["executionForLatestMaterialization"] != {"status": "SUCCEEDED"}]

    def runs(self, matching="{}"):
        """The status of each run by its id, oldest first."""
        results = "... on Runs { results { runId status } }"
        found = self.ask(f"{{ runsOrError(filter: {matching}) {{ {results} }} }}")["results"]
        return {run["runId"]: run["status"] for run in reversed(found)}

    def runs_since(self, earlier):
        return {run: status for run, status in self.runs().items() if run not in earlier}

    def outcomes_since(self, earlier):
        """Wait until there are other runs than these, and all have ended. Returns their statuses."""

        def ended():
            statuses = list(self.runs_since(earlier).values())
            return statuses if all(status in ENDED for status in statuses) else None

        return self.wait_for(ended)

    def ticks(self, name):
        """The statuses of a sensor's ticks."""
        fields = "sensors { name sensorState { ticks { status } } }"
        [repository] = self.ask(
            f"{{ repositoriesOrError {{ ... on RepositoryConnection {{ nodes {{ {fields} }} }} }} }}"
        )["nodes"]
        [state] = [found["sensorState"] for found in repository["sensors"] if found["name"] == name]
        return [tick["status"] for tick in state["ticks"]]

    def launch_backfill(self, days):
        """Of all assets. The daemon makes its runs."""
        assets = [node["assetKey"] for node in self.ask("{ assetNodes { assetKey { path } } }")]
        result = "... on LaunchBackfillSuccess { backfillId } ... on PythonError { message }"
        launch = f"launchPartitionBackfill(backfillParams: $what) {{ {result} }}"
        launched = self.ask(
            f"mutation ($what: LaunchBackfillParams!) {{ {launch} }}",
            what={"assetSelection": assets, "partitionNames": days},
        )
        assert "backfillId" in launched, launched
        return launched["backfillId"]

    def outcome_of_backfill(self, backfill):
        query = f'{{ partitionBackfillOrError(backfillId: "{backfill}") {{ ... on PartitionBackfill {{ status }} }} }}'
        self.wait_for(lambda: self.ask(query)["status"] not in ("REQUESTED", "FAILING"))
        return self.ask(query)["status"]

    def _answers(self):
        with suppress(OSError):
            return self.offered_days()
