"""Linear models that make vectors: principal axes, latent semantic analysis, and ridge regression."""

import numpy as np

from attention_assets.numerics.sparse_rows import Matrix, scale, tf_idf
from attention_assets.numerics.vectors import DIMENSIONS, unit

RIDGE_STEPS = 10


def principal_axes(vectors: np.ndarray) -> np.ndarray:
    """A column for each of the `DIMENSIONS` directions in which these centred vectors vary most."""
    axes = np.linalg.eigh((vectors.T @ vectors).astype(np.float64))[1][:, ::-1][:, :DIMENSIONS]
    return _widened(axes)


def idf(counts: Matrix) -> np.ndarray:
    """The inverse document frequency of each column."""
    return np.log((counts.shape[0] + 1) / (np.bincount(counts.indices, minlength=counts.shape[1]) + 0.5))


def latent_vectors(counts: Matrix, dimensions: int, seed: int) -> np.ndarray:
    """A unit vector for each row, from the SVD of the rows' TF-IDF."""
    from sklearn.utils.extmath import randomized_svd
    from threadpoolctl import threadpool_limits

    if not counts.nnz:
        return np.zeros((counts.shape[0], DIMENSIONS), np.float32)
    rows = tf_idf(counts, idf(counts))
    # scikit-learn may only just have loaded its BLAS, after the pipeline set its own limit.
    with threadpool_limits(1):
        _, strengths, axes = randomized_svd(rows, dimensions, n_iter=4, random_state=seed)
    return unit(_widened(rows @ axes[strengths > 1e-4 * strengths[0]].T))


def ridge(features: Matrix, targets: np.ndarray, weights: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """The W that minimises Σ weight · |features @ W - target|² + |W - prior|², by conjugate gradients."""
    weighed = Matrix(scale(features, rows=weights).T)
    diagonal = (weighed.multiply(features.T).sum(axis=1) + 1).astype(np.float32)[:, None]
    solution, residual = prior.copy(), weighed @ (targets - features @ prior)
    step = residual / diagonal
    size = _dots(residual, step)
    for _ in range(RIDGE_STEPS):
        change = weighed @ (features @ step) + step
        length = size / np.maximum(_dots(step, change), 1e-20)
        solution += length * step
        residual -= length * change
        scaled = residual / diagonal
        size, before = _dots(residual, scaled), size
        step = scaled + size / np.maximum(before, 1e-20) * step
    return solution


def mean_of_others(members: Matrix, vectors: np.ndarray) -> np.ndarray:
    """For each row, the mean over its columns of the other rows' vectors there.

    A column counts as if it had one more row, of zeros, so that a lone neighbour is weak evidence.

    >>> mean_of_others(Matrix([[1.0], [1], [0]]), np.array([[2.0], [6], [9]], np.float32)).tolist()
    [[3.0], [1.0], [0.0]]
    """
    cells = members.tocoo()
    others = members.sum(axis=0)[cells.col] - cells.data
    pull = (cells.data / members.sum(axis=1)[cells.row] / (others + 1)).astype(np.float32)
    own = np.bincount(cells.row, pull * cells.data, members.shape[0]).astype(np.float32)
    return Matrix((pull, (cells.row, cells.col)), members.shape) @ (members.T @ vectors) - own[:, None] * vectors


def _dots(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", one, other)


def _widened(columns: np.ndarray) -> np.ndarray:
    return np.pad(columns, [(0, 0), (0, DIMENSIONS - columns.shape[1])]).astype(np.float32)
