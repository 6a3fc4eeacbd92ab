"""The kernels that count, weigh and prune an attention's row of pairs.

Their loops write every candidate and move on only past those that stay, since a branch could not be predicted.
Positions are unsigned, as in the index.
"""

from typing import NamedTuple

import numpy as np

from attention_assets.numerics.kernels import kernel, prefetch
from attention_assets.stages.network.basket_index import Index

_LOOK_AHEAD, _ONE = np.uint64(16), np.uint64(1)
_BASKET_LINES = (0, 12, 24)
"""Entries that lie in every cache line of a usual basket."""


class Edges(NamedTuple):
    source: np.ndarray
    target: np.ndarray
    users: np.ndarray
    weight: np.ndarray


@kernel()
def weight_factors(most: int, users: int, discount: float) -> np.ndarray:
    """For counts up to `most`, the tables of a weight: `evidence[shared users] * rarity[the two ends' users]`."""
    factors = np.zeros((2, most + 1))
    for count in range(1, most + 1):
        factors[0, count], factors[1, count] = np.log2(1 + count - discount), np.log2(users / count)
    return factors


@kernel()
def count_rows(
    index: Index,
    evidence: np.ndarray,
    rarity: np.ndarray,
    edges: Edges,
    first: int,
    end: int,
    one_basket_each: bool,
    strongest: int,
    min_shared: int,
) -> np.uint64:
    """Write the edges of these rows, and give their number."""
    source, target, shared, weight = edges
    item_users, size = index.item_users, len(index.item_users)
    counts, last_visit = np.zeros(size, np.uint32), np.zeros(0 if one_basket_each else size, np.uint32)
    spare = np.empty(3 * size)
    kept, zero = np.uint64(0), np.uint32(0)
    for row in range(first, end):
        start, own = kept, item_users[row]
        # Most pairs have one user and are too weak to stay, so they are listed only if the others fall short.
        for needed in range(max(min_shared, 2 if strongest else 1), min_shared - 1, -1):
            kept = _list_partners(
                index, row, size if strongest else row, needed, counts, last_visit, zero, source, start
            )
            for at in range(start, kept):
                other = source[at]
                shared[at] = both = np.uint32(counts[other] - zero)
                weight[at] = evidence[both] * rarity[own + item_users[other]]
            zero = np.uint32(zero + own)
            if strongest and kept - start >= strongest:
                weakest = _keep_strongest(edges, start, kept, strongest, spare)
                kept = start + np.uint64(strongest)
                if weakest > evidence[1] * rarity[own + 1]:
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
    """From `partners[found]` on, list the items under `below` that share `needed` users with `row`, and give the end.

    Counts and visits run up from `zero`, which no earlier row's exceed, so neither array is ever cleared.
    """
    baskets, starts, places, origins, _ = index
    enough, limit = np.uint32(zero + needed), np.uint32(below)
    counts[row] = enough  # It will not arrive there again, so the row is not its own partner.
    user, visit = -1, zero
    for shard in range(len(starts)):
        origin = origins[shard]
        for entry in range(np.uint64(starts[shard, row]), np.uint64(starts[shard, row + 1])):
            ahead = origin + places[min(entry + _LOOK_AHEAD, np.uint64(len(places) - 1))]
            for offset in _BASKET_LINES:
                prefetch(baskets, ahead + offset)
            place = np.uint64(origin + places[entry])
            at = place + _ONE
            if not len(last_visit):
                while baskets[at] < limit:
                    other, at = baskets[at], at + _ONE
                    counts[other] = count = np.uint32(max(counts[other], zero) + _ONE)
                    partners[found] = other
                    found += np.uint64(count == enough)
                continue
            visit, user = np.uint32(visit + np.uint32(baskets[place] != user)), baskets[place]
            while baskets[at] < limit:
                other, at = baskets[at], at + _ONE
                new, last_visit[other] = last_visit[other] != visit, visit
                counts[other] = count = np.uint32(max(counts[other], zero) + np.uint32(new))
                partners[found] = other
                found += np.uint64(new & (count == enough))
    counts[row] = 0
    return found


@kernel(forceinline=True)
def _keep_strongest(edges: Edges, start: np.uint64, end: np.uint64, strongest: int, spare: np.ndarray) -> float:
    """Move so many of these edges to the front, and give the least weight among them. The lower partner wins a tie."""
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
    """Move the edges with the largest of these values to `start`, ties included. Give the least value and their end."""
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
