"""Deleting some users' rows from a database, and every text that only they brought into it."""

import duckdb

from attention_assets.forgotten import Forgotten
from attention_assets.ingest.file_days import withdraw
from attention_assets.pipeline.steps import DAILY_STEPS, TABLES
from attention_assets.stages.vectors.tables import SITE_NAMES
from attention_assets.tables.ingest import RAW_LOG
from attention_assets.tables.table import Table
from attention_assets.warehouse.store import transaction

_DAILY = {table.name for step in DAILY_STEPS for table in step.tables}
_OUR_OWN_WORDS = {"file", "step", "kind", "start", "event", "reason"}
"""Columns that a user's word, such as `warm` or `birth`, could match only by chance."""

_OWN_TEXTS = """
CREATE TEMP TABLE own_texts AS
WITH used AS (
    SELECT user_id, unnest([query, site] || string_split(query, ' ')) AS text FROM cleaned_log
    UNION ALL SELECT user_id, attention FROM supplied_profiles
    UNION ALL SELECT user_id, unnest([attention, keyword, synset]) FROM search_keywords JOIN keywords USING (keyword_id)
)
SELECT text FROM used WHERE text IN (SELECT text FROM used WHERE user_id IN $users)
GROUP BY text HAVING bool_and(user_id IN $users)
"""


def scrub(db: duckdb.DuckDBPyConnection, users: list[str], forgotten: Forgotten) -> None:
    """Needs no input file, so it works when a run cannot. Counts that included them wait for the next run.

    `users` are the ids under which the tables know them. Where others share such an id, as at a public terminal, the
    rows of those others stay in `raw_log`, from which the next run brings them back.
    """
    with transaction(db):
        db.execute(
            """DELETE FROM build_steps WHERE log_date IS NULL
                OR log_date IN (SELECT log_date FROM raw_log WHERE user_id IN ?)""",
            [users],
        )
        withdraw(db, forgotten.in_raw_log())
        db.execute(_OWN_TEXTS, {"users": users})
        db.execute(
            "DELETE FROM search_clicks WHERE searcher_id IN (SELECT searcher_id FROM searchers WHERE user_id IN ?)",
            [users],
        )
        for table in (table for table in TABLES if table is not RAW_LOG):
            for schema in ("main", "previous") if table.remembered else ("main",):
                _scrub_table(db, f"{schema}.{table.name}", table, users)
        # These hold parts of queries. One that no more users typed than are now erased may be theirs alone.
        for learnt in ("misspellings", "name_phrases", "keyword_forms"):
            db.execute(f"DELETE FROM {learnt} WHERE users <= ?", [len(users)])
        # Baskets name users by a number that the other users' ids would give away.
        db.execute("DELETE FROM baskets; DELETE FROM state.published")
        # Every vector was fitted on their searches too.
        for table in TABLES:
            if "vector" in table.column_names or table is SITE_NAMES:
                db.execute(f"DELETE FROM {table.name}")
        db.execute("DROP TABLE own_texts")


def _scrub_table(db: duckdb.DuckDBPyConnection, name: str, table: Table, users: list[str]) -> None:
    columns = {column.name: column.type for column in table.columns}
    if columns.pop("user_id", ""):
        db.execute(f"DELETE FROM {name} WHERE trim(user_id) IN ?", [users])
    if table.name in _DAILY or table.keeps_input:
        # These are not built again, so only their own query may take a row away.
        columns = {"query": "VARCHAR"} if "query" in columns and "user_id" not in table.column_names else {}
    if "topic_id" in columns:
        # Topics outlive the build, in the history, and keep their place without the name.
        for column in columns.keys() & {"name", "other_name", "words"}:
            del columns[column]
            words = f"' ' || lower(replace(t.{column}, ',', '')) || ' '"
            db.execute(
                f"""UPDATE {name} t SET {column} = 'unnamed'
                    WHERE EXISTS (FROM own_texts WHERE contains({words}, ' ' || lower(text) || ' '))"""
            )
    for column, kind in columns.items():
        if kind == "VARCHAR" and column not in _OUR_OWN_WORDS:
            db.execute(f'DELETE FROM {name} WHERE "{column}" IN (FROM own_texts)')
        elif kind == "VARCHAR[]":
            db.execute(f'DELETE FROM {name} WHERE list_has_any("{column}", (SELECT list(text) FROM own_texts))')
