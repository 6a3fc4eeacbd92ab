"""Misspelt and unknown words: finding the known words near them, and putting those in their place."""

from functools import cache, cached_property
from itertools import combinations

import numpy as np
import polars as pl

from attention_assets.language.tokens import Tokens, TypedTokens, Words, expand, tokenise
from attention_assets.numerics.hashing import Keys, hash_texts
from attention_assets.numerics.sparse_rows import Matrix, incidence

PREFIX = 10
"""Only so many letters are indexed. Texts within a few edits of each other have beginnings that are too."""
SHORTEST_KEY = (1, 3, 4)
"""The letters that must be left after no, one and two deletions. Fewer would match too many texts."""
TEXTS_AT_ONCE = 50_000
"""The texts whose deletions are held at one time."""

LETTERS_PER_EDIT = 4
"""A word of five letters may be one edit from the word that was meant, and one of nine letters two."""
SHORTEST_PART, LONGEST_PART, MOST_PARTS = 3, 16, 4
"""An unknown word may be split into at most MOST_PARTS known words, with lengths between these."""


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
    def _index(self) -> "SpellingIndex":
        return SpellingIndex(self.words, 1)

    def _parts(self, word: str, most: int) -> list[int]:
        """At most so many known words or numbers that spell the word, trying the longest first; or an empty list."""
        for end in range(min(len(word), LONGEST_PART), 0, -1):
            head, rest = word[:end], word[end:]
            if head in self._rows and (end >= SHORTEST_PART or head.isdigit()):
                others = self._parts(rest, most - 1) if rest and most > 1 else []
                if others or not rest:
                    return [self._rows[head], *others]
        return []


class Respeller:
    """Replaces misspelt tokens by the words that were meant."""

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

    def respell(self, typed: TypedTokens) -> TypedTokens:
        """The tokens must be numbered by the given words."""
        tokens, pieces = typed.tokens, typed.pieces
        is_wrong, sizes = self._size[tokens.word] > 0, np.maximum(self._size[tokens.word], 1)
        source, at = expand(self._first[tokens.word], sizes)
        word, piece, changed = tokens.word[source], typed.piece[source], is_wrong[source]
        word[changed] = self._right[at[changed]]
        piece[changed] = pieces.height + np.arange(changed.sum())
        texts = self.words.texts.gather(word[changed])
        starts = np.concatenate([[0], np.cumsum(sizes)])[tokens.starts].astype(np.int32)
        return TypedTokens(
            Tokens.of(self.words, starts, word, tokens.position[source]),
            piece,
            pl.concat([pieces, pl.DataFrame({"typed": texts + " ", "bare": texts})], rechunk=True),
        )


class SpellingIndex:
    """Finds the targets that are a few edits from a text, without comparing every pair.

    Two texts within k edits become the same once up to k letters are deleted from each (Garbe's SymSpell). So the
    deletions are hashed and joined, and only those pairs are measured.

    >>> index = SpellingIndex(pl.Series(["lantern", "canoe"]), 2)
    >>> index.near(pl.Series(["tent", "cnaoe", "lanturns"])).rows()
    [(1, 1, 1), (2, 0, 2)]
    """

    def __init__(self, targets: pl.Series, deletions: int) -> None:
        self._targets, self._deletions = targets, deletions
        target, hashes = _deleted(targets, deletions)
        self._keys = Keys(hashes)
        self._entries = pl.DataFrame({"key": self._keys.numbers, "target": target}).unique()

    def near(self, texts: pl.Series, most_edits: int = 2) -> pl.DataFrame:
        """The `text` and `target`, as row numbers, and their `edits`. Swapping two neighbouring letters is one edit."""
        starts = range(0, max(len(texts), 1), TEXTS_AT_ONCE)
        return pl.concat(self._near(texts, start, most_edits) for start in starts).sort("text", "target")

    def _near(self, texts: pl.Series, start: int, most_edits: int) -> pl.DataFrame:
        from rapidfuzz.distance import OSA
        from rapidfuzz.process import cpdist

        text, hashes = _deleted(texts.slice(start, TEXTS_AT_ONCE), self._deletions)
        found = pl.DataFrame({"text": text + start, "key": self._keys.rows(hashes)}).filter(pl.col("key") >= 0)
        pairs = found.join(self._entries, on="key").select("text", "target").unique()
        sides = texts.gather(pairs["text"]).to_list(), self._targets.gather(pairs["target"]).to_list()
        edits = cpdist(*sides, scorer=OSA.distance, score_cutoff=most_edits).ravel().astype(np.int32)
        return pairs.with_columns(edits=edits).filter(edits <= most_edits)


def _deleted(texts: pl.Series, deletions: int) -> tuple[np.ndarray, np.ndarray]:
    """The row and the hash of each text with up to so many letters deleted."""
    padded = texts.str.head(PREFIX).str.pad_end(PREFIX, "\0").str.join().item()
    letters = np.frombuffer(padded.encode("utf-32-le"), np.uint32).reshape(-1, PREFIX).astype(np.uint64)
    weights, deleted, last = _ways_to_delete(deletions)
    length = np.count_nonzero(letters, axis=1)[:, None]
    possible = (length > last) & (length - deleted >= np.array(SHORTEST_KEY)[deleted])
    return np.nonzero(possible)[0].astype(np.int32), (letters @ weights)[possible]


@cache
def _ways_to_delete(deletions: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each way: a column of weights that hashes the letters left, how many go, and the place of the last to go."""
    ways = [way for count in range(deletions + 1) for way in combinations(range(PREFIX), count)]
    by_place = np.random.default_rng(0).integers(1 << 63, size=PREFIX, dtype=np.uint64)
    weights = np.zeros((PREFIX, len(ways)), np.uint64)
    for column, way in enumerate(ways):
        weights[np.delete(np.arange(PREFIX), way), column] = by_place[: PREFIX - len(way)]
    return weights, np.array([len(way) for way in ways]), np.array([max(way, default=-1) for way in ways])
