"""Digests of what a step has written. They do not depend on the order of the rows."""

from datetime import date
from typing import NamedTuple

import duckdb

from attention_assets.pipeline.code import digest
from attention_assets.step import Step
from attention_assets.tables.ingest import RAW_LOG, REJECTED_PROFILE_ROWS, REJECTED_ROWS
from attention_assets.tables.table import FILE, LINE, Table

ORIGIN = [FILE.name, LINE.name]
"""Where a row came from, which no model reads."""


class Written(NamedTuple):
    output: str
    """What later steps can read."""
    content: str
    """All of it, for the readers of the published file."""


def read_by_steps(step: Step) -> set[str]:
    """The tables of a step that later steps may read. Histories, caches and rows set aside are not among them."""
    companions = [t for t in step.companions if not t.accumulates and t not in (REJECTED_ROWS, REJECTED_PROFILE_ROWS)]
    return {table.name for table in [*step.assets, *companions]}


def written_by(db: duckdb.DuckDBPyConnection, step: Step, days: list[date]) -> dict[date | None, Written]:
    """For each of a daily step's days, or else under None."""
    tables, day, rows = step.tables, "NULL::DATE", "true"
    if step.kind == "daily":
        # What accumulates over days is a cache. The range lets DuckDB skip other days unread.
        tables, day = [table for table in tables if not table.accumulates], "log_date"
        rows = f"log_date BETWEEN '{days[0]}' AND '{days[-1]}' AND log_date IN (FROM build_days)"
    sums = {table.name: _sums(db, table, day, rows) for table in tables if table is not RAW_LOG}
    if step.kind == "source":
        # `source_days` stands for the rows of `raw_log`. The rows without a day are set aside by this step.
        sums[REJECTED_ROWS.name] = _sums(db, REJECTED_ROWS, day, "log_date IS NULL")
    read = read_by_steps(step)

    def written(key: date | None) -> Written:
        found = {name: by_day[key] for name, by_day in sums.items() if key in by_day}
        return Written(digest({name: found[name][0] for name in read & found.keys()}), digest(found))

    keys: list[date | None] = [*days] if step.kind == "daily" else [None]
    return {key: written(key) for key in keys}


def _sums(db: duckdb.DuckDBPyConnection, table: Table, day: str, rows: str) -> dict[date | None, list[int]]:
    """The sum of the rows' hashes, without their origin and with it."""
    values = ", ".join(f'"{name}"' for name in table.column_names if name not in ORIGIN)
    origin = "".join(f", {name}" for name in table.column_names if name in ORIGIN)
    # DuckDB joins the hashes of columns by XOR. Hashing again mixes them, so that a sum sees two rows swap a value.
    found = db.execute(
        f"""SELECT {day}, sum(hash(row_hash)), sum(hash(hash(row_hash {origin})))
        FROM (SELECT hash({values}) AS row_hash, * FROM main.{table.name} WHERE {rows}) GROUP BY 1"""
    )
    return {key: sums for key, *sums in found.fetchall()}
