"""The Louvain method: from nothing with all its levels, or from an earlier partition.

Labels are int32 arrays that number the communities from 0, in order of their first node.
"""

import numpy as np
from numba import njit

from attention_assets.network.graph import Graph

LEAST_GAIN = 1e-9
"""As a share of the node's degree. Rounding stays far below it, so a tie cannot be swapped for ever."""
GROUP_INERTIA = 0.1
"""The share of its nodes' inertia that holds a group. It is low because a group that moves stays whole."""


def dendrogram(graph: Graph, seed: int, resolution: float = 1.0) -> list[np.ndarray]:
    """Every level, finest first. Each community of a level is a union of those of the level before."""
    degrees = graph.degrees()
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


def absorb_small(graph: Graph, labels: np.ndarray, least_size: int) -> np.ndarray:
    """Add each community of fewer nodes to the neighbour that it fits best. One without a neighbour stays."""
    while (sizes := np.bincount(labels)).min() < least_size:
        degrees = np.bincount(labels, graph.degrees())
        hosts = _hosts(*_merged(graph, labels), degrees, sizes, least_size)
        if hosts.max() == labels.max():
            break
        labels = hosts[labels]
    return labels


def renumber(labels: np.ndarray) -> np.ndarray:
    """Any integers as labels.

    >>> renumber(np.array([70, -3, 70, 5])).tolist()
    [0, 1, 0, 2]
    """
    return _in_order(np.unique(labels, return_inverse=True)[1].astype(np.int32))


def _alone(size: int) -> np.ndarray:
    return np.arange(size, dtype=np.int32)


def _merged(graph: Graph, labels: np.ndarray) -> Graph:
    return Graph(*_merge(*graph, labels))


def _moved(
    graph: Graph,
    degrees: np.ndarray,
    labels: np.ndarray,
    scale: float,
    random: np.random.Generator,
    margins: np.ndarray | float = 0.0,
) -> np.ndarray:
    labels = _in_order(labels) if labels.max() < graph.size else renumber(labels)
    _move(*graph, degrees, labels, scale, margins + LEAST_GAIN * degrees, random.permutation(_alone(graph.size)))
    return _in_order(labels)


@njit(cache=True, nogil=True)
def _move(
    starts: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    degrees: np.ndarray,
    labels: np.ndarray,
    scale: float,
    margins: np.ndarray,
    queue: np.ndarray,
) -> None:
    """Move nodes to their best community. Only the neighbours of a node that moved are looked at again."""
    size = len(labels)
    totals, ties = np.zeros(size), np.zeros(size)
    for node in range(size):
        totals[labels[node]] += degrees[node]
    met, queued = np.empty(size + 1, np.int32), np.ones(size, np.bool_)
    head, waiting = 0, size
    while waiting:
        node = queue[head]
        head, waiting, queued[node] = (head + 1) % size, waiting - 1, False
        count = 0
        for edge in range(starts[node], starts[node + 1]):
            label = labels[targets[edge]]
            met[count] = label
            count += ties[label] == 0
            ties[label] += weights[edge]
        own, cost = labels[node], degrees[node] * scale
        best, best_gain = own, ties[own] - cost * (totals[own] - degrees[node]) + margins[node]
        for at in range(count):
            label = met[at]
            gain = ties[label] - cost * totals[label]
            ties[label] = 0
            if gain > best_gain:
                best, best_gain = label, gain
        if best != own:
            labels[node] = best
            totals[own] -= degrees[node]
            totals[best] += degrees[node]
            for edge in range(starts[node], starts[node + 1]):
                other = targets[edge]
                if not queued[other] and labels[other] != best:
                    queue[(head + waiting) % size], queued[other] = other, True
                    waiting += 1


@njit(cache=True, nogil=True)
def _merge(starts: np.ndarray, targets: np.ndarray, weights: np.ndarray, labels: np.ndarray) -> tuple:
    """A node for each community. Edges inside one vanish: they count only through its degree."""
    size = labels.max() + 1
    first, following = np.full(size, -1, np.int32), np.empty(len(labels), np.int32)
    for node in range(len(labels) - 1, -1, -1):
        following[node], first[labels[node]] = first[labels[node]], node
    new_starts, ties = np.zeros(size + 1, np.int64), np.zeros(size)
    new_targets, new_weights = np.empty(len(targets) + 1, np.int32), np.empty(len(targets), np.float32)
    kept = 0
    for label in range(size):
        node, ties[label] = first[label], 1.0
        while node >= 0:
            for edge in range(starts[node], starts[node + 1]):
                other = labels[targets[edge]]
                new_targets[kept] = other
                kept += ties[other] == 0
                ties[other] += weights[edge]
            node = following[node]
        for edge in range(new_starts[label], kept):
            new_weights[edge], ties[new_targets[edge]] = ties[new_targets[edge]], 0.0
        new_starts[label + 1], ties[label] = kept, 0.0
    return new_starts, new_targets[:kept], new_weights[:kept]


@njit(cache=True, nogil=True)
def _hosts(
    starts: np.ndarray, targets: np.ndarray, weights: np.ndarray, degrees: np.ndarray, sizes: np.ndarray, least: int
) -> np.ndarray:
    hosts, total = np.arange(len(sizes)).astype(np.int32), degrees.sum()
    is_host = np.zeros(len(sizes), np.bool_)
    for small in range(len(sizes)):
        if sizes[small] < least and not is_host[small]:
            best_gain = -np.inf
            for edge in range(starts[small], starts[small + 1]):
                gain = weights[edge] - degrees[small] * degrees[targets[edge]] / total
                if gain > best_gain:
                    hosts[small], best_gain = hosts[targets[edge]], gain
            is_host[hosts[small]] = True
    return _in_order(hosts)


@njit(cache=True, nogil=True)
def _in_order(labels: np.ndarray) -> np.ndarray:
    number, numbered = np.full(len(labels), -1, np.int32), np.empty(len(labels), np.int32)
    count = 0
    for node in range(len(labels)):
        if number[labels[node]] < 0:
            number[labels[node]] = count
            count += 1
        numbered[node] = number[labels[node]]
    return numbered
