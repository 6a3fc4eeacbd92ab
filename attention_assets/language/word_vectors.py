"""A table of word vectors, which places any text without the encoder: a text is the sum of its words."""

from functools import cached_property

import numpy as np
import polars as pl

from attention_assets.language.near_spellings import SpellingIndex
from attention_assets.language.tokens import tokenise
from attention_assets.numerics.sparse_rows import Matrix, incidence
from attention_assets.numerics.vectors import as_bytes, unit

LETTERS_PER_EDIT = 4
"""A word of five letters may be one edit from the word that was meant, and one of nine letters two."""
SHORTEST_PART, LONGEST_PART, MOST_PARTS = 3, 16, 4
"""Of a word that is several run together."""


class WordVectors:
    def __init__(self, rows: pl.DataFrame) -> None:
        """`rows` has word, users, length and vector. Of two rows for a word, the one with more users counts."""
        order = rows.select("word", "users").with_row_index().sort("users", "word", descending=[True, False])
        order = order.unique("word", keep="first", maintain_order=True)
        self.vocabulary, row = Vocabulary(order["word"]), order["index"].to_numpy()
        self._bytes, self._lengths = as_bytes(rows["vector"])[row], rows["length"].to_numpy()[row, None]

    def embed(self, texts: pl.Series) -> np.ndarray:
        """A unit vector for each text, which is in lower case. It is 0 if none of the text's words is known."""
        words = self.vocabulary.words_in(texts)
        used, columns = np.unique(words.indices, return_inverse=True)
        words = Matrix((words.data, columns, words.indptr), (len(texts), len(used)))
        return unit(words @ (unit(self._bytes[used]) * self._lengths[used]))


class Vocabulary:
    """Known words, the likeliest first, and what an unknown word is read as."""

    def __init__(self, words: pl.Series) -> None:
        self.words = words
        self._rows = {word: row for row, word in enumerate(words.to_list())}

    def words_in(self, texts: pl.Series) -> Matrix:
        """A row for each text, with 1 for each known word that it is read as having."""
        tokens = tokenise(texts)
        typed = incidence(tokens.query, tokens.word, (len(texts), len(tokens.words)))
        found = Matrix(typed @ self.read(tokens.words.texts)).minimum(1)
        found.sort_indices()
        return found

    def read(self, words: pl.Series) -> Matrix:
        """A row for each word: itself if it is known, else a known word spelt nearly so, else those it is made of.

        >>> Vocabulary(pl.Series(["tent", "lantern"])).read(pl.Series(["lantren", "tentlantern", "xq"])).toarray()
        array([[0., 1.],
               [1., 1.],
               [0., 0.]], dtype=float32)
        """
        texts = words.to_list()
        row = np.array([self._rows.get(word, -1) for word in texts], np.int32)
        if len(unknown := np.flatnonzero(row < 0)):
            row[unknown] = self.nearest(words.gather(unknown))
        parts = [(at, part) for at in np.flatnonzero(row < 0).tolist() for part in self._parts(texts[at], MOST_PARTS)]
        whole, cut = np.flatnonzero(row >= 0), np.array(parts, np.int32).reshape(-1, 2).T
        return incidence(np.append(whole, cut[0]), np.append(row[whole], cut[1]), (len(words), len(self.words)))

    def nearest(self, words: pl.Series) -> np.ndarray:
        """For each word, the likeliest other word among those the fewest edits away, or -1. Digits are never edited."""
        found = np.full(len(words), -1, np.int32)
        most_edits = (words.str.len_chars().to_numpy().astype(int) - 1) // LETTERS_PER_EDIT
        if not len(self.words) or not (most_edits > 0).any():
            return found
        pairs = self._index.near(words)
        text, target, edits = (column.to_numpy() for column in pairs)
        digits = [side.str.replace_all(r"\D", "") for side in (words.gather(text), self.words.gather(target))]
        pairs = pairs.filter((edits > 0) & (edits <= most_edits[text]) & (digits[0] == digits[1]).to_numpy())
        best = pairs.sort("edits", "target").unique("text", keep="first")
        found[best["text"].to_numpy()] = best["target"].to_numpy()
        return found

    @cached_property
    def _index(self) -> SpellingIndex:
        return SpellingIndex(self.words, 1)

    def _parts(self, word: str, most: int) -> list[int]:
        """At most so many known words or numbers that spell it, the longest first; none if there are none."""
        for end in range(min(len(word), LONGEST_PART), 0, -1):
            head, rest = word[:end], word[end:]
            if head in self._rows and (end >= SHORTEST_PART or head.isdigit()):
                others = self._parts(rest, most - 1) if rest and most > 1 else []
                if others or not rest:
                    return [self._rows[head], *others]
        return []
