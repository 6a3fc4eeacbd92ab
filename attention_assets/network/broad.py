"""Broad topics: a level above Louvain's top topics, where their plain weights clearly group them.

Scaling edges by likeness keeps leaves clean, but it also cuts the ties between sibling subjects. This level brings
those back and changes nothing below it.
"""

import numpy as np
import polars as pl

from attention_assets.network.graph import Graph
from attention_assets.network.louvain import dendrogram
from attention_assets.network.tree import LARGEST_SHARE

SHARE_TO_FORM, SHARE_TO_STAY = 0.5, 0.4
"""Of the weight that leaves a group's topics, more than this must go to each other. Two, so that none flickers."""


def gather(tops: np.ndarray, ties: pl.DataFrame, was_gathered: np.ndarray, seed: int, resolution: float) -> np.ndarray:
    """Each node's broad topic, or -1, given its top topic and whether it was under a broad one in the previous build.

    `ties` has source, target and weight, once for each two top topics. A topic's row with itself is the weight inside.
    """
    source, target, weight = (column.to_numpy() for column in ties)
    count, between = tops.max() + 1, source != target
    graph = Graph.from_edges(count, source[between], target[between], weight[between])
    groups = dendrogram(graph, seed, resolution, np.bincount(source, weight * ~between, count))[-1]
    sizes = np.bincount(groups[tops])
    needed = np.where(np.bincount(groups[tops], was_gathered) > sizes / 2, SHARE_TO_STAY, SHARE_TO_FORM)
    is_clear = np.bincount(groups, graph.weight_inside(groups)) > needed * np.bincount(groups, graph.degrees())
    is_kept = is_clear & (sizes <= LARGEST_SHARE * len(tops))
    return np.where(is_kept[groups], groups, -1)[tops]


def with_broad_topics(paths: np.ndarray, broad: np.ndarray) -> np.ndarray:
    """The paths, with each broad topic put in under the root.

    >>> with_broad_topics(np.array([[0, 0, 0], [1, 2, 3]]), np.array([0, 0, -1])).tolist()
    [[0, 0, 0], [4, 4, 3], [1, 2, 3]]
    """
    lowered = np.vstack([paths[:1], paths.max() + 1 + broad, paths[1:]])
    return _trimmed(np.where(broad >= 0, lowered, np.vstack([paths, paths[-1:]])))


def without_broad_topics(paths: np.ndarray, gathered: np.ndarray) -> np.ndarray:
    """The paths, with the topic under the root taken out for the gathered nodes.

    >>> without_broad_topics(np.array([[0, 0, 0], [4, 4, 3], [1, 2, 3]]), np.array([True, True, False])).tolist()
    [[0, 0, 0], [1, 2, 3]]
    """
    raised = np.vstack([paths[:1], paths[2:], paths[-1:]])[: len(paths)]
    return _trimmed(np.where(gathered, raised, paths))


def _trimmed(paths: np.ndarray) -> np.ndarray:
    return paths[:-1] if len(paths) > 1 and np.array_equal(paths[-1], paths[-2]) else paths
