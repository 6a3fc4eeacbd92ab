"""The step that turns baskets into the attention network."""

import tempfile
from pathlib import Path

from attention_assets.network.pairs import count_pairs
from attention_assets.step import Build
from attention_assets.tables.network import USER_ATTENTION_NETWORK


def build_network(build: Build) -> None:
    if not build.value("SELECT count(*) FROM baskets"):
        build.notes.append(f"The network is empty: {_why_no_baskets(build)}.")
        return
    settings = build.settings.network
    baskets = build.frame(
        "SELECT min(user_number) AS owner, count(*) AS size FROM baskets GROUP BY basket_id ORDER BY basket_id"
    )
    items = build.frame("SELECT attention_id FROM baskets ORDER BY basket_id")["attention_id"]
    build.db.execute("CREATE TEMP TABLE counted (source INTEGER, target INTEGER, users INTEGER, weight DOUBLE)")
    with tempfile.TemporaryDirectory(dir=build.folder.scratch) as folder:
        arrays = (baskets["size"].to_numpy(), baskets["owner"].to_numpy(), items.to_numpy())
        blocks = count_pairs(*arrays, Path(folder), settings.strongest_edges, settings.min_shared_users, build.map)
        del baskets, items, arrays
        for edges in blocks:
            build.db.from_arrow(edges.to_arrow()).insert_into("counted")
    build.insert(
        USER_ATTENTION_NETWORK,
        """
        SELECT one.attention AS source, other.attention AS target, edge.users, edge.weight
        FROM (SELECT DISTINCT * FROM counted) AS edge
        JOIN attentions AS one ON one.attention_id = edge.source
        JOIN attentions AS other ON other.attention_id = edge.target
        ORDER BY edge.source, edge.target
        """,
    )
    if not build.value("SELECT count(*) FROM user_attention_network"):
        build.notes.append(
            "The network is empty: an edge needs two attentions that share network.min_shared_users = "
            f"{settings.min_shared_users} or more users, and whose own users add up to fewer than all users."
        )


def _why_no_baskets(build: Build) -> str:
    reason = build.value("SELECT mode(excluded ORDER BY excluded) FROM attentions")
    return f"no attention passed the filters, most for this reason: {reason}" if reason else "there are no attentions"
