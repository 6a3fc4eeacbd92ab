"""A knowledge base as arrays, and reading one from the user's is-a edges."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse


@dataclass(frozen=True)
class KnowledgeBase:
    """Concepts are numbered from 0 in order of name."""

    names: pl.Series
    parents: sparse.csr_array
    depths: np.ndarray
    """1 at the top, and below that 1 more than the deepest parent's."""

    @cached_property
    def above(self) -> sparse.csr_array:
        """True where the column's concept is the row's, or lies above it."""
        found = step = sparse.eye_array(len(self.names), dtype=bool, format="csr")
        while (step := step @ self.parents).nnz:
            found = found + step
        return found

    @cached_property
    def information(self) -> np.ndarray:
        """Information content from the hierarchy's shape: half for having few concepts below, half for depth."""
        narrow = 1 - np.log(self.above.sum(axis=0)) / np.log(len(self.names))
        return (narrow + np.log(self.depths) / np.log(self.depths.max())) / 2


def from_edges(edges: list[tuple[str, str]]) -> tuple[KnowledgeBase, pl.DataFrame]:
    """The DAG of these (child, parent) pairs, and a row for each `concept` and `domain` that it reaches.

    The domains are the children of the one root. Several roots, or one with only leaves below, are domains themselves.
    """
    import networkx as nx

    graph = nx.DiGraph(sorted(edges))
    generations = list(nx.topological_generations(graph.reverse(copy=False)))
    depth = {name: number for number, names in enumerate(generations, start=1) for name in names}
    names = sorted(graph)
    parents = nx.to_scipy_sparse_array(graph, names, dtype=bool, weight=None)
    knowledge = KnowledgeBase(pl.Series(names), parents, np.array([depth[name] for name in names]))
    domains = np.flatnonzero(knowledge.depths == 1)
    if len(domains) == 1 and len(generations) > 2:
        domains = parents[:, domains].nonzero()[0]
    concepts, reached = knowledge.above[:, domains].nonzero()
    return knowledge, pl.DataFrame(
        {"concept": concepts.astype(np.int64), "domain": knowledge.names.gather(domains[reached])}
    )
