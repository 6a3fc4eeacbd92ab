"""Queries as arrays of numbered tokens, and runs of those tokens. Text is handled once for each distinct word."""

import re
from collections.abc import Set
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from attention_assets.language.stopwords import STOP_WORDS
from attention_assets.numerics.hashing import LONGEST_PHRASE, Hashes, Keys, as_numbers, encoded, hash_runs, hash_texts
from attention_assets.numerics.kernels import kernel
from attention_assets.text import FEW_QUERIES

ADDRESS_END = "com"
"""The token after the name in a web address, whatever its real ending."""
SITE_NAME = r"^[^/]*?([^./]+)\.(?:(?:co|com|org|net|ac|gov|edu)\.[a-z]{2}|[a-z]+)(?:/|$)"
"""This pattern captures the name in a site's address."""

_ENDINGS = (
    r"(?:co|com|org|net|ac|gov|edu)\.[a-z]{2}|com|net|org|edu|gov|mil|info|biz|io|tv|app|dev|example"
    "|us|uk|ca|au|nz|eu|de|fr|nl|es|ch|se|pl|br|jp|cn|ru"
)
_ADDRESS = rf"^(?:https?:?/*)?(?:www\.?)?(?:[\w-]+\.)*?([\w-]{{2,}})\.({_ENDINGS})(?:[/:?].*|\W*)$"
_PLAIN = "[a-z0-9]+"
_ENDING_MARK = "\x1e"
# Products are named this way as often as sites are: `asp.net`, `socket.io`, `node.js`.
_DOTTED_NAME = r"[a-z0-9]*\.(?:net|io|js)"
_LETTERS = r"(?:\d(?:[.,/]\d)+|[\p{L}\p{N}\p{M}])+"
_TOKEN = "|".join(
    [
        rf"{_ENDING_MARK}[a-z.]+",
        rf"^{_DOTTED_NAME}\b",
        r"[a-z](?:\.[a-z])+\b",
        r"[a-z](?:\+\+|#)",
        rf"^\.\d(?:{_LETTERS})?",
        rf"{_LETTERS}(?:['’&]{_LETTERS})*",
        r"\p{Extended_Pictographic}(?:\p{Emoji_Modifier}|\x{FE0F}|\x{200D}\p{Extended_Pictographic})*",
        r"\p{Regional_Indicator}{2}",
        "^& ",
    ]
)
_GAP = rf"[^\p{{L}}\p{{N}}\p{{M}}\p{{Extended_Pictographic}}\p{{Regional_Indicator}}{_ENDING_MARK}]*"
_NUMBER = r"[\d./]+(?:st|nd|rd|th)?"
# Only in these scripts do people leave marks out and mean the same word. Cyrillic й is a letter of its own.
_ACCENTS = r"([\p{Latin}\p{Greek}\p{Arabic}\p{Hebrew}е])\p{Mn}+"
_PLAIN_LETTERS = {"ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ı": "i", "ς": "σ"}

BREAK = "\x1f"
"""This character marks a word break. It is no letter, and normalised text never holds it."""

_HAN = "\u3005\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U000323af"
_KANA_THAI_LAO_BURMESE_KHMER = "\u3041-\u30fa\u30fc-\u30ff\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff"
UNSPACED = f"[{_HAN}{_KANA_THAI_LAO_BURMESE_KHMER}]+"
"""A run of letters in a script that is written without spaces."""
_RUN, _ONLY_HAN = re.compile(UNSPACED), re.compile(f"[{_HAN}]+")


class Words:
    """Distinct tokens, without their accents, apostrophes and the dots of abbreviations."""

    def __init__(self, texts: pl.Series) -> None:
        self.texts = texts
        self._among: dict[frozenset[str] | str, np.ndarray] = {}

    def __len__(self) -> int:
        return len(self.texts)

    @cached_property
    def is_content(self) -> np.ndarray:
        """For each word, whether it is no function word, number, single letter or particle."""
        return ~(self.among(STOP_WORDS) | self.texts.str.contains(rf"^(?:[a-z\p{{Hiragana}}的]|{_NUMBER})$").to_numpy())

    @cached_property
    def joined(self) -> Hashes:
        """Hashes under which `my space` and `myspace` are the same."""
        return hash_texts(self.texts)

    @cached_property
    def spaced(self) -> Hashes:
        """Hashes under which they differ."""
        return hash_texts(self.texts + " ")

    @cached_property
    def keys(self) -> Keys:
        return Keys(self.joined.value)

    def among(self, words: Set[str]) -> np.ndarray:
        if (words := frozenset(words)) not in self._among:
            self._among[words] = self.texts.is_in(words).to_numpy()
        return self._among[words]

    def matching(self, pattern: str) -> np.ndarray:
        if pattern not in self._among:
            self._among[pattern] = self.texts.str.contains(pattern).to_numpy()
        return self._among[pattern]


