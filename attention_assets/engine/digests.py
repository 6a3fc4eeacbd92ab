"""Digests of what a step wrote. Later steps run only if these change, and the order of rows does not count."""

from datetime import date
from typing import NamedTuple
from uuid import uuid4

import duckdb

from attention_assets.engine.code import digest
from attention_assets.engine.database import among
from attention_assets.engine.registry import DAILY_STEPS
from attention_assets.engine.step import Step
from attention_assets.engine.table import FILE, LINE, Table

ORIGIN = [FILE.name, LINE.name]
"""Where a row came from, which no model reads."""
MOST_ROWS = 5_000_000
"""A model's table with more rows hardly ever comes out the same, so it counts as changed without being read again."""


class Written(NamedTuple):
    output: str
    """What later steps can read. For a model, `table=digest` for each table: a step follows only those it needs."""
    content: str
    """All of it, for the readers of the published file."""


def read_by_steps(step: Step) -> set[str]:
    """The tables of a step that later steps may read. Histories, caches and rows set aside are not among them."""
    assets = [] if step.part_of else step.assets
    return {table.name for table in step.tables if table in assets or not (table.accumulates or table.sets_aside)}


def written_by(
    db: duckdb.DuckDBPyConnection, step: Step, days: list[date], applied: str = ""
) -> dict[date | None, Written]:
    """For each of a daily step's days, or else under None.

    Digests outlast updates, so they also say on which `applied` days they were taken.
    """
    tables, day, rows = step.tables, "NULL::DATE", "true"
    if step.kind == "daily":
        # What accumulates over days is a cache.
        tables, day = [table for table in tables if not table.accumulates], "log_date"
        rows = among(days)
    # A fit has digested its own rows.
    fitted = {table.name: "applied" if table.is_extended else "false" for table in step.fit.writes} if step.fit else {}
    sums = {t.name: _sums(db, t, day, fitted.get(t.name, rows)) for t in tables if t.name != "raw_log"}
    if step.kind == "source":
        # `source_days` stands for the rows of `raw_log`. The rows without a day are set aside by this step.
        [rejected] = [table for table in DAILY_STEPS[0].tables if table.sets_aside]
        sums[rejected.name] = _sums(db, rejected, day, "log_date IS NULL")
    read = read_by_steps(step)

    def written(key: date | None) -> Written:
        found = {name: by_day[key] for name, by_day in sums.items() if key in by_day}
        outputs = {name: found[name][0] for name in read & found.keys()}
        if step.kind != "model":
            return Written(digest(outputs), digest(found))
        taken_on = {name: "" if fitted.get(name) == "false" else applied for name in sorted(read)}
        entries = (f"{name}={digest([outputs.get(name), days])}" for name, days in taken_on.items())
        return Written(" ".join(entries), digest([found, applied]))

    keys: list[date | None] = [*days] if step.kind == "daily" else [None]
    return {key: written(key) for key in keys}


def _sums(db: duckdb.DuckDBPyConnection, table: Table, day: str, rows: str) -> dict[date | None, list[int]]:
    """The sum of the rows' hashes, without their origin and with it."""
    if (
        day != "log_date"
        and db.execute(f"SELECT count(*) FROM main.{table.name} WHERE {rows}").fetchall()[0][0] > MOST_ROWS
    ):
        return {None: [uuid4().int] * 2}
    values = ", ".join(f'"{name}"' for name in table.column_names if name not in ORIGIN)
    origin = "".join(f", {name}" for name in table.column_names if name in ORIGIN)
    # DuckDB joins the hashes of columns by XOR. Hashing again mixes them, so that a sum sees two rows swap a value.
    found = db.execute(
        f"""SELECT {day}, sum(hash(row_hash)), {f"sum(hash(hash(row_hash {origin})))" if origin else 0}
        FROM (SELECT hash({values}) AS row_hash, * FROM main.{table.name} WHERE {rows}) GROUP BY 1"""
    )
    return {key: sums for key, *sums in found.fetchall()}
