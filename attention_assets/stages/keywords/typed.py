"""Tokens together with the way that each was typed, and putting the right word in place of a misspelt one."""

from typing import NamedTuple

import numpy as np
import polars as pl

from attention_assets.language.tokens import Tokens, Words, expand, join_runs, room_for
from attention_assets.numerics.hashing import LONGEST_PHRASE, hash_texts


class Typed(NamedTuple):
    """As `tokenise_as_typed` gives it."""

    tokens: Tokens
    piece: np.ndarray
    pieces: pl.DataFrame

    def text(self, runs: pl.DataFrame) -> pl.Series:
        """Each run with its own punctuation."""
        length = runs["length"].to_numpy()
        run, token = expand(runs["first"].to_numpy(), length)
        pieces, last = self.pieces[self.piece[token]], np.diff(run, append=-1) != 0
        return join_runs(pieces["bare"].zip_with(pl.Series(last), pieces["typed"]), length)


class Respeller:
    def __init__(self, words: Words, misspellings: pl.DataFrame) -> None:
        """`misspellings` has `spelling` and `word`, which is two words for a spelling that lacks a space."""
        wrong = words.keys.rows(hash_texts(misspellings["spelling"]).value)
        right = misspellings["word"].filter(wrong >= 0).str.split(" ")
        wrong, sizes = wrong[wrong >= 0], right.list.len().to_numpy().astype(np.int32)
        texts = right.explode().drop_nulls()
        missing = texts.filter(words.keys.rows(hash_texts(texts).value) < 0).unique(maintain_order=True)
        self.words = Words(pl.concat([words.texts, missing], rechunk=True)) if len(missing) else words
        """The given words, and after them the right ones that they lacked."""
        self._right = self.words.keys.rows(hash_texts(texts).value)
        self._first, self._size = np.zeros((2, len(self.words)), np.int32)
        self._first[wrong], self._size[wrong] = np.cumsum(sizes) - sizes, sizes

    def respell(self, typed: Typed) -> Typed:
        """The tokens must be numbered by the given words."""
        tokens, pieces = typed.tokens, typed.pieces
        is_wrong, sizes = self._size[tokens.word] > 0, np.maximum(self._size[tokens.word], 1)
        source, at = expand(self._first[tokens.word], sizes)
        word, piece, changed = tokens.word[source], typed.piece[source], is_wrong[source]
        word[changed] = self._right[at[changed]]
        piece[changed] = pieces.height + np.arange(changed.sum())
        texts = self.words.texts.gather(word[changed])
        starts = np.concatenate([[0], np.cumsum(sizes)])[tokens.starts].astype(np.int32)
        query = tokens.query[source]
        room = room_for(starts, query, LONGEST_PHRASE)
        return Typed(
            Tokens(self.words, starts, word, query, tokens.position[source], room),
            piece,
            pl.concat([pieces, pl.DataFrame({"typed": texts + " ", "bare": texts})], rechunk=True),
        )
