"""The format of a data folder, and bringing an earlier one up to it."""

import duckdb

from attention_assets.tables.table import Table

FORMAT_VERSION = 2

_DROPPED = ["main.attention_contexts", "previous.topic_summaries"]
"""Since format 1. Its daily and accumulating tables are unchanged, and the next run makes every model anew."""
_STAND_INS = {"topic_network": "user_attention_network"}


def format_of(db: duckdb.DuckDBPyConnection) -> int:
    return db.execute("SELECT version FROM state.format").fetchall()[0][0]


def migrate(db: duckdb.DuckDBPyConnection, tables: list[Table]) -> None:
    """For a writer, inside a transaction, once the missing tables have been made."""
    present = _columns(db)
    for name in _DROPPED:
        db.execute(f"DROP TABLE IF EXISTS {name}")
    for table in tables:
        for schema in ("main", "previous") if table.remembered else ("main",):
            for column in table.columns:
                if column.name not in present[schema, table.name]:
                    db.execute(f'ALTER TABLE {schema}.{table.name} ADD COLUMN "{column.name}" {column.type}')
    db.execute("UPDATE state.format SET version = ?", [FORMAT_VERSION])


def show_as_current(db: duckdb.DuckDBPyConnection, tables: list[Table]) -> None:
    """For a reader, who cannot migrate: temporary views give the missing tables without rows, and columns as NULL."""
    present = _columns(db)
    for table in tables:
        source = _STAND_INS.get(table.name, table.name)
        has = present.get(("main", source), [])
        missing = [f'NULL::{column.type} AS "{column.name}"' for column in table.columns if column.name not in has]
        if missing:
            columns = ", ".join(missing)
            rows = f"*, {columns} FROM warehouse.main.{source}" if has else f"{columns} WHERE false"
            db.execute(f"CREATE TEMP VIEW {table.name} AS SELECT {rows}")


def _columns(db: duckdb.DuckDBPyConnection) -> dict[tuple[str, str], list[str]]:
    found = db.execute(
        """SELECT schema_name, table_name, list(column_name) FROM duckdb_columns()
        WHERE database_name = 'warehouse' GROUP BY ALL"""
    )
    return {(schema, table): columns for schema, table, columns in found.fetchall()}
