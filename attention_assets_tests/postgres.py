"""A PostgreSQL server for tests. Import the `postgres` fixture into a test module to use it."""

import os
import secrets
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from attention_assets_tests.ports import free_port


@pytest.fixture(scope="module")
def postgres():
    """The URL of an empty database in a new server on loopback."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if initdb is None:
        pytest.skip("PostgreSQL is not installed")
    programs, port, password = Path(initdb).resolve().parent, free_port(), secrets.token_hex()
    # PostgreSQL refuses to run as root, and another user cannot enter pytest's directories.
    user = "nobody" if os.getuid() == 0 else None
    with TemporaryDirectory() as home:
        if user:
            shutil.chown(home, user)

        def run(program, *arguments):
            subprocess.run([programs / program, "--pgdata=data", *arguments], cwd=home, user=user, check=True)

        Path(home, "password").write_text(password)
        Path(home, "password").chmod(0o644)
        login = ["--username=tester", "--pwfile=password", "--auth=scram-sha-256"]
        run("initdb", *login, "--encoding=UTF8", "--no-locale", "--no-sync")
        options = f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off"
        run("pg_ctl", "start", "--wait", "--log=log", f"--options={options}")
        try:
            yield f"postgresql://tester:{password}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")
