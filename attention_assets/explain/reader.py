"""Reading a warehouse into plain rows."""

import re
from typing import Any

import duckdb

from attention_assets.explain.result import Row


class Reader:
    """Its methods take SQL with `$name` parameters, and pass on only those that the SQL names."""

    def __init__(self, db: duckdb.DuckDBPyConnection) -> None:
        self.db = db

    def run(self, sql: str, **parameters: Any) -> duckdb.DuckDBPyConnection:
        return self.db.execute(sql, {name: parameters[name] for name in re.findall(r"\$([a-z_]+)", sql)})

    def rows(self, sql: str, **parameters: Any) -> list[Row]:
        result = self.run(sql, **parameters)
        names = [column[0] for column in result.description]
        return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    def row(self, sql: str, **parameters: Any) -> Row:
        """The first row, or an empty one."""
        return next(iter(self.rows(sql, **parameters)), {})

    def column(self, sql: str, **parameters: Any) -> list[Any]:
        return [row[0] for row in self.run(sql, **parameters).fetchall()]

    def value(self, sql: str, **parameters: Any) -> Any:
        return next(iter(self.column(sql, **parameters)), None)

    def mapping(self, sql: str, **parameters: Any) -> dict[Any, Any]:
        """From the first column to the second."""
        return dict(self.run(sql, **parameters).fetchall())
