"""Counting the users who have two attentions in one basket, a block of attentions at a time.

Each attention's row is counted in a dense array, weighed and pruned before the next, so all pairs are never held.
"""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numba import njit

BLOCK_WORK = 4_000_000
"""Basket entries that one task reads."""


class Block(NamedTuple):
    """A task: the rows from `first` up to `end`, over the arrays in `folder`."""

    folder: Path
    first: int
    end: int
    strongest: int
    min_shared: int


class _Index(NamedTuple):
    basket_starts: np.ndarray
    basket_users: np.ndarray
    items: np.ndarray
    item_starts: np.ndarray
    item_baskets: np.ndarray
    item_users: np.ndarray
    totals: np.ndarray
    """Users and baskets."""


def count_pairs(
    sizes: np.ndarray,
    users: np.ndarray,
    items: np.ndarray,
    folder: Path,
    strongest: int,
    min_shared: int = 1,
    map_tasks: Callable[[Callable[[Block], pl.DataFrame], Iterable[Block]], Iterator[pl.DataFrame]] = map,
) -> Iterator[pl.DataFrame]:
    """Frames of `source` < `target`, `users` and `weight`.

    Basket b belongs to `users[b]` and has the next `sizes[b]` of `items`; a user's baskets are consecutive. With
    `strongest`, each item gives only so many edges, and an edge comes twice if both its ends give it. With 0, every
    edge of positive weight comes once.
    """
    index, work = _index(sizes, users, items)
    for name, array in index._asdict().items():
        np.save(folder / f"{name}.npy", array)
    ends = (np.flatnonzero(np.diff(np.cumsum(work) // BLOCK_WORK)) + 1).tolist()
    bounds = zip([0, *ends], [*ends, len(work)], strict=True)
    return map_tasks(count_block, [Block(folder, first, end, strongest, min_shared) for first, end in bounds])


def count_block(block: Block) -> pl.DataFrame:
    index = _Index(*(np.load(block.folder / f"{name}.npy", mmap_mode="r") for name in _Index._fields))
    edges = _count_rows(*index, block.first, block.end, block.strongest, block.min_shared)
    return pl.DataFrame(dict(zip(["source", "target", "users", "weight"], edges, strict=True)))


def _index(sizes: np.ndarray, users: np.ndarray, items: np.ndarray) -> tuple[_Index, np.ndarray]:
    starts = np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
    users, items = (np.require(array, np.int32, ["C", "W"]) for array in (users, items))
    *inverted, work = _invert(starts, users, items)
    totals = np.array([1 + np.count_nonzero(np.diff(users)), len(users)])
    return _Index(starts, users, items, inverted[0], inverted[1], inverted[2], totals), work


@njit(cache=True, nogil=True)
def _invert(starts: np.ndarray, users: np.ndarray, items: np.ndarray) -> tuple:
    """Each item's baskets, its distinct users, and the entries that its row has to read."""
    size = items.max() + 1
    item_starts = np.zeros(size + 1, np.int64)
    for item in items:
        item_starts[item + 1] += 1
    item_starts = np.cumsum(item_starts)
    free, baskets = item_starts.copy(), np.empty(len(items), np.int32)
    item_users, last_user, work = np.zeros(size, np.int32), np.full(size, -1, np.int32), np.zeros(size, np.int64)
    for basket in range(len(users)):
        for item in items[starts[basket] : starts[basket + 1]]:
            baskets[free[item]] = basket
            free[item] += 1
            item_users[item] += last_user[item] != users[basket]
            last_user[item] = users[basket]
            work[item] += starts[basket + 1] - starts[basket]
    return item_starts, baskets, item_users, work


@njit(cache=True, nogil=True)
def _count_rows(
    starts: np.ndarray,
    users: np.ndarray,
    items: np.ndarray,
    item_starts: np.ndarray,
    item_baskets: np.ndarray,
    item_users: np.ndarray,
    totals: np.ndarray,
    first: int,
    end: int,
    strongest: int,
    min_shared: int,
) -> tuple:
    size = len(item_users)
    room = (end - first) * min(strongest, size) if strongest else min((end - first) * size, BLOCK_WORK + size)
    source, target, shared = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room, np.int32)
    weight = np.empty(room)
    counts, met, last_visit = np.zeros(size, np.int32), np.empty(size + 1, np.int32), np.zeros(size, np.int64)
    kept = visit = 0
    for row in range(first, end):
        count, user = 0, -1
        for basket in item_baskets[item_starts[row] : item_starts[row + 1]]:
            visit += users[basket] != user
            user = users[basket]
            for other in items[starts[basket] : starts[basket + 1]]:
                met[count] = other
                count += counts[other] == 0
                counts[other] += last_visit[other] != visit
                last_visit[other] = visit
        row_start = kept
        for other in met[:count]:
            both, counts[other] = counts[other], 0
            either = item_users[row] + item_users[other]
            if other == row or both < min_shared or either >= totals[0] or (not strongest and other < row):
                continue
            value = np.log2(1.0 + both) * np.log2(totals[0] / either)
            at = kept
            kept += not strongest or kept - row_start < strongest
            while strongest and at > row_start and (value, -other) > (weight[at - 1], -target[at - 1]):
                if at < kept:
                    target[at], shared[at], weight[at] = target[at - 1], shared[at - 1], weight[at - 1]
                at -= 1
            if at < kept:
                target[at], shared[at], weight[at] = other, both, value
        for at in range(row_start, kept):
            source[at], target[at] = min(row, target[at]), max(row, target[at])
    return source[:kept].copy(), target[:kept].copy(), shared[:kept].copy(), weight[:kept].copy()
