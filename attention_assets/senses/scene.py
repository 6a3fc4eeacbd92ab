"""What the rules for names look at: a `Survey` of the whole log, and a `Scene` for each of its parts.

A frame of runs has `first` (a token) and `length`.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
import polars as pl

from attention_assets.language.tokens import Words, expand
from attention_assets.numerics.hashing import Keys, hash_runs
from attention_assets.parts import Part
from attention_assets.senses.beliefs import Beliefs
from attention_assets.senses.log import Log
from attention_assets.senses.reading import Window
from attention_assets.step import Build

Result = TypeVar("Result")
Finder = Callable[["Scene"], pl.DataFrame]
"""What a rule has learnt from the whole log, as a function that gives its runs in one part."""


@dataclass(frozen=True)
class Survey:
    window: Window
    beliefs: Beliefs
    word_term: np.ndarray
    """The term of each of `words`, or -1."""
    word_users: np.ndarray
    queries: int
    understood: int
    usable: bool
    _word_traits: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def build(self) -> Build:
        return self.window.parts.build

    @property
    def words(self) -> Words:
        return self.window.words

    def word_trait(self, name: str) -> np.ndarray:
        if name not in self._word_traits:
            self._word_traits[name] = self.beliefs.trait(name)[self.word_term]
        return self._word_traits[name]

    def map(self, work: Callable[["Scene"], Result]) -> Iterator[Result]:
        return self.window.parts.map(lambda part: work(Scene(self, part)))

    def visit(self, work: Callable[["Scene"], None]) -> None:
        self.window.parts.visit(lambda part: work(Scene(self, part)))

    def collect(self, view: str, work: Callable[["Scene"], pl.DataFrame]) -> None:
        self.window.parts.collect(view, lambda part: work(Scene(self, part)))


class Scene(Log):
    def __init__(self, survey: Survey, part: Part) -> None:
        super().__init__(part, survey.words)
        self.survey, self.trait, in_spans = survey, survey.beliefs.trait, part["in_spans"]
        self.spans = part["spans"]
        """WordNet's words and phrases, without overlaps."""
        self.term = in_spans["term"].to_numpy()[:-1]
        """For each token, the term of the span that it is in, or -1."""
        self.inside_phrase = in_spans["continues"].to_numpy().view(bool)
        """For each token, and one more: whether it continues a WordNet phrase."""

    def keys(self, runs: pl.DataFrame) -> np.ndarray:
        """What the spellings of one name share: their letters and digits, hashed."""
        return hash_runs(self.tokens.words.joined, self.tokens.word, *bounds(runs))

    def find(self, keys: Keys) -> pl.DataFrame:
        """The runs that spell these keys and cut no WordNet phrase, with the `row` of their key."""
        runs = keys.runs(self.tokens.words.joined, self.tokens.word, self.tokens.room)
        first, length = bounds(runs)
        return runs.filter(~self.inside_phrase[first] & ~self.inside_phrase[first + length])

    def find_phrases(self, keys: Keys) -> pl.DataFrame:
        """The same, leaving out what WordNet has as one word or phrase."""
        runs = self.find(keys)
        return runs.filter(self.whole_term(runs) < 0)

    def whole_term(self, runs: pl.DataFrame) -> np.ndarray:
        """The term that each run, which cuts no phrase, is from end to end; or -1."""
        first, length = bounds(runs)
        last = first + length - 1
        phrase = np.where((self.term[first] == self.term[last]) & self.inside_phrase[last], self.term[first], -1)
        return np.where(length == 1, self.survey.word_term[self.tokens.word[first]], phrase)

    def shapes(self, runs: pl.DataFrame) -> pl.DataFrame:
        """The runs, and whether each reads as ordinary words: `plain`, `plural`, `topical` and `placed`."""
        first, length = bounds(runs)
        run, token = expand(first, length)
        content, last = self.tokens.words.is_content[self.tokens.word[token]], first + length - 1

        def all_words(passes: np.ndarray) -> np.ndarray:
            return np.bincount(run[content & ~passes[self.term[token]]], minlength=len(first)) == 0

        owned = self.tokens.words.among({"of"})[self.tokens.word[last - 1]]
        return runs.with_columns(
            plain=all_words(self.trait("common")),
            topical=all_words(self.trait("fit") >= 1),
            plural=self.trait("plural")[self.term[last]],
            placed=self.trait("place")[self.term[last]] & ~owned,
        )


def store_spans(log: Log, spans: pl.DataFrame) -> None:
    span, token = expand(*bounds(spans))
    term, continues = np.full(len(log.tokens.word) + 1, -1, np.int32), np.zeros(len(log.tokens.word) + 1, np.uint8)
    term[token], continues[token[1:]] = spans["term"].to_numpy()[span], span[1:] == span[:-1]
    log.part["spans"], log.part["in_spans"] = spans, pl.DataFrame({"term": term, "continues": continues})


def bounds(runs: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    return runs["first"].to_numpy(), runs["length"].to_numpy()
