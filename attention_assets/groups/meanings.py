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
ROWS = 2_000_000
"""About how many rows of the log are read to fill the baskets of one kind."""

_SESSIONS = """
    SELECT session_id AS basket, position, 1 AS weight FROM search_keywords JOIN vocabulary USING (keyword_id)
    WHERE hash(session_id) % $share = 0 GROUP BY ALL"""
_SITES = """
    SELECT site AS basket, position, count(DISTINCT clicks.user_id) AS weight
    FROM search_keywords JOIN vocabulary USING (keyword_id)
        JOIN (FROM window_log WHERE site IS NOT NULL AND hash(session_id) % $share = 0) clicks USING ({})
    GROUP BY ALL"""
_PROFILES = """
    SELECT user_id AS basket, position, weight
    FROM user_attentions SEMI JOIN supplied_profiles USING (user_id, attention) JOIN vocabulary USING (attention)
    WHERE hash(user_id) % $share = 0"""
_BASKETS = [
    ("search_keywords", _SESSIONS),
    ("search_keywords", _SITES.format("search_id")),
    ("search_keywords", _SITES.format("session_id")),
    ("supplied_profiles", _PROFILES),
]
"""Each kind of basket, after the table whose size sets its sample."""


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
    kinds = [_baskets(build, source, sql, vocabulary.height) for source, sql in _BASKETS]
    vectors = embed(kinds, np.log1p(vocabulary["users"].to_numpy()), build.settings.seed)
    build.insert(ATTENTION_VECTORS, vocabulary.drop("users").with_columns(pack(vectors)))


def _baskets(build: Build, source: str, sql: str, width: int) -> sparse.csr_array:
    cells = build.frame(
        f"""SELECT hash(basket) AS basket, position FROM ({sql})
        QUALIFY row_number() OVER (PARTITION BY basket ORDER BY weight DESC, hash(basket, position)) <= {BASKET_SIZE}
        ORDER BY ALL""",
        share=1 + build.value(f"SELECT count(*) FROM {source}") // ROWS,
    )
    cells = cells.filter(pl.len().over("basket").cast(pl.Int64).cum_sum() <= PAIRS)
    rows = cells["basket"].rle_id().to_numpy().astype(np.int32)
    shape = rows.max(initial=0) + 1, width
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, cells["position"].to_numpy())), shape=shape)
