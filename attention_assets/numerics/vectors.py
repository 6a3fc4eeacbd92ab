"""Dense vectors: their lengths and cosine similarities, and how they are stored in a table."""

from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from attention_assets.numerics.hashing import as_numbers
from attention_assets.numerics.kernels import kernel

DIMENSIONS = 128
"""The length of every stored vector."""
BYTE = 127
"""A stored vector is scaled so that its largest component is this."""
BLOCK_ROWS = 512
"""The products of so many vectors with a few thousand others stay in the processor's cache."""
MANY_PRODUCTS = 10**8
"""After so many cosines, it pays to load a runtime that multiplies bytes several times faster than BLAS does floats."""


def unit(vectors: np.ndarray) -> np.ndarray:
    """The rows scaled to length 1. A row of zeros stays as it is.

    >>> unit(np.array([[0.0, 4.0], [0.0, 0.0]])).tolist()
    [[0.0, 1.0], [0.0, 0.0]]
    """
    return _unit(_as_rows(vectors))


def lengths(vectors: np.ndarray) -> np.ndarray:
    return _lengths(_as_rows(vectors))


def pack(vectors: np.ndarray) -> pl.Series:
    """The vectors as a column, with a byte for each dimension, which is enough for cosines."""
    return pl.Series("vector", _quantised(vectors).astype(np.int8), pl.Array(pl.Int8, vectors.shape[1]))


def unpack(column: pl.Series) -> np.ndarray:
    """The unit vectors of a column that `pack` made."""
    return unit(as_bytes(column))


def as_bytes(column: pl.Series) -> np.ndarray:
    return column.cast(pl.Array(pl.Int8, DIMENSIONS)).to_numpy().reshape(-1, DIMENSIONS)


