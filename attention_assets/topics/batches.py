"""Reading a large table in parts that fit the memory setting."""

from collections.abc import Iterator

import polars as pl

from attention_assets.step import Build

BYTES_PER_ROW = 400
"""Generous, as a part is sorted and copied while the database keeps its own share."""


def sorted_parts(build: Build, table: str, *order: str) -> Iterator[pl.DataFrame]:
    """All rows with one value of the first column are in the same part."""
    parts = 1 + build.value(f"SELECT count(*) FROM {table}") * BYTES_PER_ROW // build.settings.compute.memory
    for part in range(parts):
        yield build.frame(f"FROM {table} WHERE hash({order[0]}) % {parts} = {part} ORDER BY {', '.join(order)}")
