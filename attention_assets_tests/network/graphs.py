"""Small graphs and profile files for the tests of this package."""

from itertools import combinations

import networkx as nx
import numpy as np

from attention_assets.numerics.louvain import Graph


def graph_of(reference):
    edges = sorted((min(a, b), max(a, b), weight) for a, b, weight in reference.edges(data="weight", default=1.0))
    return Graph.from_edges(len(reference), *map(np.array, zip(*edges, strict=True)))


def planted(seed, groups=6, size=20):
    """Weights are halves, so that they are exact in single precision."""
    reference = nx.planted_partition_graph(groups, size, 0.4, 0.04, seed=seed)
    random = np.random.default_rng(seed)
    nx.set_edge_attributes(reference, {edge: random.integers(1, 7) / 2 for edge in reference.edges}, "weight")
    return reference


def cliques(*sizes):
    return nx.disjoint_union_all(nx.complete_graph(size) for size in sizes)


def ring_of_rings(rings=4, links=4, size=5):
    """Cliques of `size`; `links` of them are tied into a group, and `rings` groups loosely to each other."""
    reference = cliques(*[size] * (rings * links))
    for ring in range(rings):
        for one, other in combinations(range(ring * links, (ring + 1) * links), 2):
            reference.add_edges_from((one * size + at, other * size + at) for at in range(3))
        reference.add_edge(ring * links * size, (ring + 1) % rings * links * size + 1)
    return reference


def sets_of(labels):
    return {frozenset(np.flatnonzero(labels == label).tolist()) for label in np.unique(labels)}


def profiles(*groups, users=4):
    """Each group of attentions, given as one string, gets users of its own who have all of it."""
    lines = [f"{group}-{user},{item}" for group in groups for user in range(users) for item in group.split()]
    return "\n".join(["user,attention", *lines]) + "\n"
