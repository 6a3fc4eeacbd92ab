"""Child processes that end with this one, however it ends."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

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
