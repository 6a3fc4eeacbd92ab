"""The Louvain method: from nothing with all its levels, or from an earlier partition.

Labels are int32 arrays that number the communities from 0, in order of their first node.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from attention_assets.numerics.kernels import kernel, prefetch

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


class Graph(NamedTuple):
    """Compressed rows: node v has the neighbours `targets[starts[v]:starts[v + 1]]`. No node is its own neighbour."""

    starts: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    @classmethod
    def from_edges(cls, size: int, source: np.ndarray, target: np.ndarray, weight: np.ndarray) -> Graph:
        """Each edge is given once.

        >>> Graph.from_edges(3, np.array([0, 1]), np.array([1, 2]), np.array([2.0, 0.5])).degrees().tolist()
        [2.0, 2.5, 0.5]
        """
        source, target = (np.require(end, np.int32, ["C", "W"]) for end in (source, target))
        return cls(*_compress(size, source, target, np.require(weight, np.float32, ["C", "W"])))

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    def edges(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Source, target and weight of each edge, once."""
        sources = np.repeat(np.arange(self.size), np.diff(self.starts))
        once = sources < self.targets
        return sources[once], self.targets[once], self.weights[once]

    def degrees(self) -> np.ndarray:
        return _degrees(self.starts, self.weights)

    def weight_inside(self, labels: np.ndarray) -> np.ndarray:
        """For each node, the weight of its edges to nodes of the same label."""
        return _weight_inside(*self, labels)

    def components(self, labels: np.ndarray | None = None) -> np.ndarray:
        """Labels of the connected pieces of the graph, or of each of these communities."""
        return _components(self.starts, self.targets, np.zeros(self.size, np.int32) if labels is None else labels)

    def in_triangle(self) -> np.ndarray:
        """For each of `edges`, whether its ends share a neighbour. The edges must have been given sorted."""
        return _in_triangle(self.starts, self.targets, *self.edges()[:2])

    def parts(self, labels: np.ndarray) -> Iterator[tuple[np.ndarray, Graph]]:
        """For each label but the negative ones, its nodes in ascending order, and the graph among them."""
        number, chosen = np.empty(self.size, np.int32), np.flatnonzero(labels >= 0)
        ordered = chosen[np.argsort(labels[chosen], kind="stable")]
        for nodes in np.split(ordered, np.flatnonzero(np.diff(labels[ordered])) + 1):
            yield nodes, Graph(*_subgraph(*self, labels, nodes, number))

    def modularity(self, labels: np.ndarray, resolution: float = 1.0) -> float:
        degrees = self.degrees()
        total = degrees.sum() or 1
        expected = np.square(np.bincount(labels, degrees) / total).sum()
        return float(self.weight_inside(labels).sum() / total - resolution * expected)


@kernel()
def _compress(size: int, source: np.ndarray, target: np.ndarray, weight: np.ndarray) -> tuple:
    starts = np.zeros(size + 1, np.int64)
    for edge in range(len(source)):
        starts[source[edge] + 1] += 1
        starts[target[edge] + 1] += 1
    starts = np.cumsum(starts)
    free = starts.copy()
    targets, weights = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32)
    for edge in range(len(source)):
        a, b = source[edge], target[edge]
        targets[free[a]], weights[free[a]] = b, weight[edge]
        targets[free[b]], weights[free[b]] = a, weight[edge]
        free[a] += 1
        free[b] += 1
    return starts, targets, weights


