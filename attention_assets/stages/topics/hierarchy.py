"""The step that turns the network into the tables of topics."""

import hashlib
from typing import Any

import numpy as np
import polars as pl

from attention_assets.engine.ids import issue_ids, match_groups
from attention_assets.engine.step import Build
from attention_assets.numerics.louvain import Graph, renumber
from attention_assets.numerics.vectors import group_sums, lengths, pack
from attention_assets.stages.network.edges import what_an_edge_needs
from attention_assets.stages.network.settings import Network, Similarity
from attention_assets.stages.network.similarity import filler
from attention_assets.stages.topics.archive import keep_build, last_published
from attention_assets.stages.topics.broad import ALONE, LEFT_OVER, gather, with_broad_topics, without_broad_topics
from attention_assets.stages.topics.naming import name_topics
from attention_assets.stages.topics.network import TopicNetwork, join_networks
from attention_assets.stages.topics.quality import score_topics
from attention_assets.stages.topics.refresh import Memory, Start, refresh
from attention_assets.stages.topics.settings import Hierarchy
from attention_assets.stages.topics.tables import (
    BROAD_TOPICS,
    LOUVAIN_HIERARCHY,
    TOPIC_CENTRES,
    TOPIC_MEMBERS,
    TOPIC_PATHS,
    TOPIC_QUALITY,
    UNPLACED_ATTENTIONS,
)
from attention_assets.stages.topics.tree import LEAST_OF_SPLIT_SHARE, NEW, Worth, set_apart
from attention_assets.stages.vectors.settings import Vectors
from attention_assets.stages.vectors.stored import load_subjects

BUSY_SITE, LEAST_SEARCHES = 0.0005, 100
TWINS = 0.7
"""Subtopics with a higher cosine than this, beyond what the general subjects add, say nothing new."""


def build_hierarchy(build: Build) -> None:
    settings = build.settings[Hierarchy]
    network = _without_islands(join_networks(build), settings)
    attentions, graph = network.nodes["attention"], network.graph
    build.make_room()
    last, digests = last_published(build), _digests(build, attentions, graph)
    start = Start("fresh", reason="the network is empty")
    if graph.size:
        before, broad = _previous_paths(build, attentions)
        start, paths = refresh(
            graph, settings, build.settings.seed, before, _memory(last, digests), _worth(build, network)
        )
        if start.start != "unchanged":
            if build.settings[Similarity].neighbours:
                paths = set_apart(paths, _busy_sites(network.nodes))
            users = network.nodes["users"].to_numpy()
            broad = gather(renumber(paths[:2][-1]), network.vectors, users, broad, settings.top_topics)
        paths = _with_lasting_ids(build, attentions, with_broad_topics(paths, broad))
        tops = pl.DataFrame({"topic_id": paths[:2][-1], "left_over": broad == LEFT_OVER})
        build.insert(BROAD_TOPICS, tops.filter(broad != ALONE).unique().sort("topic_id"))
        _write_tree(build, network, paths)
        build.progress("scoring topics")
        build.insert(TOPIC_QUALITY, score_topics(graph, paths))
    _write_unplaced(build)
    same_leaf = build.value("""
        SELECT avg((now.topic_id = was.topic_id)::INTEGER)
        FROM topic_members AS now JOIN previous.topic_members AS was USING (attention)
    """)
    keep_build(build, start._asdict() | digests | {"same_leaf": same_leaf})


def _without_islands(network: TopicNetwork, settings: Hierarchy) -> TopicNetwork:
    """A piece of the network has no sibling to join. It stays if it is large or much searched, or if no other would."""
    pieces, searches = network.graph.components(), network.nodes["searches"].to_numpy()
    demand, least = np.bincount(pieces, searches), LEAST_OF_SPLIT_SHARE * settings.split_share * searches.sum()
    kept = np.where((demand > 0) & (least > 0), demand >= least, np.bincount(pieces) >= settings.min_size)[pieces]
    return network if kept.all() or not kept.any() else network.among(kept)


def _worth(build: Build, network: TopicNetwork) -> Worth:
    """A supplied item has no searches, and never keeps its topic from being split."""
    searches, twins = network.nodes["searches"].to_numpy(), TWINS + 2 * load_subjects(build.frame).inflation
    shares = np.where(searches > 0, searches / max(searches.sum(), 1), 1)
    return Worth(
        shares, network.vectors * (searches > 0)[:, None], twins if build.settings[Similarity].neighbours else np.inf
    )


def _busy_sites(nodes: pl.DataFrame) -> np.ndarray:
    """The names of sites that so many people search for that they would swamp a subject."""
    searches, for_sites = pl.col("searches"), pl.col("site_searches")
    is_busy = (2 * for_sites > searches) & (for_sites >= pl.max_horizontal(BUSY_SITE * searches.sum(), LEAST_SEARCHES))
    return nodes.select(is_busy.arg_true()).to_series().to_numpy()


