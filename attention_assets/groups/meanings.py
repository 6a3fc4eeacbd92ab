"""The table `attention_vectors`: what each attention means, judged by the company it keeps."""

import numpy as np
import polars as pl
from scipy import sparse

from attention_assets.groups.vectors import embed, pack
from attention_assets.step import Build
from attention_assets.tables.groups import ATTENTION_VECTORS

VOCABULARY = 40_000
BASKET_SIZE = 60
PAIRS = 8_000_000
"""For each kind of basket. Past this, a sample of the baskets stands for them all."""
ROWS = 1_500_000
"""About how many searched keywords, and how many supplied attentions, are read to fill the baskets."""

_SITES = """SELECT site AS basket, position, count(DISTINCT visitor) AS weight
    FROM searched JOIN clicked USING ({}) GROUP BY ALL"""
_BASKETS = [
    "SELECT DISTINCT hash(session_id) AS basket, position, 1 AS weight FROM searched",
    _SITES.format("search_id"),
    _SITES.format("session_id"),
    "SELECT hash(user_id) AS basket, position, weight FROM supplied",
]


def build_attention_vectors(build: Build) -> None:
    build.db.execute(
        """CREATE TEMP TABLE vocabulary AS
        SELECT (row_number() OVER (ORDER BY users DESC, searches DESC, attention) - 1)::INTEGER AS position,
            attention, keyword_id, users,
            ln(1 + (SELECT count(DISTINCT user_id) FROM user_attentions) / users) AS rarity
        FROM attentions WHERE users > 0 QUALIFY position < ?""",
        [VOCABULARY],
    )
    vocabulary = build.frame("SELECT position, attention, users, rarity FROM vocabulary ORDER BY position")
    if vocabulary.is_empty():
        build.notes.append("`attention_vectors` is empty because no user has an attention.")
        return
    _sample(build)
    kinds = [_baskets(build, sql, vocabulary.height) for sql in _BASKETS]
    vectors = embed(kinds, np.log1p(vocabulary["users"].to_numpy()), build.settings.seed)
    build.insert(ATTENTION_VECTORS, vocabulary.drop("users").with_columns(pack(vectors)))


def _sample(build: Build) -> None:
    """Whole sessions and whole profiles."""
    sessions, users = (
        1 + build.value(f"SELECT count(*) FROM {table}") // ROWS for table in ("search_keywords", "supplied_profiles")
    )
    build.db.execute(
        f"""CREATE TEMP TABLE searched AS SELECT session_id, search_id, position
        FROM search_keywords JOIN vocabulary USING (keyword_id) WHERE hash(session_id) % {sessions} = 0;
        CREATE TEMP TABLE clicked AS SELECT session_id, search_id, hash(site) AS site, searcher_id AS visitor
        FROM search_clicks JOIN clicked_sites USING (site_id) WHERE hash(session_id) % {sessions} = 0;
        CREATE TEMP VIEW supplied AS
        FROM user_attentions SEMI JOIN supplied_profiles USING (user_id, attention) JOIN vocabulary USING (attention)
        WHERE hash(user_id) % {users} = 0"""
    )


def _baskets(build: Build, sql: str, width: int) -> sparse.csr_array:
    cells = build.frame(
        f"SELECT basket, position FROM ({sql}) ORDER BY basket, weight DESC, hash(basket, position), position"
    )
    cells = cells.filter(pl.int_range(pl.len()).over("basket") < BASKET_SIZE)
    cells = cells.filter(pl.len().over("basket").cast(pl.Int64).cum_sum() <= PAIRS)
    rows = cells["basket"].rle_id().to_numpy().astype(np.int32)
    shape = rows.max(initial=0) + 1, width
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, cells["position"].to_numpy())), shape=shape)
