"""Erasing users from a data folder: both databases, their freed blocks, staged files and the report."""

import shutil
from contextlib import suppress

from attention_assets.erasure.scrub import files_of, scrub
from attention_assets.errors import UserError
from attention_assets.files import replacing
from attention_assets.folder import DataFolder
from attention_assets.forgotten import forget
from attention_assets.pipeline.runner import Pipeline
from attention_assets.pipeline.steps import STEP_OF, TABLES
from attention_assets.settings.operation import Compute
from attention_assets.warehouse.store import Warehouse


def erase_users(folder: DataFolder, users: list[str]) -> set[str]:
    """Returns the input files in which they were seen."""
    warehouse = Warehouse(folder, TABLES, Compute())
    with warehouse.lock:
        # Read new files first, to name those too. Neither a bad file nor a bad setting may stop an erasure.
        with suppress(UserError):
            pipeline = Pipeline(folder)
            for name in ("supplied_profiles", "source_files", "raw_log"):
                pipeline.build(STEP_OF[name])
        for user_id in users:
            forget(folder, user_id)
        with warehouse.connect() as db:
            files = files_of(db, users)
            scrub(db, users)
        warehouse.compact(folder.working)
        if folder.published.exists():
            with replacing(folder.published) as copy:
                shutil.copy(folder.published, copy)
                with warehouse.open_copy(copy) as db:
                    files |= files_of(db, users)
                    scrub(db, users)
                warehouse.compact(copy)
        folder.report.unlink(missing_ok=True)
        for derived in folder.state.iterdir():
            if derived.is_dir() and derived != folder.dagster_home:
                shutil.rmtree(derived)
    return files