def _digests(build: Build, attentions: pl.Series, graph: Graph) -> dict[str, str]:
    network = hashlib.sha256(attentions.str.join("\n").item().encode())
    for array in graph:
        network.update(array.data)
    shape = build.settings[Hierarchy].model_dump(exclude=Hierarchy.OF_WARM_STARTS)
    sections = [build.settings[Network], build.settings[Similarity], build.settings[Vectors]]
    settings = hashlib.sha256(repr([shape, *sections, build.settings.seed]).encode())
    return {"network_digest": network.hexdigest()[:20], "settings_digest": settings.hexdigest()[:20]}


def _memory(last: dict[str, Any], digests: dict[str, str]) -> Memory:
    same = {name: last.get(name) == digest for name, digest in digests.items()}
    return Memory(same["network_digest"], same["settings_digest"], last.get("builds_since_cold", 0))


def _previous_paths(build: Build, attentions: pl.Series) -> tuple[np.ndarray | None, np.ndarray]:
    """The previous tree as Louvain left it, and the broad topic that each node was then under."""
    parents = build.frame("SELECT topic_id, parent_id, depth FROM previous.louvain_hierarchy ORDER BY topic_id")
    if parents.is_empty():
        return None, np.full(len(attentions), ALONE)
    members = build.frame("SELECT attention, topic_id FROM previous.topic_members")
    ids, parent_ids, depths = (column.fill_null(NEW).to_numpy() for column in parents)
    rows = [attentions.replace_strict(members["attention"], members["topic_id"], default=NEW).to_numpy()]
    for depth in range(depths.max(), 0, -1):
        at = np.searchsorted(ids, rows[-1])
        rows.append(np.where((rows[-1] != NEW) & (depths[at] == depth), parent_ids[at], rows[-1]))
    paths = np.stack(rows[::-1])
    broad, tops = build.frame("FROM previous.broad_topics"), paths[:2][-1]
    gathered, left_over = (np.isin(tops, rows["topic_id"].to_numpy()) for rows in (broad, broad.filter("left_over")))
    return without_broad_topics(paths, gathered), np.select([left_over, gathered], [LEFT_OVER, tops], ALONE)


def _with_lasting_ids(build: Build, attentions: pl.Series, paths: np.ndarray) -> np.ndarray:
    current = pl.concat(pl.DataFrame({"group": row, "member": attentions}) for row in paths).unique()
    previous = build.frame("""
        SELECT ancestor_id AS "group", attention AS member
        FROM previous.topic_members JOIN previous.topic_paths USING (topic_id)
    """)
    topics = np.unique(paths).tolist()
    ids = issue_ids(build, "topic_id", topics, match_groups(current, previous))
    return np.array([ids[topic] for topic in topics], np.int32)[np.searchsorted(topics, paths)]


def _write_tree(build: Build, network: TopicNetwork, paths: np.ndarray) -> None:
    attentions, graph = network.nodes["attention"], network.graph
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
    build.insert(TOPIC_CENTRES, centres := _centres(network, paths))
    build.progress("naming topics")
    build.insert(LOUVAIN_HIERARCHY, name_topics(build, topics, members.select("topic_id", "attention"), centres))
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


def _centres(network: TopicNetwork, paths: np.ndarray) -> pl.DataFrame:
    """Filler, whose queries are about anything, counts for little."""
    leaves, first, leaf = np.unique(paths[-1], return_index=True, return_inverse=True)
    weights = np.sqrt(network.nodes["users"].to_numpy()) * network.nodes["focus"].to_numpy() ** 2
    sums = group_sums(leaf, network.vectors, weights, len(leaves))
    return pl.DataFrame({"topic_id": leaves, "top_id": paths[:2][-1][first], "vector": pack(sums)}).filter(
        lengths(sums) > 0
    )


def _write_unplaced(build: Build) -> None:
    build.insert(
        UNPLACED_ATTENTIONS,
        f"""
        SELECT attention, CASE WHEN attention IN ({filler(build)}) THEN $filler
            WHEN node IS NULL THEN coalesce(excluded, $no_edge) ELSE concat_ws('; ', excluded, $island) END AS reason
        FROM attentions LEFT JOIN nodes USING (attention) ANTI JOIN topic_members USING (attention)
        ORDER BY attention_id
        """,
        filler=f"filler: it goes with any subject (similarity.min_focus = {build.settings[Similarity].min_focus})",
        no_edge=f"no edge: {what_an_edge_needs(build.settings[Network])}",
        island="joined to too few others for a topic, and too little searched for one of its own"
        f" (hierarchy.min_size = {build.settings[Hierarchy].min_size})",
    )
    if not build.value("SELECT count(*) FROM topic_members"):
        reason = build.value("SELECT mode(reason ORDER BY reason) FROM unplaced_attentions")
        why = f"Most attentions were left out for this reason: {reason}" if reason else "There are no attentions"
        build.notes.append(f"There are no topics. {why}.")
