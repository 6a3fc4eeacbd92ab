"""What cdlib does for the hierarchy: other community algorithms, and scores of a topic's shape."""

import contextlib
import io
import random
from functools import cache
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import numpy as np

from attention_assets.numerics.louvain import Graph

_WEIGHT_ARGUMENT = {"greedy_modularity": "weight", "walktrap": "weights", "label_propagation_raghavan": "weights"}


def find_communities(graph: Graph, algorithm: str, seed: int) -> np.ndarray:
    """A label for each node, by the function of that name in `cdlib.algorithms`."""
    import networkx as nx

    # cdlib's igraph algorithms draw from Python's own generator.
    random.seed(seed)
    weighted = {_WEIGHT_ARGUMENT[algorithm]: "weight"}
    found = getattr(_quietly("cdlib.algorithms"), algorithm)(_networkx(graph, nx.Graph()), **weighted)
    labels = np.empty(graph.size, np.int32)
    for label, members in enumerate(found.communities):
        labels[list(members)] = label
    return labels


def shape_scores(graph: Graph) -> tuple[float, float, float]:
    """Edge density, hub dominance and triangle participation of a whole graph of two nodes or more."""
    evaluation, topic = _quietly("cdlib.evaluation"), _networkx(graph, _topic_class()())
    whole = SimpleNamespace(communities=[range(graph.size)])
    return (
        evaluation.internal_edge_density(topic, whole, summary=False)[0],
        evaluation.hub_dominance(topic, whole, summary=False)[0],
        evaluation.triangle_participation_ratio(topic, whole, summary=False)[0],
    )


@cache
def _topic_class() -> type:
    import networkx as nx

    class Topic(nx.Graph):
        """For each score cdlib copies the graph and reads it through a filter, which is most of its time."""

        def copy(self) -> "Topic":
            return self

        def subgraph(self, _: object) -> "Topic":
            return self

    return Topic


def _networkx(graph: Graph, empty: Any) -> Any:
    empty.add_nodes_from(range(graph.size))
    empty.add_weighted_edges_from(zip(*(column.tolist() for column in graph.edges()), strict=True))
    return empty


@cache
def _quietly(module: str) -> Any:
    """On import, cdlib prints the optional packages that it misses."""
    with contextlib.redirect_stdout(io.StringIO()):
        return import_module(module)
