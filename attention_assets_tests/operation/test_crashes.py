"""A killed run, or a full disk, loses nothing."""

import random
import resource
import subprocess
import sys
import time

import pytest

from attention_assets_tests.folders import build
from attention_assets_tests.operation.support import differences, hold_back_last_day, small_folder, snapshot

# The slow imports come first, so that the kills fall in the work.
RUN = """
import sys, sklearn.cluster
from attention_assets.errors import UserError
from attention_assets_tests.folders import DataFolder, build
print("ready", flush=True)
try:
    build(DataFolder(sys.argv[1]))
except UserError as error:
    sys.exit(str(error))
"""


class TwoStates:
    """A folder whose last day comes and goes, with the right tables for each state."""

    def __init__(self, root):
        self.folder = small_folder(root)
        self._put_back = None
        self.right = []
        for _ in range(2):
            self.switch()
            build(self.folder)
            self.right.append(snapshot(self.folder))
        assert differences(*self.right)

    def switch(self):
        """Returns the index in `right` of the state that a run should now reach."""
        if self._put_back:
            self._put_back()
        self._put_back = None if self._put_back else hold_back_last_day(self.folder)
        return 0 if self._put_back else 1

    def start(self, **options):
        command = [sys.executable, "-c", RUN, self.folder.root]
        run = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)
        assert run.stdout.readline() == "ready\n"
        return run


@pytest.fixture
def states(tmp_path):
    return TwoStates(tmp_path)


def test_sigkill_at_random_moments_leaves_the_last_good_build(states):
    states.switch()
    with states.start() as whole_run:
        started = time.monotonic()
        assert whole_run.wait() == 0
    duration = time.monotonic() - started
    moments, kills = random.Random(0), 0
    while kills < 20:
        goal = states.switch()
        with states.start() as run:
            time.sleep(moments.uniform(0, duration))
            run.kill()
        assert run.returncode in (0, -9)
        kills += run.returncode == -9
        assert snapshot(states.folder) in states.right
        build(states.folder)
        assert differences(snapshot(states.folder), states.right[goal]) == []
    assert list(states.folder.root.rglob("*.partial")) == []


@pytest.mark.parametrize("share", [0.0002, 0.01, 0.5])
def test_a_full_disk_leaves_the_last_good_build(states, share):
    """A limit on file size fails writes as a full disk does, and needs no mount."""
    limit = int(states.folder.working.stat().st_size * share)
    goal = states.switch()
    with states.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))) as run:
        message = run.stderr.read()
    assert message == f"The disk of {states.folder.root} is full; free some space and run again.\n"
    assert differences(snapshot(states.folder), states.right[1 - goal]) == []
    build(states.folder)
    assert differences(snapshot(states.folder), states.right[goal]) == []
