"""The format of a data folder, and bringing an earlier one up to it."""

import shutil

import duckdb

from attention_assets.engine.table import Table
from attention_assets.folder import DataFolder

FORMAT_VERSION = 5
STORES_ROWS = 3
"""The first format in which rows outlast their files."""

_DROPPED = ["main.attention_contexts", "main.tagged_queries", "previous.topic_summaries"]
"""Since format 1. Daily and accumulating tables have only gained columns, and the next run makes every model anew."""
_STORED_FILES = """
    INSERT INTO file_days BY NAME SELECT DISTINCT file, log_date, 'read' AS state, file AS origin FROM raw_log;
    INSERT INTO profile_files BY NAME SELECT file, count(*) AS rows, false AS held FROM supplied_profiles GROUP BY 1;
    INSERT INTO parsed_files BY NAME SELECT file, layout, [] AS notes FROM source_files;
    DELETE FROM build_steps WHERE step = 'raw_log'"""
"""Lists the rows of a format before `STORES_ROWS`. The next run describes them."""
_NUMBERED_USERS = """
    INSERT INTO searchers BY NAME SELECT row_number() OVER () - 1 AS searcher_id, user_id
    FROM (SELECT DISTINCT user_id FROM search_keywords WHERE NOT EXISTS (FROM searchers));
    CREATE OR REPLACE TABLE search_keywords AS
    SELECT log_date, session_id, search_id, keyword_id, s.searcher_id, false AS applied
    FROM search_keywords JOIN searchers s USING (user_id)"""
"""Before format 4 this table named its users. Erasure now finds their rows by number."""
_STAND_INS = {"topic_network": "user_attention_network", "learnt_centres": "topic_centres"}
"""What a reader gets in place of a table that an earlier format lacks."""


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
                    if column.if_missing != "NULL":
                        db.execute(f'UPDATE {schema}.{table.name} SET "{column.name}" = {column.if_missing}')
    if "user_id" in present["main", "search_keywords"]:
        db.execute(_NUMBERED_USERS)
    if format_of(db) < STORES_ROWS:
        db.execute(_STORED_FILES)
    db.execute("UPDATE state.format SET version = ?", [FORMAT_VERSION])


def clear_up_earlier_format(folder: DataFolder) -> None:
    """Before format 3, every log had a parsed copy, and the published file was made as readable as any other."""
    shutil.rmtree(folder.state / "staged", ignore_errors=True)
    # IP addresses were stored as they came, and would stay readable in the blocks that the next run frees.
    folder.needs_compaction.touch()
    if folder.published.exists() and folder.published.stat().st_mode & 0o777 in (0o644, 0o664, 0o666):
        folder.published.chmod(0o600)


def show_as_current(db: duckdb.DuckDBPyConnection, tables: list[Table]) -> None:
    """For a reader, who cannot migrate: temporary views give the missing columns, and missing tables without rows."""
    present = _columns(db)
    for table in tables:
        source = table.name if ("main", table.name) in present else _STAND_INS.get(table.name, table.name)
        has = present.get(("main", source), [])
        missing = [
            f'({column.if_missing if has else "NULL"})::{column.type} AS "{column.name}"'
            for column in table.columns
            if column.name not in has
        ]
        if missing or source != table.name:
            columns = ", ".join(missing)
            rows = f"*, {columns} FROM warehouse.main.{source}" if has else f"{columns} WHERE false"
            db.execute(f"CREATE TEMP VIEW {table.name} AS SELECT {rows}")


def _columns(db: duckdb.DuckDBPyConnection) -> dict[tuple[str, str], list[str]]:
    found = db.execute(
        """SELECT schema_name, table_name, list(column_name) FROM duckdb_columns()
        WHERE database_name = 'warehouse' GROUP BY ALL"""
    )
    return {(schema, table): columns for schema, table, columns in found.fetchall()}
