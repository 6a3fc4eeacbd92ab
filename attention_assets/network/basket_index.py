"""Each attention's baskets, as files that are written a shard of the users at a time and then mapped into memory.

Indices are unsigned, which spares numba a check for negative ones on every read.
"""

from collections.abc import Iterable
from operator import add
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numba import njit

from attention_assets.prefetch import prefetch

_LOOK_AHEAD = 16
_TYPES = {"baskets": np.uint32, "starts": np.int64, "places": np.int64, "item_users": np.uint32}


class Index(NamedTuple):
    baskets: np.ndarray
    """For each basket in turn its user, its size and its items, descending: one jump in memory finds all three."""
    starts: np.ndarray
    """A row for each shard."""
    places: np.ndarray
    """`places[starts[s, i]:starts[s, i + 1]]` are where item i's baskets in shard s begin."""
    item_users: np.ndarray


class Totals(NamedTuple):
    work: np.ndarray
    """The entries that each item's row has to read."""
    users: int
    baskets: int


Shard = tuple[Index, Totals]


def invert(sizes: np.ndarray, users: np.ndarray, items: np.ndarray, size: int) -> Shard:
    """Basket b belongs to `users[b]` and has the next `sizes[b]` of `items`. A user's baskets are consecutive."""
    sizes, users, items = (np.ascontiguousarray(array, np.int32).view(np.uint32) for array in (sizes, users, items))
    for array in (sizes, users, items):
        array.flags.writeable = False
    *index, work = _invert(sizes, users, items, size)
    return Index(*index), Totals(work, int(np.count_nonzero(np.diff(users))) + bool(len(users)), len(users))


def write_index(shards: Iterable[Shard], size: int, folder: Path) -> Totals:
    """No user may be in two shards."""
    totals, item_users = Totals(np.zeros(size, np.int64), 0, 0), np.zeros(size, np.uint32)
    with (
        (folder / "baskets").open("wb") as baskets,
        (folder / "starts").open("wb") as starts,
        (folder / "places").open("wb") as places,
    ):
        for index, counts in shards:
            index.starts[:] += places.tell() // index.places.itemsize
            index.places[:] += baskets.tell() // index.baskets.itemsize
            for array, file in zip(index, (baskets, starts, places), strict=False):
                file.write(array.data)
            item_users += index.item_users
            totals = Totals(*map(add, totals, counts))
    item_users.tofile(folder / "item_users")
    return totals


def map_index(folder: Path) -> Index:
    index = Index(*(np.memmap(folder / name, kind, "r") for name, kind in _TYPES.items()))
    return index._replace(starts=index.starts.reshape(-1, len(index.item_users) + 1))


@njit(cache=True, nogil=True)
def _invert(sizes: np.ndarray, users: np.ndarray, items: np.ndarray, size: int) -> tuple:
    """The arrays of `Index`, and the entries that each item's row has to read."""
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
            prefetch(places, free[items[min(read + at + _LOOK_AHEAD, len(items) - 1)]])
            places[free[item]] = place
            free[item] += 1
            item_users[item] += last_user[item] != users[basket]
            last_user[item] = users[basket]
            work[item] += sizes[basket]
        read += sizes[basket]
    for number in range(size - 1, -1, -1):
        for entry in range(starts[number + 1] - 1, starts[number] - 1, -1):
            prefetch(baskets, places[max(entry - _LOOK_AHEAD, 0)])
            place = places[entry]
            baskets[place + 2 + baskets[place + 1]] = number
            baskets[place + 1] += 1
    return baskets, starts, places, item_users, work
