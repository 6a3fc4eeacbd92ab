"""What the whole log says of each word or phrase: the scores of its senses, and what sort of word it is."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from attention_assets.stages.keywords.context import prior_scores, role_scores
from attention_assets.stages.keywords.forms import NOUN, VERB
from attention_assets.stages.keywords.spans import Terms
from attention_assets.wordnet.lexicon import load_lexicon

FIT_WEIGHT = 12
"""Against the log of the prior: a cosine that is higher by 0.2 makes a sense about ten times as likely."""
GOOD_FIT = 0.45
ROLE_WEIGHT = 3
"""All the places where a word stands count as this many independent ones."""


@dataclass(frozen=True)
class SenseScores:
    terms: Terms
    evidence: np.ndarray
    """For each of `terms.senses`, what the log adds to the log of its odds."""
    fit: np.ndarray
    """For each, how well it fits the word's use; 0 without evidence."""

    @classmethod
    def from_rows(cls, terms: Terms, word_senses: pl.DataFrame) -> "SenseScores":
        """A word that the rows lack has no evidence."""
        row = terms.rows(terms.numbers(word_senses["word"]), load_lexicon().numbers(word_senses["synset"]))
        found = np.zeros((2, terms.senses.height))
        found[:, row[row >= 0]] = word_senses.filter(row >= 0).select("evidence", "fit").to_numpy().T
        return cls(terms, *found)

    @cached_property
    def log_odds(self) -> np.ndarray:
        return prior_scores(self.terms) + self.evidence

    @cached_property
    def traits(self) -> pl.DataFrame:
        """A row for each term, from its usual sense. A last row, which -1 finds, stands for words outside WordNet."""
        terms, senses = self.terms, self.terms.senses
        usual = terms.best(self.log_odds)
        all_uses = np.bincount(terms.term, senses["uses"].to_numpy())
        rows = senses[usual].with_columns(fit=self.fit[usual], all_uses=all_uses)
        noun, lexname, fit = pl.col("part") == NOUN, pl.col("lexname"), pl.col("fit")
        proper = noun & pl.col("proper")
        known = rows.select(
            *("synset", "lemma", "fit", "all_uses"),
            fits=fit >= GOOD_FIT,
            noun=noun,
            verb=pl.col("part") == VERB,
            common=~proper | ~pl.col("instance") & (pl.col("uses") > 0),
            plural=noun & (pl.col("form") != pl.col("base")) & pl.col("form").str.ends_with("s"),
            place=pl.col("instance") & (lexname == "noun.location") & (fit >= GOOD_FIT),
            brand=proper & lexname.is_in(["noun.group", "noun.communication"]),
        )
        return pl.concat([known, known.clear(1)]).fill_null(False).fill_null(0)

    def trait(self, name: str) -> np.ndarray:
        return self.traits[name].to_numpy()


def weigh(terms: Terms, by_role: np.ndarray, fit: np.ndarray) -> SenseScores:
    """`by_role` has a row for each role, with each term's occurrences in it."""
    weight = by_role.sum(axis=0)[terms.term]
    placing = (by_role[:, terms.term] * role_scores(terms)).sum(axis=0) / (weight + ROLE_WEIGHT)
    evidence = ROLE_WEIGHT * placing + FIT_WEIGHT * fit
    return SenseScores(terms, *(np.where(weight > 0, values, 0).round(3) for values in (evidence, fit)))
