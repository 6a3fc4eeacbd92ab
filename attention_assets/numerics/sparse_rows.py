"""Sparse matrices whose rows are bags of words: building and weighing them, and the linear models fitted on them."""

from typing import TypeAlias

import numpy as np
from scipy import linalg, sparse

from attention_assets.numerics.hashing import as_numbers
from attention_assets.numerics.kernels import kernel
from attention_assets.numerics.vectors import DIMENSIONS, padded, unit

Matrix: TypeAlias = sparse.csr_array

SVD_ITERATIONS = 4
"""The power iterations of the randomised SVD."""
SPARE_AXES = 10
"""It carries so many more axes than it keeps."""
LEAST_SINGULAR_VALUE = 1e-4
"""An axis whose singular value is a smaller share of the largest is rounding noise, and is dropped."""
RIDGE_STEPS = 10
"""The steps of conjugate gradients in a ridge regression."""


def incidence(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> Matrix:
    """A matrix with 1 in each of these cells, however often the cell is given."""
    return Matrix((np.ones(len(rows), np.float32), (rows, columns)), shape).minimum(1)


def summed(rows: np.ndarray, columns: np.ndarray, values: np.ndarray, shape: tuple[int, int]) -> Matrix:
    """A matrix with the sum of each cell's values, added in the order given. scipy's own takes three times as long.

    >>> summed(np.array([1, 0, 1]), np.array([0, 1, 0]), np.array([2, 5, 1]), (2, 2)).toarray().tolist()
    [[0, 5], [3, 0]]
    """
    if (place_bits := len(values).bit_length()) + (shape[0] * shape[1]).bit_length() > 63:
        return Matrix((values, (rows, columns)), shape)
    # One sort of whole numbers, each a cell and then its place, is far quicker than an argsort.
    keys = (rows.astype(np.int64) * shape[1] + columns << place_bits) + np.arange(len(values))
    keys.sort()
    return Matrix(_sum_runs(keys, place_bits, as_numbers(values, values.dtype.type), *shape), shape)


@kernel()
def _sum_runs(keys: np.ndarray, place_bits: int, values: np.ndarray, height: int, width: int) -> tuple:
    data, indices = np.empty(len(keys), values.dtype), np.empty(len(keys), np.int32)
    indptr, count, row, before = np.zeros(height + 1, np.int32), 0, 0, -1
    for key in keys:
        cell, value = key >> place_bits, values[key & ((1 << place_bits) - 1)]
        if cell == before:
            data[count - 1] += value
            continue
        while cell >= (row + 1) * width:
            row += 1
            indptr[row] = count
        data[count], indices[count], before = value, cell - row * width, cell
        count += 1
    indptr[row + 1 :] = count
    return data[:count], indices[:count], indptr


def scale(matrix: Matrix, rows: np.ndarray | None = None, columns: np.ndarray | None = None) -> Matrix:
    """The matrix with each row and each column multiplied by its factor, in single precision."""
    data = matrix.data if rows is None else matrix.data * np.repeat(rows, np.diff(matrix.indptr))
    data = data if columns is None else data * columns[matrix.indices]
    # scipy sorts indices in place, which would scramble a matrix that shared them.
    return Matrix((data.astype(np.float32), matrix.indices.copy(), matrix.indptr), matrix.shape)


def unit_rows(matrix: Matrix) -> Matrix:
    """The rows scaled to length 1. scikit-learn's `normalize` is no faster, and takes 0.7 s to import."""
    return scale(matrix, rows=1 / np.maximum(np.sqrt(matrix.power(2).sum(axis=1)), 1e-9))


def idf(counts: Matrix) -> np.ndarray:
    """The inverse document frequency of each column: ln((rows + 1) / (rows that have it + 0.5))."""
    return np.log((counts.shape[0] + 1) / (np.bincount(counts.indices, minlength=counts.shape[1]) + 0.5))


def tf_idf(counts: Matrix, idf: np.ndarray) -> Matrix:
    return unit_rows(scale(counts, columns=idf))


def reachable(edges: Matrix) -> Matrix:
    """For the adjacency matrix of a DAG, the paths from each row's node to each column's, the empty path included.

    >>> reachable(Matrix([[False, True, False], [False, False, True], [False] * 3])).toarray().astype(int).tolist()
    [[1, 1, 1], [0, 1, 1], [0, 0, 1]]
    """
    found = step = sparse.eye_array(edges.shape[0], dtype=edges.dtype, format="csr")
    while (step := step @ edges).nnz:
        found = found + step
    return found


def strongest(matrix: Matrix, keep: int) -> Matrix:
    """The `keep` largest positive entries of each row, in single precision. The lower column wins a tie.

    >>> strongest(Matrix([[2, 1, 3, 2]]), 2).toarray().tolist()
    [[2.0, 0.0, 3.0, 0.0]]
    """
    matrix = Matrix(matrix)
    matrix.sort_indices()
    arrays = matrix.data.astype(np.float32), matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    result = Matrix(_strongest(*arrays, keep), matrix.shape)
    result.sort_indices()
    return result


@kernel()
def _strongest(values: np.ndarray, columns: np.ndarray, starts: np.ndarray, keep: int) -> tuple:
    """An insertion sort for each row. scipy has no top-n, and `np.lexsort` takes over ten times as long."""
    rows = len(starts) - 1
    data, indices = np.empty(rows * keep, np.float32), np.empty(rows * keep, np.int32)
    indptr = np.zeros(rows + 1, np.int32)
    for row in range(rows):
        start = end = indptr[row]
        for entry in range(starts[row], starts[row + 1]):
            value = values[entry]
            if not value > (data[end - 1] if end - start == keep else 0):
                continue
            end += end - start < keep
            at = end - 1
            while at > start and data[at - 1] < value:
                data[at], indices[at] = data[at - 1], indices[at - 1]
                at -= 1
            data[at], indices[at] = value, columns[entry]
        indptr[row + 1] = end
    return data[: indptr[rows]].copy(), indices[: indptr[rows]].copy(), indptr


def latent_vectors(counts: Matrix, dimensions: int, seed: int) -> np.ndarray:
    """Latent semantic analysis: a unit vector for each row, from the SVD of the rows' TF-IDF."""
    if not counts.nnz:
        return np.zeros((counts.shape[0], DIMENSIONS), np.float32)
    rows = tf_idf(counts, idf(counts))
    singular_values, axes = _randomised_svd(rows, dimensions, seed)
    return unit(padded(rows @ axes[singular_values > LEAST_SINGULAR_VALUE * singular_values[0]].T))


def _randomised_svd(matrix: Matrix, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest singular values and their right vectors (Halko and others). scikit-learn is too slow to import."""
    is_wide = matrix.shape[0] < matrix.shape[1]
    tall = matrix.T if is_wide else matrix
    basis = np.random.RandomState(seed).normal(size=(tall.shape[1], count + SPARE_AXES)).astype(np.float32)
    for side in [tall, tall.T] * SVD_ITERATIONS:
        basis = linalg.lu(side @ basis, permute_l=True, check_finite=False)[0]
    basis = linalg.qr(tall @ basis, mode="economic", check_finite=False)[0]
    left, values, right = linalg.svd(basis.T @ tall, full_matrices=False, check_finite=False)
    return values[:count], ((basis @ left).T if is_wide else right)[:count]


def ridge(features: Matrix, targets: np.ndarray, weights: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """The W that minimises Σ weight · |features @ W - target|² + |W - prior|².

    It runs conjugate gradients on all columns of W at once, with the diagonal as the preconditioner.
    """
    weighed = Matrix(scale(features, rows=weights).T)
    diagonal = (weighed.multiply(features.T).sum(axis=1) + 1).astype(np.float32)[:, None]
    solution, residual = prior.copy(), weighed @ (targets - features @ prior)
    step = residual / diagonal
    size = _column_dots(residual, step)
    for _ in range(RIDGE_STEPS):
        change = weighed @ (features @ step) + step
        length = size / np.maximum(_column_dots(step, change), 1e-20)
        solution += length * step
        residual -= length * change
        scaled = residual / diagonal
        size, before = _column_dots(residual, scaled), size
        step = scaled + size / np.maximum(before, 1e-20) * step
    return solution


def _column_dots(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", one, other)


def mean_of_others(members: Matrix, vectors: np.ndarray) -> np.ndarray:
    """For each row, the mean vector of the other rows that share a column with it, averaged over its columns.

    A column counts as if it had one more row, of zeros, so that a lone neighbour is weak evidence.

    >>> mean_of_others(Matrix([[1.0], [1], [0]]), np.array([[2.0], [6], [9]], np.float32)).tolist()
    [[3.0], [1.0], [0.0]]
    """
    cells = members.tocoo()
    others = members.sum(axis=0)[cells.col] - cells.data
    weights = (cells.data / members.sum(axis=1)[cells.row] / (others + 1)).astype(np.float32)
    own = np.bincount(cells.row, weights * cells.data, members.shape[0]).astype(np.float32)
    return Matrix((weights, (cells.row, cells.col)), members.shape) @ (members.T @ vectors) - own[:, None] * vectors
