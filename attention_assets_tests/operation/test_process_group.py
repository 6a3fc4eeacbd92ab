"""However the main process ends, what it started ends too."""

import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from attention_assets_tests.operation.servers import still_running, wait_for

MAIN = """
import signal, time
from attention_assets.orchestration.serve import process_group

signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
with process_group() as group:
    group.start(["sh", "-c", "trap '' TERM; sleep 1000 & echo $TMPDIR; wait"])
    time.sleep(1000)
"""


@pytest.mark.parametrize(
    "how", [signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGINT], ids=lambda how: how.name
)
def test_a_grandchild_that_ignores_sigterm_ends_with_the_main_process(how):
    with subprocess.Popen([sys.executable, "-c", MAIN], stdout=subprocess.PIPE, text=True) as main:
        temporary = Path(main.stdout.readline().strip())
        started = psutil.Process(main.pid).children(recursive=True)
        existed = temporary.is_dir()
        main.send_signal(how)
    assert existed
    assert len(started) == 3
    wait_for(lambda: not still_running(started))
    assert not temporary.exists()