@kernel()
def _degrees(starts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    degrees = np.zeros(len(starts) - 1)
    for node in range(len(degrees)):
        total = 0.0
        for edge in range(starts[node], starts[node + 1]):
            total += weights[edge]
        degrees[node] = total
    return degrees


@kernel()
def _weight_inside(starts: np.ndarray, targets: np.ndarray, weights: np.ndarray, labels: np.ndarray) -> np.ndarray:
    inside = np.zeros(len(labels))
    for node in range(len(labels)):
        for edge in range(starts[node], starts[node + 1]):
            if labels[targets[edge]] == labels[node]:
                inside[node] += weights[edge]
    return inside


@kernel()
def _subgraph(
    starts: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    nodes: np.ndarray,
    number: np.ndarray,
) -> tuple:
    room = 0
    for at in range(len(nodes)):
        number[nodes[at]] = at
        room += starts[nodes[at] + 1] - starts[nodes[at]]
    new_starts = np.zeros(len(nodes) + 1, np.int64)
    new_targets, new_weights = np.empty(room, np.int32), np.empty(room, np.float32)
    kept = 0
    for at in range(len(nodes)):
        for edge in range(starts[nodes[at]], starts[nodes[at] + 1]):
            new_targets[kept], new_weights[kept] = number[targets[edge]], weights[edge]
            kept += labels[targets[edge]] == labels[nodes[0]]
        new_starts[at + 1] = kept
    return new_starts, new_targets[:kept], new_weights[:kept]


@kernel()
def _components(starts: np.ndarray, targets: np.ndarray, labels: np.ndarray) -> np.ndarray:
    pieces, stack = np.full(len(labels), -1, np.int32), np.empty(len(labels), np.int32)
    count = 0
    for first in range(len(labels)):
        if pieces[first] < 0:
            pieces[first], stack[0], height = count, first, 1
            while height:
                height -= 1
                node = stack[height]
                for edge in range(starts[node], starts[node + 1]):
                    other = targets[edge]
                    if pieces[other] < 0 and labels[other] == labels[node]:
                        pieces[other], stack[height] = count, other
                        height += 1
            count += 1
    return pieces


@kernel()
def _in_triangle(starts: np.ndarray, targets: np.ndarray, ones: np.ndarray, others: np.ndarray) -> np.ndarray:
    found = np.zeros(len(ones), np.bool_)
    for edge in range(len(ones)):
        few = targets[starts[ones[edge]] : starts[ones[edge] + 1]]
        many = targets[starts[others[edge]] : starts[others[edge] + 1]]
        if len(few) > len(many):
            few, many = many, few
        for neighbour in few:
            at = np.searchsorted(many, neighbour)
            if at < len(many) and many[at] == neighbour:
                found[edge] = True
                break
    return found


@kernel()
def move_nodes(
    starts: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    degrees: np.ndarray,
    labels: np.ndarray,
    scale: float,
    margins: np.ndarray,
    order: np.ndarray,
) -> None:
    """Move nodes to their best community, in place. Only the neighbours of a node that moved are looked at again."""
    size, rows, ends, label_of = len(labels), starts.view(np.uint64), targets.view(np.uint32), labels.view(np.uint32)
    totals, ties = np.zeros(size), np.zeros(size)
    for node in range(size):
        totals[label_of[node]] += degrees[node]
    met, waiting = np.empty(size + 1, np.uint32), np.ones(size, np.bool_)
    any_moved = True
    while any_moved:
        any_moved = False
        for node in order:
            if not waiting[node]:
                continue
            waiting[node], count = False, np.uint64(0)
            for edge in range(rows[node], rows[node + 1]):
                label = label_of[ends[edge]]
                met[count] = label
                count += np.uint64(ties[label] == 0)
                ties[label] += weights[edge]
            own, cost = label_of[node], degrees[node] * scale
            best, best_gain = own, ties[own] - cost * (totals[own] - degrees[node]) + margins[node]
            for at in range(count):
                label = met[at]
                tie, ties[label] = ties[label], 0.0
                if tie > best_gain and tie - cost * totals[label] > best_gain:
                    best, best_gain = label, tie - cost * totals[label]
            if best != own:
                label_of[node], any_moved = best, True
                totals[own] -= degrees[node]
                totals[best] += degrees[node]
                for edge in range(rows[node], rows[node + 1]):
                    waiting[ends[edge]] |= label_of[ends[edge]] != best


@kernel()
def merge_nodes(starts: np.ndarray, targets: np.ndarray, weights: np.ndarray, labels: np.ndarray) -> tuple:
    """A graph with a node for each community. Edges inside one vanish: they count only through its degree."""
    rows, ends, label_of = starts.view(np.uint64), targets.view(np.uint32), labels.view(np.uint32)
    size = labels.max() + 1
    first, following = np.full(size, -1, np.int32), np.empty(len(labels), np.int32)
    for node in range(len(labels) - 1, -1, -1):
        following[node], first[labels[node]] = first[labels[node]], node
    new_starts, ties = np.zeros(size + 1, np.uint64), np.zeros(size)
    new_targets, new_weights = np.empty(len(targets) + 1, np.uint32), np.empty(len(targets), np.float32)
    kept = np.uint64(0)
    for label in range(size):
        node, ties[label] = first[label], 1.0
        while node >= 0:
            prefetch(targets, starts[following[node]])
            prefetch(weights, starts[following[node]])
            for edge in range(rows[node], rows[node + 1]):
                other = label_of[ends[edge]]
                new_targets[kept] = other
                kept += np.uint64(ties[other] == 0)
                ties[other] += weights[edge]
            node = following[node]
        for edge in range(new_starts[label], kept):
            new_weights[edge], ties[new_targets[edge]] = ties[new_targets[edge]], 0.0
        new_starts[label + 1], ties[label] = kept, 0.0
    return new_starts.view(np.int64), new_targets[:kept].view(np.int32), new_weights[:kept]


@kernel()
def find_hosts(
    starts: np.ndarray, targets: np.ndarray, weights: np.ndarray, degrees: np.ndarray, sizes: np.ndarray, least: int
) -> np.ndarray:
    """For each community of a merged graph, the label after the small ones have each joined a neighbour."""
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
    return in_order(hosts)


@kernel()
def in_order(labels: np.ndarray) -> np.ndarray:
    """Labels, all below their own count, renumbered in order of first appearance."""
    number, numbered = np.full(len(labels), -1, np.int32), np.empty(len(labels), np.int32)
    count = 0
    for node in range(len(labels)):
        if number[labels[node]] < 0:
            number[labels[node]] = count
            count += 1
        numbered[node] = number[labels[node]]
    return numbered
