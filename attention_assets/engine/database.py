"""Opening DuckDB the same way everywhere. Light enough for commands that only read."""

import re
from datetime import date, timedelta
from pathlib import Path

import duckdb

from attention_assets.engine.formats import FORMAT_VERSION, format_of, show_as_current
from attention_assets.engine.table import all_tables
from attention_assets.errors import UserError
from attention_assets.folder import DataFolder

_CONFIG: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    # So that DuckDB 1.x, in a notebook or a BI tool, can read the result.
    "storage_compatibility_version": "v1.0.0",
}
_HEADER_BYTES = 3 * 4096
ROW_GROUP = 122_880
"""The rows that DuckDB compresses together."""


class Damaged(UserError):
    """A database file is cut off or garbled."""


class InUse(UserError):
    """Another program has a database file open for writing."""


def attach(path: Path, read_only: bool = False) -> duckdb.DuckDBPyConnection:
    """A connection of its own. `duckdb.connect(path)` would share a cached one, and go on reading a replaced file."""
    db = duckdb.connect(config=_CONFIG)
    db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false; SET python_enable_replacements = false")
    return attach_to(db, path, read_only)


def attach_to(db: duckdb.DuckDBPyConnection, path: Path, read_only: bool = False) -> duckdb.DuckDBPyConnection:
    """As `warehouse`. If that fails, the connection is closed."""
    if path.exists():
        path.open("rb").close()  # For Python's error, which tells a lack of permission from damage.
    try:
        db.execute(f"ATTACH {literal(str(path))} AS warehouse {'(READ_ONLY)' if read_only else ''}; USE warehouse")
        [(block, used, total)] = db.execute(
            "SELECT block_size, used_blocks, total_blocks FROM pragma_database_size() WHERE database_name = 'warehouse'"
        ).fetchall()
        blocks, rest = divmod(path.stat().st_size - _HEADER_BYTES, block)
        # Free blocks at the end need not be in the file, but DuckDB drops only whole ones.
        if blocks < (total if rest else used):
            raise Damaged(f"{path} is cut off.")
    except (duckdb.Error, Damaged) as error:
        db.close()
        if holder := re.search(r"Conflicting lock is held in (.*?\(PID \d+\)|PID \d+)", str(error)):
            raise InUse(f"{path} is held by {holder[1]}; close it there, and open it with read_only=True.") from None
        if is_damage(error):
            raise Damaged(f"{path} is cut off or damaged; `attention run` restores it from its other copy.") from None
        raise
    return db


def is_damage(error: Exception) -> bool:
    signs = "Corrupt database|not a valid DuckDB|Could not read enough bytes|replaying WAL"
    return isinstance(error, Damaged | duckdb.SerializationException) or bool(re.search(signs, str(error)))


def open_published(folder: DataFolder) -> duckdb.DuckDBPyConnection:
    if not folder.published.exists():
        raise UserError(f"{folder.root} has no results yet; build them with `attention run`.")
    db = attach(folder.published, read_only=True)
    if check_format(db, folder) < FORMAT_VERSION:
        show_as_current(db, all_tables())
    return db


def check_format(db: duckdb.DuckDBPyConnection, folder: DataFolder) -> int:
    if (version := format_of(db)) > FORMAT_VERSION:
        raise UserError(f"{folder.root} was written by a newer attention-assets (format {version}); upgrade this one.")
    return version


def build_of(db: duckdb.DuckDBPyConnection) -> str | None:
    """The id of the last build that was published from this database."""
    return db.execute("SELECT max(build) FROM state.published").fetchall()[0][0]


def describe_fit(db: duckdb.DuckDBPyConnection) -> list[str]:
    """A sentence, unless the models are fitted on every day that they cover."""
    [(fitted, last)] = db.execute(
        "SELECT max(log_date), (SELECT max(log_date) FROM model_days) FROM fit_days"
    ).fetchall()
    later = f"The models are fitted on the log up to {fitted}, and applied to the days up to {last}."
    return [later] if fitted and fitted < last else []


def literal(text: str) -> str:
    """For the few statements that take no parameters."""
    return "'" + text.replace("'", "''") + "'"


def key_of(text: str) -> str:
    """SQL for a 64-bit number that stands for a text, where numbers are quicker to group and join.

    DuckDB's `hash` alone is often the same for texts that differ only in their 8th and 16th bytes, as ids may.
    """
    return f"hash({text}, '....' || {text})"


def among(days: list[date]) -> str:
    """An SQL condition on `log_date`. The range lets DuckDB skip other days unread.

    >>> among([date(2026, 3, 1), date(2026, 3, 2)])
    "(log_date BETWEEN '2026-03-01' AND '2026-03-02')"
    """
    runs: list[list[date]] = []
    for day in sorted(days):
        if runs and runs[-1][1] + timedelta(1) == day:
            runs[-1][1] = day
        else:
            runs.append([day, day])
    ranges = [f"log_date BETWEEN '{first}' AND '{last}'" for first, last in runs]
    return f"({' OR '.join(ranges) or 'false'})"


def age_sql(last_day: date) -> str:
    """SQL for the number of days from a row's `log_date` to `last_day`."""
    return f"(DATE '{last_day}' - log_date)::INTEGER"
