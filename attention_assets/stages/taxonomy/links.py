"""The hierarchy of clusters, and how interest in one carries up to those above it."""

import numpy as np
import polars as pl
from scipy import sparse

from attention_assets.stages.taxonomy.tree import Tree


def top_levels(tree: Tree, clusters: np.ndarray) -> np.ndarray:
    tops = np.full(clusters.max() + 1, tree.levels.max())
    np.minimum.at(tops, clusters, tree.levels)
    return tops


def link_clusters(tree: Tree, clusters: np.ndarray) -> pl.DataFrame:
    """`child`, `parent` and `distance`. Links only lead to a smaller top level, so they form no cycle."""
    tops = top_levels(tree, clusters)
    child, parent = (clusters[ends] for ends in tree.edges)
    links = pl.DataFrame({"child": child, "parent": parent}).filter(tops[parent] < tops[child]).unique()
    # The closest members need not share an edge: they may meet at any ancestor.
    nearest = (
        pl.DataFrame({"cluster": clusters[tree.up.rows], "ancestor": tree.up.nodes, "way": tree.up.distances})
        .group_by("cluster", "ancestor")
        .min()
    )
    return (
        links.join(nearest, left_on="child", right_on="cluster")
        .join(nearest, left_on=["parent", "ancestor"], right_on=["cluster", "ancestor"])
        .group_by("child", "parent")
        .agg(distance=(pl.col("way") + pl.col("way_right")).min())
        .sort("child", "parent")
    )


def inheritance(links: pl.DataFrame, size: int) -> sparse.csr_array:
    """The matrix that turns a vector of z into f: the sum over all upward paths of the product of 1 / distance."""
    ends = links["child"].to_numpy(), links["parent"].to_numpy()
    step = sparse.csr_array((1 / links["distance"].to_numpy(), ends), shape=(size, size))
    total = paths = step
    while (paths := paths @ step).nnz:
        total = total + paths
    return total.sorted_indices()
