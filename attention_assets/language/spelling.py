"""Misspelt and unknown words: finding the known words near them, and putting those in their place."""

from functools import cache, cached_property
from itertools import combinations

import numpy as np
import polars as pl

from attention_assets.language.tokens import Tokens, TypedTokens, Words, bounds, expand, tokenise
from attention_assets.numerics.hashing import Keys, as_numbers, hash_texts
from attention_assets.numerics.kernels import kernel
from attention_assets.numerics.sparse_rows import Matrix, incidence

PREFIX = 10
"""Only so many letters are indexed. Texts within a few edits of each other have beginnings that are too."""
SHORTEST_KEY = (1, 3, 4)
"""The letters that must be left after no, one and two deletions. Fewer would match too many texts."""
TEXTS_AT_ONCE = 50_000
"""The texts whose deletions are held at one time."""
_CODE_POINTS, _MIX = 0x110000, np.uint64(0x9E3779B97F4A7C15)

LETTERS_PER_EDIT = 4
"""A word of five letters may be one edit from the word that was meant, and one of nine letters two."""
SHORTEST_PART, LONGEST_PART, MOST_PARTS = 3, 16, 4
"""An unknown word may be split into at most MOST_PARTS known words, with lengths between these."""


class Vocabulary:
    """Distinct known words, the likeliest first, and what an unknown word is read as."""

    def __init__(self, words: pl.Series) -> None:
        self.words = words
        self._keys = Keys(hash_texts(words).value)

    def words_in(self, texts: pl.Series | Tokens) -> Matrix:
        """A row for each text, with 1 for each known word that it is read as having."""
        tokens = texts if isinstance(texts, Tokens) else tokenise(texts)
        cells = np.ones(len(tokens.word), np.float32), tokens.word, tokens.starts
        found = Matrix(Matrix(cells, (len(tokens.starts) - 1, len(tokens.words))) @ self.read(tokens.words.texts))
        found.data[:] = 1
        found.sort_indices()
        return found

    def read(self, words: pl.Series) -> Matrix:
        """A row for each word: itself if it is known, else a known word spelt nearly so, else those it is made of.

        >>> Vocabulary(pl.Series(["tent", "lantern"])).read(pl.Series(["lantren", "tentlantern", "xq"])).toarray()
        array([[0., 1.],
               [1., 1.],
               [0., 0.]], dtype=float32)
        """
        row = self._keys.rows(hash_texts(words).value)
        if len(unknown := np.flatnonzero(row < 0)):
            row[unknown] = self.nearest(words.gather(unknown))
        whole, rest = np.flatnonzero(row >= 0), np.flatnonzero(row < 0)
        cut, part = self._parts(words.gather(rest)) if len(rest) else (rest, rest)
        return incidence(np.append(whole, rest[cut]), np.append(row[whole], part), (len(words), len(self.words)))

    def nearest(self, words: pl.Series) -> np.ndarray:
        """For each word, the likeliest other word among those the fewest edits away, or -1. Digits are never edited."""
        found = np.full(len(words), -1, np.int32)
        most_edits = (words.str.len_chars().to_numpy().astype(int) - 1) // LETTERS_PER_EDIT
        if not len(self.words) or not (most_edits > 0).any():
            return found
        pairs = self._index.near(words)
        text, target, edits = (column.to_numpy() for column in pairs)
        same_digits = _digits(words.gather(text)) == _digits(self.words.gather(target))
        pairs = pairs.filter((edits > 0) & (edits <= most_edits[text]) & same_digits)
        best = pairs.sort("edits", "target").unique("text", keep="first")
        found[best["text"].to_numpy()] = best["target"].to_numpy()
        return found

    @cached_property
    def _index(self) -> "SpellingIndex":
        return SpellingIndex(self.words, 1)

    def _parts(self, words: pl.Series) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of a word and a part: the known words or numbers that spell it, trying the longest first."""
        letters, starts = _letters(words)
        alphabet, word = Keys(letters), np.repeat(np.arange(len(words)), np.diff(starts))
        room = np.minimum(starts[1:][word] - np.arange(len(letters)), LONGEST_PART)
        texts = pl.Series([*map(chr, alphabet.distinct.tolist())], dtype=pl.String)
        runs = self._keys.runs(hash_texts(texts), alphabet.numbers, room)
        first, length = bounds(runs)
        is_digit = texts.str.contains(r"\d").to_numpy()[alphabet.numbers]
        runs = runs.filter((length >= SHORTEST_PART) | is_digit[first] & is_digit[first + length - 1])
        first, length = bounds(runs)
        chosen = _split(as_numbers(first), as_numbers(length), starts[word[first]], starts[word[first] + 1])
        return word[first[chosen]], runs["row"].to_numpy()[chosen]


def _digits(words: pl.Series) -> np.ndarray:
    """A hash of each word's digits, or 0."""
    found, numbered = np.zeros(len(words), np.uint64), words.str.contains(r"\d")
    found[numbered.to_numpy()] = words.filter(numbered).str.replace_all(r"\D", "").hash().to_numpy()
    return found


