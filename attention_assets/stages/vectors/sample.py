"""The texts that the vectors are fitted on, with their clicks, sessions and users."""

from typing import NamedTuple

import numpy as np
import polars as pl

from attention_assets.engine.database import key_of
from attention_assets.engine.shards import Shard, shards_for
from attention_assets.engine.step import Build
from attention_assets.numerics.hashing import Keys
from attention_assets.numerics.sparse_rows import (
    Matrix,
    incidence,
)
from attention_assets.stages.ingest.supplied_profiles import supplied_in_window
from attention_assets.stages.ingest.tables import FURTHER_SEARCHES
from attention_assets.text import normalise_all

MOST_QUERIES, MOST_ITEMS = 250_000, 40_000
"""The vectors are fitted on so many queries and supplied items, those with the most users."""
MOST_ROWS = 2_000_000
"""In a larger log, the sessions and profiles of a share of the users stand for all."""
BYTES_PER_ROW = 100
"""The memory that a search takes while its query's users are counted."""


class Sample(NamedTuple):
    """The texts that the vectors are fitted on, and how they were used. Each matrix has a row for each text."""

    texts: pl.DataFrame
    """text, supplied, users and searches. Queries come before items, and those with the most users first."""
    normalised: pl.Series
    """Each text in the form of a query."""
    sites: pl.Series
    clicks: Matrix
    """The number of users who went from the query to each of the `sites`."""
    baskets: Matrix
    """1 for each session or profile that has the text and another."""
    owners: Matrix
    """1 for each sampled user who has the text."""

    @property
    def is_query(self) -> np.ndarray:
        return ~self.texts["supplied"].to_numpy()


def read_sample(build: Build) -> Sample:
    build.db.execute(f"CREATE TEMP VIEW items AS {supplied_in_window(build)}")
    build.db.execute(
        f"""CREATE TEMP TABLE texts AS
        WITH counted AS (
            (SELECT query AS text, false AS supplied, users, searches
            FROM {_common_queries(build)} ORDER BY users DESC, md5_number(query) LIMIT {MOST_QUERIES})
            UNION ALL
            (SELECT attention, true, count(DISTINCT user_id) AS users, users
            FROM items GROUP BY attention ORDER BY users DESC, attention LIMIT {MOST_ITEMS})
        )
        SELECT *, (row_number() OVER (ORDER BY supplied, users DESC, md5_number(text)) - 1)::INTEGER AS row
        FROM counted"""
    )
    texts = build.frame(
        f"""SELECT text, supplied, users, searches + coalesce(further, 0) AS searches FROM texts
        LEFT JOIN (SELECT query, sum(further)::BIGINT AS further FROM {FURTHER_SEARCHES} GROUP BY 1)
        ON query = text AND NOT supplied ORDER BY row"""
    )
    queries = "window_log JOIN (FROM texts WHERE NOT supplied) ON text = query"
    clicks = build.frame(
        f"""SELECT row, site, count(DISTINCT user_id) AS clickers FROM {queries} WHERE site NOTNULL GROUP BY ALL
        ORDER BY clickers DESC, row, site LIMIT {MOST_ROWS}"""
    )
    uses = build.frame(
        f"""SELECT DISTINCT row, user_id, session_id FROM (
            SELECT row, user_id, session_id FROM {queries}
            UNION ALL SELECT row, user_id, -1 FROM items JOIN (FROM texts WHERE supplied) ON text = attention)
        WHERE hash(user_id) % {1 + build.value("SELECT coalesce(sum(searches), 0) FROM texts") // MOST_ROWS} = 0"""
    )
    shared = uses.filter(pl.len().over("user_id", "session_id") > 1)
    sites = clicks["site"].unique().sort()
    cells = clicks["clickers"].to_numpy().astype(np.float32), (clicks["row"].to_numpy(), _numbered(clicks, "site"))
    return Sample(
        texts,
        normalise_all(texts["text"]),
        sites,
        Matrix(cells, (texts.height, len(sites))),
        _members(shared, texts.height, "user_id", "session_id"),
        _members(uses, texts.height, "user_id"),
    )


def _common_queries(build: Build) -> str:
    """SQL for query, users and searches: of the `MOST_QUERIES` with the most users, and of any tied with them."""
    shards = shards_for(build, build.value("SELECT count(*) FROM window_log"), BYTES_PER_ROW)
    searches = shards.send(
        f"""SELECT key % {len(shards)} AS shard, key, {key_of("user_id")} AS user
        FROM (SELECT {key_of("query")} AS key, user_id FROM window_log WHERE is_first)"""
    )

    def count(shard: Shard) -> pl.DataFrame:
        key, user = (column.to_numpy() for column in searches[shard])
        queries = Keys(key)
        users = np.bincount(queries.numbers[Keys(user + queries.numbers.astype(np.uint64)).firsts])
        return pl.DataFrame({"key": queries.distinct, "users": users, "searches": np.bincount(queries.numbers)})

    counted = shards.collect(count)
    least = build.value(
        f"""SELECT coalesce(max(users), 0) FROM (
            SELECT users, sum(count(*)) OVER (ORDER BY users DESC) AS queries FROM {counted} GROUP BY 1)
        WHERE queries >= {MOST_QUERIES}"""
    )
    build.db.execute(f"CREATE TEMP TABLE common AS FROM {counted} WHERE users >= {least}")
    return f"""(SELECT DISTINCT ON (key) query, common.users, common.searches
        FROM window_log JOIN common ON key = {key_of("query")} WHERE is_first)"""


def _numbered(rows: pl.DataFrame, *columns: str) -> np.ndarray:
    """A number from 0 for each distinct value of these columns."""
    return rows.select(pl.struct(columns).rank("dense").cast(pl.Int32) - 1).to_series().to_numpy()


def _members(rows: pl.DataFrame, texts: int, *columns: str) -> Matrix:
    group = _numbered(rows, *columns)
    return incidence(rows["row"].to_numpy(), group, (texts, group.max(initial=-1) + 1))
