"""Growing the tree of topics: split the network into communities, then each large one again.

A tree is held as paths: entry [d, v] is node v's topic at depth d, and its leaf from there on down.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from attention_assets.numerics.louvain import Graph, absorb_small, communities, dendrogram, renumber, settle
from attention_assets.numerics.vectors import group_sums, unit
from attention_assets.stages.topics.settings import Hierarchy
from attention_assets.stages.topics.with_cdlib import find_communities

NEW = -1
"""In the previous build's paths: a node that it did not place."""
LARGEST_SHARE = 0.8
"""A split that leaves more of a topic in one community is discarded."""
GENTLEST, FULL_RESOLUTION_SIZE = 0.5, 30
"""Below the root, the resolution falls from the setting at this size toward this share of it."""
LEAST_OF_SPLIT_SHARE = 0.2
"""A top topic has at least this much of `split_share`."""
_WHOLE = 10**9
OVERGROWTH = 1.5
"""A leaf of the previous build is split only at this multiple of `split_size`, so that none flickers at the limit."""


class Worth(NamedTuple):
    """What tells whether a split would say anything new."""

    shares: np.ndarray
    """Each node's share of the demand."""
    vectors: np.ndarray
    twins: float
    """Communities whose centres have a higher cosine are one."""

    def among(self, nodes: np.ndarray) -> "Worth":
        return Worth(self.shares[nodes], self.vectors[nodes], self.twins)

    def without_twins(self, labels: np.ndarray) -> np.ndarray:
        sums = group_sums(labels, self.vectors, np.sqrt(self.shares), labels.max() + 1)
        while (cosines := np.triu(unit(sums) @ unit(sums).T, 1)).max() > self.twins:
            one, other = divmod(int(cosines.argmax()), len(sums))
            sums[one], sums[other] = sums[one] + sums[other], 0
            labels = np.where(labels == other, one, labels)
        return renumber(labels)


def grow(
    graph: Graph, settings: Hierarchy, seed: int, before: np.ndarray | None = None, worth: Worth | None = None
) -> np.ndarray:
    """The paths, with topics numbered from 0, the root. Given the previous build's paths, start from those."""
    rows, topics = [np.zeros(graph.size, np.int32)], 1
    waiting: list[tuple[Graph, np.ndarray, int, list[np.ndarray]]] = [(graph, np.arange(graph.size), 0, [])]
    while waiting:
        part, nodes, depth, levels = waiting.pop()
        if not levels:
            earlier = None if before is None else before[min(depth + 1, len(before) - 1) :, nodes]
            if depth:
                levels = _split(part, settings, seed, earlier, worth and worth.among(nodes))
            else:
                levels = top_levels(part, settings, seed, earlier)
                if worth and len(levels) == 1:
                    least = int(LEAST_OF_SPLIT_SHARE * settings.split_share * _WHOLE)
                    levels = [absorb_small(part, levels[0], least, worth.shares * _WHOLE)]
        if not levels[0].any():
            # A lone child is merged into its parent.
            if len(levels) > 1:
                waiting.append((part, nodes, depth, levels[1:]))
            continue
        if depth + 1 == len(rows):
            rows.append(np.full(graph.size, NEW, np.int32))
        rows[depth + 1][nodes] = topics + levels[0]
        topics += levels[0].max() + 1
        for members, child in part.parts(levels[0]):
            finer = [labels for labels in (renumber(level[members]) for level in levels[1:]) if labels.any()]
            waiting.append((child, nodes[members], depth + 1, finer))
    for depth in range(1, len(rows)):
        rows[depth] = np.where(rows[depth] == NEW, rows[depth - 1], rows[depth])
    return np.stack(rows)


def top_levels(
    graph: Graph, settings: Hierarchy, seed: int, earlier: np.ndarray | None = None, scale: float = 1.0
) -> list[np.ndarray]:
    """The communities of a graph, as nested levels from the coarsest.

    The first row of `earlier` has the labels to start from. Further rows have subtopics, which may move as wholes.
    """
    resolution = settings.resolution * scale
    if settings.algorithm != "louvain":
        labels = renumber(find_communities(graph, settings.algorithm, seed))
    elif earlier is not None:
        is_new = earlier[0] == NEW
        start = np.where(is_new, NEW - np.arange(graph.size), earlier[0])
        labels = settle(graph, start, np.where(is_new, 0.0, settings.inertia), seed, resolution, list(earlier[1:]))
    elif settings.every_level:
        return dendrogram(graph, seed, settings.resolution)[::-1]
    else:
        labels = communities(graph, seed, resolution)
    return [absorb_small(graph, labels, settings.min_size)]


def _split(
    graph: Graph, settings: Hierarchy, seed: int, earlier: np.ndarray | None, worth: Worth | None
) -> list[np.ndarray]:
    """The levels under a topic: from its previous children if it had any, or anew if it is large enough."""
    known = np.empty(0) if earlier is None else earlier[0][earlier[0] != NEW]
    starts: list[np.ndarray | None] = (
        [earlier[:1]] if earlier is not None and known.size and known.min() < known.max() else []
    )
    margin, share = OVERGROWTH if known.size else 1, worth.shares.sum() if worth else 1
    if graph.size >= settings.split_size * margin and share >= settings.split_share * margin:
        starts.append(None)
    # A large topic gets a few broad children, not dozens of narrow ones. Smooth in size, so that nothing flickers.
    gentle = GENTLEST + (1 - GENTLEST) * min(1.0, FULL_RESOLUTION_SIZE / graph.size)
    for start, scale in product(starts, sorted({gentle, 1.0})):
        levels = top_levels(graph, settings, seed, start, scale)
        if worth and start is None:
            levels = [worth.without_twins(levels[0])] if len(levels) == 1 else levels
        if _is_worthwhile(levels):
            return levels
    return [np.zeros(graph.size, np.int32)]


def _is_worthwhile(levels: list[np.ndarray]) -> bool:
    return bool(np.bincount(levels[0]).max() <= LARGEST_SHARE * len(levels[0]))


def set_apart(paths: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """The paths, with each of these nodes as a leaf of its own beside the leaf that it was in.

    >>> set_apart(np.array([[0, 0, 0, 0], [1, 1, 1, 2], [3, 3, 4, 2]]), np.array([0, 3])).tolist()
    [[0, 0, 0, 0], [1, 1, 1, 2], [5, 3, 4, 2]]
    """
    paths = paths.copy()
    for node in nodes:
        if (leaf := paths[-1, node]) != paths[0, node] and (paths[-1] == leaf).sum() > 1:
            paths[paths[:, node] == leaf, node] = paths.max() + 1
    return paths
