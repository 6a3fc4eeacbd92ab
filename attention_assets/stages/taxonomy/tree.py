"""An is-a hierarchy as arrays, and the distance between its synsets."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from attention_assets.numerics.kernels import kernel


class Reach(NamedTuple):
    """For each synset, other synsets and how far away each is, in compressed sparse row form."""

    indptr: np.ndarray
    nodes: np.ndarray
    distances: np.ndarray

    @property
    def rows(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.indptr) - 1), np.diff(self.indptr))


@dataclass(frozen=True)
class Tree:
    """Synsets numbered from 0 in order of name, under one top. A synset may have several parents.

    >>> tree = Tree([[], [0], [1], [0]], levels=np.array([1, 2, 3, 2]))
    >>> tree.distance(3, 2) == 1 / 2 + (1 / 2 + 1 / 3)
    True
    """

    parents: Sequence[Sequence[int]]
    levels: np.ndarray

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
        for node in np.argsort(self.levels).tolist():
            weight, found = 1 / int(self.levels[node]), above[node]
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
        """D: the least weight of a path that goes up to a common hypernym and then down."""
        return float(distances_from(self.up, one, np.array([other]), np.full(len(self), np.inf))[0])


@kernel()
def distances_from(up: Reach, source: int, targets: np.ndarray, scratch: np.ndarray) -> np.ndarray:
    """`scratch` holds infinity for each synset, before and after."""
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


def with_ancestors(nodes: Iterable[int], parents_of: Callable[[int], list[int]]) -> list[int]:
    """
    >>> with_ancestors([5], lambda node: [node // 2] if node else [])
    [0, 1, 2, 5]
    """
    found = frontier = set(nodes)
    while frontier := {parent for node in frontier for parent in parents_of(node)} - found:
        found = found | frontier
    return sorted(found)
