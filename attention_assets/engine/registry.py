"""The steps of all stages, each after those it needs, and the lineage of their tables."""

from graphlib import TopologicalSorter
from typing import Any

import duckdb

from attention_assets.engine.step import Step
from attention_assets.engine.table import Macro, Table, all_tables
from attention_assets.stages import modules_named

_DECLARED: list[Step] = [step for module in modules_named("steps") for step in module.STEPS]
STEP_OF = {asset.name: step for step in _DECLARED for asset in step.assets}
_WRITER = {table.name: step for step in _DECLARED for table in step.tables}


def asset_of(table: Table) -> str:
    """The table itself if it is an asset, or else the asset that it is written with."""
    return table.name if table.name in STEP_OF else _WRITER[table.name].name


def upstream(step: Step) -> list[Step]:
    return list({_WRITER[table.name].name: _WRITER[table.name] for table in step.needs}.values())


def parts_read(step: Step, parent: Step) -> list[Step]:
    """Of a parent that fits and then applies, a fit reads only the fit, unless it needs one of the other tables."""
    needed = {table.name for table in step.needs if _WRITER[table.name] is parent}
    fit = parent.parts[0]
    return [fit] if step.only_fits and needed <= {table.name for table in fit.tables} else parent.parts


def reads_applied_days(step: Step) -> bool:
    """So does a fit that needs a table which is not a fit's. It is right all the same, but runs on every new day."""
    return step.name in _READ_APPLIED_DAYS


def with_ancestors(*steps: Step) -> list[Step]:
    """These steps and all above them, each after those it needs."""
    names = {step.part_of or step.name for step in steps}
    for step in reversed(STEPS):
        if step.name in names:
            names.update(parent.name for parent in upstream(step))
    return [step for step in STEPS if step.name in names]


_ORDER = TopologicalSorter({step.name: [parent.name for parent in upstream(step)] for step in _DECLARED})
STEPS = [STEP_OF[name] for name in _ORDER.static_order()]
DAILY_STEPS = [step for step in STEPS if step.kind == "daily"]
PARTS = [part for step in STEPS for part in step.parts]
TABLES = all_tables()

_READ_APPLIED_DAYS: set[str] = set()
for _part in (part for part in PARTS if part.kind == "model" and part.needs):
    _read = (read for parent in upstream(_part) for read in parts_read(_part, parent))
    if not _part.only_fits or any(map(reads_applied_days, _read)):
        _READ_APPLIED_DAYS.add(_part.name)


def role_of(table: Table) -> str:
    if table.is_result:
        return "result"
    return "asset" if table.name in STEP_OF else "working" if table.name in _WRITER else "bookkeeping"


def built_from(table: Table) -> list[str]:
    return [needed.name for needed in _WRITER[table.name].needs] if table.name in _WRITER else []


def read_by(table: Table) -> list[str]:
    return [step.name for step in STEPS if table in step.needs]


def guide() -> list[dict[str, Any]]:
    return [
        {
            "table_name": table.name,
            "role": role_of(table),
            "description": table.description,
            "asset": asset_of(table) if table.name in _WRITER else None,
            "built_from": built_from(table),
            "read_by": read_by(table),
        }
        for table in TABLES
    ]


def write_guide(db: duckdb.DuckDBPyConnection) -> None:
    """The schema `results`: the tables that an analyst starts from, the macros, and `guide`, which lists all tables."""
    db.execute("DROP SCHEMA IF EXISTS results CASCADE; CREATE SCHEMA results")
    for table in TABLES:
        if table.is_result:
            db.execute(f"CREATE VIEW results.{table.name} AS FROM main.{table.name}")
    for module in modules_named("macros"):
        for macro in (value for value in vars(module).values() if isinstance(value, Macro)):
            db.execute(macro.definition("results"))
    db.execute("CREATE TABLE results.guide AS SELECT unnest(row) FROM unnest(?) AS given(row)", [guide()])
