"""The Louvain method: from nothing with all its levels, or from an earlier partition.

Labels are int32 arrays that number the communities from 0, in order of their first node.
"""

import numpy as np

from attention_assets.stages.network.graph import Graph
from attention_assets.stages.network.moves import find_hosts, in_order, merge_nodes, move_nodes

LEAST_GAIN = 1e-6
"""As a share of the node's degree. Rounding stays far below it, so a tie cannot be swapped for ever."""
GROUP_INERTIA = 0.1
"""The share of its nodes' inertia that holds a group. It is low because a group that moves stays whole."""
_RUNS = 2048


def dendrogram(graph: Graph, seed: int, resolution: float = 1.0, inside: np.ndarray | float = 0.0) -> list[np.ndarray]:
    """Every level, finest first. Each community of a level is a union of those of the level before.

    Where a node stands for a community, `inside` is the weight of the edges within it.
    """
    degrees = graph.degrees() + 2 * inside
    scale, random = resolution / max(degrees.sum(), LEAST_GAIN), np.random.default_rng(seed)
    levels = [_alone(graph.size)]
    while True:
        labels = _moved(graph, degrees, _alone(graph.size), scale, random)
        if labels.max() + 1 == graph.size:
            return levels[1:] or levels
        levels.append(labels[levels[-1]])
        graph, degrees = _merged(graph, labels), np.bincount(labels, degrees)


def communities(graph: Graph, seed: int, resolution: float = 1.0) -> np.ndarray:
    """The coarsest level, after its parts and then its single nodes have had a chance to change sides."""
    *finer, labels = dendrogram(graph, seed, resolution)
    return settle(graph, labels, np.zeros(graph.size), seed, resolution, finer[::-1]) if finer else labels


def settle(
    graph: Graph, labels: np.ndarray, inertia: np.ndarray, seed: int, resolution: float, parts: list[np.ndarray]
) -> np.ndarray:
    """Improve a partition: move each level of `parts` as wholes, then single nodes, then whole communities.

    A node moves only for a gain above its `inertia` times its degree, and a group by `GROUP_INERTIA`.
    """
    degrees = graph.degrees()
    scale, random = resolution / max(degrees.sum(), LEAST_GAIN), np.random.default_rng(seed)
    margins = inertia * degrees

    def move_groups(groups: np.ndarray, labels: np.ndarray) -> np.ndarray:
        start = np.empty(groups.max() + 1, np.int32)
        start[groups] = labels
        merged, sizes = _merged(graph, groups), np.bincount(groups, degrees)
        return _moved(merged, sizes, start, scale, random, np.bincount(groups, margins) * GROUP_INERTIA)[groups]

    labels = renumber(labels)
    for groups in parts:
        labels = move_groups(renumber(groups.astype(np.int64) * graph.size + labels), labels)
    while True:
        labels = graph.components(_moved(graph, degrees, labels, scale, random, margins))
        joined = move_groups(labels, labels)
        if joined.max() == labels.max():
            return labels
        labels = joined


def absorb_small(graph: Graph, labels: np.ndarray, least_size: int, counts: np.ndarray | None = None) -> np.ndarray:
    """Add each community of fewer nodes to the neighbour that it fits best. One without a neighbour stays.

    With `counts`, each node counts as so many.
    """
    while (sizes := np.bincount(labels, counts).astype(np.int64)).min() < least_size:
        degrees = np.bincount(labels, graph.degrees())
        hosts = find_hosts(*_merged(graph, labels), degrees, sizes, least_size)
        if hosts.max() == labels.max():
            break
        labels = hosts[labels]
    return labels


def renumber(labels: np.ndarray) -> np.ndarray:
    """Any integers as labels.

    >>> renumber(np.array([70, -3, 70, 5])).tolist()
    [0, 1, 0, 2]
    """
    return in_order(np.unique(labels, return_inverse=True)[1].astype(np.int32))


def _alone(size: int) -> np.ndarray:
    return np.arange(size, dtype=np.int32)


def _merged(graph: Graph, labels: np.ndarray) -> Graph:
    return Graph(*merge_nodes(*graph, labels))


def _moved(
    graph: Graph,
    degrees: np.ndarray,
    labels: np.ndarray,
    scale: float,
    random: np.random.Generator,
    margins: np.ndarray | float = 0.0,
) -> np.ndarray:
    labels = in_order(labels) if labels.max() < graph.size else renumber(labels)
    move_nodes(*graph, degrees, labels, scale, margins + LEAST_GAIN * degrees, _shuffled(graph.size, random))
    return in_order(labels)


def _shuffled(size: int, random: np.random.Generator) -> np.ndarray:
    """A large graph is shuffled in runs of consecutive nodes, whose edges lie together in memory."""
    run = 1 + size // _RUNS
    order = (random.permutation(-(-size // run))[:, None] * run + np.arange(run)).ravel()
    return order[order < size].astype(np.uint32)
