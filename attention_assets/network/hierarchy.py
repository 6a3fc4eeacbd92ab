"""The step that turns the network into the tables of topics."""

import hashlib
from typing import Any

import numpy as np
import polars as pl

from attention_assets.identity import issue_ids, match_groups
from attention_assets.interests.naming import name_topics
from attention_assets.network.archive import keep_build, last_published
from attention_assets.network.broad import gather, with_broad_topics, without_broad_topics
from attention_assets.network.edges import what_an_edge_needs
from attention_assets.network.graph import Graph
from attention_assets.network.louvain import renumber
from attention_assets.network.quality import score_topics
from attention_assets.network.refresh import Memory, Start, refresh
from attention_assets.network.tree import NEW
from attention_assets.settings.network import Hierarchy
from attention_assets.step import Build
from attention_assets.tables.network import (
    BROAD_TOPICS,
    LOUVAIN_HIERARCHY,
    TOPIC_MEMBERS,
    TOPIC_PATHS,
    TOPIC_QUALITY,
    UNPLACED_ATTENTIONS,
)


def build_hierarchy(build: Build) -> None:
    attentions, graph = _without_islands(*_read_network(build), build.settings.hierarchy.min_size)
    build.make_room()
    last, digests = last_published(build), _digests(build, attentions, graph)
    start = Start("fresh", reason="the network is empty")
    if graph.size:
        before, was_gathered = _previous_paths(build, attentions)
        start, paths = refresh(graph, build.settings.hierarchy, build.settings.seed, before, _memory(last, digests))
        broad = _broad_topics(build, attentions, paths, was_gathered)
        paths = _with_lasting_ids(build, attentions, with_broad_topics(paths, broad))
        _write_tree(build, attentions, graph, paths)
        build.insert(BROAD_TOPICS, pl.DataFrame({"topic_id": np.unique(paths[1:2, broad >= 0])}))
        build.progress("scoring topics")
        build.insert(TOPIC_QUALITY, score_topics(graph, paths))
    _write_unplaced(build)
    same_leaf = build.value("""
        SELECT avg((now.topic_id = was.topic_id)::INTEGER)
        FROM topic_members AS now JOIN previous.topic_members AS was USING (attention)
    """)
    keep_build(build, start._asdict() | digests | {"same_leaf": same_leaf})


def _read_network(build: Build) -> tuple[pl.Series, Graph]:
    build.db.execute("""
        CREATE TEMP TABLE nodes AS
        SELECT attention, (row_number() OVER (ORDER BY attention) - 1)::INTEGER AS node
        FROM (SELECT source AS attention FROM user_attention_network UNION SELECT target FROM user_attention_network)
    """)
    attentions = build.frame("SELECT attention FROM nodes ORDER BY node")["attention"]
    edges = build.frame("""
        SELECT one.node AS source, other.node AS target, weight::FLOAT AS weight
        FROM user_attention_network
        JOIN nodes AS one ON one.attention = source
        JOIN nodes AS other ON other.attention = target
        ORDER BY one.node, other.node
    """)
    return attentions, Graph.from_edges(len(attentions), *(column.to_numpy() for column in edges))


def _without_islands(attentions: pl.Series, graph: Graph, min_size: int) -> tuple[pl.Series, Graph]:
    """A piece too small for a topic has no sibling to join. It stays only if no piece is large enough."""
    pieces = graph.components()
    kept = np.bincount(pieces)[pieces] >= min_size
    if kept.all() or not kept.any():
        return attentions, graph
    return attentions.filter(kept), next(graph.parts(kept.astype(np.int32) - 1))[1]


def _digests(build: Build, attentions: pl.Series, graph: Graph) -> dict[str, str]:
    network = hashlib.sha256(attentions.str.join("\n").item().encode())
    for array in graph:
        network.update(array.data)
    shape = build.settings.hierarchy.model_dump(exclude=Hierarchy.OF_WARM_STARTS)
    settings = hashlib.sha256(repr([shape, build.settings.network, build.settings.seed]).encode())
    return {"network_digest": network.hexdigest()[:20], "settings_digest": settings.hexdigest()[:20]}


def _memory(last: dict[str, Any], digests: dict[str, str]) -> Memory:
    same = {name: last.get(name) == digest for name, digest in digests.items()}
    return Memory(same["network_digest"], same["settings_digest"], last.get("builds_since_cold", 0))


