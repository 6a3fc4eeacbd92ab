"""Settling rival readings of the same words: the longest wins, from the left, and the later offer in a tie."""

from enum import IntEnum, auto

import numpy as np
import polars as pl
from numba import njit

from attention_assets.language.tokens import expand
from attention_assets.numerics.hashing import as_numbers
from attention_assets.senses.scene import bounds
from attention_assets.senses.spans import without_overlaps


class Reason(IntEnum):
    """What decided a keyword. Among those for names, a later one is the stronger evidence."""

    ONLY_SENSE = 0
    FIRST_SENSE = auto()
    SPANNING_TREE = auto()
    USUAL_SENSE = auto()
    COMPANY_IN_THE_LOG = auto()
    REST_OF_THE_QUERY = auto()
    PART_OF_A_NAME = auto()
    NOT_IN_WORDNET = auto()
    LOG_NOT_UNDERSTOOD = auto()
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


@njit(cache=True, nogil=True)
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
