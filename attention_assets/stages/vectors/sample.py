"""The part of the log that vectors are fitted on: its most used queries and supplied items, and how they were used."""

from typing import NamedTuple

import numpy as np
import polars as pl

from attention_assets.engine.step import Build
from attention_assets.numerics.sparse_rows import Matrix, incidence
from attention_assets.stages.ingest.supplied_profiles import supplied_in_window

MOST_QUERIES = 250_000
MOST_ITEMS = 40_000
MOST_ROWS = 2_000_000
"""Of more rows than this, the sessions and profiles of a share of the users stand for all."""


class Sample(NamedTuple):
    """Each matrix has a row for each of the texts."""

    texts: pl.DataFrame
    """text, supplied, users and searches; the queries first, and those of the most users first among them."""
    sites: pl.Series
    clicks: Matrix
    """The users who went from a query to each site."""
    baskets: Matrix
    """1 for each session or profile that has it and another text."""
    owners: Matrix
    """1 for each sampled user who has it."""


def read_sample(build: Build) -> Sample:
    build.db.execute(f"CREATE TEMP VIEW items AS {supplied_in_window(build)}")
    build.db.execute(
        f"""CREATE TEMP TABLE texts AS
        WITH counted AS (
            (SELECT query AS text, false AS supplied, count(DISTINCT user_id) AS users,
                count(DISTINCT search_id) AS searches
            FROM window_log GROUP BY query ORDER BY users DESC, md5_number(query) LIMIT {MOST_QUERIES})
            UNION ALL
            (SELECT attention, true, count(DISTINCT user_id) AS users, users
            FROM items GROUP BY attention ORDER BY users DESC, attention LIMIT {MOST_ITEMS})
        )
        SELECT *, (row_number() OVER (ORDER BY supplied, users DESC, md5_number(text)) - 1)::INTEGER AS row
        FROM counted"""
    )
    texts = build.frame("SELECT * EXCLUDE (row) FROM texts ORDER BY row")
    queries = "window_log JOIN (FROM texts WHERE NOT supplied) ON text = query"
    clicks = build.frame(
        f"""SELECT row, site, count(DISTINCT user_id) AS clickers FROM {queries} WHERE site NOTNULL GROUP BY ALL
        ORDER BY clickers DESC, row, site LIMIT {MOST_ROWS}"""
    )
    uses = build.frame(
        f"""SELECT DISTINCT row, user_id, session_id FROM (
            SELECT row, user_id, session_id FROM {queries}
            UNION ALL SELECT row, user_id, -1 FROM items JOIN (FROM texts WHERE supplied) ON text = attention)
        WHERE hash(user_id) % {1 + int(texts["searches"].sum()) // MOST_ROWS} = 0"""
    )
    shared = uses.filter(pl.len().over("user_id", "session_id") > 1)
    sites = clicks["site"].unique().sort()
    cells = clicks["clickers"].to_numpy().astype(np.float32), (clicks["row"].to_numpy(), _numbered(clicks, "site"))
    return Sample(
        texts,
        sites,
        Matrix(cells, (texts.height, len(sites))),
        _members(shared, texts.height, "user_id", "session_id"),
        _members(uses, texts.height, "user_id"),
    )


def _numbered(rows: pl.DataFrame, *columns: str) -> np.ndarray:
    return rows.select(pl.struct(columns).rank("dense").cast(pl.Int32) - 1).to_series().to_numpy()


def _members(rows: pl.DataFrame, texts: int, *columns: str) -> Matrix:
    group = _numbered(rows, *columns)
    return incidence(rows["row"].to_numpy(), group, (texts, group.max(initial=-1) + 1))
