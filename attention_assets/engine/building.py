"""One step's turn, in one transaction: its stale rows go, it writes new ones, and what it wrote is recorded."""

from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, date, datetime
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import cast

import duckdb
import polars as pl
from threadpoolctl import ThreadpoolController

from attention_assets.engine.code import digest
from attention_assets.engine.database import among
from attention_assets.engine.digests import written_by
from attention_assets.engine.fitting import fit_views, take_in
from attention_assets.engine.plan import Plan
from attention_assets.engine.previous import keep_previous
from attention_assets.engine.registry import DAILY_STEPS
from attention_assets.engine.settings import Overrides
from attention_assets.engine.step import Build, Step
from attention_assets.engine.table import BUILD_STEPS
from attention_assets.engine.warehouse import Warehouse, create, transaction
from attention_assets.engine.workers import open_workers
from attention_assets.folder import write_text

_DAILY_TABLES = {table.name for step in DAILY_STEPS for table in step.tables if "log_date" in table.column_names}


def build_step(
    db: duckdb.DuckDBPyConnection,
    warehouse: Warehouse,
    plan: Plan,
    step: Step,
    days: list[date],
    progress: Callable[[str], None],
) -> None:
    folder, settings = warehouse.folder, plan.settings
    views = fit_views(step, {*_DAILY_TABLES, "source_days"}, days) if step.only_fits and plan.applied_days else ""
    threads = settings.compute.thread_count
    # A cursor of its own takes the step's temporary tables with it.
    with _cursor(db, views) as cursor, ExitStack() as stack:
        wanted = plan.wanted(step, days[0] if step.kind == "daily" else None)
        build = Build(
            db=cursor,
            read=partial(_read, db, views),
            folder=folder,
            scratch=Path(stack.enter_context(TemporaryDirectory(dir=folder.scratch))),
            settings=settings.only([*step.setting_keys, "compute"]),
            overrides=cast(Overrides, SimpleNamespace(**plan.overrides.model_dump(include={*step.overrides}))),
            days=days,
            version=digest([wanted.settings, wanted.code]),
            threads=threads,
            workers=cache(lambda: stack.enter_context(open_workers(settings.compute.scheduler, threads))),
            progress=progress,
            applied_days=plan.applied_days if step.kind == "model" and not step.only_fits else [],
            is_fit=step.only_fits,
        )
        # BLAS sums in an order that depends on its threads; steps spread their own work instead.
        with transaction(cursor), _libraries().limit(limits=1):
            _clear(build, plan, step)
            step.build(build)
            if build.is_unfinished:
                write_text(folder.unfinished / step.name, "")
            if step.kind == "source" and _purge_days_off_the_calendar(cursor):
                warehouse.compact_before_publishing()
            _record(build, plan, step)
    if step.kind == "model" and (step.only_fits or step.by):
        warehouse.checkpoint(db)
    if not build.is_unfinished:
        (folder.unfinished / step.name).unlink(missing_ok=True)


@cache
def _libraries() -> ThreadpoolController:
    """Finding them takes as long as a small step. The stages have loaded those of numpy and scipy by now."""
    return ThreadpoolController()


def _cursor(db: duckdb.DuckDBPyConnection, views: str) -> duckdb.DuckDBPyConnection:
    return db.cursor().execute(f"USE warehouse; SET TimeZone = 'UTC'; SET enable_progress_bar = false; {views}")


def _read(db: duckdb.DuckDBPyConnection, views: str, sql: str) -> pl.DataFrame:
    with _cursor(db, views) as cursor:
        return cursor.sql(sql).pl().rechunk()


def _clear(build: Build, plan: Plan, step: Step) -> None:
    """Take out the rows that the step is to write."""
    db = build.db
    keep_previous(db, step.tables)
    db.execute("CREATE TEMP TABLE build_days AS SELECT unnest(?::DATE[]) AS log_date", [build.days])
    db.execute(
        "DELETE FROM build_notes WHERE step = ? AND NOT (from_fit IS true AND ?)",
        [step.part_of or step.name, bool(step.fit)],
    )
    if step.kind == "model" and step.needs:
        for name, days in (("model_days", plan.model_days), ("fit_days", plan.fit_days)):
            db.execute(f"DELETE FROM warehouse.main.{name}")
            db.execute(f"INSERT INTO warehouse.main.{name} SELECT unnest(?::DATE[])", [days])
    if step.part_of:
        # A fit empties tables that its step has added to, even if it then comes out the same.
        db.execute("DELETE FROM build_steps WHERE step = ?", [step.part_of])
    elif step.by:
        is_update = plan.is_update(step)
        changed = take_in(db, step, plan.applied_digests(step), is_update)
        build.changed_days = changed if is_update else None
    for table in step.tables:
        if table.accumulates:
            continue
        if step.kind == "daily":
            db.execute(f"DELETE FROM {table.name} WHERE {among(build.days)}")
        elif step.fit and table in step.fit.writes:
            if table.is_extended:
                stale = build.stale(step.by) if step.by and step.by in table.column_names else "true"
                db.execute(f"DELETE FROM {table.name} WHERE applied AND {stale}")
        elif not build.is_update:
            create(db, table)
        elif step.by and step.by in table.column_names and not table.is_patched:
            db.execute(f"DELETE FROM {table.name} WHERE {build.stale(step.by)}")


def _record(build: Build, plan: Plan, step: Step) -> None:
    """Store the step's fingerprint, the digests of what it wrote, and its notes."""
    db, now = build.db, datetime.now(UTC).replace(tzinfo=None)
    rows = f"build_steps WHERE step = '{step.name}' AND (log_date IS NULL OR {among(build.days)})"
    if plan.is_update(step):
        # The digests stay, so that later steps see an update too. They get the applied days from the plan.
        db.execute(
            "UPDATE build_steps SET applied = ?, built_at = ? WHERE step = ?",
            [plan.wanted(step).applied, now, step.name],
        )
    else:
        made = []
        applied = plan.wanted(step).applied if step.kind == "model" else ""
        for day, written in written_by(db, step, build.days, applied).items():
            digests = plan.wanted(step, day)._asdict() | written._asdict()
            made.append({"step": step.name, "log_date": day, "built_at": now, **digests})
        db.execute(f"DELETE FROM {rows}")
        build.insert(BUILD_STEPS, pl.DataFrame(made))
    db.execute(
        "INSERT INTO build_notes SELECT ?, unnest(?::VARCHAR[]), ?",
        [step.part_of or step.name, build.notes, bool(step.part_of)],
    )


def _purge_days_off_the_calendar(db: duckdb.DuckDBPyConnection) -> bool:
    """Returns whether there were any."""
    [(first, last)] = db.execute("SELECT min(log_date), max(log_date) FROM source_days").fetchall()
    span = [first or date.max, last or date.min]
    deleted = [
        db.execute(f"DELETE FROM {name} WHERE log_date NOT BETWEEN ? AND ?", span).fetchall()[0][0]
        for name in [*_DAILY_TABLES, "build_steps"]
    ]
    return any(deleted)
