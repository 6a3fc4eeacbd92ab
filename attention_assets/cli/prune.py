"""`attention prune`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from attention_assets.cli.build import show_progress
from attention_assets.cli.terminal import Data, console
from attention_assets.errors import UserError
from attention_assets.folder import DataFolder
from attention_assets.stages.ingest.store import Held, drop_held, held_files


def prune(
    file: Annotated[
        str | None, typer.Argument(metavar="[FILE]", help="Only the rows that came from this file or folder.")
    ] = None,
    data: Data = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would be dropped, and stop.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Don't ask. It asks only in a terminal.")] = False,
) -> None:
    """Drop the rows whose file is gone or no longer has them, and build the tables without them."""
    from attention_assets.engine.runner import Pipeline
    from attention_assets.engine.warehouse import transaction

    folder = DataFolder.find(data)
    with show_progress() as progress:
        pipeline = Pipeline(folder, progress=progress)
        pipeline.build_up_to("supplied_profiles")
    with pipeline.connect() as db:
        held = held_files(db)
    if file:
        held = _of_file(held, file, folder)
    if not held:
        console.print("Nothing to drop: every row still has its source.")
        return
    console.print(f"These rows have no source any more, and {'would' if dry_run else 'will'} be dropped for good:")
    console.print("\n".join(f"  {each}" for each in held))
    if dry_run or not (yes or not sys.stdin.isatty() or typer.confirm("Drop them?")):
        console.print("Nothing was dropped.")
        return
    with pipeline.connect() as db, transaction(db):
        if not set(held) <= set(held_files(db)):
            raise UserError("The files changed in the meantime, so nothing was dropped; try again.")
        folder.needs_compaction.touch()
        drop_held(db, [each.file for each in held])
    with show_progress() as progress:
        from attention_assets.orchestration.launch import materialize

        materialize(folder, progress=progress)
    console.print(f"Dropped {sum(each.rows for each in held):,} rows.")


def _of_file(held: list[Held], file: str, folder: DataFolder) -> list[Held]:
    """The name may start at the data folder, at logs/ or profiles/, or at the current directory."""
    starts = (folder.root, folder.logs, folder.profiles, Path.cwd())
    names = {folder.name_of(Path(os.path.normpath(start / file))) for start in starts}
    chosen = [each for each in held if any(each.is_from(name) for name in names)]
    if chosen:
        return chosen
    if present := sorted(name for name in names if (folder.root / name).is_file()):
        raise UserError(f"{present[0]} still has all its rows; remove the file first, and then prune it.")
    raise UserError(f"No rows of {file} are held; `attention prune --dry-run` lists those that are.")
