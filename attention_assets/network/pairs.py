"""Counting the users who have two attentions in one basket, a block of attentions at a time.

Each attention's row is counted in a dense array, weighed and pruned before the next, so all pairs are never held.
Indices are unsigned, which spares numba a check for negative ones on every read.
"""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numba import njit

from attention_assets.prefetch import prefetch

BLOCK_WORK = 4_000_000
"""Basket entries that one task reads."""
_LOOK_AHEAD = 8
_TABULATED = 1 << 14


class Block(NamedTuple):
    """A task: the rows from `first` up to `end`, over the arrays in `folder`."""

    folder: Path
    first: int
    end: int
    users: int
    one_basket_each: bool
    strongest: int
    min_shared: int
    discount: float


class _Index(NamedTuple):
    baskets: np.ndarray
    """For each basket in turn its user, its size and its items, descending: one jump in memory finds all three."""
    starts: np.ndarray
    places: np.ndarray
    """`places[starts[i]:starts[i + 1]]` are where item i's baskets begin."""
    item_users: np.ndarray


def count_pairs(
    sizes: np.ndarray,
    users: np.ndarray,
    items: np.ndarray,
    folder: Path,
    strongest: int,
    min_shared: int = 1,
    discount: float = 0.0,
    map_tasks: Callable[[Callable[[Block], pl.DataFrame], Iterable[Block]], Iterator[pl.DataFrame]] = map,
) -> Iterator[pl.DataFrame]:
    """Frames of `source` < `target`, `users` and `weight`.

    Basket b belongs to `users[b]` and has the next `sizes[b]` of `items`; a user's baskets are consecutive. With
    `strongest`, each item gives only so many edges, and an edge comes twice if both its ends give it. With 0, every
    edge of positive weight comes once.
    """
    sizes, users, items = (np.ascontiguousarray(array, np.int32).view(np.uint32) for array in (sizes, users, items))
    for array in (sizes, users, items):
        array.flags.writeable = False
    *index, work = _invert(sizes, users, items, int(items.max()) + 1)
    for name, array in zip(_Index._fields, index, strict=True):
        np.save(folder / f"{name}.npy", array)
    distinct_users = 1 + int(np.count_nonzero(np.diff(users)))
    ends = (np.flatnonzero(np.diff(np.cumsum(work) // BLOCK_WORK)) + 1).tolist()
    blocks = [
        Block(folder, first, end, distinct_users, distinct_users == len(users), strongest, min_shared, discount)
        for first, end in zip([0, *ends], [*ends, len(work)], strict=True)
    ]
    return map_tasks(count_block, blocks)


def count_block(block: Block) -> pl.DataFrame:
    index = _Index(*(np.load(block.folder / f"{name}.npy", mmap_mode="r") for name in _Index._fields))
    _, first, end, users, one_basket_each, strongest, min_shared, discount = block
    edges = _count_rows(*index, first, end, users, one_basket_each, strongest, min_shared, discount)
    return pl.DataFrame(dict(zip(["source", "target", "users", "weight"], edges, strict=True)))


@njit(cache=True, nogil=True)
def _invert(sizes: np.ndarray, users: np.ndarray, items: np.ndarray, size: int) -> tuple:
    """The arrays of `_Index`, and the entries that each item's row has to read."""
    starts = np.zeros(size + 1, np.int64)
    for item in items:
        starts[item + 1] += 1
    starts = np.cumsum(starts)
    baskets, places = np.empty(len(items) + 2 * len(users), np.uint32), np.empty(len(items), np.int64)
    free, work = starts.copy(), np.zeros(size, np.int64)
    item_users, last_user = np.zeros(size, np.uint32), np.full(size, -1, np.int32)
    read = 0
    for basket in range(len(users)):
        place = read + 2 * basket
        baskets[place], baskets[place + 1] = users[basket], 0
        for at in range(sizes[basket]):
            item = items[read + at]
            prefetch(places, free[items[min(read + at + 2 * _LOOK_AHEAD, len(items) - 1)]])
            places[free[item]] = place
            free[item] += 1
            item_users[item] += last_user[item] != users[basket]
            last_user[item] = users[basket]
            work[item] += sizes[basket]
        read += sizes[basket]
    for number in range(size - 1, -1, -1):
        for entry in range(starts[number + 1] - 1, starts[number] - 1, -1):
            prefetch(baskets, places[max(entry - 2 * _LOOK_AHEAD, 0)])
            place = places[entry]
            baskets[place + 2 + baskets[place + 1]] = number
            baskets[place + 1] += 1
    return baskets, starts, places, item_users, work


@njit(cache=True, nogil=True)
def _count_rows(
    baskets: np.ndarray,
    starts: np.ndarray,
    places: np.ndarray,
    item_users: np.ndarray,
    first: int,
    end: int,
    users: int,
    one_basket_each: bool,
    strongest: int,
    min_shared: int,
    discount: float,
) -> tuple:
    size = len(item_users)
    # Logarithms would be most of the work, and most counts are small.
    evidence = np.array([np.log2(1 + both - discount) for both in range(_TABULATED)])
    rarity = np.array([np.log2(users / max(either, 1)) for either in range(_TABULATED)])
    room = (end - first) * min(strongest, size) if strongest else BLOCK_WORK + size
    source, target, shared = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room, np.int32)
    weight = np.empty(room)
    counts, met = np.zeros(size, np.uint32), np.empty(size + 1, np.uint32)
    last_visit = np.zeros(0 if one_basket_each else size, np.uint32)
    kept = visit = 0
    for row in range(first, end):
        count, user, least = np.uint64(0), -1, 0 if strongest else row
        for entry in range(starts[row], starts[row + 1]):
            ahead = places[min(entry + _LOOK_AHEAD, len(places) - 1)]
            prefetch(baskets, ahead)
            prefetch(baskets, ahead + 16)
            place = places[entry]
            visit += baskets[place] != user
            user = baskets[place]
            for at in range(np.uint64(place + 2), np.uint64(place + 2 + baskets[place + 1])):
                other = baskets[at]
                if other < least:
                    break
                met[count] = other
                count += np.uint64(counts[other] == 0)
                if one_basket_each:
                    counts[other] += 1
                else:
                    counts[other] += last_visit[other] != visit
                    last_visit[other] = visit
        row_start, weakest, needed = kept, 0.0, min_shared
        best_rarity = np.log2(users / max(item_users[row], 1))
        for number in range(count):
            other = met[number]
            both, counts[other] = counts[other], 0
            if both < needed:
                continue
            either = item_users[row] + item_users[other]
            value = evidence[both] if both < _TABULATED else np.log2(1 + both - discount)
            value *= rarity[either] if either < _TABULATED else np.log2(users / either)
            if value < weakest or value <= 0 or other == row:
                continue
            slot = kept
            kept += not strongest or kept - row_start < strongest
            while strongest and slot > row_start and (value, target[slot - 1]) > (weight[slot - 1], np.int32(other)):
                if slot < kept:
                    target[slot], shared[slot], weight[slot] = target[slot - 1], shared[slot - 1], weight[slot - 1]
                slot -= 1
            if slot < kept:
                target[slot], shared[slot], weight[slot] = other, both, value
            if strongest and kept - row_start == strongest:
                weakest = weight[kept - 1]
                while needed < _TABULATED and evidence[needed] * best_rarity < weakest:
                    needed += 1
        for slot in range(row_start, kept):
            source[slot], target[slot] = min(row, target[slot]), max(row, target[slot])
    return source[:kept], target[:kept], shared[:kept], weight[:kept]