@dataclass(frozen=True)
class Tokens:
    """The tokens of all queries, end to end. `red-hot chili` has three, the first two at position 0."""

    words: Words
    starts: np.ndarray
    """Where each query's tokens start, and where the last one's end."""
    word: np.ndarray
    """Each token's row of `words`."""
    query: np.ndarray
    position: np.ndarray
    """The space-separated word of its query that each token is in."""
    room: np.ndarray
    """The length of the longest phrase that can start at each token."""

    @classmethod
    def of(cls, words: Words, starts: np.ndarray, word: np.ndarray, position: np.ndarray) -> "Tokens":
        query = np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))
        return cls(words, starts, word, query, position.astype(np.int16), _room(starts, query, LONGEST_PHRASE))

    @cached_property
    def is_content(self) -> np.ndarray:
        return self.words.is_content.take(self.word)

    def among(self, words: Set[str]) -> np.ndarray:
        """For each token, whether it is one of these words."""
        return self.words.among(words).take(self.word)

    def before(self, marked: np.ndarray) -> np.ndarray:
        """For each token, whether the next one in its query is marked."""
        return np.roll(marked, -1) & (self.room > 1)

    def after(self, marked: np.ndarray) -> np.ndarray:
        """For each token, whether the one before it in its query is marked."""
        return np.roll(marked & (self.room > 1), 1)

    def names_an_address(self) -> np.ndarray:
        """For each token, whether it is the name in a web address."""
        return self.before(self.among({ADDRESS_END}))

    def room_up_to(self, longest: int) -> np.ndarray:
        """As `room`, for phrases of up to so many tokens."""
        return _room(self.starts, self.query, longest)

    def whole_queries(self) -> pl.DataFrame:
        """A run for each query."""
        return runs_at(self.starts[:-1], np.diff(self.starts))

    def phrases(self, runs: pl.DataFrame) -> pl.Series:
        """Each run as its tokens, with spaces between."""
        first, length = bounds(runs)
        words = self.words.texts.gather(self.word[expand(first, length)[1]])
        return join_runs(words + " ", length).str.strip_suffix(" ")

    def phrase_hashes(self, runs: pl.DataFrame) -> np.ndarray:
        """The hash of each run's tokens, with a space after each."""
        return hash_runs(self.words.spaced, self.word, *bounds(runs))


class TypedTokens(NamedTuple):
    """Tokens, together with the way that each was typed."""

    tokens: Tokens
    piece: np.ndarray
    """Each token's row of `pieces`."""
    pieces: pl.DataFrame
    """A token as `typed`, with the punctuation and space after it, and `bare` of those."""

    def text(self, runs: pl.DataFrame) -> pl.Series:
        """Each run with its own punctuation."""
        first, length = bounds(runs)
        run, token = expand(first, length)
        pieces, last = self.pieces[self.piece[token]], np.diff(run, append=-1) != 0
        return join_runs(pieces["bare"].zip_with(pl.Series(last), pieces["typed"]), length)


def tokenise(queries: pl.Series) -> Tokens:
    """Split normalised queries into tokens.

    >>> tokens = tokenise(pl.Series(["joe's t-shirts www.example.co.uk/sale"]))
    >>> tokens.words.texts.gather(tokens.word).to_list(), tokens.position.tolist()
    (['joes', 't', 'shirts', 'example', 'com'], [0, 1, 1, 2, 2])
    """
    texts = queries.to_list() if 0 < len(queries) <= FEW_QUERIES else [""]
    if not all(re.fullmatch(f"{_PLAIN}(?: {_PLAIN})*", text) for text in texts):
        return tokenise_as_typed(queries).tokens
    # A few plain queries are split faster in Python than by polars.
    split, numbers = [text.split(" ") for text in texts], dict[str, int]()
    word = np.array([numbers.setdefault(each, len(numbers)) for words in split for each in words], np.int32)
    starts = np.cumsum([0, *map(len, split)], dtype=np.int32)
    position = np.concatenate([np.arange(len(words)) for words in split])
    return Tokens.of(Words(pl.Series("word", list(numbers))), starts, word, position)


