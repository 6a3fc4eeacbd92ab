"""Queries as arrays of numbered tokens. Text is handled once for each distinct word."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from attention_assets.senses.hashing import LONGEST_PHRASE, Hashes, hash_texts
from attention_assets.senses.stopwords import STOP_WORDS

ADDRESS_END = "com"
"""The token after the name in a web address, whatever its real ending."""

_BATCH = 1_000_000
_ENDINGS = (
    r"(?:co|com|org|net|ac|gov|edu)\.[a-z]{2}|com|net|org|edu|gov|mil|info|biz|io|tv|app|dev|example"
    "|us|uk|ca|au|nz|eu|de|fr|nl|es|ch|se|pl|br|jp|cn|ru"
)
_ADDRESS = rf"^(?:https?:?/*)?(?:www\.?)?(?:[\w-]+\.)*?([\w-]{{2,}})\.(?:{_ENDINGS})(?:[/:?].*|\W*)$"
_LETTER = r"[\p{L}\p{N}\p{M}]"
_TOKEN = "|".join(
    [
        r"[a-z](?:\.[a-z])+\b",
        r"[a-z](?:\+\+|#)",
        rf"{_LETTER}+(?:['’&]{_LETTER}+)*",
        r"\p{Extended_Pictographic}(?:\p{Emoji_Modifier}|\x{FE0F}|\x{200D}\p{Extended_Pictographic})*",
        r"\p{Regional_Indicator}{2}",
        "^& ",
    ]
)
_GAP = r"[^\p{L}\p{N}\p{M}\p{Extended_Pictographic}\p{Regional_Indicator}]*"


@dataclass(frozen=True)
class Tokens:
    """The tokens of all queries, end to end. `red-hot chili` has three, the first two at position 0."""

    starts: np.ndarray
    """Where each query's tokens start, and where the last one's end."""
    word: np.ndarray
    """Each token's row of `words`."""
    piece: np.ndarray
    """Each token's row of `pieces`."""
    position: np.ndarray
    """The space-separated word of its query that each token is in."""
    words: pl.Series
    """The distinct tokens, sorted, without their apostrophes and dots."""
    pieces: pl.Series
    """The tokens as typed, with the punctuation or space that follows."""
    bare_pieces: pl.Series
    """The same without what follows."""

    @cached_property
    def query(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.starts) - 1, dtype=np.int32), np.diff(self.starts))

    @cached_property
    def room(self) -> np.ndarray:
        """The longest phrase that can start at each token."""
        return self.room_for(LONGEST_PHRASE)

    def room_for(self, longest: int) -> np.ndarray:
        left = self.starts[1:][self.query] - np.arange(len(self.word), dtype=np.int32)
        return np.minimum(left, longest).astype(np.uint8)

    @cached_property
    def is_content(self) -> np.ndarray:
        """For each of `words`: it is no function word, number or single letter."""
        return (
            ~(self.words.is_in(STOP_WORDS) | self.words.str.contains(r"^(?:[a-z]|\d+(?:st|nd|rd|th)?)$"))
        ).to_numpy()

    @cached_property
    def joined(self) -> Hashes:
        """Hashes under which `my space` and `myspace` are the same."""
        return hash_texts(self.words)

    @cached_property
    def spaced(self) -> Hashes:
        """Hashes under which they differ."""
        return hash_texts(self.words + " ")

    def among(self, words: frozenset[str] | set[str]) -> np.ndarray:
        """For each token, whether it is one of these words."""
        return self.words.is_in(words).to_numpy()[self.word]

    def before(self, marked: np.ndarray) -> np.ndarray:
        """For each token, whether the next one in its query is marked."""
        return np.roll(marked, -1) & (self.room > 1)

    def after(self, marked: np.ndarray) -> np.ndarray:
        """For each token, whether the one before it in its query is marked."""
        return np.roll(marked & (self.room > 1), 1)


def tokenise(queries: pl.Series) -> Tokens:
    """
    >>> tokens = tokenise(pl.Series(["joe's t-shirts www.example.co.uk/sale"]))
    >>> tokens.words.gather(tokens.word).to_list(), tokens.position.tolist()
    (['joes', 't', 'shirts', 'example', 'com'], [0, 1, 1, 2, 2])
    """
    word_starts = np.concatenate([[0], np.cumsum(queries.str.count_matches(" ", literal=True).to_numpy() + 1)]).astype(
        np.int32
    )
    batches = (queries[start : start + _BATCH].to_arrow() for start in range(0, len(queries) + 1, _BATCH))
    encoded = pa.concat_arrays([pc.split_pattern(batch, " ").flatten().dictionary_encode() for batch in batches])
    typed = encoded.indices.to_numpy()
    pieces_of = pl.select(_pieces(pl.lit(pl.Series(encoded.dictionary)))).to_series()
    sizes = pieces_of.list.len().to_numpy().astype(np.int32)
    pieces = pieces_of.filter(sizes > 0).explode()
    bare = pieces.str.extract(f"^(?:{_TOKEN})", 0).str.strip_chars_end(" ")
    texts = bare.replace("&", "and").str.replace_all(r"['’.&\x{FE0F}]", "")
    source, piece = expand((np.cumsum(sizes) - sizes)[typed], sizes[typed])
    position = np.arange(len(typed), dtype=np.int32) - np.repeat(word_starts[:-1], np.diff(word_starts))
    return Tokens(
        starts=np.searchsorted(source, word_starts).astype(np.int32),
        word=(texts.rank("dense").to_numpy().astype(np.int32) - 1)[piece],
        piece=piece,
        position=position.astype(np.int16)[source],
        words=texts.unique().sort(),
        pieces=pieces,
        bare_pieces=bare,
    )


def spaced(texts: pl.Expr) -> pl.Expr:
    """Each text as its tokens with spaces between."""
    return texts.str.replace_all(r"['’.&]", "").str.replace_all(r"[-/ ]+", " ").str.strip_chars()


def expand(first: np.ndarray, length: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The members of runs, end to end: which run each is in, and its index.

    >>> [part.tolist() for part in expand(np.array([7, 2]), np.array([2, 1]))]
    [[0, 0, 1], [7, 8, 2]]
    """
    run = np.repeat(np.arange(len(first), dtype=np.int32), length)
    offset = (first - (np.cumsum(length) - length)).astype(np.int32)
    return run, offset[run] + np.arange(len(run), dtype=np.int32)


def _pieces(word: pl.Expr) -> pl.Expr:
    return (word.str.replace(_ADDRESS, f"${{1}}.{ADDRESS_END}") + " ").str.extract_all(f"(?:{_TOKEN}){_GAP}")
