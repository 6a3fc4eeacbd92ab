"""The step that turns baskets into the attention network."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from attention_assets.engine.shards import even_bounds
from attention_assets.engine.step import Build
from attention_assets.numerics.louvain import Graph
from attention_assets.numerics.pairs import Shard, count_pairs, invert
from attention_assets.stages.network.settings import Network
from attention_assets.stages.network.tables import USER_ATTENTION_NETWORK

BYTES_PER_ROW, MOST_SHARD_ROWS = 60, 20_000_000


def build_network(build: Build) -> None:
    if not build.value("SELECT count(*) FROM baskets"):
        build.notes.append(f"The co-occurrence network is empty: {_why_no_baskets(build)}.")
        return
    _count(build)
    if build.settings[Network].triangles_only:
        _keep_triangles(build)
    build.insert(
        USER_ATTENTION_NETWORK,
        """
        SELECT one.attention AS source, other.attention AS target, edge.users, edge.weight
        FROM counted AS edge
        JOIN attentions AS one ON one.attention_id = edge.source
        JOIN attentions AS other ON other.attention_id = edge.target
        ORDER BY edge.source, edge.target
        """,
    )
    if not build.value("SELECT count(*) FROM counted"):
        build.notes.append(f"The co-occurrence network is empty: {what_an_edge_needs(build.settings[Network])}.")


def what_an_edge_needs(settings: Network) -> str:
    return (
        f"an edge needs two attentions with enough users in common (network.min_shared_users = "
        f"{settings.min_shared_users}), whose own users add up to fewer than all users"
        + (", and which share a neighbour (network.triangles_only = true)" if settings.triangles_only else "")
    )


def _count(build: Build) -> None:
    settings = build.settings[Network]
    build.db.execute("CREATE TEMP TABLE counted (source INTEGER, target INTEGER, users INTEGER, weight DOUBLE)")
    pruning = (settings.strongest_edges, settings.min_shared_users, settings.discount)
    size = build.value("SELECT max(attention_id) + 1 FROM baskets")
    for edges in count_pairs(_shards(build, size), size, build.scratch, *pruning, map_tasks=build.stream):
        build.db.from_arrow(edges.to_arrow()).insert_into("counted")
    build.db.execute("CREATE OR REPLACE TEMP TABLE counted AS SELECT DISTINCT * FROM counted")


def _shards(build: Build, size: int) -> Iterator[Shard]:
    """As few as memory and threads allow, since every attention's row looks into each."""
    users, sizes = build.frame("SELECT user_number, count(*) FROM baskets GROUP BY 1 ORDER BY 1")
    total = int(sizes.sum())
    bounds = even_bounds(sizes.to_numpy(), -(-total // build.rows_at_once(total, BYTES_PER_ROW, MOST_SHARD_ROWS)))

    def shard(run: tuple[int, int]) -> Shard:
        rows = build.read(f"FROM baskets WHERE user_number BETWEEN {users[run[0]]} AND {users[run[1] - 1]}")
        sizes = rows["basket_id"].rle().struct.field("len").to_numpy()
        return invert(
            sizes, rows["user_number"].to_numpy()[np.cumsum(sizes) - 1], rows["attention_id"].to_numpy(), size
        )

    return build.each(shard, pairwise(np.unique(bounds).tolist()))


def _keep_triangles(build: Build) -> None:
    edges = build.frame("FROM counted ORDER BY source, target")
    ends = (edges[name].to_numpy() for name in ("source", "target", "weight"))
    graph = Graph.from_edges(build.value("SELECT count(*) FROM attentions"), *ends)
    build.db.execute("DELETE FROM counted")
    build.db.from_arrow(edges.filter(graph.in_triangle()).to_arrow()).insert_into("counted")


def _why_no_baskets(build: Build) -> str:
    reason = build.value("SELECT mode(excluded ORDER BY excluded) FROM attentions")
    return f"no attention passed the filters, most for this reason: {reason}" if reason else "there are no attentions"
