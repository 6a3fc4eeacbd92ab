"""What the whole log says of each word or phrase: the scores of its senses, and what sort of word it is."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from attention_assets.senses.company import Sample, fit_to_company
from attention_assets.senses.compounds import compound_votes
from attention_assets.senses.context import prior_scores, role_scores
from attention_assets.senses.forms import NOUN, VERB
from attention_assets.senses.spans import Terms
from attention_assets.step import Spread
from attention_assets.wordnet.lexicon import load_lexicon

FIT_WEIGHT = 2.5
"""Against the log of the prior. Words of one sense, asked to tell it from random senses, give about this weight."""
GOOD_FIT = 1.0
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

    def misfits(self, occurrences: np.ndarray) -> np.ndarray:
        """For each term: WordNet has a surname, a place or an abbreviation, for only one of its many bearers."""
        usual, fit = self.terms.best(self.log_odds), pl.col("fit")
        rows = self.terms.senses[usual].with_columns(fit=self.fit[usual], occurrences=occurrences)
        bare_surname = pl.col("instance") & (pl.col("lexname") == "noun.person") & (fit < 1.5 * GOOD_FIT)
        misfit = pl.col("instance") & (fit < 0.3 * GOOD_FIT) | (pl.col("base").str.len_bytes() <= 3) & (fit < GOOD_FIT)
        unattested = (pl.col("part") == NOUN) & pl.col("proper") & (pl.col("uses") == 0)
        unattested &= ~pl.col("base").str.contains(" ")
        return rows.select(unattested & (bare_surname | misfit & (pl.col("occurrences") >= 5))).to_series().to_numpy()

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
            noun=noun,
            verb=pl.col("part") == VERB,
            common=~proper | ~pl.col("instance") & (pl.col("uses") > 0),
            plural=noun & (pl.col("form") != pl.col("base")) & pl.col("form").str.ends_with("s"),
            place=pl.col("instance") & (lexname == "noun.location") & (fit >= GOOD_FIT),
            state=pl.col("instance") & load_lexicon().under("state.n.01", "country.n.02")[rows["synset"].to_numpy()],
            brand=proper & lexname.is_in(["noun.group", "noun.communication"]),
        )
        return pl.concat([known, known.clear(1)]).fill_null(False).fill_null(0)

    def trait(self, name: str) -> np.ndarray:
        return self.traits[name].to_numpy()


def weigh(terms: Terms, by_role: np.ndarray, sample: Sample, spread: Spread) -> SenseScores:
    """`by_role` has a row for each role, with each term's occurrences in it."""
    occurrences = by_role.sum(axis=0)
    weight = occurrences[terms.term]
    placing = (by_role[:, terms.term] * role_scores(terms)).sum(axis=0) / (weight + ROLE_WEIGHT)
    evidence = ROLE_WEIGHT * placing
    fit, _ = fit_to_company(sample, terms, terms.shares(np.exp(prior_scores(terms) + evidence)), spread)
    # A word's forms pool their evidence, so that `review` and `reviews` end in one sense. Few queries count less.
    lemma = terms.senses.select(pl.struct("lemma_id", "synset").rank("dense")).to_series().to_numpy().astype(np.int64)
    fit = (np.bincount(lemma, fit * weight) / (np.bincount(lemma, weight) + 1))[lemma]
    evidence += FIT_WEIGHT * fit + compound_votes(terms, occurrences)
    return SenseScores(terms, *(np.where(weight > 0, values, 0).round(3) for values in (evidence, fit)))


def unweighed(terms: Terms) -> SenseScores:
    return SenseScores(terms, *np.zeros((2, terms.senses.height)))