def _previous_paths(build: Build, attentions: pl.Series) -> tuple[np.ndarray | None, np.ndarray]:
    """The previous tree as Louvain left it, and which nodes were then gathered under a broad topic."""
    parents = build.frame("SELECT topic_id, parent_id, depth FROM previous.louvain_hierarchy ORDER BY topic_id")
    if parents.is_empty():
        return None, np.zeros(len(attentions), bool)
    members = build.frame("SELECT attention, topic_id FROM previous.topic_members")
    ids, parent_ids, depths = (column.fill_null(NEW).to_numpy() for column in parents)
    rows = [attentions.replace_strict(members["attention"], members["topic_id"], default=NEW).to_numpy()]
    for depth in range(depths.max(), 0, -1):
        at = np.searchsorted(ids, rows[-1])
        rows.append(np.where((rows[-1] != NEW) & (depths[at] == depth), parent_ids[at], rows[-1]))
    paths = np.stack(rows[::-1])
    broad = build.frame("SELECT topic_id FROM previous.broad_topics")["topic_id"].to_numpy()
    gathered = np.isin(paths[min(1, len(paths) - 1)], broad)
    return without_broad_topics(paths, gathered), gathered


def _broad_topics(build: Build, attentions: pl.Series, paths: np.ndarray, was_gathered: np.ndarray) -> np.ndarray:
    """Each node's broad topic, or -1. Where likeness weakened no edge, Louvain has seen every tie already."""
    if len(paths) == 1 or not build.value("SELECT bool_or(weight < plain_weight) FROM user_attention_network"):
        return np.full(len(attentions), -1, np.int32)
    tops = renumber(paths[1])
    build.db.register("tops", pl.DataFrame({"attention": attentions, "top": tops}).to_arrow())
    ties = build.frame("""
        SELECT least(one.top, other.top) AS source, greatest(one.top, other.top) AS target,
            sum(plain_weight::DECIMAL(18, 6))::DOUBLE AS weight
        FROM user_attention_network AS edge
        JOIN tops AS one ON one.attention = edge.source
        JOIN tops AS other ON other.attention = edge.target
        GROUP BY 1, 2 ORDER BY 1, 2
    """)
    return gather(tops, ties, was_gathered, build.settings.seed, build.settings.hierarchy.resolution)


def _with_lasting_ids(build: Build, attentions: pl.Series, paths: np.ndarray) -> np.ndarray:
    current = pl.concat(pl.DataFrame({"group": row, "member": attentions}) for row in paths).unique()
    previous = build.frame("""
        SELECT ancestor_id AS "group", attention AS member
        FROM previous.topic_members JOIN previous.topic_paths USING (topic_id)
    """)
    topics = np.unique(paths).tolist()
    ids = issue_ids(build, "topic_id", topics, match_groups(current, previous))
    return np.array([ids[topic] for topic in topics], np.int32)[np.searchsorted(topics, paths)]


def _write_tree(build: Build, attentions: pl.Series, graph: Graph, paths: np.ndarray) -> None:
    topics = (
        pl.concat(
            pl.DataFrame({"topic_id": row, "parent_id": paths[max(depth - 1, 0)], "depth": depth})
            .filter((pl.col("topic_id") != pl.col("parent_id")) | (depth == 0))
            .group_by("topic_id", "parent_id", "depth")
            .len("size")
            for depth, row in enumerate(paths)
        )
        .with_columns(parent_id=pl.when(pl.col("depth") > 0).then("parent_id"))
        .sort("topic_id")
    )
    inside = graph.weight_inside(paths[-1])
    members = pl.DataFrame(
        {
            "topic_id": paths[-1],
            "attention": attentions,
            "weight_inside": inside.round(4),
            "weight_outside": np.abs(graph.degrees() - inside).round(4),
        }
    ).sort("topic_id", "attention")
    build.insert(TOPIC_MEMBERS, members)
    names = name_topics(build, topics, members.select("topic_id", "attention", strength="weight_inside"))
    build.insert(LOUVAIN_HIERARCHY, topics.with_columns(name=pl.col("topic_id").replace_strict(names)))
    build.insert(
        TOPIC_PATHS,
        """
        WITH RECURSIVE above AS (
            SELECT topic_id, topic_id AS ancestor_id FROM louvain_hierarchy
            UNION ALL
            SELECT above.topic_id, parent_id FROM above JOIN louvain_hierarchy AS up ON up.topic_id = ancestor_id
            WHERE parent_id IS NOT NULL
        )
        FROM above ORDER BY ALL
        """,
    )


def _write_unplaced(build: Build) -> None:
    build.insert(
        UNPLACED_ATTENTIONS,
        """
        SELECT attention, coalesce(excluded, if(node IS NULL, $no_edge, $island)) AS reason
        FROM attentions LEFT JOIN nodes USING (attention) ANTI JOIN topic_members USING (attention)
        ORDER BY attention_id
        """,
        no_edge=f"no edge: {what_an_edge_needs(build.settings.network)}",
        island=f"connected to too few others for a topic (hierarchy.min_size = {build.settings.hierarchy.min_size})",
    )
    if not build.value("SELECT count(*) FROM topic_members"):
        reason = build.value("SELECT mode(reason ORDER BY reason) FROM unplaced_attentions")
        why = f"Most attentions were left out for this reason: {reason}" if reason else "There are no attentions"
        build.notes.append(f"There are no topics. {why}.")
