"""An undirected weighted graph as arrays, and the operations on it that are not Louvain itself."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from attention_assets.numerics.kernels import kernel


class Graph(NamedTuple):
    """Compressed rows: node v has the neighbours `targets[starts[v]:starts[v + 1]]`. No node is its own neighbour."""

    starts: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    @classmethod
    def from_edges(cls, size: int, source: np.ndarray, target: np.ndarray, weight: np.ndarray) -> "Graph":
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

    def parts(self, labels: np.ndarray) -> Iterator[tuple[np.ndarray, "Graph"]]:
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
