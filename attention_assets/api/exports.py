"""Writing tables as Parquet or CSV."""

import difflib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from attention_assets.api.results import Export
from attention_assets.engine.database import literal
from attention_assets.engine.table import Table, all_tables
from attention_assets.errors import UserError
from attention_assets.explain.privacy import USERS_OF
from attention_assets.explain.reader import Reader
from attention_assets.folder import replacing

ASK_FOR_PRIVATE = "ask for a private copy with --private (in Python, private=True)"

_FORMULA = r'(^|[;\t\r\n])([\pZ\f\v"]*[-=+@－＝＋＠])'
"""What a spreadsheet would run. One that splits on semicolons or tabs starts a cell there, whatever the quotes."""


def export_table(reader: Reader, table: str, path: Path, min_users: int | None) -> Export:
    """Without `min_users`, the whole table."""
    tables = {each.name: each for each in all_tables()}
    if table not in tables:
        near = difflib.get_close_matches(table, tables, n=1)
        hint = f"did you mean `{near[0]}`?" if near else f"choose from {', '.join(sorted(tables))}."
        raise UserError(f"There is no such table; {hint}")
    sql = f"FROM {table}" if min_users is None else shared_rows(tables[table], min_users)
    if sql is None:
        raise UserError(f"`{table}` holds rows about single users, so it is not fit to share; {ASK_FOR_PRIVATE}.")
    rows = write_rows(reader, sql, path, private=min_users is None)
    return Export(path, rows, reader.value(f"SELECT count(*) FROM {table}") - rows)


def audience_sql(topic_id: int) -> str:
    return f"""SELECT user_id, round(sum(weight), 9) AS weight FROM user_topics JOIN topic_paths USING (topic_id)
        WHERE ancestor_id = {topic_id:d} GROUP BY 1 ORDER BY 2 DESC, 1"""


def export_audience(reader: Reader, topic_id: int, path: Path) -> Export:
    return Export(path, write_rows(reader, audience_sql(topic_id), path, private=True), 0)


@contextmanager
def exporting(path: Path, private: bool) -> Iterator[Path]:
    """A file to fill, which then takes the path's place. Only its owner can read a private one."""
    if path.is_dir():
        raise UserError(f"{path} is a folder; name a file to write.")
    with replacing(path) as partial:
        partial.touch(0o600 if private else 0o666)
        yield partial


def check_format(path: Path) -> str:
    kind = path.suffix.lower().removeprefix(".")
    if kind not in ("csv", "parquet"):
        raise UserError(f"Cannot tell the format of {path.name}; end its name in .parquet or .csv.")
    return kind


def write_rows(reader: Reader, sql: str, path: Path, private: bool) -> int:
    if (kind := check_format(path)) == "csv":
        sql = _without_formulas(reader, sql)
    with exporting(path, private) as partial:
        copy = f"COPY ({sql}) TO {literal(str(partial))} (FORMAT {kind}, USE_TMP_FILE false)"
        [(rows,)] = reader.db.execute(copy).fetchall()
    return rows


def _without_formulas(reader: Reader, sql: str) -> str:
    """An apostrophe before a formula makes it text."""
    columns = [
        rf"""regexp_replace("{name}"::VARCHAR, '{_FORMULA}', '\1''\2', 'g') AS "{name}" """
        if "VARCHAR" in kind
        else f'"{name}"'
        for name, kind, *_ in reader.db.execute(f"DESCRIBE {sql}").fetchall()
    ]
    return f"SELECT {', '.join(columns)} FROM ({sql})"


def shared_rows(table: Table, min_users: int) -> str | None:
    """A query, or None for a table about single users. Other ids would not hide anyone: a history tells who it is."""
    if table.shared is None:
        return None
    public = {kind: f"(SELECT text FROM ({sql}) WHERE users >= {min_users})" for kind, sql in USERS_OF.items()}
    rare = {
        kind: f"(SELECT text FROM ({sql}) WHERE users BETWEEN 1 AND {min_users - 1})" for kind, sql in USERS_OF.items()
    }
    return f"SELECT {table.shared_columns} FROM {table.name} WHERE {table.shared}".format(
        min_users=min_users,
        attentions=public["attention"],
        rare_attentions=rare["attention"],
        queries=public["query"],
        sites=public["site"],
        # An ancestor that nobody searched for would give away the rare word that brought it in.
        synsets=f"""(WITH RECURSIVE above(synset) AS (
            FROM {public["synset"]} UNION SELECT parent FROM above JOIN taxonomy USING (synset))
            FROM above EXCEPT FROM {rare["synset"]})""",
        concepts=f"""(WITH RECURSIVE above AS (
            SELECT concept FROM attention_concepts WHERE attention IN {public["attention"]}
            UNION SELECT parent FROM above JOIN concept_edges USING (concept))
            FROM above EXCEPT FROM {rare["attention"]})""",
    )
