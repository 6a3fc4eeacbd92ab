"""Fit, then apply: which days a model learns from, what a fit sees, and which rows a new day makes stale.

A large log is fitted up to a day that follows from its own calendar, so every history has the same fit. The other days
of the window are only applied.
"""

from collections.abc import Mapping
from datetime import date

import duckdb

from attention_assets.engine.database import among
from attention_assets.engine.settings import Settings
from attention_assets.engine.step import Step
from attention_assets.engine.table import APPLIED


def days_to_fit(days: list[date], rows: Mapping[date, int], settings: Settings) -> list[date]:
    """Of the window's days. They stay the same until the next fit, so days that will leave before it are left out."""
    if not days:
        return []
    fitting = settings.fitting
    settled = days[-1].toordinal() - fitting.wait_days
    # Day 0 of the ordinals is a Sunday.
    last = settled - settled % fitting.every_days
    kept = min(filter(None, [settings.window.days, settings.retention_days]), default=None)
    first = last + fitting.wait_days + fitting.every_days - kept if kept else 0
    chosen = [day for day in days if first <= day.toordinal() <= last]
    fitted, whole = (sum(rows.get(day, 0) for day in some) for some in (chosen, days))
    return chosen if fitted >= fitting.min_rows and 2 * fitted >= whole else days


def fit_views(step: Step, daily: set[str], days: list[date]) -> str:
    """SQL for temporary views that hide the applied days from a fit, under the names of the tables that it reads."""
    dated = {"model_days", *(table.name for table in step.needs if table.name in daily)}
    views = {name: f"{name} WHERE {among(days)}" for name in dated}
    views |= {table.name: f"{table.name} WHERE NOT {APPLIED.name}" for table in step.needs if table.is_extended}
    views["window_log"] = f"cleaned_log WHERE {among(days)}"
    return "".join(f"CREATE TEMP VIEW {name} AS FROM warehouse.main.{rows};" for name, rows in views.items())


def take_in(db: duckdb.DuckDBPyConnection, step: Step, applied: dict[date, str], is_update: bool) -> list[date]:
    """Record the digest and the keys of each applied day for a step with `by`. Returns the days that differ.

    For an update, the temporary table `stale_keys` gets the hash of each key that those days had or have.
    """
    if not is_update:
        db.execute("DELETE FROM applied_days WHERE step = ?", [step.name])
    before = dict(db.execute("SELECT log_date, digest FROM applied_days WHERE step = ?", [step.name]).fetchall())
    changed = sorted(day for day in before.keys() | applied.keys() if before.get(day) != applied.get(day))
    recorded = f"applied_days WHERE step = '{step.name}' AND {among(changed)}"
    if is_update:
        db.execute(f"CREATE TEMP TABLE stale_keys AS SELECT unnest(keys) AS key FROM {recorded}")
        db.execute(f"DELETE FROM {recorded}")
    for day in applied.keys() & changed:
        db.execute(
            f"""INSERT INTO applied_days SELECT $step, $day, $digest, list(key) FROM (
                SELECT DISTINCT hash({step.by}) AS key FROM cleaned_log WHERE {among([day])})""",
            {"step": step.name, "day": day, "digest": applied[day]},
        )
    if is_update:
        db.execute(f"INSERT INTO stale_keys SELECT unnest(keys) FROM {recorded}")
    return changed
