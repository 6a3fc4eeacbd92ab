"""Deleting the fetched copies that may not stay. Their rows stay in `raw_log`, without the forgotten and the expired.

A copy may be in any format, so no row is cut out of one. It goes whole, and the ledger remembers that it was fetched.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import duckdb
from filelock import FileLock, Timeout

from attention_assets.engine.settings import Settings
from attention_assets.folder import DataFolder
from attention_assets.sources.ledger import delete_ledger, known_sources, load_ledger, save_ledger


def fetch_lock(folder: DataFolder) -> FileLock:
    """Whoever holds it may wait for the writer's lock, so a writer must never wait for this one."""
    return FileLock(folder.state / "fetch.lock")


@contextmanager
def tending_copies(db: duckdb.DuckDBPyConnection, folder: DataFolder, settings: Settings) -> Iterator[None]:
    """Around the reading of the logs, which tells what the copies hold."""
    follow_settings(folder, settings)
    try:
        yield
    finally:
        # Even a row that cannot be read may be a forgotten user's, or hold an IP address, so then no copy is kept.
        if folder.forgotten.exists() or folder.address_salt.exists():
            delete_copies(folder)
    if settings.retention_days:
        # A file with no day at all would never expire.
        past = db.execute(
            """SELECT file FROM source_files
            WHERE expired_rows > 0 OR file NOT IN (SELECT file FROM source_days)"""
        ).fetchall()
        names = {name for (name,) in past}
        for path in folder.fetched_files():
            if folder.name_of(path) in names:
                path.unlink()


def follow_settings(folder: DataFolder, settings: Settings) -> None:
    """Give a new source its ledger, and delete all of a removed one. Only for the holder of the writer's lock."""
    known = known_sources(folder)
    for source in settings.sources.keys() - known:
        save_ledger(folder, source, load_ledger(folder, source))
    for source in known - settings.sources.keys():
        shutil.rmtree(folder.sources / source, ignore_errors=True)
        delete_ledger(folder, source)
    _sweep(folder)


def delete_copies(folder: DataFolder) -> None:
    """One that had not been read yet is fetched again. Only for the holder of the writer's lock."""
    for directory in folder.sources.glob("[!.]*"):
        shutil.rmtree(directory)
    _sweep(folder)


def _sweep(folder: DataFolder) -> None:
    """What a killed fetch left behind."""
    if folder.fetching.exists():
        with suppress(Timeout), fetch_lock(folder).acquire(blocking=False):
            shutil.rmtree(folder.fetching, ignore_errors=True)
