"""The words in hand with their WordNet senses, and queries cut into those words and phrases.

Learning from the log and reading a query both start here. A frame of runs has `first` (a token) and `length`.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from attention_assets.language.tokens import Tokens, Words, expand
from attention_assets.numerics.hashing import Keys, hash_runs
from attention_assets.stages.keywords.scores import SenseScores


@dataclass(frozen=True)
class Vocabulary:
    words: Words
    scores: SenseScores
    usable: bool
    """Whether WordNet knows enough of the log. If not, there are no terms."""
    _word_traits: dict[str, np.ndarray] = field(default_factory=dict)

    @cached_property
    def word_term(self) -> np.ndarray:
        """The term of each of `words`, or -1."""
        return self.scores.terms.numbers(self.words.texts)

    @cached_property
    def is_number(self) -> np.ndarray:
        return self.words.texts.str.contains(r"^\d+$").to_numpy()

    def word_trait(self, name: str) -> np.ndarray:
        if name not in self._word_traits:
            self._word_traits[name] = self.scores.trait(name)[self.word_term]
        return self._word_traits[name]


class CutQueries:
    def __init__(self, vocabulary: Vocabulary, tokens: Tokens, spans: pl.DataFrame) -> None:
        self.vocabulary, self.tokens, self.trait = vocabulary, tokens, vocabulary.scores.trait
        self.spans = spans
        """WordNet's words and phrases, without overlaps."""

    @cached_property
    def term(self) -> np.ndarray:
        """For each token, the term of the span that it is in, or -1."""
        span, token = expand(*bounds(self.spans))
        term = np.full(len(self.tokens.word), -1, np.int32)
        term[token] = self.spans["term"].to_numpy()[span]
        return term

    @cached_property
    def inside_phrase(self) -> np.ndarray:
        """For each token, and one more: whether it continues a WordNet phrase."""
        first, length = bounds(self.spans.filter(pl.col("length") > 1))
        inside = np.zeros(len(self.tokens.word) + 1, bool)
        inside[expand(first + 1, length - 1)[1]] = True
        return inside

    def keys(self, runs: pl.DataFrame) -> np.ndarray:
        """What the spellings of one name share: their letters and digits, hashed."""
        return hash_runs(self.tokens.words.joined, self.tokens.word, *bounds(runs))

    def cut_no_phrase(self, runs: pl.DataFrame) -> np.ndarray:
        first, length = bounds(runs)
        return ~self.inside_phrase[first] & ~self.inside_phrase[first + length]

    def find(self, keys: Keys) -> pl.DataFrame:
        """The runs that spell these keys and cut no WordNet phrase, with the `row` of their key."""
        runs = keys.runs(self.tokens.words.joined, self.tokens.word, self.tokens.room)
        return runs.filter(self.cut_no_phrase(runs))

    def find_phrases(self, keys: Keys) -> pl.DataFrame:
        """The same, leaving out what WordNet has as one word or phrase."""
        runs = self.find(keys)
        return runs.filter(self.whole_term(runs) < 0)

    def whole_term(self, runs: pl.DataFrame) -> np.ndarray:
        """The term that each run, which cuts no phrase, is from end to end; or -1."""
        first, length = bounds(runs)
        last = first + length - 1
        phrase = np.where((self.term[first] == self.term[last]) & self.inside_phrase[last], self.term[first], -1)
        return np.where(length == 1, self.vocabulary.word_term[self.tokens.word[first]], phrase)


def bounds(runs: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    return runs["first"].to_numpy(), runs["length"].to_numpy()


def single_tokens(marked: np.ndarray) -> pl.DataFrame:
    first = np.flatnonzero(marked).astype(np.int32)
    return pl.DataFrame({"first": first, "length": np.ones_like(first)})
