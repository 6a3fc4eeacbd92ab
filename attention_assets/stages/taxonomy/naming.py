"""Readable names for clusters, from words that enough users share."""

import numpy as np
import polars as pl

from attention_assets.stages.taxonomy.tree import Tree

EXAMPLES = 3
VAGUE_LEVELS = 2
"""`entity` and its children head a name only if nothing else can be said."""


def name_clusters(tree: Tree, clusters: np.ndarray, words: list[str], users: np.ndarray, min_users: int) -> list[str]:
    """Such as `garment: dress, shirt, jacket`: the most searched members, after the lowest concept above them.

    A concept that nobody searched for may head a name only if it lies above a shared one; otherwise it would give away
    the rare search that brought it into the taxonomy.
    """
    shared = users >= min_users
    may_head = shared | (tree.levels == 1)
    may_head[tree.up.nodes[shared[tree.up.rows] & (users[tree.up.nodes] == 0)]] = True
    members = pl.DataFrame({"cluster": clusters, "word": words, "users": users}).with_row_index("node")
    examples = (
        members.filter(shared)
        .sort("users", "node", descending=[True, False])
        .unique(["cluster", "word"], keep="first", maintain_order=True)
        .group_by("cluster", maintain_order=True)
        .head(EXAMPLES)
    )
    shown = dict(examples.group_by("cluster").agg("word").iter_rows())
    heads = _heads(tree, clusters, may_head, examples["node"].to_numpy())
    vague = tree.levels <= VAGUE_LEVELS
    return [_name(words[head], shown.get(number, []), vague[head]) for number, head in enumerate(heads)]


def _heads(tree: Tree, clusters: np.ndarray, allowed: np.ndarray, examples: np.ndarray) -> list[int]:
    """For each cluster, the deepest allowed concept above its examples and at least half of its members."""
    rows = tree.up.rows
    above = pl.DataFrame({"cluster": clusters[rows], "head": tree.up.nodes, "examples": np.isin(rows, examples)})
    counted = above.filter(allowed[tree.up.nodes]).group_by("cluster", "head").agg(pl.len(), pl.sum("examples"))
    return (
        counted.filter(
            2 * pl.col("len") >= pl.col("len").max().over("cluster"),
            pl.col("examples") == pl.col("examples").max().over("cluster"),
        )
        .with_columns(level=pl.lit(pl.Series(tree.levels)).gather("head"))
        .sort("cluster", "level", "len", "head", descending=[False, True, True, False])
        .unique("cluster", keep="first", maintain_order=True)["head"]
        .to_list()
    )


def _name(head: str, examples: list[str], vague: bool) -> str:
    others = [word for word in examples if word != head]
    if not examples:
        return f"{head} (rarely searched)"
    if vague:
        return ", ".join(examples)
    return f"{head}: {', '.join(others)}" if others else head
