"""Each vector's nearest others, exactly, by cosine similarity."""

from collections.abc import Callable, Iterator
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from attention_assets.numerics.kernels import kernel
from attention_assets.numerics.vectors import lengths, pack

TILE = 768
"""The products of so many vectors with as many others stay in the processor's cache."""
RUN = 64
"""So many products are tested at once, since hardly any is among the nearest."""
_LANES, _LOWEST = 32, np.float32(-1e30)


def nearest_neighbours(
    vectors: np.ndarray, count: int, spread: Callable[..., Iterator[Any]] = map
) -> tuple[np.ndarray, np.ndarray]:
    """For each vector, the row numbers of the `count` nearest others, and their cosines. The lower row wins a tie.

    Each pair is multiplied once, in whole numbers, so that no sum depends on the processor or the threads.

    >>> nearest_neighbours(np.array([[1.0, 0], [0, 1], [1, 0.2]]), 1)[0].tolist()
    [[2], [2], [0]]
    """
    whole = pack(vectors).to_numpy().astype(np.float32)
    shape, scales = (len(whole), min(count, len(whole) - 1)), 1 / np.maximum(lengths(whole), 1)
    rows, cosines, bars = np.zeros(shape, np.int32), np.full(shape, -2, np.float32), np.full(len(whole), -2, np.float32)
    tiles = list(combinations_with_replacement(range(0, len(whole), TILE), 2))

    def multiply(tile: tuple[int, int]) -> np.ndarray:
        return whole[tile[0] : tile[0] + TILE] @ whole[tile[1] : tile[1] + TILE].T

    # In this order, every vector meets the others from the lowest row up.
    for tile, products in zip(tiles, spread(multiply, tiles), strict=True):
        _offer(products, *tile, scales, bars, cosines, rows)
    return rows, cosines


@kernel(fastmath=True)
def two_best(scores: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row: the columns of its two highest scores, and the highest between each two `bounds`.

    The lower column wins a tie, and a lone column is its own runner-up.

    >>> [found.tolist() for found in two_best(np.array([[1.0, 5, 2, 5]], np.float32), np.array([0, 1, 4]))]
    [[[1, 3]], [[1.0, 5.0]]]
    """
    columns, highest = np.empty((len(scores), 2), np.int32), np.empty((len(scores), len(bounds) - 1), np.float32)
    values, starts = np.empty(2, np.float32), np.empty(2, np.int32)
    for row in range(len(scores)):
        values[:], starts[:] = _LOWEST, 0
        for group in range(len(bounds) - 1):
            highest[row, group] = _LOWEST
            for start in range(bounds[group], bounds[group + 1], _LANES):
                top = _LOWEST
                # A loop of a fixed length becomes a few vector instructions.
                if start + _LANES <= bounds[group + 1]:
                    for at in range(_LANES):
                        top = max(top, scores[row, np.uint32(start + at)])
                else:
                    for at in range(start, bounds[group + 1]):
                        top = max(top, scores[row, np.uint32(at)])
                highest[row, group] = max(highest[row, group], top)
                if top > values[1]:
                    rank(top, start, values, starts)
        # The two best are in the two best runs, and neither is below the second run's highest.
        bar, one, other = values[1], min(starts[0], starts[1]), max(starts[0], starts[1])
        values[:], columns[row] = _LOWEST, 0
        for first, end in ((one, min(one + _LANES, other)), (other, min(other + _LANES, scores.shape[1]))):
            for at in range(first, end):
                if scores[row, np.uint32(at)] >= bar and scores[row, at] > values[1]:
                    rank(scores[row, at], at, values, columns[row])
    return columns, highest


@kernel()
def _offer(
    products: np.ndarray,
    top: int,
    left: int,
    scales: np.ndarray,
    bars: np.ndarray,
    cosines: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Offer each pair of a tile to both its vectors. `bars` has the least cosine in each one's list."""
    for row in range(len(products)):
        one = top + row
        for start in range(max(one + 1 - left, 0), products.shape[1], RUN):
            run, first = products[row, start : start + RUN], left + start
            their_scales, their_bars, scale, bar, hits = scales[first:], bars[first:], scales[one], bars[one], 0
            for at in range(len(run)):
                hits += run[at] * (scale * their_scales[at]) > min(bar, their_bars[at])
            for at in range(len(run) if hits else 0):
                cosine, other = run[at] * (scale * their_scales[at]), first + at
                if cosine > bars[one]:
                    rank(cosine, other, cosines[one], rows[one])
                    bars[one] = cosines[one, -1]
                if cosine > bars[other]:
                    rank(cosine, one, cosines[other], rows[other])
                    bars[other] = cosines[other, -1]


@kernel()
def rank(value: float, item: int, values: np.ndarray, items: np.ndarray) -> None:
    """Insert an item into a descending list, whose last entry drops out. Of equal values, the earlier stays ahead."""
    place = len(values) - 1
    while place > 0 and values[place - 1] < value:
        values[place], items[place] = values[place - 1], items[place - 1]
        place -= 1
    values[place], items[place] = value, item
