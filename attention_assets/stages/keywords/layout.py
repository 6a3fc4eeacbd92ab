"""Settling rival readings of the same words: the longest wins, from the left, and the later offer in a tie."""

from enum import IntEnum, auto

import numpy as np
import polars as pl

from attention_assets.language.tokens import ADDRESS_END, expand
from attention_assets.numerics.hashing import as_numbers
from attention_assets.numerics.kernels import kernel
from attention_assets.stages.keywords.spans import without_overlaps
from attention_assets.stages.keywords.vocabulary import CutQueries, bounds, single_tokens

LONGEST_ADDRESS = 4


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


def lay_out(queries: CutQueries, names: pl.DataFrame, keep_unknown_words: bool) -> pl.DataFrame:
    """The runs that stand, with their `reason` and `term`, given the runs that could be names and their `reason`."""
    tokens, spans, vocabulary = queries.tokens, queries.spans, queries.vocabulary
    layout = Layout(len(tokens.word))
    layout.reserve(names.filter(pl.col("reason") == Reason.OVERRIDE, pl.col("length") > 1), Reason.OVERRIDE)
    if keep_unknown_words or not vocabulary.usable:
        reason = Reason.NOT_IN_WORDNET if vocabulary.usable else Reason.LOG_NOT_UNDERSTOOD
        layout.offer(single_tokens(tokens.is_content), reason)
        # Where a name takes part of a phrase, the phrase's other words stand alone.
        alone = single_tokens((queries.inside_phrase[:-1] | queries.inside_phrase[1:]) & tokens.is_content)
        layout.offer(alone, reason, vocabulary.word_term[tokens.word[alone["first"].to_numpy()]])
    layout.offer(spans, Reason.USUAL_SENSE, spans["term"].to_numpy())
    if keep_unknown_words:
        _offer_addresses(layout, queries)
    for (number,), runs in sorted(names.partition_by("reason", as_dict=True).items()):
        layout.offer(runs, Reason(number))
    return layout.settle()


def _offer_addresses(layout: "Layout", queries: CutQueries) -> None:
    tokens = queries.tokens
    named = single_tokens(tokens.before(tokens.among({ADDRESS_END})) & ~tokens.among({"www", ADDRESS_END}))
    last, _ = bounds(named)
    term = queries.vocabulary.word_term[tokens.word[last]]
    layout.offer(named, Reason.WEB_ADDRESS, np.where(queries.trait("brand")[term], term, -1))
    # `red pine.com` is one address with a space in it; `login redpine.com` is not.
    first = tokens.starts[tokens.query[last]]
    first = first + tokens.among({"www", "http"})[first]
    spaced = pl.DataFrame({"first": first, "length": last + 1 - first})
    spaced = spaced.filter(queries.trait("common")[term] | queries.trait("place")[term])
    layout.offer(spaced.filter(pl.col("length").is_between(2, LONGEST_ADDRESS)), Reason.WEB_ADDRESS)


class Layout:
    """The best reading offered so far that starts at each token."""

    def __init__(self, tokens: int) -> None:
        self._length = np.zeros(tokens, np.int16)
        self._term = np.full(tokens, -1, np.int32)
        self._reason = np.zeros(tokens, np.uint8)
        self._reserved = np.zeros(tokens, bool)

    def offer(self, runs: pl.DataFrame, reason: Reason, term: np.ndarray | int = -1) -> None:
        """Runs are senses of their `term`, or without one, names."""
        first, length = bounds(runs)
        first, length, term = map(as_numbers, (first, length, np.broadcast_to(np.asarray(term, np.int32), first.shape)))
        _offer(self._length, self._term, self._reason, self._reserved, first, length, term, int(reason))

    def reserve(self, runs: pl.DataFrame, reason: Reason) -> None:
        """Names that no later offer may overlap."""
        self.offer(runs, reason)
        self._reserved[expand(*bounds(runs))[1]] = True

    def settle(self) -> pl.DataFrame:
        first = np.flatnonzero(self._length).astype(np.int32)
        columns = {
            "length": self._length[first].astype(np.int32),
            "term": self._term[first],
            "reason": self._reason[first],
        }
        return without_overlaps(pl.DataFrame({"first": first, **columns}))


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
