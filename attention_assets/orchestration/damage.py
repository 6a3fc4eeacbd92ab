"""Finding damage in Dagster's SQLite files before Dagster does, deep inside a run or a page."""

import sqlite3
from contextlib import closing
from pathlib import Path

from attention_assets.errors import UserError


def require_whole_history(home: Path) -> None:
    """The files are left alone, because a UI may have them open."""
    for file in sorted(home.rglob("*.db")):
        if _is_damaged(file):
            raise UserError(
                f"Dagster's history is damaged in {file}; stop `attention ui` if it runs, delete the folder {home}"
                " and try again, which loses the list of past runs and no result."
            )


def _is_damaged(file: Path) -> bool:
    try:
        with closing(sqlite3.connect(f"{file.absolute().as_uri()}?mode=rw", uri=True)) as db:
            return db.execute("PRAGMA quick_check(1)").fetchall() != [("ok",)]
    except sqlite3.DatabaseError as error:
        # A file that is busy, or has just been removed with its run, is no damage.
        return error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))
    except UnicodeDecodeError:
        # SQLite's message quotes the garbled schema.
        return True
