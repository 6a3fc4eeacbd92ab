"""The network that topics are found in: co-occurrence edges and similarity edges as one weighted graph."""

from typing import NamedTuple

import numpy as np
import polars as pl

from attention_assets.engine.settings import Settings
from attention_assets.engine.step import Build
from attention_assets.numerics.louvain import Graph
from attention_assets.numerics.vectors import DIMENSIONS, lengths, unpack
from attention_assets.stages.network.settings import Similarity

COSINE_POWER = 6
"""An edge is weighed by its ends' cosine to this power, so that a word with two meanings does not join two subjects."""
COSINE_FLOOR = 0.01
"""A lower cosine is raised to this before that power is taken."""
POPULARITY_POWER = 0.2
"""An edge is weighed by its ends' users to this power, so that what many people search for gets a topic of its own."""
LEAST_COSINE_SHARE = 0.45
"""An edge of a searched attention needs this share of the median cosine between an attention and its nearest."""
SIMILARITY_OF_ITEMS = 0.4
"""Between two supplied items, a similarity edge counts this much against a co-occurrence edge."""
EDGES_AT_ONCE = 10_000
"""The cosines of so many edges are computed together."""


class TopicNetwork(NamedTuple):
    nodes: pl.DataFrame
    """attention, users, searches, focus and site_searches, in order of attention."""
    vectors: np.ndarray
    """A row for each node, of zeros if it has no vector."""
    graph: Graph

    def among(self, kept: np.ndarray) -> "TopicNetwork":
        [(_, graph), *_] = self.graph.subgraphs(kept.astype(np.int32) - 1)
        return TopicNetwork(self.nodes.filter(kept), self.vectors[kept], graph)


def combine_networks(build: Build) -> tuple[TopicNetwork, pl.DataFrame]:
    """The network without filler, and its edges: the columns of `topic_network`, with node numbers as their ends."""
    nodes = build.frame(
        f"""WITH filler AS MATERIALIZED ({filler_sql(build.settings)}), nodes AS (
            SELECT unnest([source, target]) AS attention FROM user_attention_network
            WHERE source NOT IN (FROM filler) AND target NOT IN (FROM filler)
            UNION SELECT attention FROM ({comparable_sql(build.settings)}))
        SELECT attention, users, searches, coalesce(focus, 0) AS focus,
            coalesce(site_searches, 0) AS site_searches, vector
        FROM nodes JOIN attentions USING (attention) LEFT JOIN attention_vectors USING (attention) ORDER BY attention"""
    )
    vectors = np.zeros((nodes.height, DIMENSIONS), np.float32)
    vectors[nodes["vector"].is_not_null().to_numpy()] = unpack(nodes["vector"].drop_nulls())
    build.db.register("nodes", nodes.select("attention", node=pl.int_range(pl.len(), dtype=pl.Int32)).to_arrow())
    edges = build.frame(
        """SELECT one.node AS source, other.node AS target, users, weight::FLOAT AS weight, mutual
        FROM user_attention_network FULL JOIN attention_similarity USING (source, target)
        JOIN nodes one ON one.attention = source JOIN nodes other ON other.attention = target ORDER BY 1, 2"""
    )
    build.db.unregister("nodes")
    usual_nearest = build.value(
        """SELECT median(nearest) FROM (SELECT max(similarity) AS nearest
        FROM (SELECT unnest([source, target]) AS attention, similarity FROM attention_similarity) GROUP BY attention)"""
    )
    cosine = _cosines(vectors, edges["source"].to_numpy(), edges["target"].to_numpy())
    if usual_nearest is None:  # There are no similarity edges, as in the paper.
        weight = edges["weight"].to_numpy()
    else:
        weight = combined_weights(nodes, edges, cosine, LEAST_COSINE_SHARE * usual_nearest)
    edges = edges.drop("mutual").with_columns(similarity=cosine.round(4), weight=weight).filter(weight > 0)
    graph = Graph.from_edges(nodes.height, *(edges[name].to_numpy() for name in ("source", "target", "weight")))
    return TopicNetwork(nodes.drop("vector"), vectors, graph), edges.fill_nan(None)


def combined_weights(nodes: pl.DataFrame, edges: pl.DataFrame, cosine: np.ndarray, least_cosine: float) -> np.ndarray:
    """The weight that Louvain sees: (near + shared) · alike · the popularity of each end.

    `near` is 1 if each end is among the other's nearest, and 1/2 if only one is. `shared` is the co-occurrence weight
    over its median. `alike` is a power of the cosine, over its median among the similarity edges.
    """
    source, target = edges["source"].to_numpy(), edges["target"].to_numpy()
    shared = (edges["weight"] / edges["weight"].median()).fill_null(0).to_numpy()
    near = ((1 + edges["mutual"].cast(pl.Int8)) / 2).fill_null(0).to_numpy()
    alike = np.clip(cosine, COSINE_FLOOR, 1) ** COSINE_POWER
    alike = np.nan_to_num(alike / np.median(alike[near > 0]), nan=1)
    is_searched = nodes["searches"].to_numpy() > 0
    focus = nodes["focus"].replace(0, 1).to_numpy()
    popularity = np.where(is_searched, nodes["users"].to_numpy() * focus**2, 1) ** POPULARITY_POWER
    # Those who supply profiles have said what goes together, whatever the items are called.
    weights = np.where(
        is_searched[source] | is_searched[target],
        (near + shared) * alike * ~(cosine < least_cosine),
        SIMILARITY_OF_ITEMS * near * alike + shared,
    )
    return (weights * popularity[source] * popularity[target]).astype(np.float32)


def _cosines(vectors: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The cosine similarity of each edge's ends, or NaN where an end has no vector."""
    found, has_vector = np.full(len(source), np.nan, np.float32), lengths(vectors) > 0
    known = np.flatnonzero(has_vector[source] & has_vector[target])
    for edges in np.array_split(known, 1 + len(known) // EDGES_AT_ONCE):
        found[edges] = (vectors[source[edges]] * vectors[target[edges]]).sum(axis=1)
    return found


def filler_sql(settings: Settings) -> str:
    """SQL for the searched attentions that go with any subject, and so join no topic."""
    return f"SELECT attention FROM attention_vectors JOIN attentions USING (attention) WHERE {_is_filler(settings)}"


def comparable_sql(settings: Settings) -> str:
    """SQL for the attentions that get similarity edges, with their vectors."""
    return f"""SELECT attention, vector FROM attention_vectors JOIN attentions USING (attention)
        WHERE users >= {settings.min_users} AND focus > 0 AND NOT {_is_filler(settings)}
            AND {settings[Similarity].neighbours} > 0"""


def _is_filler(settings: Settings) -> str:
    return f"(searches > 0 AND focus > 0 AND focus < {settings[Similarity].min_focus})"
