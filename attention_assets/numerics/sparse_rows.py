"""Sparse matrices whose rows are bags of words."""

from typing import TypeAlias

import numpy as np
from scipy import sparse

from attention_assets.numerics.kernels import kernel

Matrix: TypeAlias = sparse.csr_array


def incidence(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> Matrix:
    """1 at each of these places, however often it is given."""
    return Matrix((np.ones(len(rows), np.float32), (rows, columns)), shape).minimum(1)


def scale(matrix: Matrix, rows: np.ndarray | None = None, columns: np.ndarray | None = None) -> Matrix:
    data = matrix.data if rows is None else matrix.data * np.repeat(rows, np.diff(matrix.indptr))
    data = data if columns is None else data * columns[matrix.indices]
    # scipy sorts indices in place, which would scramble a matrix that shared them.
    return Matrix((data.astype(np.float32), matrix.indices.copy(), matrix.indptr), matrix.shape)


def unit_rows(matrix: Matrix) -> Matrix:
    return scale(matrix, rows=1 / np.maximum(np.sqrt(matrix.power(2).sum(axis=1)), 1e-9))


def tf_idf(counts: Matrix, idf: np.ndarray) -> Matrix:
    return unit_rows(scale(counts, columns=idf))


def parts(matrix: Matrix) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As the kernels take a matrix. Columns are sorted, so that sums have one order."""
    matrix = Matrix(matrix)
    matrix.sort_indices()
    return matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32), matrix.data.astype(np.float32)


def strongest(matrix: Matrix, keep: int, times: Matrix | None = None) -> Matrix:
    """The largest entries of each row of `matrix`, or of `matrix @ times`, which is never held whole.

    >>> strongest(Matrix([[2, 1, 3, 2]]), 2).toarray().tolist()
    [[2.0, 0.0, 3.0, 0.0]]
    """
    times = sparse.eye_array(matrix.shape[1], format="csr") if times is None else times
    found = _strongest(parts(matrix), parts(times), times.shape[1], keep)
    result = Matrix(found, (matrix.shape[0], times.shape[1]))
    result.sort_indices()
    return result


@kernel()
def add_product(row: int, left: tuple, right: tuple, sums: np.ndarray, touched: np.ndarray) -> int:
    """Add one row of a product of positive matrices to `sums`; list the columns it reaches, and say how many."""
    count = 0
    for at in range(left[0][row], left[0][row + 1]):
        middle, weight = left[1][at], left[2][at]
        for entry in range(right[0][middle], right[0][middle + 1]):
            column, value = right[1][entry], weight * right[2][entry]
            touched[count] = column
            count += (sums[column] == 0) & (value > 0)
            sums[column] += value
    return count


@kernel()
def _strongest(left: tuple, right: tuple, width: int, keep: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rows = len(left[0]) - 1
    data, indices, indptr = (
        np.empty(rows * keep, np.float32),
        np.empty(rows * keep, np.int32),
        np.zeros(rows + 1, np.int32),
    )
    sums, touched = np.zeros(width, np.float32), np.empty(width + 1, np.int32)
    for row in range(rows):
        start = end = indptr[row]
        for column in touched[: add_product(row, left, right, sums, touched)]:
            value, sums[column] = sums[column], 0
            if end - start == keep and value <= data[end - 1]:
                continue
            end += end - start < keep
            at = end - 1
            while at > start and data[at - 1] < value:
                data[at], indices[at] = data[at - 1], indices[at - 1]
                at -= 1
            data[at], indices[at] = value, column
        indptr[row + 1] = end
    return data[: indptr[rows]].copy(), indices[: indptr[rows]].copy(), indptr
