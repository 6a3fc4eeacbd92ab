"""The real web server and daemon, driven in headless Chromium."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import Request, urlopen

import pytest
from playwright.sync_api import expect

from attention_assets.orchestration.home import prepare_home
from attention_assets.pipeline.steps import STEP_OF
from attention_assets_tests.browser import browser  # noqa: F401
from attention_assets_tests.operation.support import QUICK, published, small_folder

CHECKOUT = Path(__file__).parents[2]
PATIENCE_SECONDS = 420


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(OSError):
            if found := condition():
                return found
        time.sleep(1)
    pytest.fail(f"Still waiting after {PATIENCE_SECONDS} s")


def ask(url, query):
    request = Request(f"{url}/graphql", json.dumps({"query": query}).encode(), {"Content-Type": "application/json"})
    with urlopen(request, timeout=60) as response:
        return json.load(response)["data"]


def runs(url):
    return ask(url, "{ runsOrError { ... on Runs { results { runId jobName status } } } }")["runsOrError"]["results"]


def finished_runs(url):
    found = runs(url)
    return found if found and all(run["status"] in ("SUCCESS", "FAILURE") for run in found) else None


def offered_days(url):
    node = ask(url, '{ assetNodeOrError(assetKey: {path: ["raw_log"]}) { ... on AssetNode { partitionKeys } } }')
    return node["assetNodeOrError"].get("partitionKeys")


def sensor_has_looked(url):
    sensors = "sensors { name sensorState { ticks { status } } }"
    query = "{ repositoriesOrError { ... on RepositoryConnection { nodes { " + sensors + " } } } }"
    [repository] = ask(url, query)["repositoriesOrError"]["nodes"]
    [sensor] = [sensor for sensor in repository["sensors"] if sensor["name"] == "changed_files"]
    return {"status": "SKIPPED"} in sensor["sensorState"]["ticks"]


@contextmanager
def serving(command, log, **variables):
    port = free_port()
    with log.open("w") as output:
        server = subprocess.Popen(
            [sys.executable, "-m", *map(str, command), "--port", str(port)],
            cwd=CHECKOUT,
            env=os.environ | {name: str(value) for name, value in variables.items()},
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        url = f"http://127.0.0.1:{port}"
        wait_for(lambda: offered_days(url))
        yield url
    finally:
        server.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            server.wait(30)
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)


def test_one_click_builds_all_days_and_the_ui_explains_a_topic(tmp_path, browser):  # noqa: F811
    folder = small_folder(tmp_path / "data", rows=6_000, days=3)
    command = ["dagster", "dev", "--workspace", "workspace.yaml"]
    with serving(command, tmp_path / "ui.log", ATTENTION_DATA=folder.root, DAGSTER_HOME=prepare_home(folder)) as url:
        page = browser.new_page(viewport={"width": 1600, "height": 1000})
        page.set_default_timeout(120_000)
        page.goto(f"{url}/asset-groups")
        page.get_by_role("button", name="Materialize all").click()
        page.get_by_role("button", name="All", exact=True).click()
        page.get_by_role("button", name=re.compile("^Launch")).click()
        [run] = wait_for(lambda: finished_runs(url))
        page.goto(f"{url}/runs/{run['runId']}")
        expect(page.get_by_text("Success", exact=True).first).to_be_visible(timeout=60_000)
        empty = [asset for asset in STEP_OF if published(folder, f"SELECT count(*) FROM {asset}") == [(0,)]]
        assert sorted(empty) == ["knowledge_base", "supplied_profiles"]
        assert published(folder, "SELECT count(DISTINCT log_date) FROM synset_map") == [(3,)]

        [(name,)] = published(folder, "SELECT name FROM louvain_hierarchy WHERE topic_id = 1")
        page.goto(f"{url}/locations/attention_assets/jobs/explain/playground")
        page.get_by_role("button", name=re.compile("Launch run", re.IGNORECASE)).click()
        page.get_by_text("[Show Markdown]").click()
        dialog = page.get_by_role("dialog")
        expect(dialog).to_contain_text(name)
        expect(dialog).to_contain_text("logs/searches-2025-03-0")


def test_the_daemon_builds_a_dropped_file_and_the_calendar_follows(tmp_path):
    folder = small_folder(tmp_path / "data", days=4, settings=QUICK)
    third, fourth = folder.log_files()[2:]
    new_days = third.read_text() + fourth.read_text().split("\n", 1)[1]
    third.unlink()
    fourth.unlink()
    with serving(["attention_assets", "ui", "--data", folder.root], tmp_path / "ui.log") as url:
        assert offered_days(url) == ["2025-03-01", "2025-03-02"]
        wait_for(lambda: sensor_has_looked(url))
        (folder.logs / "new-days.tsv").write_text(new_days)

        assert [run["status"] for run in wait_for(lambda: finished_runs(url))] == ["SUCCESS"]
        assert published(folder, "SELECT count(DISTINCT log_date) FROM search_keywords") == [(4,)]
        assert wait_for(lambda: offered_days(url)[2:]) == ["2025-03-03", "2025-03-04"]
        assert len(runs(url)) == 1
