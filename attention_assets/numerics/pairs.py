"""Co-occurrence: counting the users who have two items in one basket, and weighing and pruning those edges.

`index_baskets` makes an inverted index for each shard of the users, and `count_pairs` writes the indexes to files. Its
tasks map those files into memory. They count, weigh and prune one item's row at a time, so all pairs are never held.

The kernels write every candidate and advance only past those that stay, since a branch could not be predicted.
Their indices are unsigned, which spares numba a check for negative ones on every read.
"""

from collections.abc import Callable, Iterable, Iterator
from operator import add
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from attention_assets.numerics.kernels import kernel, prefetch

BLOCK_WORK = 4_000_000
"""The basket entries that one task reads, beside those of its first row."""
LOOK_AHEAD = np.uint64(16)
"""A basket is prefetched so many baskets before it is read."""
PREFETCHED_ENTRIES = (0, 12, 24)
"""These offsets reach every cache line of a usual basket."""
END = np.uint32(2**32 - 1)
"""The mark after a basket's last item."""
_ONE = np.uint64(1)
_INDEX_FILES = {"baskets": "u4", "starts": "i8", "places": "u4", "origins": "i8", "item_users": "u4"}
_WEIGHTS_FILE = "weights.npy"


@kernel()
def edge_weight(shared_users: float, own_users: float, all_users: int, discount: float) -> float:
    """The weight of the edge between two attentions (Paper, section III B).

        w(i, j) = log2(1 + co - discount) · log2(N / (UC_i + UC_j))

    co is `shared_users`, UC_i + UC_j is `own_users` and N is `all_users`. The paper has no discount.

    >>> edge_weight(3, 4 + 6, 80, 0.0)
    6.0
    """
    return np.log2(1 + shared_users - discount) * np.log2(all_users / own_users)


@kernel()
def _weight_tables(most: int, all_users: int, discount: float) -> np.ndarray:
    """`edge_weight` as `by_shared[shared_users] * by_own[own_users]`, which spares two logarithms for each pair.

    Each table, for counts up to `most`, is the weight where the other factor is 1.
    """
    tables = np.zeros((2, most + 1))
    for count in range(1, most + 1):
        tables[0, count] = edge_weight(count, all_users / 2, all_users, discount)
        tables[1, count] = edge_weight(1, count, all_users, 0.0)
    return tables


class Index(NamedTuple):
    """The baskets of one or more shards, and for each item the baskets that have it."""

    baskets: np.ndarray
    """Each basket in turn: its user, its items in ascending order, and `END`. So one jump in memory finds it all."""
    starts: np.ndarray
    """A row for each shard."""
    places: np.ndarray
    """`places[starts[s, i]:starts[s, i + 1]]` are where item i's baskets in shard s begin, counted from its origin."""
    origins: np.ndarray
    """Where each shard begins in `baskets`."""
    item_users: np.ndarray
    """The distinct users of each item."""


class Totals(NamedTuple):
    work: np.ndarray
    """The entries that each item's row has to read."""
    users: int
    baskets: int


IndexedShard = tuple[Index, Totals]


class Block(NamedTuple):
    """A task: the rows from `first` up to `end`, over the arrays in `folder`."""

    folder: Path
    first: int
    end: int
    one_basket_each: bool
    strongest: int
    min_shared: int


class Edges(NamedTuple):
    source: np.ndarray
    target: np.ndarray
    users: np.ndarray
    weight: np.ndarray