def tokenise_as_typed(queries: pl.Series) -> TypedTokens:
    split = queries.str.split(" ")
    word_starts = np.concatenate([[0], np.cumsum(split.list.len().to_numpy())]).astype(np.int32)
    typed, distinct = encoded(split.explode())
    position = np.arange(len(typed), dtype=np.int32) - np.repeat(word_starts[:-1], np.diff(word_starts))
    pieces, first_piece, sizes = _pieces(distinct)
    source, piece = expand(first_piece[typed], sizes[typed])
    starts = np.concatenate([[0], np.cumsum(sizes[typed])])[word_starts].astype(np.int32)
    word, texts = encoded(pieces["word"])
    return TypedTokens(Tokens.of(Words(texts), starts, word[piece], position[source]), piece, pieces.drop("word"))


def _pieces(words: pl.Series) -> tuple[pl.DataFrame, np.ndarray, np.ndarray]:
    """The pieces, with `typed`, `bare` and `word`; and for each of the words, its first piece and how many it has."""
    # Most words are one piece as they stand, and the patterns are slow.
    is_plain = words.str.contains(f"^{_PLAIN}$").to_numpy()
    plain, others = words.filter(is_plain), words.filter(~is_plain)
    addressed = others.str.replace(_ADDRESS, f"${{1}}.{_ENDING_MARK}${{2}}")
    others = others.zip_with(others.str.contains(rf"^{_DOTTED_NAME}\W*$"), addressed)
    cut = (with_breaks(others) + " ").str.extract_all(f"(?:{_TOKEN}){_GAP}")
    counts = cut.list.len().to_numpy()
    typed = cut.filter(counts > 0).explode()
    bare = typed.str.extract(f"^(?:{_TOKEN})", 0).str.strip_chars_end(" ")
    texts = _folded(bare)
    typed, bare = typed.str.replace_all(f"[{BREAK}{_ENDING_MARK}]", ""), bare.str.strip_prefix(_ENDING_MARK)
    columns = {"typed": [plain + " ", typed], "bare": [plain, bare], "word": [plain, texts]}
    first, sizes = np.empty(len(words), np.int32), np.ones(len(words), np.int32)
    first[is_plain], first[~is_plain] = np.arange(len(plain)), len(plain) + np.cumsum(counts) - counts
    sizes[~is_plain] = counts
    return pl.DataFrame({name: pl.concat(both, rechunk=True) for name, both in columns.items()}), first, sizes


def _folded(tokens: pl.Series) -> pl.Series:
    """Each token without the accents and punctuation in which its spellings differ."""
    tokens = tokens.str.replace("^&$", "and").str.replace(f"^{_ENDING_MARK}.*", ADDRESS_END)
    # A comma separates thousands, or else it is a decimal point.
    tokens = tokens.str.replace_all(r"['’&\x{FE0F}]|,(\d{3})|([a-z])\.", "${1}${2}").str.replace_all(",", ".")
    if not tokens.str.contains("[^ -~]").any():
        return tokens
    unaccented = tokens.str.normalize("NFD").str.replace_all(_ACCENTS, "$1").str.normalize("NFC")
    return unaccented.str.replace_many(list(_PLAIN_LETTERS), list(_PLAIN_LETTERS.values()))


def with_breaks(texts: pl.Series) -> pl.Series:
    """Mark the word breaks in scripts that are written without spaces.

    >>> with_breaks(pl.Series(["usb机械键盘", "oak"])).str.replace_all(BREAK, "|").to_list()
    ['usb|机械|键盘|', 'oak']
    """
    at = texts.str.contains(UNSPACED).arg_true()
    if at.is_empty():
        return texts
    return texts.clone().scatter(at, [_RUN.sub(_broken, text) for text in texts.gather(at)])


