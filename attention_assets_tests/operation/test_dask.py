"""A real cluster on loopback gives the tables of a local run."""

import os
import signal
import socket
import threading

import dask
import pytest
from distributed import Client, LocalCluster, SchedulerPlugin
from filelock import FileLock

from attention_assets.engine import dask_cluster as dask_cluster
from attention_assets.errors import UserError
from attention_assets_tests.folders import build
from attention_assets_tests.operation.support import OFTEN, differences, small_folder, snapshot


class Watcher(SchedulerPlugin):
    """Counts finished tasks by kind, and kills the worker that is given the fifth task."""

    def __init__(self):
        self.started = 0
        self.finished = set()
        self.victims = {}
        self.killed = threading.Event()

    def start(self, scheduler):
        self.scheduler = scheduler

    def transition(self, key, start, finish, *args, **kwargs):
        if finish == "memory":
            self.finished.add(key.split("-")[0])
        if finish == "processing":
            self.started += 1
            if self.started == 5:
                os.kill(self.victims[self.scheduler.tasks[key].processing_on.address], signal.SIGKILL)
                self.killed.set()


@pytest.fixture(scope="module")
def local_tables(tmp_path_factory):
    folder = small_folder(tmp_path_factory.mktemp("local"), rows=4_000, days=8, settings=OFTEN)
    build(folder)
    return snapshot(folder, as_they_are=True)


def test_two_workers_give_the_same_tables_even_if_one_is_killed(tmp_path, local_tables):
    watcher = Watcher()
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path / "dask"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        watcher.start(cluster.scheduler)
        cluster.scheduler.add_plugin(watcher)
        watcher.victims = client.run(os.getpid)
        settings = f'{OFTEN}[compute]\nscheduler = "{cluster.scheduler_address}"'
        folder = small_folder(tmp_path / "data", rows=4_000, days=8, settings=settings)
        build(folder)
    assert watcher.killed.is_set()
    assert len(watcher.finished) >= 3, "parsing, disambiguating and counting pairs"
    assert {"encode_task", "tag_shard"} <= {name.lstrip("_") for name in watcher.finished}
    assert differences(snapshot(folder, as_they_are=True), local_tables) == []


def test_an_unreachable_scheduler_gets_a_clear_error(tmp_path, monkeypatch):
    monkeypatch.setattr(dask_cluster, "CONNECT_SECONDS", 1)
    with socket.socket() as ours_but_not_listening:
        ours_but_not_listening.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours_but_not_listening.getsockname()[1]}"
        folder = small_folder(tmp_path, rows=100, settings=f'[compute]\nscheduler = "{address}"')
        with pytest.raises(UserError, match=f"No Dask scheduler answers at {address}"):
            build(folder)


@pytest.mark.parametrize(("lost", "message"), [("workers", "has had no workers"), ("scheduler", "was lost")])
def test_a_cluster_lost_during_a_step_is_an_error_and_frees_the_lock(tmp_path, monkeypatch, lost, message):
    for name in ("LOST_SECONDS", "CONNECT_SECONDS"):
        monkeypatch.setattr(dask_cluster, name, 3)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path / "dask"}
    with (
        # Closing the cluster tries to reach its scheduler for this long.
        dask.config.set({"distributed.comm.timeouts.connect": "3s"}),
        LocalCluster(n_workers=1, threads_per_worker=1, processes=False, protocol="tcp", **options) as cluster,
    ):

        class Saboteur(SchedulerPlugin):
            def transition(self, key, start, finish, *args, **kwargs):
                if finish == "processing":
                    [worker] = cluster.workers.values()
                    cluster.loop.add_callback(worker.close if lost == "workers" else cluster.scheduler.close)

        cluster.scheduler.add_plugin(Saboteur())
        settings = f'[compute]\nscheduler = "{cluster.scheduler_address}"'
        folder = small_folder(tmp_path / "data", rows=400, days=4, settings=settings)
        with pytest.raises(UserError, match=message):
            build(folder, "cleaned_log")
    with FileLock(folder.state / "writer.lock").acquire(blocking=False):
        folder.settings.write_text("")
    assert "cleaned_log" in build(folder, "cleaned_log")
