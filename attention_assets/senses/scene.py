"""What the rules for names look at: the log's tokens, WordNet's reading of them, and what is believed of each word.

A frame of runs has `first` (a token) and `length`.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from attention_assets.senses.beliefs import Beliefs
from attention_assets.senses.hashing import find_runs, hash_runs
from attention_assets.senses.log import Log
from attention_assets.senses.tokens import Tokens, expand


@dataclass(frozen=True)
class Scene:
    log: Log
    beliefs: Beliefs
    spans: pl.DataFrame
    """WordNet's words and phrases, without overlaps."""

    @property
    def tokens(self) -> Tokens:
        return self.log.tokens

    @cached_property
    def word_term(self) -> np.ndarray:
        """The term of each of `tokens.words`, or -1."""
        return self.beliefs.terms.numbers(self.tokens.words)

    @cached_property
    def term(self) -> np.ndarray:
        """For each token, the term of the span that it is in, or -1."""
        span, token = expand(*bounds(self.spans))
        found = np.full(len(self.tokens.word), -1, np.int32)
        found[token] = self.spans["term"].to_numpy()[span]
        return found

    @cached_property
    def inside_phrase(self) -> np.ndarray:
        """For each token, and one more: whether it continues a WordNet phrase."""
        first, length = bounds(self.spans.filter(pl.col("length") > 1))
        found = np.zeros(len(self.tokens.word) + 1, bool)
        found[expand(first + 1, length - 1)[1]] = True
        return found

    @cached_property
    def word_users(self) -> np.ndarray:
        word = self.tokens.word
        return self.log.users(np.arange(len(word), dtype=np.int32), word, len(self.tokens.words))

    def word_trait(self, name: str) -> np.ndarray:
        return self.beliefs.trait(name)[self.word_term]

    def keys(self, runs: pl.DataFrame) -> np.ndarray:
        """What the spellings of one name share: their letters and digits, hashed."""
        return hash_runs(self.tokens.joined, self.tokens.word, *bounds(runs))

    def find(self, keys: np.ndarray) -> pl.DataFrame:
        """The runs that spell these distinct keys and cut no WordNet phrase, with the `row` of their key."""
        runs = find_runs(self.tokens.joined, self.tokens.word, self.tokens.room, keys)
        first, length = bounds(runs)
        return runs.filter(~self.inside_phrase[first] & ~self.inside_phrase[first + length])

    def find_phrases(self, keys: np.ndarray) -> pl.DataFrame:
        """The same for keys that may repeat, leaving out what WordNet has as one word or phrase."""
        runs = self.find(np.unique(keys))
        return runs.filter(self.whole_term(runs) < 0)

    def whole_term(self, runs: pl.DataFrame) -> np.ndarray:
        """The term that each run, which cuts no phrase, is from end to end; or -1."""
        first, length = bounds(runs)
        last = first + length - 1
        phrase = np.where((self.term[first] == self.term[last]) & self.inside_phrase[last], self.term[first], -1)
        return np.where(length == 1, self.word_term[self.tokens.word[first]], phrase)

    def shapes(self, runs: pl.DataFrame) -> pl.DataFrame:
        """The runs, and whether each reads as ordinary words: `plain`, `plural`, `topical` and `placed`."""
        first, length = bounds(runs)
        run, token = expand(first, length)
        content, trait, last = self.tokens.is_content[self.tokens.word[token]], self.beliefs.trait, first + length - 1

        def all_words(passes: np.ndarray) -> np.ndarray:
            return np.bincount(run[content & ~passes[self.term[token]]], minlength=len(first)) == 0

        owned = self.tokens.among({"of"})[last - 1]
        return runs.with_columns(
            plain=all_words(trait("common")),
            topical=all_words(trait("fit") >= 1),
            plural=trait("plural")[self.term[last]],
            placed=trait("place")[self.term[last]] & ~owned,
        )


def bounds(runs: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    return runs["first"].to_numpy(), runs["length"].to_numpy()
