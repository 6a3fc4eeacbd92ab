"""Rows that are held without a source: saying which, and dropping them. It is light enough for `attention status`."""

from datetime import date
from typing import Literal, NamedTuple

import duckdb

Kind = Literal["log", "profile"]

_HELD = {
    "log": "SELECT file, sum(rows), min(log_date), max(log_date) FROM source_days WHERE held GROUP BY 1 ORDER BY 3, 1",
    "profile": "SELECT file, rows, NULL, NULL FROM profile_files WHERE held ORDER BY 1",
}


class Held(NamedTuple):
    file: str
    rows: int
    first: date | None
    last: date | None

    def is_from(self, name: str) -> bool:
        """That file, an earlier copy of it, or any file under that folder."""
        return self.file == name or self.file.startswith((f"{name} (earlier copy ", f"{name}/"))

    def __str__(self) -> str:
        return f"{self.file}: {_rows(self.rows)}{_span(self.first, self.last)}"


def held_files(db: duckdb.DuckDBPyConnection, *kinds: Kind) -> list[Held]:
    return [Held(*row) for kind in kinds or _HELD for row in db.execute(_HELD[kind]).fetchall()]


def held_notes(db: duckdb.DuckDBPyConnection, *kinds: Kind) -> list[str]:
    notes = []
    for held in filter(None, (held_files(db, kind) for kind in kinds or ("log", "profile"))):
        span = _span(held[0].first, max((file.last for file in held if file.last), default=None))
        more = f" and {len(held) - 1:,} more" if held[1:] else ""
        notes.append(
            f"Held without a source: {_rows(sum(file.rows for file in held))}{span}, read from {held[0].file}{more}. "
            "They stay until `attention prune`."
        )
    return notes


def drop_held(db: duckdb.DuckDBPyConnection, files: list[str]) -> None:
    """Drop the rows of these held files, inside a transaction. The next run takes them out of every other table."""
    for table in ("raw_log", "file_days", "supplied_profiles", "blocked_profiles", "profile_files"):
        db.execute(f"DELETE FROM {table} WHERE list_contains(?, file)", [files])
    db.execute("DELETE FROM build_steps WHERE step IN ('source_files', 'supplied_profiles')")


def _rows(count: int) -> str:
    return f"{count:,} {'row' if count == 1 else 'rows'}"


def _span(first: date | None, last: date | None) -> str:
    return "" if first is None else f" of {first}" if first == last else f" of {first} to {last}"
