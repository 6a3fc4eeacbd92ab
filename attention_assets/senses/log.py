"""The whole log as numbers: its distinct queries, who searched them and where they clicked."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numba import njit

from attention_assets.senses.hashing import as_numbers
from attention_assets.senses.tokens import Tokens


@dataclass(frozen=True)
class Log:
    """Queries, users and sites are numbered in no fixed order, so nothing may depend on their numbers."""

    tokens: Tokens
    searchers: pl.DataFrame
    """Each distinct user and query, sorted by user."""
    clicks: pl.DataFrame
    """Each distinct query and site, with its users."""
    sites: pl.Series
    sample: pl.DataFrame
    """The query, session and site of some or all users' searches. Here sessions and sites are numbered in order."""

    @cached_property
    def query_users(self) -> np.ndarray:
        return np.bincount(self.searchers["query"].to_numpy(), minlength=len(self.tokens.starts) - 1).astype(np.int32)

    def users(self, first: np.ndarray, item: np.ndarray, items: int) -> np.ndarray:
        """The distinct users of each item, given the tokens, in order, at which items occur."""
        user, query = (as_numbers(self.searchers[name].to_numpy()) for name in ("user", "query"))
        return _distinct_users(user, query, self.tokens.starts, as_numbers(first), as_numbers(item), items)


@njit(cache=True, nogil=True)
def _distinct_users(
    user: np.ndarray, query: np.ndarray, token_starts: np.ndarray, first: np.ndarray, item: np.ndarray, items: int
) -> np.ndarray:
    starts, at = np.empty(len(token_starts), np.int32), 0
    for number in range(len(starts)):
        while at < len(first) and first[at] < token_starts[number]:
            at += 1
        starts[number] = at
    users, latest = np.zeros(items, np.int32), np.full(items, -1, np.int32)
    for row in range(len(user)):
        for at in range(starts[query[row]], starts[query[row] + 1]):
            if latest[item[at]] != user[row]:
                latest[item[at]] = user[row]
                users[item[at]] += 1
    return users


@njit(cache=True, nogil=True)
def first_in_query(query: np.ndarray, item: np.ndarray) -> np.ndarray:
    """Of rows sorted by query, those whose query has not had that item yet."""
    found = np.ones(len(query), np.bool_)
    for row in range(len(query)):
        earlier = row - 1
        while earlier >= 0 and query[earlier] == query[row]:
            found[row] &= item[earlier] != item[row]
            earlier -= 1
    return found
