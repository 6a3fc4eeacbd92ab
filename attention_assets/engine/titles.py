"""Showing a site or a supplied item by its title in the catalogue.

Queries select ids, under the field names below, and privacy is decided on those ids. Only then are they looked up here,
so a title is never shown where its id would not be. People read labels in place of the ids; programs get both.
"""

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    import duckdb

Row = dict[str, Any]
Kind = Literal["site", "attention"]
Labels = dict[Kind, dict[str, str]]
"""For each kind of id, what a person reads in its place: its title, and the id too if the title has namesakes."""

SITE_FIELDS = {"site", "sites", "top_sites"}
ATTENTION_FIELDS = {
    *("attention", "attentions", "members", "others", "interests", "shared", "strongest_link", "pulled_by"),
    *("concept", "source", "target", "nearest", "by count", "by weight"),
}
_SEPARATORS = dict.fromkeys(["category", "community"], re.compile(r"(, | #\d+$)")) | {
    "is_a": re.compile("( > )"),
    "path": re.compile(r"( \[(?:is a|includes|related to)\] )"),
}
"""The fields whose text strings attentions together, with what stands between them."""
_SUBJECTS = ("site", "attention", "concept")
"""A row's `title` is that of the first of these fields that it has."""


def titles_sql(kind: Kind) -> str:
    """SQL for the `id`, `title` and `label` of each titled site or item. A keyword is no item, however it is spelt."""
    return f"""(
        SELECT id, title, if(namesakes > 1, title || ' (' || id || ')', title) AS label
        FROM (SELECT *, count(*) OVER (PARTITION BY lower(title)) AS namesakes FROM titles WHERE title NOTNULL)
        WHERE {"supplied" if kind == "attention" else "true"})"""


def look_up(
    db: "duckdb.DuckDBPyConnection", kind: Kind, ids: Iterable[str], what: Literal["title", "label"] = "title"
) -> dict[str, str]:
    """The title or the label of each of these ids that has one."""
    if not (wanted := sorted(set(ids))) or not has_titles(db):
        return {}
    sql = f"SELECT id, {what} FROM {titles_sql(kind)} WHERE id IN (SELECT unnest(?::TEXT[])) ORDER BY id"
    return dict(db.execute(sql, [wanted]).fetchall())


def has_titles(db: "duckdb.DuckDBPyConnection") -> bool:
    return bool(db.execute("SELECT 1 FROM titles LIMIT 1").fetchall())


def labels_of(db: "duckdb.DuckDBPyConnection", rows: Iterable[Row]) -> Labels:
    """The labels of all the ids in these rows."""
    ids: dict[Kind, set[str]] = {"site": set(), "attention": set()}
    for row in rows:
        for field, value in row.items():
            if kind := _kind_of(field):
                ids[kind].update(_texts(field, value))
    return {kind: found for kind in ids if (found := look_up(db, kind, ids[kind], "label"))}


def labelled(row: Row, labels: Labels) -> Row:
    """The row for a person, with labels in place of ids.

    >>> labelled({"site": "7", "title": "Tent", "is_a": "7 > gear"}, {"site": {"7": "Tent"}})
    {'site': 'Tent', 'is_a': '7 > gear'}
    """

    def shown(field: str, value: Any) -> Any:
        if not (kind := _kind_of(field)) or kind not in labels or not isinstance(value, str | list):
            return value
        parts = [labels[kind].get(text, text) for text in _texts(field, value)]
        return parts if isinstance(value, list) else "".join(parts)

    is_repeated = any(field in row for field in _SUBJECTS)
    return {field: shown(field, value) for field, value in row.items() if not (field == "title" and is_repeated)}


def with_labels(db: "duckdb.DuckDBPyConnection", rows: list[Row]) -> list[Row]:
    labels = labels_of(db, rows)
    return [labelled(row, labels) for row in rows]


def with_titles(db: "duckdb.DuckDBPyConnection", rows: list[Row]) -> list[Row]:
    """The rows of one table for a program: as they are, and with a `title` if any of their sites or items has one."""
    field = next((field for field in _SUBJECTS if rows and field in rows[0]), None)
    if not field or not (kind := _kind_of(field)):
        return rows
    titles = look_up(db, kind, (row[field] for row in rows if row[field]))
    return [row | {"title": titles.get(row[field])} for row in rows] if titles else rows


def _kind_of(field: str) -> Kind | None:
    if field in SITE_FIELDS:
        return "site"
    return "attention" if field in ATTENTION_FIELDS or field in _SEPARATORS else None


def _texts(field: str, value: Any) -> Iterator[str]:
    """Each text of a value that may be an id, and any separators between them."""
    if isinstance(value, list):
        yield from map(str, value)
    elif isinstance(value, str):
        yield from _SEPARATORS[field].split(value) if field in _SEPARATORS else [value]
