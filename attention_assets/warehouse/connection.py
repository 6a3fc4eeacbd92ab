"""Opening DuckDB the same way everywhere. Light enough for commands that only read."""

from pathlib import Path

import duckdb

from attention_assets.errors import UserError
from attention_assets.folder import DataFolder

FORMAT_VERSION = 1

_CONFIG: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    # So that DuckDB 1.x, in a notebook or a BI tool, can read the result.
    "storage_compatibility_version": "v1.0.0",
}


def attach(path: Path, read_only: bool = False) -> duckdb.DuckDBPyConnection:
    """A connection of its own. `duckdb.connect(path)` would share a cached one, and go on reading a replaced file."""
    db = duckdb.connect(config=_CONFIG)
    db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false; SET python_enable_replacements = false")
    db.execute(f"ATTACH {literal(str(path))} AS warehouse {'(READ_ONLY)' if read_only else ''}; USE warehouse")
    return db


def open_published(folder: DataFolder) -> duckdb.DuckDBPyConnection:
    if not folder.published.exists():
        raise UserError(f"{folder.root} has no results yet; build them with `attention run`.")
    db = attach(folder.published, read_only=True)
    check_format(db, folder)
    return db


def check_format(db: duckdb.DuckDBPyConnection, folder: DataFolder) -> None:
    [(version,)] = db.execute("SELECT version FROM state.format").fetchall()
    if version > FORMAT_VERSION:
        raise UserError(f"{folder.root} was written by a newer attention-assets (format {version}); upgrade this one.")


def literal(text: str) -> str:
    """For the few statements that take no parameters."""
    return "'" + text.replace("'", "''") + "'"
