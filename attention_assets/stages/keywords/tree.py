"""Algorithm 5.1: the senses that make a query's minimum spanning tree over WordNet lighter, round by round."""

from functools import cache

import numpy as np

from attention_assets.numerics.kernels import kernel
from attention_assets.wordnet.lexicon import load_lexicon

_FAR = 127
"""Longer than any path in WordNet."""


def tree_senses(query_starts: np.ndarray, first: np.ndarray, end: np.ndarray, synsets: np.ndarray) -> np.ndarray:
    """Keyword k may mean `synsets[first[k] : end[k]]`; returns the index chosen for each. Queries are runs of them."""
    node, *graph = _graph()
    return _choose(query_starts, first, end, node[synsets], *graph)


@cache
def _graph() -> tuple[np.ndarray, ...]:
    """WordNet's relations, renumbered so that neighbours lie close in memory.

    No path runs through a synset with one neighbour, so edges to those are cut, and that neighbour is its `anchor`.
    """
    from scipy.sparse import csgraph, csr_array

    indptr, indices = load_lexicon().relations
    graph = csr_array((np.ones(len(indices), np.int8), indices, indptr))
    order = csgraph.reverse_cuthill_mckee(graph, symmetric_mode=True)
    graph = graph[order][:, order]
    _, component = csgraph.connected_components(graph, directed=False)
    degree, anchor = np.diff(graph.indptr), np.arange(len(order), dtype=np.int32)
    leaves = np.flatnonzero(degree == 1)
    leaves = leaves[degree[graph.indices[graph.indptr[leaves]]] > 1]
    anchor[leaves] = graph.indices[graph.indptr[leaves]]
    graph.data[np.isin(graph.indices, leaves)] = 0
    graph.eliminate_zeros()
    edges = graph.indptr.astype(np.uint32), graph.indices.astype(np.uint32)
    return np.argsort(order).astype(np.int32), *edges, component, anchor


@kernel()
def _choose(
    query_starts: np.ndarray,
    first: np.ndarray,
    end: np.ndarray,
    nodes: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    component: np.ndarray,
    anchor: np.ndarray,
) -> np.ndarray:
    chosen = first.copy()
    search = (indptr, indices, anchor, np.zeros(len(anchor), np.uint8), np.empty((2, len(anchor) + 1), np.uint32))
    known = np.full(1 << 20, -1, np.int64)
    done = np.zeros(len(first), np.bool_)
    members = np.empty(len(first), np.int64)
    for query in range(len(query_starts) - 1):
        for opener in range(query_starts[query], query_starts[query + 1]):
            if done[opener]:
                continue
            size = 0
            for other in range(opener, query_starts[query + 1]):
                if component[nodes[first[other]]] == component[nodes[first[opener]]]:
                    members[size], done[other] = other, True
                    size += 1
            if size > 1:
                _descend(members[:size], chosen, end, nodes, component, search, known)
    return chosen


@kernel()
def _descend(
    members: np.ndarray,
    chosen: np.ndarray,
    end: np.ndarray,
    nodes: np.ndarray,
    component: np.ndarray,
    search: tuple,
    known: np.ndarray,
) -> None:
    """The rounds for one sub-query."""
    size = len(members)
    moving, current = np.empty(size, np.bool_), np.empty(size, np.int64)
    reach = np.empty(size, np.int64)
    for at in range(size):
        moving[at] = chosen[members[at]] + 1 < end[members[at]]
    while moving.any():
        for at in range(size):
            current[at] = nodes[chosen[members[at]]]
        cost = _tree_cost(current, size * _FAR, reach, search, known)
        for at in range(size):
            if moving[at]:
                held, rival = current[at], nodes[chosen[members[at]] + 1]
                current[at] = rival
                moving[at] = (
                    component[rival] == component[held] and _tree_cost(current, cost, reach, search, known) < cost
                )
                current[at] = held
        for at in range(size):
            if moving[at]:
                chosen[members[at]] += 1
                moving[at] = chosen[members[at]] + 1 < end[members[at]]


@kernel()
def _tree_cost(nodes: np.ndarray, ceiling: int, reach: np.ndarray, search: tuple, known: np.ndarray) -> int:
    """Prim's algorithm, exact below `ceiling`. `reach` is how near the tree each node is, and -1 once it is in."""
    reach[:] = _FAR
    cost, newest = 0, 0
    for _ in range(len(nodes) - 1):
        reach[newest], nearest = -1, -1
        for other in range(len(nodes)):
            if reach[other] >= 0:
                limit = min(reach[other], ceiling - cost)
                reach[other] = _distance_up_to(limit, nodes[newest], nodes[other], search, known)
                if nearest < 0 or reach[other] < reach[nearest]:
                    nearest = other
        cost += reach[nearest]
        if cost >= ceiling:
            break
        newest = nearest
    return cost


@kernel(forceinline=True)
def _distance_up_to(limit: int, one: int, other: int, search: tuple, known: np.ndarray) -> int:
    """A slot of `known` keeps the latest pair to fall in it, the limit it was searched to, and what that gave."""
    pair = min(one, other) << 20 | max(one, other)
    slot = (pair * 0x2545F4914F6CDD1D >> 32) & (len(known) - 1)
    searched, distance = known[slot] >> 8 & 255, known[slot] & 255
    if known[slot] >> 16 != pair or distance == searched < limit:
        distance = _distance(limit, one, other, search)
        known[slot] = pair << 16 | limit << 8 | distance
    return min(distance, limit)


@kernel()
def _distance(limit: int, source: int, target: int, search: tuple) -> int:
    """At most `limit`. Breadth first from both ends of one component, always growing the smaller front."""
    if source == target:
        return 0
    indptr, indices, anchor, side_of, queues = search
    distance = int(anchor[source] != source) + int(anchor[target] != target)
    source, target = anchor[source], anchor[target]
    if source == target:
        return min(distance, limit)
    near, far, mine, theirs = queues[0], queues[1], 1, 2
    near[0], far[0], side_of[source], side_of[target] = source, target, mine, theirs
    near_start, near_end, far_start, far_end = 0, 1, 0, 1
    met = 0
    while not met and distance + 1 < limit:
        if near_end - near_start > far_end - far_start:
            near, far, mine, theirs = far, near, theirs, mine
            near_start, near_end, far_start, far_end = far_start, far_end, near_start, near_end
        distance += 1
        level, near_start = near[near_start:near_end], near_end
        for node in level:
            for edge in range(indptr[node], indptr[node + np.uint32(1)]):
                # Without branches: whether a neighbour is new cannot be predicted.
                neighbour = indices[edge]
                side = side_of[neighbour]
                met |= side & theirs
                side_of[neighbour] = side | mine
                near[np.uint32(near_end)] = neighbour
                near_end += side == 0
            if met:
                break
    for node in near[:near_end]:
        side_of[node] = 0
    for node in far[:far_end]:
        side_of[node] = 0
    return distance if met else limit
