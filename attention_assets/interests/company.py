"""Counting the company that each searched attention keeps: other attentions, and clicked sites."""

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from attention_assets.prefetch import prefetch

SAMPLED_USERS = 200
"""About so many users speak for an attention. More would add cost and stray company, but little knowledge."""
_LOOK_AHEAD = 8


def count_company(
    starts: np.ndarray, users: np.ndarray, items: np.ndarray, lots: np.ndarray, audience: np.ndarray
) -> csr_array:
    """For each attention and each other item, the users who had both in one group.

    Group g is `items[starts[g]:starts[g + 1]]`, and a user's groups are consecutive. `users` gives each item's user.
    Attentions are the items below `len(audience)`, which holds their numbers of users. `lots` has a number from 0 to 1
    for each user; the lowest are sampled.

    >>> users, items = np.array([0, 0, 0, 0, 1, 1], np.int32), np.array([0, 1, 0, 1, 0, 2], np.int32)
    >>> count_company(np.array([0, 2, 4, 6]), users, items, np.zeros(2), np.array([2, 1])).toarray().tolist()
    [[0.0, 1.0, 1.0], [1.0, 0.0, 0.0]]
    """
    width = max(int(items.max(initial=0)) + 1, len(audience))
    chances = SAMPLED_USERS / np.maximum(audience, 1)
    row_starts, groups = _groups_of_attentions(starts, users, items, lots, chances)
    return csr_array(_count(starts, users, items, row_starts, groups, width), shape=(len(audience), width))


@njit(cache=True, nogil=True)
def _groups_of_attentions(
    starts: np.ndarray, users: np.ndarray, items: np.ndarray, lots: np.ndarray, chances: np.ndarray
) -> tuple:
    sampled = np.zeros(len(items), np.bool_)
    row_starts = np.zeros(len(chances) + 1, np.int64)
    for at, item in enumerate(items):
        if item < len(chances) and lots[users[at]] < chances[item]:
            sampled[at] = True
            row_starts[item + 1] += 1
    row_starts = np.cumsum(row_starts)
    free, groups = row_starts.copy(), np.empty(row_starts[-1], np.int32)
    for group in range(len(starts) - 1):
        for at in range(starts[group], starts[group + 1]):
            if sampled[at]:
                groups[free[items[at]]] = group
                free[items[at]] += 1
    return row_starts, groups


@njit(cache=True, nogil=True)
def _count(
    starts: np.ndarray, users: np.ndarray, items: np.ndarray, row_starts: np.ndarray, groups: np.ndarray, width: int
) -> tuple:
    counts, met, last_visit = np.zeros(width, np.float32), np.empty(width, np.int32), np.zeros(width, np.int32)
    # Room for the most there can be; pages that are never written cost nothing.
    most = min((starts[groups + 1] - starts[groups]).sum(), len(row_starts) * width)
    values, columns, ends = np.empty(most, np.float32), np.empty(most, np.int32), np.zeros(len(row_starts), np.int32)
    kept = visit = 0
    for row in range(len(row_starts) - 1):
        seen, user, previous = 0, -1, -1
        for entry in range(row_starts[row], row_starts[row + 1]):
            prefetch(starts, groups[min(entry + 2 * _LOOK_AHEAD, len(groups) - 1)])
            ahead = starts[groups[min(entry + _LOOK_AHEAD, len(groups) - 1)]]
            prefetch(items, ahead)
            prefetch(users, ahead)
            group = groups[entry]
            if group == previous:
                continue
            visit += users[starts[group]] != user
            user, previous = users[starts[group]], group
            for other in items[starts[group] : starts[group + 1]]:
                if last_visit[other] != visit and other != row:
                    last_visit[other] = visit
                    met[seen] = other
                    seen += counts[other] == 0
                    counts[other] += 1
        for other in met[:seen]:
            values[kept], columns[kept] = counts[other], other
            kept += 1
            counts[other] = 0
        ends[row + 1] = kept
    return values[:kept], columns[:kept], ends
