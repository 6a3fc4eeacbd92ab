"""`attention ui`: Dagster's web server and daemon, on loopback, over the folder's own history."""

import os
import socket
import sys
from collections.abc import Callable

from attention_assets.errors import UserError
from attention_assets.folder import DATA_VARIABLE, DataFolder
from attention_assets.orchestration.automation import UI_VARIABLE
from attention_assets.orchestration.home import prepare_home
from attention_assets.pipeline.runner import Pipeline

HOST = "127.0.0.1"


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


def serve_ui(folder: DataFolder, port: int) -> None:
    """Become `dagster dev`, so that signals reach it and nothing is left behind."""
    home = prepare_home(folder)
    variables = {"DAGSTER_HOME": str(home), DATA_VARIABLE: str(folder.root), UI_VARIABLE: f"http://{HOST}:{port}"}
    # Dagster would read a dagster.yaml or .env in the directory it starts in.
    os.chdir(home)
    sys.stdout.flush()
    # The warning recommends `dg dev`, which needs a project on disk.
    python = [sys.executable, "-W", "ignore:Function `dev_command` is superseded"]
    command = [*python, "-m", "dagster", "dev", "--module-name", "attention_assets.definitions"]
    options = ["--host", HOST, "--port", str(port), "--log-level", "warning"]
    os.execve(sys.executable, [*command, *options], os.environ | variables)
