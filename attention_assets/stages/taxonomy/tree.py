"""The taxonomy as arrays: its edge weights, the distance between its synsets, and its shape."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from attention_assets.numerics.kernels import kernel


class Reach(NamedTuple):
    """Each synset's ancestors, or each synset's descendants, with their distances, as CSR arrays."""

    indptr: np.ndarray
    nodes: np.ndarray
    distances: np.ndarray

    @property
    def rows(self) -> np.ndarray:
        """The synset that each entry belongs to."""
        return np.repeat(np.arange(len(self.indptr) - 1), np.diff(self.indptr))


@dataclass(frozen=True)
class Tree:
    """Synsets numbered from 0 in order of name, under one root. A synset may have several parents.

    >>> tree = Tree([[], [0], [1], [0]], levels=np.array([1, 2, 3, 2]))
    >>> tree.distance(3, 2) == 1 / 2 + (1 / 2 + 1 / 3)
    True
    """

    parents: Sequence[Sequence[int]]
    levels: np.ndarray
    """Each synset's level, as `lexicon.synset_levels` defines it."""

    def __len__(self) -> int:
        return len(self.parents)

    @cached_property
    def edges(self) -> tuple[np.ndarray, np.ndarray]:
        """The child and the parent of each is-a edge."""
        children = np.repeat(np.arange(len(self)), [len(parents) for parents in self.parents])
        return children, np.array([parent for parents in self.parents for parent in parents], dtype=np.int64)

    @cached_property
    def up(self) -> Reach:
        """Each synset's ancestors, itself included, by the shortest way up."""
        above: list[dict[int, float]] = [{} for _ in self.parents]
        weights = edge_weight(self.levels).tolist()
        for node in np.argsort(self.levels).tolist():
            weight, found = weights[node], above[node]
            found[node] = 0.0
            for parent in self.parents[node]:
                for ancestor, distance in above[parent].items():
                    if distance + weight < found.get(ancestor, np.inf):
                        found[ancestor] = distance + weight
        return Reach(
            np.cumsum([0, *map(len, above)]),
            np.array([ancestor for found in above for ancestor in found], dtype=np.int64),
            np.array([distance for found in above for distance in found.values()]),
        )

    @cached_property
    def down(self) -> Reach:
        """Each synset's descendants, itself included, nearest first."""
        order = np.lexsort((self.up.distances, self.up.nodes))
        indptr = np.searchsorted(self.up.nodes[order], np.arange(len(self) + 1))
        return Reach(indptr, self.up.rows[order], self.up.distances[order])

    def distance(self, one: int, other: int) -> float:
        """D for one pair of synsets; see `distances_from`."""
        return float(distances_from(self.up, one, np.array([other]), np.full(len(self), np.inf))[0])


def edge_weight(level: np.ndarray) -> np.ndarray:
    """The weight of the edges from a synset y of this level to its parents. Thesis, Definition 1.

        W(x, y) = 1 / level(y)

    >>> edge_weight(np.array([2, 4])).tolist()
    [0.5, 0.25]
    """
    return 1 / level


@kernel()
def distances_from(up: Reach, source: int, targets: np.ndarray, scratch: np.ndarray) -> np.ndarray:
    """The distance D from one synset to each of the targets. Thesis, Definition 2.

        D(x, y) = min over common hypernyms a of (the edge weights from x up to a + those from y up to a)

    D does not obey the triangle inequality. `scratch` must hold infinity for each synset, and is left that way.
    """
    for at in range(up.indptr[source], up.indptr[source + 1]):
        scratch[up.nodes[at]] = up.distances[at]
    found = np.empty(len(targets))
    for number, target in enumerate(targets):
        least = np.inf
        for at in range(up.indptr[target], up.indptr[target + 1]):
            least = min(least, scratch[up.nodes[at]] + up.distances[at])
        found[number] = least
    for at in range(up.indptr[source], up.indptr[source + 1]):
        scratch[up.nodes[at]] = np.inf
    return found


def taxonomy_shape(levels: np.ndarray) -> dict[str, float]:
    """The size, depth and width of a taxonomy whose synsets have these levels. Thesis, section 5.4.1.

        size = the number of synsets,  average depth = their mean level,  width = size / average depth

    >>> taxonomy_shape(np.array([1, 2, 2, 3]))
    {'size': 4, 'max_depth': 3, 'average_depth': 2.0, 'width': 2.0}
    """
    size, depth = len(levels), float(levels.mean())
    return {"size": size, "max_depth": int(levels.max()), "average_depth": depth, "width": size / depth}


def with_ancestors(nodes: Iterable[int], parents_of: Callable[[int], list[int]]) -> list[int]:
    """The synsets of the taxonomy: the searched ones with their hypernym paths merged. Thesis, section 5.2.2.

    >>> with_ancestors([5], lambda node: [node // 2] if node else [])
    [0, 1, 2, 5]
    """
    found = frontier = set(nodes)
    while frontier := {parent for node in frontier for parent in parents_of(node)} - found:
        found = found | frontier
    return sorted(found)
