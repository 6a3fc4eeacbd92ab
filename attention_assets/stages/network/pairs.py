"""Counting the users who have two attentions in one basket, as tasks of a block of attentions each.

Each attention's row is counted, weighed and pruned before the next, so all pairs are never held.
"""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from attention_assets.stages.network.basket_index import Shard, map_index, write_index
from attention_assets.stages.network.pair_rows import Edges, count_rows, weight_factors

BLOCK_WORK = 4_000_000
"""Basket entries that one task reads, beside those of its first row."""
_FACTORS = "factors.npy"


class Block(NamedTuple):
    """A task: the rows from `first` up to `end`, over the arrays in `folder`."""

    folder: Path
    first: int
    end: int
    one_basket_each: bool
    strongest: int
    min_shared: int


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
    most_users = int(map_index(folder).item_users.max())
    np.save(folder / _FACTORS, weight_factors(2 * most_users, users, discount))
    ends = (np.flatnonzero(np.diff(np.cumsum(work) // BLOCK_WORK)) + 1).tolist()
    blocks = [
        Block(folder, first, end, users == baskets, strongest, min(min_shared, users + 1))
        for first, end in zip([0, *ends], [*ends, size], strict=True)
    ]
    return map_tasks(count_block, blocks)


def count_block(block: Block) -> pl.DataFrame:
    folder, first, end, one_basket_each, strongest, min_shared = block
    index, (evidence, rarity) = map_index(folder), np.load(folder / _FACTORS, "r")
    whole_row = len(index.item_users) + 1
    room = whole_row + (min((end - first) * strongest, BLOCK_WORK) if strongest else BLOCK_WORK)
    edges = Edges(*(np.empty(room, kind) for kind in (np.uint32, np.uint32, np.uint32, np.float64)))
    kept = count_rows(index, evidence, rarity, edges, first, end, one_basket_each, strongest, min_shared)
    *numbers, weight = (column[:kept] for column in edges)
    frame = pl.DataFrame([*(column.view(np.int32) for column in numbers), weight], Edges._fields, orient="col")
    return frame if rarity[-1] > 0 else frame.filter(pl.col("weight") > 0)
