"""Cutting queries into spans: the words and phrases that can have a sense.

A frame of spans has `first` (a token), `length` and `term`, and is sorted by `first`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from attention_assets.language.stopwords import BEFORE_A_VERB
from attention_assets.language.tokens import ADDRESS_END, Tokens, Words
from attention_assets.numerics.hashing import Keys, as_numbers, hash_texts, pair
from attention_assets.numerics.kernels import kernel
from attention_assets.stages.keywords.forms import candidates

ROLES = ["last in its phrase", "before another word", "where a verb goes"]
HEAD, MODIFIER, ACTION = range(3)


@dataclass(frozen=True)
class Terms:
    """The distinct words and phrases, numbered in text order, and the senses that each can have."""

    senses: pl.DataFrame
    """As from `candidates`: sorted by form, and then as WordNet orders them."""

    @cached_property
    def term(self) -> np.ndarray:
        """The term of each row of `senses`."""
        return self.senses["form"].rle_id().to_numpy().astype(np.int32)

    @cached_property
    def starts(self) -> np.ndarray:
        return np.flatnonzero(np.diff(self.term, prepend=-1, append=-2)[: len(self.term) + 1]).astype(np.int32)

    @cached_property
    def forms(self) -> pl.Series:
        return self.senses["form"].gather(self.starts[:-1])

    @cached_property
    def lemma(self) -> np.ndarray:
        """Each term's likeliest base form, as a row of the lexicon's `words`."""
        return self.senses["lemma_id"].to_numpy()[self.best(self.senses["prior"].to_numpy())]

    def best(self, scores: np.ndarray) -> np.ndarray:
        """Each term's row of `senses` with the highest score; the earlier one in a tie."""
        top = np.flatnonzero(scores == np.maximum.reduceat(scores, self.starts[:-1])[self.term])
        return top[np.searchsorted(top, self.starts[:-1])]

    def shares(self, weights: np.ndarray) -> np.ndarray:
        """Weights of `senses`, scaled to add up to 1 for each term."""
        return weights / np.bincount(self.term, weights)[self.term]

    def numbers(self, forms: pl.Series) -> np.ndarray:
        """The term with each of these forms, or -1."""
        return Keys(hash_texts(self.forms).value).rows(hash_texts(forms).value)

    def rows(self, term: np.ndarray, synset: np.ndarray) -> np.ndarray:
        """The row of `senses` with each term and synset, or -1."""
        return self._pairs.rows(pair(term, synset))

    @cached_property
    def _pairs(self) -> Keys:
        return Keys(pair(self.term, self.senses["synset"].to_numpy()))


class Cutter(NamedTuple):
    """The terms that some words can make, and the way to find their spans among tokens of those words."""

    terms: Terms
    cut: Callable[[Tokens], pl.DataFrame]


def phrase_cutter(words: Words) -> Cutter:
    """The longest WordNet phrase first, from the left, and then single words; never the name in a web address."""
    terms = Terms(candidates(words.texts))
    keys = Keys(hash_texts(terms.forms + " ").value)

    def cut(tokens: Tokens) -> pl.DataFrame:
        runs = keys.runs(tokens.words.spaced, tokens.word, tokens.room).rename({"row": "term"})
        first, length = runs["first"].to_numpy(), runs["length"].to_numpy()
        addressed = tokens.before(tokens.among({ADDRESS_END}))
        return without_overlaps(runs.filter(((length > 1) | tokens.is_content[first]) & ~addressed[first + length - 1]))

    return Cutter(terms, cut)


def without_overlaps(spans: pl.DataFrame) -> pl.DataFrame:
    """From spans sorted by first and length, the longest at each place from the left."""
    return spans.filter(_leftmost_longest(*(as_numbers(spans[name].to_numpy()) for name in ("first", "length"))))


def roles(tokens: Tokens, spans: pl.DataFrame) -> np.ndarray:
    """Each span's place in its query, as an index into ROLES."""
    first, length = spans["first"].to_numpy(), spans["length"].to_numpy()
    role = tokens.before(tokens.is_content)[first + length - 1].astype(np.int8)
    role[tokens.after(tokens.among(BEFORE_A_VERB))[first]] = ACTION
    return role


@kernel()
def _leftmost_longest(first: np.ndarray, length: np.ndarray) -> np.ndarray:
    kept, free = np.zeros(len(first), np.bool_), 0
    for span in range(len(first)):
        if first[span] >= free and (span + 1 == len(first) or first[span + 1] > first[span]):
            kept[span], free = True, first[span] + length[span]
    return kept