class Directions:
    """Vectors to compare others with. Both sides are rounded to whole numbers, whose products add up exactly.

    So a cosine does not depend on the batch or the threads, as a product of floats would.
    """

    def __init__(self, vectors: np.ndarray) -> None:
        whole = _quantised(vectors)
        self._columns, self._scales = np.ascontiguousarray(whole.T), 1 / np.maximum(lengths(whole), 1)
        self._products = 0

    def cosines(self, vectors: np.ndarray) -> np.ndarray:
        """A row for each of these vectors, with its cosine similarity to each of the directions."""
        products, row_lengths = self.projections(vectors)
        products /= row_lengths[:, None]
        return products

    def projections(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows of `cosines`, each still to be divided by its length, and those lengths."""
        whole = _quantised(vectors)
        self._products += len(whole) * len(self._scales)
        if self._products > MANY_PRODUCTS and len(whole) >= BLOCK_ROWS:
            [products] = self._session.run(None, {"rows": _unsigned(whole)})
        else:
            products = whole @ self._columns
            products *= self._scales
        return products, np.maximum(lengths(whole), 1)

    @cached_property
    def _session(self) -> Any:
        """It gives the very same numbers. Signed bytes are twice as quick, but saturate on some processors."""
        largest, one = np.full(self._columns.shape, BYTE, np.float32), np.ones_like(self._scales)
        [products] = _multiplier(largest, one, True).run(None, {"rows": _unsigned(largest.T[:BLOCK_ROWS].copy())})
        return _multiplier(self._columns, self._scales, bool((products == len(largest) * BYTE**2).all()))


def _multiplier(columns: np.ndarray, scales: np.ndarray, is_signed: bool) -> Any:
    """An ONNX session that multiplies unsigned `rows` by these whole numbers, and scales each column."""
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    stored = partial(np.asarray, dtype=np.int8) if is_signed else _unsigned
    given = {"columns": stored(columns), "one": np.ones((), np.float32), "scales": scales}
    given["zero"], given["zeros"] = _unsigned(np.zeros(())), stored(np.zeros(len(scales)))
    graph = helper.make_graph(
        [helper.make_node("MatMulIntegerToFloat", ["rows", *given], ["products"], domain="com.microsoft")],
        "projections",
        [helper.make_tensor_value_info("rows", TensorProto.UINT8, [None, None])],
        [helper.make_tensor_value_info("products", TensorProto.FLOAT, [None, None])],
        [numpy_helper.from_array(values, name) for name, values in given.items()],
    )
    operators = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=operators, ir_version=8)
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])


def blocks(count: int) -> list[slice]:
    """Slices of `BLOCK_ROWS` that cover so many rows. There is always at least one."""
    return [slice(start, start + BLOCK_ROWS) for start in range(0, max(count, 1), BLOCK_ROWS)]


def group_sums(groups: np.ndarray, vectors: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """The weighted sum of the vectors of each of so many groups."""
    cells = np.asarray(weights, np.float32), (groups, np.arange(len(groups)))
    return sparse.csr_array(cells, shape=(count, len(groups))) @ vectors


def sums_of_rows(starts: np.ndarray, rows: np.ndarray, packed: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """For each run of `rows`, the unit vector along the sum of those packed vectors, each as long as its size.

    >>> packed = np.array([[127, 0], [0, 5]], np.int8)
    >>> sums_of_rows(np.array([0, 2, 2]), np.array([0, 1]), packed, np.array([3, 4])).astype(float).round(3).tolist()
    [[0.6, 0.8], [0.0, 0.0]]
    """
    return _sums_of_rows(as_numbers(starts), as_numbers(rows), as_numbers(packed, np.int8), _as_rows(sizes))


def principal_axes(vectors: np.ndarray) -> np.ndarray:
    """A column for each of the `DIMENSIONS` directions in which these centred vectors vary most."""
    return padded(np.linalg.eigh((vectors.T @ vectors).astype(np.float64))[1][:, ::-1][:, :DIMENSIONS])


def padded(vectors: np.ndarray) -> np.ndarray:
    """The vectors, filled up with zeros to `DIMENSIONS`."""
    return np.pad(vectors, [(0, 0), (0, DIMENSIONS - vectors.shape[1])]).astype(np.float32)


def softmax(scores: np.ndarray, temperature: float) -> np.ndarray:
    odds = scores - scores.max(axis=1, keepdims=True)
    odds /= np.float32(temperature)
    np.exp(odds, out=odds)
    odds /= odds.sum(axis=1, keepdims=True)
    return odds


def _unsigned(whole: np.ndarray) -> np.ndarray:
    return np.asarray(whole + (BYTE + 1), np.uint8)


def _quantised(vectors: np.ndarray) -> np.ndarray:
    """The vectors scaled and rounded to whole numbers up to `BYTE`."""
    return _whole(_as_rows(vectors))


def _as_rows(vectors: np.ndarray) -> np.ndarray:
    return as_numbers(vectors, np.float32)


# With numpy, each of these takes several passes over the rows, and four times as long.


@kernel(inline="always")
def _length(vectors: np.ndarray, row: int) -> np.float32:
    """Eight sums run side by side, in a fixed order, so the result is the same on every processor."""
    a = b = c = d = e = f = g = h = np.float32(0)
    width = vectors.shape[1]
    for at in range(0, width - 7, 8):
        a, b = a + vectors[row, at] ** 2, b + vectors[row, at + 1] ** 2
        c, d = c + vectors[row, at + 2] ** 2, d + vectors[row, at + 3] ** 2
        e, f = e + vectors[row, at + 4] ** 2, f + vectors[row, at + 5] ** 2
        g, h = g + vectors[row, at + 6] ** 2, h + vectors[row, at + 7] ** 2
    total = ((a + b) + (c + d)) + ((e + f) + (g + h))
    for at in range(width - width % 8, width):
        total += vectors[row, at] ** 2
    return np.sqrt(total)


@kernel()
def _lengths(vectors: np.ndarray) -> np.ndarray:
    found = np.empty(len(vectors), np.float32)
    for row in range(len(vectors)):
        found[row] = _length(vectors, row)
    return found


@kernel(error_model="numpy")
def _unit(vectors: np.ndarray) -> np.ndarray:
    found = np.empty(vectors.shape, np.float32)
    for row in range(len(vectors)):
        _write_unit(vectors, row, found)
    return found


@kernel(inline="always")
def _write_unit(vectors: np.ndarray, row: int, found: np.ndarray) -> None:
    length = max(_length(vectors, row), np.float32(1e-12))
    for at in range(vectors.shape[1]):
        found[row, at] = vectors[row, at] / length


@kernel(error_model="numpy")
def _sums_of_rows(starts: np.ndarray, rows: np.ndarray, packed: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    found, total = np.empty((len(starts) - 1, packed.shape[1]), np.float32), np.empty((1, packed.shape[1]), np.float32)
    for run in range(len(found)):
        total[:] = 0
        for row in rows[starts[run] : starts[run + 1]]:
            squares = np.int32(0)
            for at in range(packed.shape[1]):
                squares = np.int32(squares + np.int32(packed[row, at]) * np.int32(packed[row, at]))
            factor = sizes[row] / np.sqrt(np.float32(squares + (squares == 0)))
            for at in range(packed.shape[1]):
                total[0, at] += factor * np.float32(packed[row, at])
        _write_unit(total, 0, found[run : run + 1])
    return found


@kernel(error_model="numpy")
def _whole(vectors: np.ndarray) -> np.ndarray:
    # Without its sign, a float sorts as its bits do, and whole numbers are compared many at a time.
    found, bits, largest = np.empty(vectors.shape, np.float32), vectors.view(np.int32), np.empty(1, np.float32)
    for row in range(len(vectors)):
        top = np.int32(0)
        for at in range(vectors.shape[1]):
            top = max(top, np.int32(bits[row, at] & 0x7FFFFFFF))
        largest.view(np.int32)[0] = top
        factor = np.float32(BYTE) / max(largest[0], np.float32(1e-12))
        for at in range(vectors.shape[1]):
            found[row, at] = np.rint(vectors[row, at] * factor)
    return found
