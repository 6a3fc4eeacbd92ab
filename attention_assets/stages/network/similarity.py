"""The steps `attention_vectors` and `attention_similarity`: an attention means what its queries mean."""

import numpy as np
import polars as pl

from attention_assets.engine.step import Build
from attention_assets.numerics.sparse_rows import Matrix
from attention_assets.numerics.vectors import lengths, nearest_neighbours, pack, unpack
from attention_assets.stages.network.settings import Similarity
from attention_assets.stages.network.tables import ATTENTION_SIMILARITY, ATTENTION_VECTORS
from attention_assets.stages.vectors.stored import load_subjects, texts_of_attentions

VOCABULARY = 40_000
"""Only so many attentions get vectors, since each is compared with all the others."""


def build_attention_vectors(build: Build) -> None:
    vocabulary = build.frame(
        f"""SELECT (row_number() OVER (ORDER BY users DESC, searches DESC, attention) - 1)::INTEGER AS position,
            attention, ln(1 + (SELECT count(DISTINCT user_id) FROM user_attentions) / users) AS rarity
        FROM attentions WHERE users > 0 QUALIFY position < {VOCABULARY} ORDER BY position"""
    )
    if vocabulary.is_empty():
        build.notes.append("`attention_vectors` is empty because no user has an attention.")
        return
    texts, having = texts_of_attentions(build, vocabulary["attention"])
    # A query is shared out among its keywords, and a popular one does not drown the others.
    weights = Matrix(having.T * (np.sqrt(texts["users"].to_numpy()) / np.maximum(having.sum(axis=1), 1)).astype("f"))
    sums = weights @ load_subjects(build.frame).lean(unpack(texts["vector"]))
    focus = lengths(sums) / np.maximum(weights.sum(axis=1), 1e-9)
    for_sites = (texts["searches"] * texts["names_a_site"]).to_numpy() @ having
    rows = vocabulary.with_columns(pack(sums), focus=focus.round(3), site_searches=for_sites.astype(np.int64))
    build.insert(ATTENTION_VECTORS, rows)


def comparable(build: Build) -> str:
    """SQL for the attentions that are joined by similarity."""
    return f"""SELECT attention FROM attention_vectors JOIN attentions USING (attention)
        WHERE users >= {build.settings.min_users} AND focus > 0 AND {build.settings[Similarity].neighbours} > 0
        EXCEPT {filler(build)}"""


def filler(build: Build) -> str:
    """SQL for the searched attentions that go with any subject, and so join no topic."""
    return f"""SELECT attention FROM attention_vectors JOIN attentions USING (attention)
        WHERE searches > 0 AND focus > 0 AND focus < {build.settings[Similarity].min_focus}"""


def build_attention_similarity(build: Build) -> None:
    nodes = build.frame(
        f"SELECT attention, vector FROM attention_vectors SEMI JOIN ({comparable(build)}) USING (attention) ORDER BY 1"
    )
    if nodes.height < 2:
        return
    nearest, cosines = nearest_neighbours(unpack(nodes["vector"]), build.settings[Similarity].neighbours, build.each)
    one, other = np.repeat(np.arange(nodes.height), nearest.shape[1]), nearest.ravel()
    edges = (
        pl.DataFrame({"source": np.minimum(one, other), "target": np.maximum(one, other), "cosine": cosines.ravel()})
        .group_by("source", "target")
        .agg(similarity=pl.max("cosine").round(4), mutual=pl.len() == 2)
        .filter(pl.col("similarity") > 0)
        .sort("source", "target")
    )
    ends = {end: nodes["attention"].gather(edges[end]) for end in ("source", "target")}
    build.insert(ATTENTION_SIMILARITY, edges.with_columns(**ends))
