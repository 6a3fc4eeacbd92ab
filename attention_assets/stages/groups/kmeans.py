"""k-means, with the number of groups taken from the data."""

import warnings
from functools import cache
from importlib import import_module
from typing import TypeAlias

import numpy as np
from scipy import sparse
from threadpoolctl import ThreadpoolController

Points: TypeAlias = np.ndarray | sparse.csr_array

COUNTS = (2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 20, 25, 32, 40, 50, 64)
NEARLY_AS_GOOD = 0.95
STARTS = 5


def find_centres(points: Points, weights: np.ndarray, count: int | None, seed: int) -> np.ndarray:
    return _fit(points, weights, count or choose_count(points, weights, seed), seed, STARTS)


def choose_count(points: Points, weights: np.ndarray, seed: int) -> int:
    """The fewest groups whose silhouette is nearly the best. Each group must have room for a few members."""
    counts = [count for count in COUNTS if count**2 <= 2 * points.shape[0]]
    scores = [silhouette(points, weights, _fit(points, weights, count, seed, 1)) for count in counts]
    return next((c for c, score in zip(counts, scores, strict=True) if score > NEARLY_AS_GOOD * max(scores)), 1)


def silhouette(points: Points, weights: np.ndarray, centres: np.ndarray) -> float:
    """The weighted mean silhouette under squared distance, where it needs group means and no pair of points."""
    _, groups, sizes = np.unique(nearest(points, centres), return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return 0.0
    everyone = np.arange(len(groups))
    averaging = sparse.csr_array((1 / sizes[groups], (groups, everyone)))
    squares = (points * points).sum(axis=1)
    distances = squares[:, None] + averaging @ squares - 2 * _dense(points @ (averaging @ points).T)
    inside = distances[everyone, groups] * sizes[groups] / np.maximum(sizes[groups] - 1, 1)
    distances[everyone, groups] = np.inf
    outside = distances.min(axis=1)
    scores = (outside - inside) / np.maximum(np.maximum(inside, outside), 1e-6)
    return float(np.average(scores * (sizes[groups] > 1), weights=weights))


def nearest(points: Points, centres: np.ndarray) -> np.ndarray:
    return np.argmax(points @ centres.T - (centres**2).sum(axis=1) / 2, axis=1)


def _fit(points: Points, weights: np.ndarray, count: int, seed: int, starts: int) -> np.ndarray:
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    model = KMeans(min(count, points.shape[0]), n_init=starts, max_iter=40, random_state=seed)
    # It warns when there are fewer distinct points than groups; the spare groups simply stay empty.
    with _thread_pools().limit(limits=1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.fit(points, sample_weight=weights).cluster_centers_


@cache
def _thread_pools() -> ThreadpoolController:
    """Finding the loaded libraries takes longer than a small fit. scikit-learn brings one of its own."""
    import_module("sklearn.cluster")
    return ThreadpoolController()


def _dense(matrix: Points) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
