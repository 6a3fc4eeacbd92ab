"""People's names: a given name, and then a word that could be a surname.

WordNet's people supply the first given names and surnames, and the log adds the given names that precede those.
"""

from functools import cache

import numpy as np
import polars as pl

from attention_assets.engine.shards import add_up
from attention_assets.stages.keywords.corpus import Corpus, Finder, Shard
from attention_assets.stages.keywords.forms import sense_table

EVERYDAY_USES = 10
"""With so many uses in SemCor, a word is first of all a word."""


def people(corpus: Corpus) -> Finder:
    words, common, place = (
        corpus.vocabulary.words,
        corpus.vocabulary.word_trait("common"),
        corpus.vocabulary.word_trait("place"),
    )
    everyday = common & (corpus.vocabulary.scores.trait("all_uses") >= EVERYDAY_USES)[corpus.vocabulary.word_term]
    wordnet_given, wordnet_surname = (words.texts.is_in(names.implode()).to_numpy() for names in _wordnet_people())
    spelt = words.is_content & words.texts.str.contains(r"^\p{Latin}{2,}$").to_numpy()

    def pairs_in(shard: Shard) -> pl.DataFrame:
        word = shard.tokens.word
        open_word = spelt[word] & ~shard.inside_phrase[:-1] & ~shard.inside_phrase[1:]
        first = np.flatnonzero(open_word & shard.tokens.before(open_word)).astype(np.int32)
        return pl.DataFrame({"first": first, "before": word[first], "after": word[first + 1]})

    corpus.collect("part_pairs", lambda shard: (pairs := pairs_in(shard)).filter(shard.is_own(pairs)).drop("first"))
    corpus.build.db.execute("CREATE TEMP TABLE word_pairs AS SELECT DISTINCT before, after FROM part_pairs")
    before, after = _Partners(corpus, "before, after"), _Partners(corpus, "after, before")

    surname_like = ~place & (~common | wordnet_surname & ~everyday)
    before_surnames, before_names = before.share(wordnet_surname & ~everyday & ~place), before.share(surname_like)
    given = ~place & np.where(
        common,
        (wordnet_given & (before_names >= 0.3)) | (before_surnames >= 0.25),
        wordnet_given | (before_surnames >= 0.15) & (before_names >= 0.3),
    )
    # A word that follows all sorts of words, as `lyrics` does, is no surname.
    surname = (after.share(given) >= np.where(common, 0.3, 0.1)) | surname_like & (after.count < 20)
    surname |= wordnet_surname & ~place

    def find(shard: Shard) -> pl.DataFrame:
        first, left, right = (column.to_numpy() for column in pairs_in(shard))
        first = first[given[left] & surname[right] & ~(common[left] & everyday[right] & ~wordnet_surname[right])]
        middle_name = np.diff(first, append=-1) == 1
        return pl.DataFrame({"first": first, "length": (2 + middle_name).astype(np.int32)})

    return find


class _Partners:
    """The distinct words that each word stands beside, on one side."""

    def __init__(self, corpus: Corpus, word_and_partner: str) -> None:
        self._build, self._sql = corpus.build, f"SELECT {word_and_partner} FROM word_pairs"
        self.count = self._count(np.ones(len(corpus.vocabulary.words), bool))

    def share(self, marked: np.ndarray) -> np.ndarray:
        """For each word, the share of its partners that are marked, as if it had two more that are not."""
        return self._count(marked) / (self.count + 2)

    def _count(self, marked: np.ndarray) -> np.ndarray:
        with self._build.db.sql(self._sql).to_arrow_reader() as batches:
            return add_up(((word.to_numpy(), marked[partner.to_numpy()]) for word, partner in batches), len(marked))


@cache
def _wordnet_people() -> tuple[pl.Series, pl.Series]:
    people = sense_table().filter("instance", pl.col("lexname") == "noun.person")
    parts = people["base"].str.split(" ")
    parts = parts.filter(parts.list.len().is_between(2, 3))
    return parts.list.first().unique(), parts.list.last().unique()