def count_pairs(
    shards: Iterable[IndexedShard],
    size: int,
    folder: Path,
    strongest: int,
    min_shared: int = 1,
    discount: float = 0.0,
    map_tasks: Callable[[Callable[[Block], pl.DataFrame], Iterable[Block]], Iterator[pl.DataFrame]] = map,
) -> Iterator[pl.DataFrame]:
    """The edges between items numbered below `size`, as frames of `source` < `target`, `users` and `weight`.

    Paper, section III B: `users` is co(i, j), the number of distinct users who have both i and j in one basket.

    With `strongest`, each item gives only so many edges, and an edge comes twice if both its ends give it. With 0,
    every edge of positive weight comes once.
    """
    work, users, baskets = _write_index(shards, size, folder)
    most_users = int(_map_index(folder).item_users.max())
    np.save(folder / _WEIGHTS_FILE, _weight_tables(2 * most_users, users, discount))
    ends = (np.flatnonzero(np.diff(np.cumsum(work) // BLOCK_WORK)) + 1).tolist()
    blocks = [
        Block(folder, first, end, users == baskets, strongest, min(min_shared, users + 1))
        for first, end in zip([0, *ends], [*ends, size], strict=True)
    ]
    return map_tasks(_count_block, blocks)


def _count_block(block: Block) -> pl.DataFrame:
    folder, first, end, one_basket_each, strongest, min_shared = block
    index, (by_shared, by_own) = _map_index(folder), np.load(folder / _WEIGHTS_FILE, "r")
    whole_row = len(index.item_users) + 1
    room = whole_row + (min((end - first) * strongest, BLOCK_WORK) if strongest else BLOCK_WORK)
    edges = Edges(*(np.empty(room, kind) for kind in (np.uint32, np.uint32, np.uint32, np.float64)))
    kept = _count_rows(index, by_shared, by_own, edges, first, end, one_basket_each, strongest, min_shared)
    *numbers, weight = (column[:kept] for column in edges)
    frame = pl.DataFrame([*(column.view(np.int32) for column in numbers), weight], Edges._fields, orient="col")
    # The paper is silent on weights that are not positive, which only the most popular items have. They are dropped.
    return frame if by_own[-1] > 0 else frame.filter(pl.col("weight") > 0)


def index_baskets(sizes: np.ndarray, users: np.ndarray, items: np.ndarray, size: int) -> IndexedShard:
    """Index one shard. Basket b belongs to `users[b]`, and has the next `sizes[b]` of `items`, each once.

    A user's baskets are consecutive, and items are numbered below `size`.
    """
    sizes, users, items = (np.ascontiguousarray(array, np.int32).view(np.uint32) for array in (sizes, users, items))
    for array in (sizes, users, items):
        array.flags.writeable = False
    # These are allocated here because numpy asks for large pages, and numba does not.
    baskets, places = np.empty(len(items) + 2 * len(users), np.uint32), np.empty(len(items), np.uint32)
    starts, item_users, work = _invert(sizes, users, items, size, baskets, places)
    totals = Totals(work, int(np.count_nonzero(np.diff(users))) + bool(len(users)), len(users))
    return Index(baskets, starts, places, np.zeros(1, np.int64), item_users), totals


def _write_index(shards: Iterable[IndexedShard], size: int, folder: Path) -> Totals:
    """Write the shards' indexes to files, one after another. No user may be in two shards."""
    totals, item_users = Totals(np.zeros(size, np.int64), 0, 0), np.zeros(size, np.uint32)
    with (
        (folder / "baskets").open("wb") as baskets,
        (folder / "starts").open("wb") as starts,
        (folder / "places").open("wb") as places,
        (folder / "origins").open("wb") as origins,
    ):
        for index, counts in shards:
            index.starts[:] += places.tell() // index.places.itemsize
            index.origins[:] += baskets.tell() // index.baskets.itemsize
            for array, file in zip(index, (baskets, starts, places, origins), strict=False):
                file.write(array.data)
            item_users += index.item_users
            totals = Totals(*map(add, totals, counts))
    item_users.tofile(folder / "item_users")
    return totals


def _map_index(folder: Path) -> Index:
    index = Index(*(np.memmap(folder / name, kind, "r") for name, kind in _INDEX_FILES.items()))
    return index._replace(starts=index.starts.reshape(-1, len(index.item_users) + 1))


@kernel()
def _invert(
    sizes: np.ndarray, users: np.ndarray, items: np.ndarray, size: int, baskets: np.ndarray, places: np.ndarray
) -> tuple:
    """Fill `baskets` and `places`. Return each item's start, its users, and the entries that its row has to read."""
    starts = np.zeros(size + 1, np.int64)
    work, item_users, last_user = np.zeros(size, np.uint32), np.zeros(size, np.uint32), np.full(size, END)
    read = np.uint64(0)
    for basket in range(len(users)):
        user, length = users[basket], sizes[basket]
        for at in range(read, read + length):
            item = items[at]
            starts[item + 1] += 1
            work[item] += length
            item_users[item] += last_user[item] != user
            last_user[item] = user
        read += length
    starts = np.cumsum(starts)
    free, read = starts.astype(np.uint32), np.uint64(0)
    beginnings = np.empty(len(users), np.uint32)
    for basket in range(len(users)):
        beginnings[basket] = place = read + np.uint64(2 * basket)
        baskets[place], baskets[place + np.uint64(1) + sizes[basket]] = users[basket], END
        for at in range(read, read + sizes[basket]):
            item = items[at]
            places[free[item]] = basket
            free[item] += 1
        read += sizes[basket]
    # Dealing the items back in order sorts every basket.
    filled = beginnings.copy()
    for number in range(size):
        for entry in range(np.uint64(starts[number]), np.uint64(starts[number + 1])):
            basket = places[entry]
            filled[basket] += 1
            baskets[filled[basket]], places[entry] = number, beginnings[basket]
    return starts, item_users, work


@kernel()
def _count_rows(
    index: Index,
    by_shared: np.ndarray,
    by_own: np.ndarray,
    edges: Edges,
    first: int,
    end: int,
    one_basket_each: bool,
    strongest: int,
    min_shared: int,
) -> np.uint64:
    """Write the edges of the rows from `first` up to `end`, and return their number."""
    source, target, shared, weight = edges
    item_users, size = index.item_users, len(index.item_users)
    counts, last_visit = np.zeros(size, np.uint32), np.zeros(0 if one_basket_each else size, np.uint32)
    spare = np.empty(3 * size)
    kept, zero = np.uint64(0), np.uint32(0)
    for row in range(first, end):
        start, own = kept, item_users[row]
        # Most pairs have one user and are too weak to stay, so a second pass lists them only if one of them could.
        for needed in range(max(min_shared, 2 if strongest else 1), min_shared - 1, -1):
            kept = _list_partners(
                index, row, size if strongest else row, needed, counts, last_visit, zero, source, start
            )
            for at in range(start, kept):
                other = source[at]
                shared[at] = both = np.uint32(counts[other] - zero)
                weight[at] = by_shared[both] * by_own[own + item_users[other]]
            zero = np.uint32(zero + own)
            if strongest and kept - start >= strongest:
                weakest = _keep_strongest(edges, start, kept, strongest, spare)
                kept = start + np.uint64(strongest)
                if weakest > by_shared[1] * by_own[own + 1]:
                    break
        for at in range(start, kept):
            source[at], target[at] = min(np.uint32(row), source[at]), max(np.uint32(row), source[at])
    return kept


@kernel(forceinline=True)
def _list_partners(
    index: Index,
    row: int,
    below: int,
    needed: int,
    counts: np.ndarray,
    last_visit: np.ndarray,
    zero: np.uint32,
    partners: np.ndarray,
    found: np.uint64,
) -> np.uint64:
    """From `partners[found]` on, list the items under `below` that share `needed` users with `row`, and return the end.

    Counts and visits run up from `zero`, which no earlier row's exceed, so neither array is ever cleared.
    `last_visit` keeps a user with several baskets from counting twice. It is empty if no user has several.
    """
    baskets, starts, places, origins, _ = index
    enough, limit = np.uint32(zero + needed), np.uint32(below)
    counts[row] = enough  # This count only rises from here, so the row is never listed as its own partner.
    user, visit = -1, zero
    for shard in range(len(starts)):
        origin = origins[shard]
        for entry in range(np.uint64(starts[shard, row]), np.uint64(starts[shard, row + 1])):
            ahead = origin + places[min(entry + LOOK_AHEAD, np.uint64(len(places) - 1))]
            for offset in PREFETCHED_ENTRIES:
                prefetch(baskets, ahead + offset)
            place = np.uint64(origin + places[entry])
            at = place + _ONE
            visit, user = np.uint32(visit + np.uint32(baskets[place] != user)), baskets[place]
            while baskets[at] < limit:
                other, at, new = baskets[at], at + _ONE, True
                if len(last_visit):
                    new, last_visit[other] = last_visit[other] != visit, visit
                counts[other] = count = np.uint32(max(counts[other], zero) + np.uint32(new))
                partners[found] = other
                found += np.uint64(new & (count == enough))
    counts[row] = 0
    return found


@kernel(forceinline=True)
def _keep_strongest(edges: Edges, start: np.uint64, end: np.uint64, strongest: int, spare: np.ndarray) -> float:
    """Move the strongest of these edges to the front, and return their least weight. The lower partner wins a tie."""
    partner, _, _, weight = edges
    weakest, end = _keep_largest(weight[start:end], strongest, edges, start, spare)
    if end - start > strongest:
        precedence = spare[-np.int64(end - start) :]
        for at in range(start, end):
            precedence[at - start] = 1.0 if weight[at] > weakest else -np.float64(partner[at])
        _keep_largest(precedence, strongest, edges, start, spare)
    return weakest


@kernel(forceinline=True)
def _keep_largest(values: np.ndarray, wanted: int, edges: Edges, start: np.uint64, spare: np.ndarray) -> tuple:
    """Move the edges with the largest of these values to `start`, with ties. Return the least value and their end."""
    partner, _, shared, weight = edges
    least, kept = _nth_largest(values, np.uint64(wanted), spare), start
    for number in range(np.uint64(len(values))):
        at, stays = start + number, values[number] >= least
        partner[kept], shared[kept], weight[kept] = partner[at], shared[at], weight[at]
        kept += np.uint64(stays)
    return least, kept


@kernel(forceinline=True)
def _nth_largest(values: np.ndarray, rank: np.uint64, spare: np.ndarray) -> float:
    """Quickselect, with ranks from 1. It deals the values to two runs of `spare`, and goes on with one."""
    here = np.uint64(0)
    count = there = np.uint64(len(values))
    for at in range(count):
        spare[at] = values[at]
    while True:
        pivot, larger, smaller = spare[here + (count >> _ONE)], here, there
        for at in range(here, here + count):
            spare[larger] = spare[smaller] = value = spare[at]
            larger += np.uint64(value > pivot)
            smaller += np.uint64(value < pivot)
        at_least = count - (smaller - there)
        if rank <= larger - here:
            count = larger - here
        elif rank <= at_least:
            return pivot
        else:
            count, rank, here, there = count - at_least, rank - at_least, there, here
