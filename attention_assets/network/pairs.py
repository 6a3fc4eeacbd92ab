"""Counting the users who have two attentions in one basket, a block of attentions at a time.

Each attention's row is counted in a dense array, weighed and pruned before the next, so all pairs are never held.
"""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numba import njit

from attention_assets.network.basket_index import Shard, map_index, write_index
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


def count_pairs(
    shards: Iterable[Shard],
    size: int,
    folder: Path,
    strongest: int,
    min_shared: int = 1,
    discount: float = 0.0,
    map_tasks: Callable[[Callable[[Block], pl.DataFrame], Iterable[Block]], Iterator[pl.DataFrame]] = map,
) -> Iterator[pl.DataFrame]:
    """Frames of `source` < `target`, `users` and `weight`, for items numbered below `size`.

    With `strongest`, each item gives only so many edges, and an edge comes twice if both its ends give it. With 0,
    every edge of positive weight comes once.
    """
    work, users, baskets = write_index(shards, size, folder)
    ends = (np.flatnonzero(np.diff(np.cumsum(work) // BLOCK_WORK)) + 1).tolist()
    blocks = [
        Block(folder, first, end, users, users == baskets, strongest, min_shared, discount)
        for first, end in zip([0, *ends], [*ends, size], strict=True)
    ]
    return map_tasks(count_block, blocks)


def count_block(block: Block) -> pl.DataFrame:
    folder, first, end, users, one_basket_each, strongest, min_shared, discount = block
    edges = _count_rows(*map_index(folder), first, end, users, one_basket_each, strongest, min_shared, discount)
    return pl.DataFrame(dict(zip(["source", "target", "users", "weight"], edges, strict=True)))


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
        for shard in range(len(starts)):
            for entry in range(starts[shard, row], starts[shard, row + 1]):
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