def _broken(run: re.Match[str]) -> str:
    # The dictionaries take time and memory to load, and most logs need neither.
    # jieba knows simplified Chinese, the letters of GB 2312, much better than ICU does, and nothing else.
    if _ONLY_HAN.fullmatch(run[0]) and b"?" not in run[0].encode("gb2312", "replace"):
        import rjieba

        words = rjieba.cut(run[0])
    else:
        from icu4py.breakers import WordBreaker

        words = list(WordBreaker(run[0], "und"))
    return BREAK + BREAK.join(words) + BREAK


def _room(starts: np.ndarray, query: np.ndarray, longest: int) -> np.ndarray:
    left = starts[1:][query] - np.arange(len(query), dtype=np.int32)
    return np.minimum(left, longest).astype(np.uint8)


class SiteNames:
    """Queries as the names of sites: their letters without the parts of a web address, and whether each is one.

    >>> names = SiteNames(tokenise(pl.Series(["www.red-pine.com", "red pine", "maps at redpine.com"])))
    >>> names.letters().to_list(), names.is_address.tolist()
    (['redpine', 'redpine', 'mapsatredpine'], [True, False, False])
    """

    def __init__(self, tokens: Tokens) -> None:
        marks, count = tokens.among({"http", "https", "www", ADDRESS_END}), len(tokens.starts) - 1
        self._words, self._word = tokens.words, tokens.word[~marks]
        marked = np.bincount(tokens.query[marks], minlength=count)
        self._sizes = np.diff(tokens.starts) - marked
        words = np.bincount(tokens.query[~marks & (np.diff(tokens.position, prepend=0) > 0)], minlength=count)
        self.is_address = (marked > 0) & (self._sizes > 0) & (words <= 1)

    def letters(self) -> pl.Series:
        return join_runs(self._words.texts.gather(self._word), self._sizes)

    def keys(self) -> np.ndarray:
        """The hashes of the `letters`."""
        if not len(self._word):
            return np.zeros(len(self._sizes), np.uint64)
        return hash_runs(self._words.joined, self._word, np.cumsum(self._sizes) - self._sizes, self._sizes)


def spaced(texts: pl.Expr) -> pl.Expr:
    """Each text as its tokens with spaces between."""
    return texts.str.replace_all(r"['’.&]", "").str.replace_all(r"[- ]+|/(\D)", " $1").str.strip_chars()


def runs_at(first: np.ndarray, length: np.ndarray | int = 1) -> pl.DataFrame:
    """A frame of runs: consecutive tokens, given by the index of the `first` and their `length`."""
    return pl.DataFrame({"first": first.astype(np.int32, copy=False), "length": np.full(len(first), length, np.int32)})


def bounds(runs: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    return runs["first"].to_numpy(), runs["length"].to_numpy()


def expand(first: np.ndarray, length: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The members of runs, end to end: which run each is in, and its index.

    >>> [array.tolist() for array in expand(np.array([7, 2]), np.array([2, 1]))]
    [[0, 0, 1], [7, 8, 2]]
    """
    run = np.repeat(np.arange(len(first), dtype=np.int32), length)
    offset = (first - (np.cumsum(length) - length)).astype(np.int32)
    return run, offset[run] + np.arange(len(run), dtype=np.int32)


def join_runs(texts: pl.Series, lengths: np.ndarray) -> pl.Series:
    """Join consecutive texts into runs of these lengths.

    >>> join_runs(pl.Series(["red", "pine", "oak"]), np.array([2, 0, 1])).to_list()
    ['redpine', '', 'oak']
    """
    runs = pa.LargeListArray.from_arrays(np.concatenate([[0], np.cumsum(lengths)]), texts.rechunk().to_arrow())
    return pl.Series(runs).list.join("")


def without_overlaps(runs: pl.DataFrame) -> pl.DataFrame:
    """From runs sorted by first and length, the longest at each place, going from the left."""
    return runs.filter(_leftmost_longest(*map(as_numbers, bounds(runs))))


@kernel()
def _leftmost_longest(first: np.ndarray, length: np.ndarray) -> np.ndarray:
    kept, free = np.zeros(len(first), np.bool_), 0
    for span in range(len(first)):
        if first[span] >= free and (span + 1 == len(first) or first[span + 1] > first[span]):
            kept[span], free = True, first[span] + length[span]
    return kept
