"""One part of the log as numbers: the distinct queries of some users, who searched them and where they clicked.

A user is in one part, so counts of users add up over the parts. A query may be in many, and is `own` to one of them.
Queries, users and sites are numbered in no fixed order, so nothing may depend on their numbers.
"""

import numpy as np
import polars as pl

from attention_assets.language.tokens import Tokens, Words
from attention_assets.numerics.hashing import Keys, as_numbers
from attention_assets.numerics.kernels import kernel
from attention_assets.stages.keywords.named_frames import Part
from attention_assets.stages.keywords.typed import Typed

_PER_TOKEN = ["word", "position", "query", "room"]


class Log:
    def __init__(self, part: Part, words: Words) -> None:
        self.part, self.tokens = part, load_tokens(part, words)
        self.own = part["own"].to_series().to_numpy()
        """For each query, whether it counts here where distinct queries are counted."""

    def is_own(self, runs: pl.DataFrame) -> np.ndarray:
        return self.own[self.tokens.query[runs["first"].to_numpy()]]

    def users(self, first: np.ndarray, item: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Given the tokens, in order, at which items occur: each item's first place in `item`, and its users."""
        items, (user, query) = Keys(item), (column.to_numpy() for column in self.part["searchers"])
        user, query, starts, first, item = map(as_numbers, (user, query, self.tokens.starts, first, items.numbers))
        return items.firsts, _distinct_users(user, query, starts, first, item, len(items))

    def users_of(self, first: np.ndarray, item: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same, with the distinct items in place of their places."""
        places, users = self.users(first, item)
        return item[places], users


def store_typed(part: Part, typed: Typed) -> None:
    store_tokens(part, typed.tokens)
    part["piece"], part["pieces"] = pl.DataFrame({"piece": typed.piece}), typed.pieces


def load_typed(part: Part, words: Words) -> Typed:
    return Typed(load_tokens(part, words), part["piece"].to_series().to_numpy(), part["pieces"])


def store_tokens(part: Part, tokens: Tokens) -> None:
    part["tokens"] = pl.DataFrame({name: getattr(tokens, name) for name in _PER_TOKEN})
    part["starts"] = pl.DataFrame({"start": tokens.starts})


def load_tokens(part: Part, words: Words) -> Tokens:
    arrays = {column.name: column.to_numpy() for column in part["tokens"]}
    return Tokens(words=words, starts=part["starts"].to_series().to_numpy(), **arrays)


@kernel()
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


@kernel()
def first_in_query(query: np.ndarray, item: np.ndarray) -> np.ndarray:
    """Of rows sorted by query, those whose query has not had that item yet."""
    found = np.ones(len(query), np.bool_)
    for row in range(len(query)):
        earlier = row - 1
        while earlier >= 0 and query[earlier] == query[row]:
            found[row] &= item[earlier] != item[row]
            earlier -= 1
    return found
