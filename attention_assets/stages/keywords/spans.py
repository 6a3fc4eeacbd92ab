"""Queries as spans: where WordNet's terms and the names lie, and which reading wins where they overlap.

Learning names and reading a query both work on `SegmentedQueries`, and both end in `resolve_overlaps`.
"""

from dataclasses import dataclass
from enum import IntEnum, auto
from functools import cached_property

import numpy as np
import polars as pl

from attention_assets.language.tokens import ADDRESS_END, Tokens, Words, bounds, expand, runs_at, without_overlaps
from attention_assets.numerics.hashing import Keys, as_numbers, hash_runs
from attention_assets.numerics.kernels import kernel
from attention_assets.stages.keywords.sense_scores import SenseScores

LONGEST_ADDRESS = 4
"""A web address that was typed with spaces has at most so many words."""


class Reason(IntEnum):
    """What decided a keyword. Among those for names, a later one is the stronger evidence."""

    ONLY_SENSE = 0
    FIRST_SENSE = auto()
    SPANNING_TREE = auto()
    USUAL_SENSE = auto()
    USE_IN_THE_LOG = auto()
    REST_OF_THE_QUERY = auto()
    PART_OF_A_NAME = auto()
    NOT_IN_WORDNET = auto()
    LOG_NOT_UNDERSTOOD = auto()
    MISSPELT_NAME = auto()
    NO_SENSE_FITS = auto()
    MODEL_NUMBER_OR_SIZE = auto()
    WEB_ADDRESS = auto()
    TYPED_AS_ONE_WORD = auto()
    WORDS_KEEP_TOGETHER = auto()
    LEADS_TO_ONE_SITE = auto()
    READS_AS_A_PERSON = auto()
    SPELLS_ITS_SITE = auto()
    OVERRIDE = auto()

    @property
    def text(self) -> str:
        return self.name.lower().replace("_", " ").replace("wordnet", "WordNet")


REASONS = pl.Series([reason.text for reason in Reason])


@dataclass(frozen=True)
class Vocabulary:
    """The distinct words of some queries, and the sense scores of the terms that they can make."""

    words: Words
    scores: SenseScores
    usable: bool
    """Whether WordNet knows enough of the log. If not, there are no terms."""

    @cached_property
    def word_term(self) -> np.ndarray:
        """The term of each of `words`, or -1."""
        return self.scores.terms.numbers(self.words.texts)

    @cached_property
    def is_number(self) -> np.ndarray:
        return self.words.texts.str.contains(r"^\d+$").to_numpy()

    @cached_property
    def is_unknown(self) -> np.ndarray:
        """For each of `words`, whether it is a content word that WordNet lacks."""
        return (self.word_term < 0) & self.words.is_content


class SegmentedQueries:
    """Tokens, and the spans of WordNet's words and phrases among them."""

    def __init__(self, vocabulary: Vocabulary, tokens: Tokens, spans: pl.DataFrame) -> None:
        self.vocabulary, self.tokens, self.spans, self.traits = vocabulary, tokens, spans, vocabulary.scores.traits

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

    def in_phrase(self) -> np.ndarray:
        """For each token, whether it is any word of a WordNet phrase."""
        return self.inside_phrase[:-1] | self.inside_phrase[1:]

    def term_alone(self, token: np.ndarray) -> np.ndarray:
        """The term that each of these tokens would be as a single word, or -1."""
        return self.vocabulary.word_term[self.tokens.word[token]]

    def whole_term(self, runs: pl.DataFrame) -> np.ndarray:
        """The term that each run is from end to end, or -1. The runs must cut no phrase."""
        first, length = bounds(runs)
        last = first + length - 1
        phrase = np.where((self.term[first] == self.term[last]) & self.inside_phrase[last], self.term[first], -1)
        return np.where(length == 1, self.term_alone(first), phrase)

    def keys(self, runs: pl.DataFrame) -> np.ndarray:
        """The hash of each run's letters and digits, which is the same for `my space` and `myspace`."""
        return hash_runs(self.tokens.words.joined, self.tokens.word, *bounds(runs))

    def cuts_no_phrase(self, runs: pl.DataFrame) -> np.ndarray:
        first, length = bounds(runs)
        return ~self.inside_phrase[first] & ~self.inside_phrase[first + length]

    def find(self, keys: Keys) -> pl.DataFrame:
        """The runs that spell these keys and cut no WordNet phrase, with the `row` of their key."""
        runs = keys.runs(self.tokens.words.joined, self.tokens.word, self.tokens.room)
        return runs.filter(self.cuts_no_phrase(runs))

    def find_outside_wordnet(self, keys: Keys) -> pl.DataFrame:
        """As `find`, without the runs that WordNet has as one word or phrase."""
        runs = self.find(keys)
        return runs.filter(self.whole_term(runs) < 0)


