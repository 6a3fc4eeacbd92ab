"""What cdlib does for the hierarchy: other community algorithms, and scores of a topic's shape."""

import contextlib
import io
import random
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from attention_assets.network.graph import Graph

_WEIGHT_ARGUMENT = {"greedy_modularity": "weight", "walktrap": "weights", "label_propagation_raghavan": "weights"}


def find_communities(graph: Graph, algorithm: str, seed: int) -> np.ndarray:
    """A label for each node, by the function of that name in `cdlib.algorithms`."""
    random.seed(seed)
    found = getattr(_quietly("cdlib.algorithms"), algorithm)(
        _networkx(graph), **{_WEIGHT_ARGUMENT[algorithm]: "weight"}
    )
    labels = np.empty(graph.size, np.int32)
    for label, members in enumerate(found.communities):
        labels[list(members)] = label
    return labels


def _networkx(graph: Graph) -> Any:
    import networkx as nx

    sources = np.repeat(np.arange(graph.size), np.diff(graph.starts))
    once = sources < graph.targets
    converted = nx.empty_graph(graph.size)
    converted.add_weighted_edges_from(zip(*(ends[once].tolist() for ends in (sources, *graph[1:])), strict=True))
    return converted


@cache
def _quietly(module: str) -> Any:
    """On import, cdlib prints the optional packages that it misses."""
    with contextlib.redirect_stdout(io.StringIO()):
        return import_module(module)
