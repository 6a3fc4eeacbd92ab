"""The network that Louvain splits: attentions joined by the paper's co-occurrence edges and by similarity."""

from typing import NamedTuple

import numpy as np
import polars as pl

from attention_assets.engine.step import Build
from attention_assets.numerics.louvain import Graph
from attention_assets.numerics.vectors import DIMENSIONS, lengths, unpack
from attention_assets.stages.network.similarity import comparable, filler
from attention_assets.stages.topics.tables import TOPIC_NETWORK

SHARPNESS = 6
"""An edge weighs its ends' cosine to this power, so that a word with two meanings does not join two subjects."""
POPULARITY = 0.2
"""And their users to this one, so that what many people search for gets a topic of its own."""
LEAST_SIMILARITY = 0.45
"""As a share of an attention's usual cosine with its nearest. Below it, no edge: one like no other stands alone."""
SIMILARITY_OF_ITEMS = 0.4


class TopicNetwork(NamedTuple):
    nodes: pl.DataFrame
    """attention, users, searches, focus and site_searches, in order of attention."""
    vectors: np.ndarray
    """0 for an attention that has none."""
    graph: Graph

    def among(self, kept: np.ndarray) -> "TopicNetwork":
        [(_, graph), *_] = self.graph.parts(kept.astype(np.int32) - 1)
        return TopicNetwork(self.nodes.filter(kept), self.vectors[kept], graph)


def join_networks(build: Build) -> TopicNetwork:
    """Also writes `topic_network`, and leaves the table `nodes`."""
    build.db.execute(
        f"""CREATE TEMP VIEW both_kinds AS
        FROM user_attention_network FULL JOIN attention_similarity USING (source, target)
        WHERE source NOT IN ({filler(build)}) AND target NOT IN ({filler(build)});
        CREATE TEMP TABLE nodes AS SELECT attention, (row_number() OVER (ORDER BY attention) - 1)::INTEGER AS node
        FROM (SELECT unnest([source, target]) AS attention FROM both_kinds UNION FROM ({comparable(build)}))"""
    )
    nodes = build.frame(
        """SELECT attention, users, searches, coalesce(focus, 0) AS focus,
            coalesce(site_searches, 0) AS site_searches, vector
        FROM nodes JOIN attentions USING (attention) LEFT JOIN attention_vectors USING (attention) ORDER BY node"""
    )
    vectors = np.zeros((nodes.height, DIMENSIONS), np.float32)
    vectors[nodes["vector"].is_not_null().to_numpy()] = unpack(nodes["vector"].drop_nulls())
    edges = build.frame(
        """SELECT one.node AS source, other.node AS target, users, weight::FLOAT AS weight, mutual FROM both_kinds
        JOIN nodes one ON one.attention = source JOIN nodes other ON other.attention = target ORDER BY 1, 2"""
    )
    source, target = edges["source"].to_numpy(), edges["target"].to_numpy()
    cosine, weight = _cosines(vectors, source, target), edges["weight"].fill_null(0).to_numpy()
    usual_nearest = build.value(
        """SELECT coalesce(median(nearest), 'inf') FROM (SELECT max(similarity) AS nearest
        FROM (SELECT unnest([source, target]) AS attention, similarity FROM attention_similarity) GROUP BY attention)"""
    )
    if usual_nearest < np.inf:
        weight = _joint_weights(nodes, edges, cosine, LEAST_SIMILARITY * usual_nearest)
    joined = (
        edges.select("source", "target", "users")
        .with_columns(similarity=cosine.round(4), weight=weight)
        .filter(weight > 0)
    )
    graph = Graph.from_edges(nodes.height, *(joined[name].to_numpy() for name in ("source", "target", "weight")))
    build.db.register("joined", joined.fill_nan(None).to_arrow())
    build.insert(
        TOPIC_NETWORK,
        """SELECT joined.* REPLACE (one.attention AS source, other.attention AS target) FROM joined
        JOIN nodes one ON one.node = source JOIN nodes other ON other.node = target ORDER BY one.node, other.node""",
    )
    return TopicNetwork(nodes.drop("vector"), vectors, graph)


def _cosines(vectors: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """NaN where an end has no vector."""
    found, has_vector = np.full(len(source), np.nan, np.float32), lengths(vectors) > 0
    known = np.flatnonzero(has_vector[source] & has_vector[target])
    for edges in np.array_split(known, 1 + len(known) // 10_000):
        found[edges] = (vectors[source[edges]] * vectors[target[edges]]).sum(axis=1)
    return found


def _joint_weights(nodes: pl.DataFrame, edges: pl.DataFrame, cosine: np.ndarray, least: float) -> np.ndarray:
    """A usual co-occurrence edge counts as much as two attentions that are each among the other's nearest."""
    source, target = edges["source"].to_numpy(), edges["target"].to_numpy()
    shared = (edges["weight"] / edges["weight"].median()).fill_null(0).to_numpy()
    near = ((1 + edges["mutual"].cast(pl.Int8)) / 2).fill_null(0).to_numpy()
    alike = np.clip(cosine, 0.01, 1) ** SHARPNESS
    usual = np.median(alike[near > 0])
    alike = np.nan_to_num(alike / usual, nan=1)
    is_searched = nodes["searches"].to_numpy() > 0
    focus = nodes["focus"].replace(0, 1).to_numpy()
    pull = np.where(is_searched, nodes["users"].to_numpy() * focus**2, 1) ** POPULARITY
    # Those who supply profiles have said what goes together, whatever the items are called.
    weights = np.where(
        is_searched[source] | is_searched[target],
        (near + shared) * alike * ~(cosine < least),
        SIMILARITY_OF_ITEMS * near * alike + shared,
    )
    return (weights * pull[source] * pull[target]).astype(np.float32)
