"""Cutting the taxonomy into clusters around its deepest synsets, and choosing how wide they are."""

from typing import NamedTuple

import numpy as np
import polars as pl

from attention_assets.numerics.kernels import kernel
from attention_assets.stages.taxonomy.davies_bouldin import davies_bouldin
from attention_assets.stages.taxonomy.tree import Reach, Tree

TOLERANCE = 1e-9
"""Thresholds are sums of edge weights, so distances often equal them but for rounding."""
SMALL_CLUSTER = 50
"""A cluster of so many synsets is never too large, however small the taxonomy."""


class Clustering(NamedTuple):
    cluster: np.ndarray
    """Each synset's cluster, numbered from 0 in the order they were gathered."""
    distance: np.ndarray
    """Each synset's distance from its cluster's seed."""
    seeds: np.ndarray


def cluster(tree: Tree, threshold: float) -> Clustering:
    """The deepest free synset takes every free synset within the threshold, until none is left."""
    deepest_first = np.argsort(-tree.levels, kind="stable")
    return Clustering(*_gather(tree.up, tree.down, deepest_first, threshold + TOLERANCE))


@kernel()
def _gather(up: Reach, down: Reach, order: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    clusters = np.full(len(order), -1)
    distances = np.full(len(order), np.inf)
    seeds = np.empty(len(order), np.int64)
    count = 0
    for seed in order:
        if clusters[seed] >= 0:
            continue
        for above in range(up.indptr[seed], up.indptr[seed + 1]):
            ancestor = up.nodes[above]
            for below in range(down.indptr[ancestor], down.indptr[ancestor + 1]):
                node, distance = down.nodes[below], up.distances[above] + down.distances[below]
                if distance > radius:
                    break
                if clusters[node] < 0 or clusters[node] == count:
                    clusters[node] = count
                    distances[node] = min(distances[node], distance)
        seeds[count] = seed
        count += 1
    return clusters, distances, seeds[:count]


def candidate_thresholds(depth: int) -> list[float]:
    """The running sums of the weights up the longest path, to the virtual root.

    >>> candidate_thresholds(2)
    [0.5, 1.5]
    """
    return np.cumsum(1 / np.arange(depth, 0, -1)).tolist()


def quality(clusters: np.ndarray, levels: np.ndarray, frequencies: np.ndarray) -> float:
    """F, which no merge of two clusters lowers."""
    return float((np.bincount(clusters, frequencies) * (1 + np.bincount(clusters, levels))).sum())


def sweep(tree: Tree, frequencies: np.ndarray, largest_share: float, fixed: float | None = None) -> pl.DataFrame:
    """A row for each threshold. `chosen` marks the fixed one, else the best F that makes no giant cluster."""
    thresholds = {*candidate_thresholds(int(tree.levels.max())), *([] if fixed is None else [fixed])}
    rows = pl.DataFrame(
        [_measure(tree, frequencies, threshold) for threshold in sorted(thresholds)],
        schema_overrides={"davies_bouldin": pl.Float64},
    )
    if fixed is None:
        allowed = rows.filter(pl.col("largest_cluster") <= max(SMALL_CLUSTER, largest_share * len(tree)))
        best = allowed.sort("quality", descending=True, maintain_order=True) if allowed.height else rows
        fixed = best["threshold"][0]
    return rows.with_columns(chosen=pl.col("threshold") == fixed)


def _measure(tree: Tree, frequencies: np.ndarray, threshold: float) -> dict[str, float | None]:
    clusters, _, seeds = cluster(tree, threshold)
    return {
        "threshold": threshold,
        "clusters": len(seeds),
        "largest_cluster": int(np.bincount(clusters).max()),
        "quality": quality(clusters, tree.levels, frequencies),
        "davies_bouldin": davies_bouldin(tree, clusters),
    }
