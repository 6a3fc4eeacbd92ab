"""What the rules for names look at: the `Corpus`, with statistics of the whole log, and each `Shard` of it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import polars as pl

from attention_assets.engine.step import Build
from attention_assets.language.tokens import Tokens, expand, join_runs
from attention_assets.numerics.hashing import hash_runs
from attention_assets.stages.keywords.log import Log
from attention_assets.stages.keywords.named_frames import Part
from attention_assets.stages.keywords.reading import Window
from attention_assets.stages.keywords.sense_scores import Usage
from attention_assets.stages.keywords.vocabulary import CutQueries, Vocabulary, bounds

Result = TypeVar("Result")
Finder = Callable[["Shard"], pl.DataFrame]
"""What a rule has learnt from the whole log, as a function that gives its runs in one shard."""


@dataclass(frozen=True)
class Corpus:
    window: Window
    vocabulary: Vocabulary
    cut: Callable[[Tokens], pl.DataFrame]
    """WordNet's spans among any tokens of its words."""
    usage: Usage
    word_users: np.ndarray
    occurrences: np.ndarray
    """For each term, over distinct queries."""
    queries: int
    understood: int

    @property
    def build(self) -> Build:
        return self.window.parts.build

    def map(self, work: Callable[["Shard"], Result]) -> Iterator[Result]:
        return self.window.parts.map(lambda part: work(Shard(self, part)))

    def collect(self, view: str, work: Callable[["Shard"], pl.DataFrame]) -> None:
        self.window.parts.collect(view, lambda part: work(Shard(self, part)))


class Shard(Log, CutQueries):
    def __init__(self, corpus: Corpus, part: Part) -> None:
        Log.__init__(self, part, corpus.vocabulary.words)
        CutQueries.__init__(self, corpus.vocabulary, self.tokens, part["spans"])
        self.corpus = corpus

    def phrase_hashes(self, runs: pl.DataFrame) -> np.ndarray:
        return hash_runs(self.tokens.words.spaced, self.tokens.word, *bounds(runs))

    def phrases(self, runs: pl.DataFrame) -> pl.Series:
        """Each run as its tokens, with spaces between."""
        first, length = bounds(runs)
        words = self.tokens.words.texts.gather(self.tokens.word[expand(first, length)[1]])
        return join_runs(words + " ", length).str.strip_suffix(" ")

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
            topical=all_words(self.trait("fits")),
            plural=self.trait("plural")[self.term[last]],
            placed=self.trait("place")[self.term[last]] & ~owned,
        )
