"""A weighted graph as arrays, and the Louvain method for finding its communities.

A partition is held as labels: an int32 array that numbers the communities from 0, in order of their first node.
The compiled loops come last. The busiest view indices as unsigned, which spares numba a check for negative ones.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from attention_assets.numerics.kernels import kernel, prefetch

LEAST_GAIN = 1e-6
"""A node moves only for a gain above this share of its degree, so that rounding cannot swap it back and forth."""
GROUP_INERTIA = 0.1
"""A group that moves as a whole has this share of its nodes' inertia. It is low because the group stays together."""
SHUFFLED_RUNS = 2048
"""A larger graph is shuffled in so many runs of consecutive nodes, whose edges lie together in memory."""


class Graph(NamedTuple):
    """An undirected graph as CSR arrays: node v has the neighbours `targets[starts[v]:starts[v + 1]]`, never itself.

    scipy.sparse takes over ten times as long to build, sum, slice or search the small subgraphs of a hierarchy.
    """

    starts: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    @classmethod
    def from_edges(cls, size: int, source: np.ndarray, target: np.ndarray, weight: np.ndarray) -> "Graph":
        """The graph of `size` nodes with these edges, each of which is given once.

        >>> Graph.from_edges(3, np.array([0, 1]), np.array([1, 2]), np.array([2.0, 0.5])).degrees().tolist()
        [2.0, 2.5, 0.5]
        """
        source, target = (np.require(end, np.int32, ["C", "W"]) for end in (source, target))
        return cls(*_compress(size, source, target, np.require(weight, np.float32, ["C", "W"])))

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    def edges(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The source, target and weight of each edge, once."""
        sources = np.repeat(np.arange(self.size), np.diff(self.starts))
        once = sources < self.targets
        return sources[once], self.targets[once], self.weights[once]

    def as_networkx(self, graph_class: type) -> Any:
        graph = graph_class()
        graph.add_nodes_from(range(self.size))
        graph.add_weighted_edges_from(zip(*(column.tolist() for column in self.edges()), strict=True))
        return graph

    def degrees(self) -> np.ndarray:
        return _degrees(self.starts, self.weights)

    def weight_inside(self, labels: np.ndarray) -> np.ndarray:
        """For each node, the weight of its edges to nodes of the same label."""
        return _weight_inside(*self, labels)

    def components(self, labels: np.ndarray | None = None) -> np.ndarray:
        """The labels of the connected components of the graph, or of each of these communities."""
        return _components(self.starts, self.targets, np.zeros(self.size, np.int32) if labels is None else labels)

    def in_triangle(self) -> np.ndarray:
        """For each of `edges`, whether its ends share a neighbour. The edges must have been given sorted."""
        return _in_triangle(self.starts, self.targets, *self.edges()[:2])

    def subgraphs(self, labels: np.ndarray) -> Iterator[tuple[np.ndarray, "Graph"]]:
        """For each label but the negative ones, its nodes in ascending order, and the subgraph that they induce."""
        number, chosen = np.empty(self.size, np.int32), np.flatnonzero(labels >= 0)
        ordered = chosen[np.argsort(labels[chosen], kind="stable")]
        for nodes in np.split(ordered, np.flatnonzero(np.diff(labels[ordered])) + 1):
            yield nodes, Graph(*_subgraph(*self, labels, nodes, number))

    def merged(self, labels: np.ndarray) -> "Graph":
        """A graph with a node for each community. Edges inside a community are left out, so keep its degree apart."""
        return Graph(*_merge_nodes(*self, labels))

    def modularity(self, labels: np.ndarray, resolution: float = 1.0) -> float:
        """The modularity of a partition (Paper, section III C), where 2m is the sum of all degrees.

        Q = Σ over communities of (weight inside / 2m - resolution · (degree / 2m)²)
        """
        degrees = self.degrees()
        total = degrees.sum() or 1
        expected = np.square(np.bincount(labels, degrees) / total).sum()
        return float(self.weight_inside(labels).sum() / total - resolution * expected)


def louvain_levels(graph: Graph, seed: int, resolution: float = 1.0) -> list[np.ndarray]:
    """The Louvain method with every level of its dendrogram, finest first (Paper, section III C).

    Each level moves nodes to the neighbouring community that raises `Graph.modularity` most, until none can move.
    Then each community becomes one node of the next level's graph. It ends at a level where no nodes join.

    >>> two_triangles = np.array([[0, 0, 1, 2, 3, 3, 4], [1, 2, 2, 3, 4, 5, 5]])
    >>> [level.tolist() for level in louvain_levels(Graph.from_edges(6, *two_triangles, np.ones(7)), seed=0)][-1]
    [0, 0, 0, 1, 1, 1]
    """
    degrees = graph.degrees()
    scale, random = resolution / max(degrees.sum(), LEAST_GAIN), np.random.default_rng(seed)
    levels = [np.arange(graph.size, dtype=np.int32)]
    while True:
        labels = _moved(graph, degrees, np.arange(graph.size, dtype=np.int32), scale, random)
        if labels.max() + 1 == graph.size:
            return levels[1:] or levels
        levels.append(labels[levels[-1]])
        graph, degrees = graph.merged(labels), np.bincount(labels, degrees)


def communities(graph: Graph, seed: int, resolution: float = 1.0) -> np.ndarray:
    """Louvain's coarsest level, refined by moving the communities of each finer level, and then single nodes."""
    *finer, labels = louvain_levels(graph, seed, resolution)
    return refine(graph, labels, np.zeros(graph.size), seed, resolution, finer[::-1]) if finer else labels


def refine(
    graph: Graph, labels: np.ndarray, inertia: np.ndarray, seed: int, resolution: float, finer: list[np.ndarray]
) -> np.ndarray:
    """Improve a partition: move the groups of each `finer` level as wholes, then single nodes, then communities.

    A node moves only for a gain above its `inertia` times its degree. Every community comes out connected.
    """
    degrees = graph.degrees()
    scale, random = resolution / max(degrees.sum(), LEAST_GAIN), np.random.default_rng(seed)
    margins = inertia * degrees

    def move_groups(groups: np.ndarray, labels: np.ndarray) -> np.ndarray:
        start = np.empty(groups.max() + 1, np.int32)
        start[groups] = labels
        group_degrees, group_margins = np.bincount(groups, degrees), np.bincount(groups, margins) * GROUP_INERTIA
        return _moved(graph.merged(groups), group_degrees, start, scale, random, group_margins)[groups]

    labels = renumber(labels)
    for groups in finer:
        labels = move_groups(renumber(groups.astype(np.int64) * graph.size + labels), labels)
    while True:
        labels = graph.components(_moved(graph, degrees, labels, scale, random, margins))
        joined = move_groups(labels, labels)
        if joined.max() == labels.max():
            return labels
        labels = joined


def absorb_small(graph: Graph, labels: np.ndarray, least_size: int, counts: np.ndarray | None = None) -> np.ndarray:
    """Join each community under `least_size` to the neighbour that it fits best. One without a neighbour stays.

    With `counts`, a community's size is the sum of its nodes' counts.
    """
    while (sizes := np.bincount(labels, counts).astype(np.int64)).min() < least_size:
        degrees = np.bincount(labels, graph.degrees())
        hosts = _find_hosts(*graph.merged(labels), degrees, sizes, least_size)
        if hosts.max() == labels.max():
            break
        labels = hosts[labels]
    return labels


def renumber(labels: np.ndarray) -> np.ndarray:
    """Turn any integers into labels.

    >>> renumber(np.array([70, -3, 70, 5])).tolist()
    [0, 1, 0, 2]
    """
    return _in_order(np.unique(labels, return_inverse=True)[1].astype(np.int32))


def _moved(
    graph: Graph,
    degrees: np.ndarray,
    labels: np.ndarray,
    scale: float,
    random: np.random.Generator,
    margins: np.ndarray | float = 0.0,
) -> np.ndarray:
    """The labels after moving nodes. `scale` is the resolution over the sum of all degrees."""
    labels = _in_order(labels) if labels.max() < graph.size else renumber(labels)
    _move_nodes(*graph, degrees, labels, scale, margins + LEAST_GAIN * degrees, _shuffled(graph.size, random))
    return _in_order(labels)


def _shuffled(size: int, random: np.random.Generator) -> np.ndarray:
    run = 1 + size // SHUFFLED_RUNS
    order = (random.permutation(-(-size // run))[:, None] * run + np.arange(run)).ravel()
    return order[order < size].astype(np.uint32)


@kernel()
def _move_nodes(
    starts: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    degrees: np.ndarray,
    labels: np.ndarray,
    scale: float,
    margins: np.ndarray,
    order: np.ndarray,
) -> None:
    """Move each node to its best community, in place. Only the neighbours of a node that moved are looked at again.

    The gain of joining a community is the node's edge weight to it, less scale · its degree · the community's degree.
    """
    size, rows, ends, label_of = len(labels), starts.view(np.uint64), targets.view(np.uint32), labels.view(np.uint32)
    totals, weight_to = np.zeros(size), np.zeros(size)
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
                count += np.uint64(weight_to[label] == 0)
                weight_to[label] += weights[edge]
            own, cost = label_of[node], degrees[node] * scale
            best, best_gain = own, weight_to[own] - cost * (totals[own] - degrees[node]) + margins[node]
            for at in range(count):
                label = met[at]
                weight, weight_to[label] = weight_to[label], 0.0
                if weight > best_gain and weight - cost * totals[label] > best_gain:
                    best, best_gain = label, weight - cost * totals[label]
            if best != own:
                label_of[node], any_moved = best, True
                totals[own] -= degrees[node]
                totals[best] += degrees[node]
                for edge in range(rows[node], rows[node + 1]):
                    waiting[ends[edge]] |= label_of[ends[edge]] != best


@kernel()
def _merge_nodes(starts: np.ndarray, targets: np.ndarray, weights: np.ndarray, labels: np.ndarray) -> tuple:
    rows, ends, label_of = starts.view(np.uint64), targets.view(np.uint32), labels.view(np.uint32)
    size = labels.max() + 1
    # The nodes of each community form a linked list.
    first, following = np.full(size, -1, np.int32), np.empty(len(labels), np.int32)
    for node in range(len(labels) - 1, -1, -1):
        following[node], first[labels[node]] = first[labels[node]], node
    new_starts, weight_to = np.zeros(size + 1, np.uint64), np.zeros(size)
    new_targets, new_weights = np.empty(len(targets) + 1, np.uint32), np.empty(len(targets), np.float32)
    kept = np.uint64(0)
    for label in range(size):
        node, weight_to[label] = first[label], 1.0
        while node >= 0:
            prefetch(targets, starts[following[node]])
            prefetch(weights, starts[following[node]])
            for edge in range(rows[node], rows[node + 1]):
                other = label_of[ends[edge]]
                new_targets[kept] = other
                kept += np.uint64(weight_to[other] == 0)
                weight_to[other] += weights[edge]
            node = following[node]
        for edge in range(new_starts[label], kept):
            new_weights[edge], weight_to[new_targets[edge]] = weight_to[new_targets[edge]], 0.0
        new_starts[label + 1], weight_to[label] = kept, 0.0
    return new_starts.view(np.int64), new_targets[:kept].view(np.int32), new_weights[:kept]


@kernel()
def _find_hosts(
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
    return _in_order(hosts)


@kernel()
def _in_order(labels: np.ndarray) -> np.ndarray:
    """A faster `renumber`, for labels that are all below the number of nodes."""
    number, numbered = np.full(len(labels), -1, np.int32), np.empty(len(labels), np.int32)
    count = 0
    for node in range(len(labels)):
        if number[labels[node]] < 0:
            number[labels[node]] = count
            count += 1
        numbered[node] = number[labels[node]]
    return numbered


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
