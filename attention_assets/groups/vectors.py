"""Vectors from co-occurrence, and the arithmetic of directions."""

import numpy as np
import polars as pl
from scipy import sparse
from threadpoolctl import threadpool_limits

DIMENSIONS = 64
LANDMARKS = 8000
"""The first so many columns serve as contexts and set the dimensions. The others are placed among them."""
CONTEXT_SMOOTHING = 0.75
"""Below 1, it keeps rare contexts from looking like strong evidence."""


def embed(kinds_of_basket: list[sparse.csr_array], say: np.ndarray, seed: int) -> np.ndarray:
    """A unit vector for each column: the SVD of its associations.

    Each kind of basket counts the same, and each column helps to choose the dimensions as much as its `say`.
    """
    from sklearn.utils.extmath import randomized_svd

    evidence = unit_rows(sparse.hstack([unit_rows(associations(baskets)) for baskets in kinds_of_basket], format="csr"))
    landmarks = scale_rows(evidence[:LANDMARKS], say[:LANDMARKS])
    # scikit-learn may only just have loaded its BLAS, after the pipeline set its own limit.
    with threadpool_limits(1):
        _, strengths, directions = randomized_svd(landmarks, DIMENSIONS, n_iter=3, random_state=seed)
    real = strengths > 1e-4 * strengths[0]
    vectors = evidence @ (directions[real].T / np.sqrt(strengths[real]))
    return unit(np.pad(vectors, [(0, 0), (0, DIMENSIONS - vectors.shape[1])]))


def associations(baskets: sparse.csr_array) -> sparse.csr_array:
    """Positive pointwise mutual information with each landmark. A basket counts by its size, not by its pairs."""
    shared = scale_rows(baskets, 1 / np.sqrt(np.diff(baskets.indptr) + 1))
    pairs = (shared.T @ shared[:, :LANDMARKS]).tocoo()
    totals = shared.T @ shared.sum(axis=1)
    context = totals**CONTEXT_SMOOTHING
    pairs.data = np.log(pairs.data * context.sum() / (totals[pairs.row] * context[pairs.col])).clip(min=0)
    pairs.eliminate_zeros()
    return pairs.tocsr()


def unit(vectors: np.ndarray) -> np.ndarray:
    """Rows scaled to length 1; a row of zeros stays one.

    >>> unit(np.array([[3.0, 4.0], [0.0, 0.0]])).tolist()
    [[0.6, 0.8], [0.0, 0.0]]
    """
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1)


def unit_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    lengths = np.sqrt(matrix.power(2).sum(axis=1))
    return scale_rows(matrix, 1 / np.where(lengths > 0, lengths, 1))


def scale_rows(matrix: sparse.csr_array, factors: np.ndarray) -> sparse.csr_array:
    return _times(matrix, np.repeat(factors, np.diff(matrix.indptr)))


def tf_idf(counts: sparse.csr_array, rarity: np.ndarray) -> sparse.csr_array:
    return unit_rows(_times(counts, rarity[counts.indices]))


def pack(vectors: np.ndarray) -> pl.Series:
    """A byte for each dimension, which is enough for cosines."""
    largest = np.abs(vectors).max(axis=1, keepdims=True)
    return pl.Series("vector", np.rint(127 * vectors / np.where(largest > 0, largest, 1)).astype(np.int8))


def unpack(column: pl.Series) -> np.ndarray:
    return unit(column.cast(pl.Array(pl.Int8, DIMENSIONS)).to_numpy().astype(np.float32))


def _times(matrix: sparse.csr_array, factors: np.ndarray) -> sparse.csr_array:
    product = matrix.astype(np.float32)
    product.data *= factors
    return product
