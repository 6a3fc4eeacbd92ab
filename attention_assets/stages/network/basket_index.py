"""Each attention's baskets, as files that are written a shard of the users at a time and then mapped into memory.

Indices are unsigned, which spares numba a check for negative ones on every read.
"""

from collections.abc import Iterable
from operator import add
from pathlib import Path
from typing import NamedTuple

import numpy as np

from attention_assets.numerics.kernels import kernel

END = np.uint32(2**32 - 1)
_TYPES = {"baskets": np.uint32, "starts": np.int64, "places": np.uint32, "origins": np.int64, "item_users": np.uint32}


class Index(NamedTuple):
    baskets: np.ndarray
    """For each basket in turn its user, its items in ascending order, and `END`: one jump in memory finds it all."""
    starts: np.ndarray
    """A row for each shard."""
    places: np.ndarray
    """`places[starts[s, i]:starts[s, i + 1]]` are where item i's baskets in shard s begin, counted from its origin."""
    origins: np.ndarray
    """Where each shard begins in `baskets`."""
    item_users: np.ndarray


class Totals(NamedTuple):
    work: np.ndarray
    """The entries that each item's row has to read."""
    users: int
    baskets: int


Shard = tuple[Index, Totals]


def invert(sizes: np.ndarray, users: np.ndarray, items: np.ndarray, size: int) -> Shard:
    """Basket b is of `users[b]` and has the next `sizes[b]` of `items`, each once. A user's baskets are consecutive."""
    sizes, users, items = (np.ascontiguousarray(array, np.int32).view(np.uint32) for array in (sizes, users, items))
    for array in (sizes, users, items):
        array.flags.writeable = False
    # Allocated by numpy, which asks for large pages.
    baskets, places = np.empty(len(items) + 2 * len(users), np.uint32), np.empty(len(items), np.uint32)
    starts, item_users, work = _invert(sizes, users, items, size, baskets, places)
    totals = Totals(work, int(np.count_nonzero(np.diff(users))) + bool(len(users)), len(users))
    return Index(baskets, starts, places, np.zeros(1, np.int64), item_users), totals


def write_index(shards: Iterable[Shard], size: int, folder: Path) -> Totals:
    """No user may be in two shards."""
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


def map_index(folder: Path) -> Index:
    index = Index(*(np.memmap(folder / name, kind, "r") for name, kind in _TYPES.items()))
    return index._replace(starts=index.starts.reshape(-1, len(index.item_users) + 1))


@kernel()
def _invert(
    sizes: np.ndarray, users: np.ndarray, items: np.ndarray, size: int, baskets: np.ndarray, places: np.ndarray
) -> tuple:
    """Fills `baskets` and `places`. Gives each item's start, its users, and the entries that its row has to read."""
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