def resolve_overlaps(queries: SegmentedQueries, names: pl.DataFrame, keep_unknown_words: bool) -> pl.DataFrame:
    """Choose among WordNet's spans, unknown words, web addresses and `names`, which are runs with a `reason`.

    The longest run wins, from the left, and in a tie the one that is offered later below. Returns the winners, with
    their `reason` and their `term`, which is -1 for a name.
    """
    tokens, spans, usable = queries.tokens, queries.spans, queries.vocabulary.usable
    readings = _Readings(len(tokens.word))
    readings.reserve(names.filter(pl.col("reason") == Reason.OVERRIDE, pl.col("length") > 1), Reason.OVERRIDE)
    if keep_unknown_words or not usable:
        reason = Reason.NOT_IN_WORDNET if usable else Reason.LOG_NOT_UNDERSTOOD
        readings.offer(runs_at(np.flatnonzero(tokens.is_content)), reason)
        # Where a name takes some words of a phrase, the phrase's other words keep their own senses.
        alone = np.flatnonzero(queries.in_phrase() & tokens.is_content)
        readings.offer(runs_at(alone), reason, queries.term_alone(alone))
    readings.offer(spans, Reason.USUAL_SENSE, spans["term"].to_numpy())
    if keep_unknown_words:
        _offer_addresses(readings, queries)
    for (number,), runs in sorted(names.partition_by("reason", as_dict=True).items()):
        readings.offer(runs, Reason(number))
    return readings.winners()


def _offer_addresses(readings: "_Readings", queries: SegmentedQueries) -> None:
    tokens, traits = queries.tokens, queries.traits
    last = np.flatnonzero(tokens.names_an_address() & ~tokens.among({"www", ADDRESS_END})).astype(np.int32)
    term = queries.term_alone(last)
    readings.offer(runs_at(last), Reason.WEB_ADDRESS, np.where(traits.brand[term], term, -1))
    # `red pine.com` is one address with a space in it; `login redpine.com` is not.
    first = tokens.starts[tokens.query[last]]
    first = first + tokens.among({"www", "http"})[first]
    spaced = runs_at(first, last + 1 - first).filter(traits.common[term] | traits.place[term])
    readings.offer(spaced.filter(pl.col("length").is_between(2, LONGEST_ADDRESS)), Reason.WEB_ADDRESS)


class _Readings:
    """The best reading offered so far that starts at each token."""

    def __init__(self, tokens: int) -> None:
        self._length = np.zeros(tokens, np.int16)
        self._term = np.full(tokens, -1, np.int32)
        self._reason = np.zeros(tokens, np.uint8)
        self._reserved = np.zeros(tokens, bool)

    def offer(self, runs: pl.DataFrame, reason: Reason, term: np.ndarray | int = -1) -> None:
        """Offer each run as its `term`, or as a name where that is -1."""
        first, length = bounds(runs)
        first, length, term = map(as_numbers, (first, length, np.broadcast_to(np.asarray(term, np.int32), first.shape)))
        _offer(self._length, self._term, self._reason, self._reserved, first, length, term, int(reason))

    def reserve(self, runs: pl.DataFrame, reason: Reason) -> None:
        """Offer names that no later offer may overlap."""
        self.offer(runs, reason)
        self._reserved[expand(*bounds(runs))[1]] = True

    def winners(self) -> pl.DataFrame:
        first = np.flatnonzero(self._length)
        runs = runs_at(first, self._length[first]).with_columns(term=self._term[first], reason=self._reason[first])
        return without_overlaps(runs)


@kernel()
def _offer(
    lengths: np.ndarray,
    terms: np.ndarray,
    reasons: np.ndarray,
    reserved: np.ndarray,
    first: np.ndarray,
    length: np.ndarray,
    term: np.ndarray,
    reason: int,
) -> None:
    for run in range(len(first)):
        at, wins = first[run], lengths[first[run]] <= length[run]
        for token in range(at, at + length[run]):
            wins &= not reserved[token]
        if wins:
            lengths[at], terms[at], reasons[at] = length[run], term[run], reason
