"""The Davies-Bouldin index under the taxonomy's distance, without a table of all pairs."""

import numpy as np

from attention_assets.numerics.kernels import kernel
from attention_assets.stages.taxonomy.tree import Reach, Tree, distances_from

SHORTLIST = 32
"""In a larger cluster, the medoid is sought among so many of the most central members."""


def davies_bouldin(tree: Tree, clusters: np.ndarray) -> float | None:
    """The mean over clusters of the worst (scatter + a rival's scatter) / distance between their medoids."""
    if clusters.max() == 0:
        return None
    members = np.lexsort((_remoteness(tree, clusters), clusters))
    starts = np.searchsorted(clusters[members], np.arange(clusters.max() + 2))
    scatter = _scatter_at_medoids(tree.up, members, starts)
    return float(_worst_ratios(tree.down, scatter)[scatter >= 0].mean())


def _remoteness(tree: Tree, clusters: np.ndarray) -> np.ndarray:
    """Each synset's summed distance to its cluster, less a constant; exact where no synset has two parents.

    A step down an edge comes nearer to the members below it, and moves away from all others.
    """
    rows = tree.up.rows
    _, pair, below = np.unique(clusters[rows] * len(tree) + tree.up.nodes, return_inverse=True, return_counts=True)
    steps = (np.bincount(clusters)[clusters[rows]] - 2 * below[pair]) / tree.levels[tree.up.nodes]
    return np.bincount(rows, steps)


@kernel()
def _scatter_at_medoids(up: Reach, members: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """For a medoid, the mean distance to its cluster's members; -1 for other synsets. Ties go by name."""
    scatter = np.full(len(members), -1.0)
    scratch = np.full(len(members), np.inf)
    for number in range(len(starts) - 1):
        group = members[starts[number] : starts[number + 1]]
        medoid, least = -1, np.inf
        for candidate in group[:SHORTLIST]:
            mean = distances_from(up, candidate, group, scratch).sum() / len(group)
            if mean < least - 1e-9 or (mean < least + 1e-9 and candidate < medoid):
                medoid, least = candidate, mean
        scatter[medoid] = least
    return scatter


@kernel()
def _worst_ratios(down: Reach, scatter: np.ndarray) -> np.ndarray:
    """Two medoids meet at a common ancestor. Under each, only a few medoids can be anyone's worst rival.

    One that is both farther and tighter than two others cannot: one of those two is a worse rival.
    """
    worst = np.zeros(len(scatter))
    rivals = np.empty(len(scatter), np.int64)
    for ancestor in range(len(scatter)):
        count, widest, second_widest = 0, -1.0, -1.0
        for at in range(down.indptr[ancestor], down.indptr[ancestor + 1]):
            spread = scatter[down.nodes[at]]
            if spread > second_widest:
                rivals[count] = at
                count += 1
                widest, second_widest = max(widest, spread), min(widest, spread)
        for at in range(down.indptr[ancestor], down.indptr[ancestor + 1]):
            medoid = down.nodes[at]
            if scatter[medoid] < 0:
                continue
            for rival in rivals[:count]:
                if rival != at:
                    apart = down.distances[at] + down.distances[rival]
                    worst[medoid] = max(worst[medoid], (scatter[medoid] + scatter[down.nodes[rival]]) / apart)
    return worst
