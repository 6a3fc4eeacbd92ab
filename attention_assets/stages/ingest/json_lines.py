"""JSON Lines, and among them OpenSearch's User Behavior Insights (UBI) queries and events."""

import json
from collections.abc import Iterator
from itertools import accumulate

import duckdb
import polars as pl

from attention_assets.errors import UserError
from attention_assets.stages.ingest.columns import LOG, Kind, note_absent, unmapped
from attention_assets.stages.ingest.source import Source
from attention_assets.stages.ingest.worker import connect

Keys = tuple[str, ...]

_UBI: dict[str, list[Keys]] = {
    "user": [("client_id",), ("user_id",)],
    "account": [("user_id",)],
    "query": [("user_query",)],
    "time": [("timestamp",)],
    "click": [("event_attributes", "object", "object_id"), ("event_attributes", "object", "url")],
    "query_id": [("query_id",)],
    "action": [("action_name",)],
}
_UBI_SIGNS = [("query_id", "timestamp", "user_query"), ("query_id", "timestamp", "action_name")]
_UBI_CLICKS = ["click", "click_through", "item_click", "result_click"]
_UBI_SEARCHES = ["search", "on_search"]
_BULK_ACTION = r'^\s*\{\s*"(?:index|create)"\s*:\s*\{\s*(?:"_[^{}]*)?\}\s*\}\s*$'
_MAX_DEPTH = 4
MAX_NESTING = 100
"""Parsers of JSON recurse, and far beyond this they run out of stack."""


def read_json_lines(blocks: Iterator[pl.DataFrame], kind: Kind, source: Source) -> Iterator[pl.DataFrame]:
    ubi = None
    with connect() as db:
        for block in blocks:
            text = pl.col("text")
            rows = block.filter(text.is_null() | text.str.contains(r"[^\s\x1a\[\]]") & ~text.str.contains(_BULK_ACTION))
            if rows.is_empty():
                continue
            _refuse_deep_nesting(rows, source)
            db.register("lines", rows.with_columns(text.str.strip_chars_end(", \t")).to_arrow())
            db.execute(
                r"""CREATE OR REPLACE VIEW records AS SELECT line,
                CASE WHEN regexp_matches(text, '^\s*{') AND json_valid(text) THEN text END AS record FROM lines"""
            )
            # A key may first appear anywhere in the file, so each block is looked at anew.
            paths = [] if ubi else _paths(db)
            if ubi is None:
                ubi = kind is LOG and any(all((key,) in paths for key in keys) for keys in _UBI_SIGNS)
                source.layout = "UBI queries and events" if ubi else _checked_layout(db, paths, kind, source)
            fields = _extract(db, _UBI | _given(kind, source) if ubi else _fields(paths, kind, source))
            fields = fields.with_columns(
                problem=pl.when(rows["text"].is_null())
                .then(pl.lit("line too long"))
                .when(~pl.col("valid"))
                .then(pl.lit("not a JSON object"))
            ).drop("valid")
            yield _searches_and_clicks(fields) if ubi else fields


def _refuse_deep_nesting(rows: pl.DataFrame, source: Source) -> None:
    text = pl.col("text")
    opened = text.str.count_matches("{", literal=True) + text.str.count_matches("[", literal=True)
    brackets = text.str.replace_all(r'"(?:[^"\\]|\\.)*"|[^"\[\]{}]+|"', "")
    for line, found in rows.filter(opened > MAX_NESTING).select("line", brackets).iter_rows():
        if max(accumulate(1 if bracket in "[{" else -1 for bracket in found), default=0) > MAX_NESTING:
            raise UserError(f"{source.name}, line {line}: JSON nested over {MAX_NESTING} deep; remove that line.")


def _paths(db: duckdb.DuckDBPyConnection) -> list[Keys]:
    """The way to each plain value, in any record."""
    shapes = db.execute("SELECT DISTINCT json_structure(record) FROM records WHERE record IS NOT NULL").fetchall()
    return sorted({path for (shape,) in shapes for path in _leaves(json.loads(shape), ())})


def _leaves(shape: object, path: Keys) -> Iterator[Keys]:
    if isinstance(shape, dict) and len(path) < _MAX_DEPTH:
        for key, inner in shape.items():
            yield from _leaves(inner, (*path, key))
    elif isinstance(shape, str):
        yield path


def _fields(paths: list[Keys], kind: Kind, source: Source) -> dict[str, list[Keys]]:
    found = kind.candidates([".".join(path) for path in paths], source)
    return {role: [paths[at] for at in positions] for role, positions in found.items()}


def _given(kind: Kind, source: Source) -> dict[str, list[Keys]]:
    names = {role: name for role, name in kind.given(source).items() if isinstance(name, str) and role in _UBI}
    return {role: [tuple(name.split(".")), *_UBI[role]] for role, name in names.items()}


def _checked_layout(db: duckdb.DuckDBPyConnection, paths: list[Keys], kind: Kind, source: Source) -> str:
    names, fields = [".".join(path) for path in paths], _fields(paths, kind, source)
    if paths and kind.missing(fields):
        sample = _extract(db, {f"key {at}": [path] for at, path in enumerate(paths[:100])}, limit=100)
        raise unmapped(names, sample.drop("line", "valid").rows(), kind, source)
    note_absent(names, kind, source)
    return "JSON Lines: " + ", ".join(f"{role} = {'.'.join(found[0])}" for role, found in fields.items())


def _extract(db: duckdb.DuckDBPyConnection, fields: dict[str, list[Keys]], limit: int | None = None) -> pl.DataFrame:
    """Each field as text, from the first of its keys that has a value."""
    paths = [path for found in fields.values() for path in found]
    pointers = ["".join("/" + key.replace("~", "~0").replace("/", "~1") for key in path) for path in paths]
    found = db.sql(
        "SELECT line, record IS NOT NULL AS valid, json_extract_string(record, ?::VARCHAR[]) AS found "
        "FROM records LIMIT ?",
        params=[pointers or ["/none"], limit],
    ).pl()
    value = {path: pl.col("found").list.get(at, null_on_oob=True).replace("", None) for at, path in enumerate(paths)}
    return found.select("line", "valid", **{role: pl.coalesce(value[p] for p in fields[role]) for role in fields})


def _searches_and_clicks(fields: pl.DataFrame) -> pl.DataFrame:
    action = pl.col("action").str.to_lowercase()
    is_click = action.is_in(_UBI_CLICKS)
    wanted = action.is_null() | is_click | action.is_in(_UBI_SEARCHES) & pl.col("query").is_not_null()
    return fields.with_columns(
        click=pl.when(is_click).then("click"),
        problem=pl.col("problem").fill_null(pl.when(~wanted).then(pl.lit("not a search or a click"))),
    ).drop("action")
