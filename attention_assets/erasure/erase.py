"""Erasing users from a data folder: both databases, their freed blocks and the report."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from attention_assets.erasure.matching import Matches
from attention_assets.erasure.scrub import scrub
from attention_assets.errors import UserError
from attention_assets.folder import DataFolder
from attention_assets.forgotten import forget, load_forgotten
from attention_assets.pipeline.runner import Pipeline
from attention_assets.pipeline.steps import TABLES
from attention_assets.settings.operation import Compute
from attention_assets.warehouse.connection import Damaged
from attention_assets.warehouse.store import Warehouse


def erase_users(folder: DataFolder, ids: list[str]) -> Matches:
    """Every id joins the list of forgotten users. If none has a row, nothing else changes."""
    warehouse, found = Warehouse(folder, TABLES, Compute()), Matches()
    with warehouse.lock:
        _read_new_files(folder)
        with warehouse.connect() as db:
            found.add_from(db, ids)
        with _published_copy(warehouse) as copy:
            if copy:
                with warehouse.open_copy(copy) as db:
                    found.add_from(db, ids)
            # A visitor id that only this account has used is the same person, signed in or not.
            for user_id in [*ids, *sorted(found.users - found.shared)]:
                forget(folder, user_id)
            if found.ids:
                for database in filter(None, [folder.working, copy]):
                    with warehouse.open_copy(database) as db:
                        scrub(db, sorted(found.users), load_forgotten(folder))
                    warehouse.compact(database)
                if copy:
                    warehouse.publish_copy_of(copy)
                else:
                    folder.published.unlink(missing_ok=True)
                folder.report.unlink(missing_ok=True)
        if not found.ids:
            _read_new_files(folder)
    return found


def _read_new_files(folder: DataFolder) -> None:
    """Neither a bad file nor a bad setting may stop an erasure."""
    with suppress(UserError):
        Pipeline(folder).build_up_to("supplied_profiles")


@contextmanager
def _published_copy(warehouse: Warehouse) -> Iterator[Path | None]:
    """It may hold rows that the working database has lost since. None if it is missing or damaged."""
    folder = warehouse.folder
    # Named so that the next writer sweeps it away after a kill.
    with TemporaryDirectory(".partial", f".{folder.working.name}.", folder.state) as directory:
        copy: Path | None = None
        with suppress(FileNotFoundError, Damaged):
            made = Path(shutil.copy(folder.published, directory))
            with warehouse.open_copy(made):
                copy = made
        yield copy
