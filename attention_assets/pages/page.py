"""The parts of a page, and reading them from the warehouse."""

from dataclasses import dataclass
from typing import Any

import duckdb

Cell = str | int | float | bool | None


@dataclass(frozen=True)
class Grid:
    """A small table of plain text and numbers."""

    rows: list[dict[str, Cell]]


@dataclass(frozen=True)
class Picture:
    png: bytes


@dataclass(frozen=True)
class Question:
    """A link to the job `explain`, with this filled in."""

    kind: str
    name: str | int


Page = dict[str, Cell | Grid | Picture | Question]
"""Parts by title. One that is None or has no rows is left out."""


@dataclass(frozen=True)
class Source:
    db: duckdb.DuckDBPyConnection
    min_users: int

    def rows(self, sql: str) -> list[dict[str, Cell]]:
        """The query may use `$min_users`."""
        result = self.db.execute(sql, {"min_users": self.min_users} if "$min_users" in sql else {})
        names = [column[0] for column in result.description]
        return [dict(zip(names, map(_cell, row), strict=True)) for row in result.fetchall()]

    def grid(self, sql: str) -> Grid:
        return Grid(self.rows(sql))

    def figures(self, sql: str) -> Page:
        """The one row of a query, a figure for each column."""
        return {name: value for row in self.rows(sql) for name, value in row.items()}

    def columns(self, sql: str) -> list[tuple[Any, ...]]:
        """Column by column, for a chart; an empty list without rows."""
        return list(zip(*self.db.execute(sql).fetchall(), strict=True))


def _cell(value: Any) -> Cell:
    if isinstance(value, float):
        return round(value, 3)
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return value if value is None or isinstance(value, str | int) else str(value)
