"""Commands that build a data folder, or say what a build would do."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Annotated

import duckdb
import typer
from filelock import Timeout
from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from attention_assets.cli.terminal import Data, console, print_summary
from attention_assets.engine.runner import Pipeline
from attention_assets.errors import UserError
from attention_assets.folder import DataFolder
from attention_assets.stages.ingest.store import held_notes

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


SHOWN_FILES = 5


def describe_status(pipeline: Pipeline) -> list[str]:
    try:
        with pipeline.warehouse.lock.acquire(timeout=2), pipeline.connect() as db:
            plan = pipeline.read_plan(db)
            published = pipeline.is_published(plan)
            files, held = _changed_logs(db, pipeline.folder), held_notes(db)
    except Timeout:
        return ["A run is at work in this folder; ask again when it has ended."]
    calendar = f"The log runs from {plan.days[0]} to {plan.days[-1]}." if plan.days else "No log has been read."
    if not (stale := plan.stale()):
        return [
            calendar,
            *held,
            "Everything is up to date." if published else "Every table is built, but not yet published.",
        ]
    if stale.get("source_files") == "its inputs changed" and files:
        more = f" and {len(files) - SHOWN_FILES} more" if len(files) > SHOWN_FILES else ""
        stale["source_files"] = ", ".join(files[:SHOWN_FILES]) + more
    width = max(map(len, stale))
    return [calendar, *held, "Stale:", *(f"  {name:{width}}  {why}" for name, why in stale.items())]


def _changed_logs(db: duckdb.DuckDBPyConnection, folder: DataFolder) -> list[str]:
    read = db.execute(
        "SELECT file, built_at FROM source_files, build_steps WHERE step = 'source_files' AND NOT held"
    ).fetchall()
    read_at = {file: moment.replace(tzinfo=UTC).timestamp() for file, moment in read}
    written_at = {folder.name_of(path): path.stat().st_ctime for path in folder.log_files()}
    return [
        *(f"{file} is new" for file in written_at if file not in read_at),
        *(f"{file} was edited" for file in written_at if written_at[file] > read_at.get(file, written_at[file])),
        *(f"{file} is gone" for file in sorted(read_at) if file not in written_at),
    ]
