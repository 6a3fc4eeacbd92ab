"""Finding the texts that are a few edits from others, without comparing every pair.

Two texts within k edits become the same once up to k letters are deleted from each (Garbe's SymSpell). So the
deletions are hashed and joined, and only those pairs are measured.
"""

from functools import cache
from itertools import combinations

import numpy as np
import polars as pl

from attention_assets.numerics.hashing import Keys

PREFIX = 10
"""Only so many letters are indexed. Texts that are near have near beginnings."""
SHORTEST_KEY = (1, 3, 4)
"""The letters that must be left after no, one and two deletions. Fewer would match too many texts."""
AT_ONCE = 50_000


class SpellingIndex:
    """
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
        starts = range(0, max(len(texts), 1), AT_ONCE)
        return pl.concat(self._near(texts, start, most_edits) for start in starts).sort("text", "target")

    def _near(self, texts: pl.Series, start: int, most_edits: int) -> pl.DataFrame:
        from rapidfuzz.distance import OSA
        from rapidfuzz.process import cpdist

        text, hashes = _deleted(texts.slice(start, AT_ONCE), self._deletions)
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
