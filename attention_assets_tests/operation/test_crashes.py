"""A killed run, or a full disk, loses nothing."""

import random
import resource
import time

import pytest

from attention_assets.errors import UserError
from attention_assets.folder import DataFolder
from attention_assets_tests.folders import build
from attention_assets_tests.operation.support import (
    PROCESSES,
    QUICK,
    differences,
    small_folder,
    snapshot,
)


def run_in_child(root, pipe, file_size_limit):
    if file_size_limit:
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_size_limit, file_size_limit))
    pipe.send("started")
    try:
        build(DataFolder(root))
    except UserError as error:
        pipe.send(str(error))


class TwoStates:
    """A folder whose last day grows and shrinks, with the right tables for each state."""

    def __init__(self, root):
        self.folder = small_folder(root, rows=600, days=3, settings=QUICK)
        self._file, self._state = self.folder.log_files()[-1], 1
        lines = self._file.read_text().splitlines(keepends=True)
        self._versions = [lines[:20], lines]
        self.right = []
        for _ in range(2):
            self.switch()
            build(self.folder)
            self.right.append(snapshot(self.folder))
        assert differences(*self.right)

    def switch(self):
        """Returns the index in `right` of the state that a run should now reach."""
        self._state = 1 - self._state
        self._file.write_text("".join(self._versions[self._state]))
        return self._state

    def start(self, file_size_limit=None):
        self.messages, pipe = PROCESSES.Pipe(duplex=False)
        run = PROCESSES.Process(target=run_in_child, args=(self.folder.root, pipe, file_size_limit))
        run.start()
        pipe.close()
        assert self.messages.recv() == "started"
        return run


@pytest.fixture(scope="module")
def states(tmp_path_factory):
    return TwoStates(tmp_path_factory.mktemp("crashes"))


def test_sigkill_at_random_moments_leaves_the_last_good_build(states):
    states.switch()
    whole_run, started = states.start(), time.monotonic()
    whole_run.join()
    assert whole_run.exitcode == 0
    duration = time.monotonic() - started
    moments, kills = random.Random(0), 0
    while kills < 20:
        goal = states.switch()
        run, started = states.start(), time.monotonic()
        run.join(moments.uniform(0, duration))
        run.kill()
        run.join()
        assert run.exitcode in (0, -9)
        kills += run.exitcode == -9
        if run.exitcode == 0:
            duration = (duration + time.monotonic() - started) / 2
        assert snapshot(states.folder) in states.right
        # The other runs start from what a killed one left.
        if run.exitcode and kills % 4 == 0:
            build(states.folder)
            assert differences(snapshot(states.folder), states.right[goal]) == []
    assert list(states.folder.root.rglob("*.partial")) == []


@pytest.mark.parametrize("share", [0.0002, 0.01, 0.5])
def test_a_full_disk_leaves_the_last_good_build(states, share):
    """A limit on file size fails writes as a full disk does, and needs no mount."""
    limit = int(states.folder.working.stat().st_size * share)
    goal = states.switch()
    states.start(limit).join()
    assert states.messages.recv() == f"The disk of {states.folder.root} is full; free some space and run again."
    assert differences(snapshot(states.folder), states.right[1 - goal]) == []
    build(states.folder)
    assert differences(snapshot(states.folder), states.right[goal]) == []
