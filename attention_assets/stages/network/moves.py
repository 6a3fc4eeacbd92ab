"""The compiled loops of Louvain.

They view indices as unsigned, which spares numba a check for negative ones on every read.
"""

import numpy as np

from attention_assets.numerics.kernels import kernel, prefetch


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
