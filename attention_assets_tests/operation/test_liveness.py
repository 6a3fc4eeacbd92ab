"""Dead runs are closed, and live ones never."""

from uuid import uuid4

import dagster as dg
import pytest

from attention_assets.engine.runner import Pipeline
from attention_assets.folder import DataFolder
from attention_assets.orchestration.home import prepare_home
from attention_assets.orchestration.resource import WarehouseResource
from attention_assets.orchestration.runs import close_abandoned_runs, close_dead_runs, working_on
from attention_assets_tests.operation.support import PROCESSES

Status = dg.DagsterRunStatus


@pytest.fixture
def folder(tmp_path):
    return DataFolder(tmp_path)


@pytest.fixture
def history(folder):
    with dg.DagsterInstance.from_config(str(prepare_home(folder))) as instance:
        yield instance


def wait_for_the_writers_lock(root, announce):
    @dg.op
    def write(context, warehouse: WarehouseResource):
        announce.send(context.run.run_id)
        with warehouse.pipeline(context) as pipeline, pipeline.connect():
            pass

    with dg.DagsterInstance.from_config(str(DataFolder(root).dagster_home)) as instance:
        job = dg.GraphDefinition("write_once", node_defs=[write]).to_job()
        job.execute_in_process(instance=instance, resources={"warehouse": WarehouseResource(data=str(root))})


def add_run(history, status):
    return history.add_run(dg.DagsterRun("refresh", str(uuid4()), status=status)).run_id


def test_a_waiting_run_is_left_alone_until_its_process_is_killed(folder, history):
    hear, announce = PROCESSES.Pipe(duplex=False)
    process = PROCESSES.Process(target=wait_for_the_writers_lock, args=(folder.root, announce))
    with Pipeline(folder).warehouse.lock:
        process.start()
        announce.close()
        try:
            run_id = hear.recv()
            close_abandoned_runs(folder, history)
            assert history.get_run_by_id(run_id).status == Status.STARTED
        finally:
            process.kill()
            process.join()
    close_dead_runs(folder, history)
    assert history.get_run_by_id(run_id).status == Status.FAILURE
    assert not list(folder.state.rglob(f"{run_id}.{'?' * 32}"))


def test_runs_without_a_lock_are_closed_only_when_no_daemon_can_be_starting_them(folder, history):
    becomes = {
        Status.NOT_STARTED: Status.FAILURE,
        Status.STARTING: Status.FAILURE,
        Status.STARTED: Status.FAILURE,
        Status.CANCELING: Status.CANCELED,
        Status.SUCCESS: Status.SUCCESS,
    }
    runs = [add_run(history, status) for status in becomes]
    of_a_command = add_run(history, Status.NOT_STARTED)
    with working_on(folder, of_a_command):
        close_dead_runs(folder, history)
        assert [history.get_run_by_id(run).status for run in runs] == list(becomes)
        close_abandoned_runs(folder, history)
        assert [history.get_run_by_id(run).status for run in runs] == list(becomes.values())
        assert history.get_run_by_id(of_a_command).status == Status.NOT_STARTED
