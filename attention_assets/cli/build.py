"""Commands that build a data folder, or say what a build would do."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from attention_assets.cli.options import Data, console
from attention_assets.cli.summary import print_summary
from attention_assets.errors import UserError
from attention_assets.folder import DataFolder

AsOf = Annotated[
    datetime | None, typer.Option(formats=["%Y-%m-%d"], metavar="DATE", help="Let the models end on this day.")
]


def run(
    data: Data = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Drop earlier ids and history, but no log row.")] = False,
    as_of: AsOf = None,
) -> None:
    """Bring every table up to date, doing only what changed."""
    folder = DataFolder.find(data)
    if not (folder.log_files() or folder.profile_files() or folder.published.exists()):
        raise UserError(
            f"There is nothing to read; put a search log in {folder.logs} or profiles in {folder.profiles}."
        )
    started = time.monotonic()
    with show_progress() as progress:
        from attention_assets.orchestration.launch import materialize

        summary = materialize(folder, fresh=fresh, as_of=as_of.date() if as_of else None, progress=progress)
    print_summary(folder)
    outcome = f"{summary}\nBuilt in {time.monotonic() - started:.0f} s" if summary else "Already up to date"
    console.print(f"\n{outcome}: {folder.published}")


def status(data: Data = None, as_of: AsOf = None) -> None:
    """Say what is stale, and why."""
    from attention_assets.cli.status import describe_status
    from attention_assets.engine.runner import Pipeline

    for line in describe_status(Pipeline(DataFolder.find(data), as_of.date() if as_of else None)):
        console.print(line)


def ui(data: Data = None, port: Annotated[int, typer.Option(min=1, max=65535, help="On 127.0.0.1.")] = 3000) -> None:
    """Serve the Dagster UI. While it runs, new files are built as they arrive."""
    folder = DataFolder.find(data)
    with show_progress() as progress:
        from attention_assets.orchestration.serve import prepare_ui, serve_ui

        problem = prepare_ui(folder, port, progress)
    if problem:
        console.print(f"Runs will fail until this is fixed: {problem}")
    serve_ui(folder, port, console.print)


@contextmanager
def show_progress() -> Iterator[Callable[[str], None]]:
    """One live line in a terminal; a line for each piece of work in a log file."""
    errors = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    if not errors.is_terminal:
        yield errors.print
        return
    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=errors, transient=True) as bar:
        task = bar.add_task("starting", total=None)
        yield lambda text: bar.update(task, description=text)
