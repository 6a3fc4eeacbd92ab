"""The phrases that two or more users searched for, with their users over the whole log."""

from functools import partial

import numpy as np
import polars as pl

from attention_assets.language.tokens import Tokens
from attention_assets.numerics.hashing import LONGEST_PHRASE, Keys, hash_runs
from attention_assets.stages.keywords.corpus import Corpus, Shard


class Phrases:
    """Counted by length: a phrase can have two users only if both of the phrases one word shorter in it have."""

    def __init__(self, corpus: Corpus) -> None:
        self._word_users = corpus.word_users
        self._counted: dict[int, tuple[Keys, np.ndarray]] = {}
        for length in range(2, LONGEST_PHRASE + 1):
            corpus.collect("part_phrases", partial(self._count, length))
            found = corpus.build.frame(
                "SELECT phrase, sum(users)::INTEGER AS total FROM part_phrases GROUP BY 1 HAVING total >= 2"
            )
            self._counted[length] = Keys(found["phrase"].to_numpy()), np.append(found["total"].to_numpy(), np.int32(0))

    def users(self, phrases: np.ndarray, length: int) -> np.ndarray:
        """For each hash of so many spaced words; 0 for fewer than two users."""
        keys, users = self._counted[length]
        return users[keys.rows(phrases)]

    def users_from(self, tokens: Tokens, length: int) -> np.ndarray:
        """For each token, the users of the phrase of this length that starts there."""
        if length == 1:
            return self._word_users[tokens.word]
        first, found = np.flatnonzero(tokens.room >= length), np.zeros(len(tokens.word), np.int32)
        found[first] = self.users(hash_phrases(tokens, first, length), length)
        return found

    def _count(self, length: int, shard: Shard) -> pl.DataFrame:
        repeated = self.users_from(shard.tokens, length - 1) >= 2
        first = np.flatnonzero(repeated & shard.tokens.before(repeated))
        phrase, users = shard.users_of(first, hash_phrases(shard.tokens, first, length))
        return pl.DataFrame({"phrase": phrase, "users": users})


def hash_phrases(tokens: Tokens, first: np.ndarray, length: int) -> np.ndarray:
    return hash_runs(tokens.words.spaced, tokens.word, first, np.full(len(first), length, np.int32))
