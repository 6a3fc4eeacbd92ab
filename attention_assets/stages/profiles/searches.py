"""Reading the window's searches back, as numbers, for some consecutive searchers at a time. Any thread may."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from attention_assets.engine.database import age_sql
from attention_assets.engine.shards import Shard, Shards, shards_for
from attention_assets.engine.step import Build
from attention_assets.stages.profiles.settings import Profiles


@dataclass(frozen=True)
class Searches:
    """Rows come in order of searcher and search, as their tables have them."""

    shards: Shards
    bounds: np.ndarray
    """The first searcher of each shard, and the end of the last."""

    def keywords(self, shard: Shard, columns: str) -> pl.DataFrame:
        return self._read(shard, columns, "search_keywords")

    def clicks(self, shard: Shard, columns: str) -> pl.DataFrame:
        return self._read(shard, columns, "search_clicks")

    def _read(self, shard: Shard, columns: str, table: str) -> pl.DataFrame:
        first, end = self.bounds[shard.number : shard.number + 2]
        return self.shards.build.read(
            f"SELECT {columns} FROM {table} WHERE searcher_id >= {first} AND searcher_id < {end}"
        )


def searches_in_parts(build: Build, bytes_per_row: int) -> Searches:
    sizes = build.frame("SELECT searches + keywords FROM searchers ORDER BY searcher_id").to_series().to_numpy()
    shards = shards_for(build, int(sizes.sum()), bytes_per_row)
    return Searches(shards, shards.bounds(sizes))


def site_bounds(shards: Shards) -> np.ndarray:
    return shards.bounds(shards.build.frame("SELECT clicks FROM clicked_sites ORDER BY site_id").to_series().to_numpy())


def by_keyword(build: Build, sql: str) -> np.ndarray:
    """From a query for `keyword_id` and a number, that number for every keyword, or -1."""
    found = np.full(build.value("SELECT count(*) FROM keywords"), -1, np.int32)
    keyword, number = (column.to_numpy() for column in build.frame(sql))
    found[keyword] = number
    return found


def translated(rows: pl.DataFrame, column: str, numbers: np.ndarray, name: str) -> pl.DataFrame:
    """The rows with `numbers[column]` in place of that column, under this name, except where it is -1.

    >>> translated(pl.DataFrame({"keyword_id": [1, 0, 1]}), "keyword_id", np.array([-1, 7]), "topic").rows()
    [(7,), (7,)]
    """
    found = numbers[rows[column].to_numpy()]
    return rows.with_columns(pl.Series(column, found)).rename({column: name}).filter(found >= 0)


def decay_sql(build: Build, *, floor: float) -> str:
    """SQL for the weight of a row by its `log_date`: max(0.5 ^ (age / half-life), floor), or 1 without a half-life."""
    half_life = build.settings[Profiles].half_life_days
    return f"greatest(pow(0.5, {age_sql(build.last_day)} / '{half_life}'::DOUBLE), {floor})" if half_life else "1"