@kernel()
def _split(first: np.ndarray, length: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Which runs of letters, sorted by first and length, make up their word, which reaches from `start` to `end`."""
    needed, chosen = np.empty(len(first), np.int32), np.zeros(len(first), np.bool_)
    fewest = np.full(end[-1] if len(end) else 0, MOST_PARTS, np.int32)
    for run in range(len(first) - 1, -1, -1):
        after = first[run] + length[run]
        needed[run] = 1 + (0 if after == end[run] else fewest[after])
        fewest[first[run]] = min(fewest[first[run]], needed[run])
    run = at = left = 0
    while run < len(first):
        place, longest = first[run], -1
        if place == start[run]:
            at, left = place, MOST_PARTS
        while run < len(first) and first[run] == place:
            longest = run if place == at and needed[run] <= left else longest
            run += 1
        if longest >= 0:
            chosen[longest], at, left = True, at + length[longest], left - 1
    return chosen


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
        self._entries = incidence(self._keys.numbers, target, (len(self._keys), len(targets)))
        self._lengths = targets.str.len_chars().to_numpy().astype(np.int32)

    def near(self, texts: pl.Series, most_edits: int = 2) -> pl.DataFrame:
        """The `text` and `target`, as row numbers, and their `edits`. Swapping two neighbouring letters is one edit."""
        starts = range(0, max(len(texts), 1), TEXTS_AT_ONCE)
        return pl.concat(self._near(texts, start, most_edits) for start in starts).sort("text", "target")

    def _near(self, texts: pl.Series, start: int, most_edits: int) -> pl.DataFrame:
        from rapidfuzz.distance import OSA
        from rapidfuzz.process import cpdist

        some = texts.slice(start, TEXTS_AT_ONCE)
        text, hashes = _deleted(some, self._deletions)
        key = self._keys.rows(hashes)
        shared = incidence(text[key >= 0], key[key >= 0], (len(some), len(self._keys))) @ self._entries
        text, target = (side.astype(np.int32) for side in shared.tocoo().coords)
        close = np.abs(some.str.len_chars().to_numpy().astype(np.int32)[text] - self._lengths[target]) <= most_edits
        pairs = pl.DataFrame({"text": text[close] + start, "target": target[close]})
        sides = texts.gather(pairs["text"]).to_list(), self._targets.gather(pairs["target"]).to_list()
        edits = cpdist(*sides, scorer=OSA.distance, score_cutoff=most_edits).ravel().astype(np.int32)
        return pairs.with_columns(edits=edits).filter(edits <= most_edits)


def letter_sets(texts: pl.Series) -> np.ndarray:
    """A hash of the letters that each text has, however often and in whatever order.

    >>> len(set(letter_sets(pl.Series(["canoe", "ocean", "cannoe", "cane"]))))
    2
    """
    return _letter_sets(*_letters(texts))


def _letters(texts: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """The texts' code points, end to end, and where each text starts."""
    starts = np.concatenate([[0], np.cumsum(texts.str.len_chars().to_numpy(), dtype=np.int64)])
    return np.frombuffer(texts.str.join().item().encode("utf-32-le"), np.uint32), starts


def _deleted(texts: pl.Series, deletions: int) -> tuple[np.ndarray, np.ndarray]:
    """The row and the hash of each text with up to so many letters deleted."""
    return _hash_deletions(*_letters(texts), *_ways_to_delete(deletions))


@cache
def _ways_to_delete(deletions: int) -> tuple[np.ndarray, np.ndarray]:
    """For each way: a row of weights that hashes the letters left, and the fewest letters that a text needs for it."""
    ways = [way for count in range(deletions + 1) for way in combinations(range(PREFIX), count)]
    by_place = np.random.default_rng(0).integers(1 << 63, size=PREFIX, dtype=np.uint64)
    weights = np.zeros((len(ways), PREFIX), np.uint64)
    for row, way in enumerate(ways):
        weights[row, np.delete(np.arange(PREFIX), way)] = by_place[: PREFIX - len(way)]
    return weights, np.array([max(max(way, default=-1) + 1, len(way) + SHORTEST_KEY[len(way)]) for way in ways])


@kernel()
def _hash_deletions(
    letters: np.ndarray, starts: np.ndarray, weights: np.ndarray, shortest: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    most, count = (len(starts) - 1) * len(weights), 0
    rows, hashes = np.empty(most, np.int32), np.empty(most, np.uint64)
    for text in range(len(starts) - 1):
        head = letters[starts[text] : min(starts[text + 1], starts[text] + PREFIX)]
        for way in range(len(weights)):
            if len(head) >= shortest[way]:
                total = np.uint64(0)
                for at in range(len(head)):
                    total += weights[way, at] * np.uint64(head[at])
                rows[count], hashes[count] = text, total
                count += 1
    return rows[:count], hashes[:count]


@kernel()
def _letter_sets(letters: np.ndarray, starts: np.ndarray) -> np.ndarray:
    found, latest = np.zeros(len(starts) - 1, np.uint64), np.zeros(_CODE_POINTS, np.int32)
    for text in range(len(found)):
        for letter in letters[starts[text] : starts[text + 1]]:
            if latest[letter] <= text:
                latest[letter], mixed = text + 1, np.uint64(letter) * _MIX
                found[text] += (mixed ^ (mixed >> np.uint64(32))) * mixed
    return found
