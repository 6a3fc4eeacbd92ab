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
class Beliefs:
    terms: Terms
    scores: np.ndarray
    """For each of `terms.senses`, the log of its odds."""
    fit: np.ndarray
    """For each, how well it fits the word's company; 0 without evidence."""
    clue: np.ndarray
    """For each, the lemma in that company that speaks most for it, or -1."""
    occurrences: np.ndarray
    """For each term, over distinct queries."""

    @cached_property
    def traits(self) -> pl.DataFrame:
        """A row for each term, from its usual sense. A last row, which -1 finds, stands for words outside WordNet."""
        terms, senses = self.terms, self.terms.senses
        usual = terms.best(self.scores)
        all_uses = np.bincount(terms.term, senses["uses"].to_numpy())
        rows = senses[usual].with_columns(fit=self.fit[usual], all_uses=all_uses, occurrences=self.occurrences)
        noun, lexname, fit = pl.col("part") == NOUN, pl.col("lexname"), pl.col("fit")
        proper = noun & pl.col("proper")
        # A surname, a place or an abbreviation that WordNet knows for only one of its many bearers.
        bare_surname = pl.col("instance") & (lexname == "noun.person") & (fit < 1.5 * GOOD_FIT)
        misfit = pl.col("instance") & (fit < 0.3 * GOOD_FIT) | (pl.col("base").str.len_bytes() <= 3) & (fit < GOOD_FIT)
        unattested = proper & (pl.col("uses") == 0) & ~pl.col("base").str.contains(" ")
        doubtful = unattested & (bare_surname | misfit & (pl.col("occurrences") >= 5))
        known = rows.select(
            *("synset", "lemma", "fit", "all_uses"),
            noun=noun,
            verb=pl.col("part") == VERB,
            common=~proper | ~pl.col("instance") & (pl.col("uses") > 0),
            plural=noun & (pl.col("form") != pl.col("base")) & pl.col("form").str.ends_with("s"),
            place=pl.col("instance") & (lexname == "noun.location") & (fit >= GOOD_FIT),
            state=pl.col("instance") & load_lexicon().under("state.n.01", "country.n.02")[rows["synset"].to_numpy()],
            brand=proper & lexname.is_in(["noun.group", "noun.communication"]) & ~doubtful,
            doubtful=doubtful,
        )
        return pl.concat([known, known.clear(1)]).fill_null(False).fill_null(0)

    def trait(self, name: str) -> np.ndarray:
        return self.traits[name].to_numpy()


def weigh(terms: Terms, by_role: np.ndarray, sample: Sample, spread: Spread) -> Beliefs:
    """`by_role` has a row for each role, with each term's occurrences in it."""
    occurrences = by_role.sum(axis=0)
    weight = occurrences[terms.term]
    placing = (by_role[:, terms.term] * role_scores(terms)).sum(axis=0) / (weight + ROLE_WEIGHT)
    scores = prior_scores(terms) + ROLE_WEIGHT * placing
    fit, clue = fit_to_company(sample, terms, terms.shares(np.exp(scores)), spread)
    # A word's forms pool their evidence, so that `review` and `reviews` end in one sense. Few queries count less.
    lemma = terms.senses.select(pl.struct("lemma_id", "synset").rank("dense")).to_series().to_numpy().astype(np.int64)
    fit = (np.bincount(lemma, fit * weight) / (np.bincount(lemma, weight) + 1))[lemma]
    scores += FIT_WEIGHT * fit + compound_votes(terms, occurrences)
    return Beliefs(terms, scores, fit, clue, occurrences)


def unweighed(terms: Terms, by_role: np.ndarray) -> Beliefs:
    size = terms.senses.height
    return Beliefs(terms, prior_scores(terms), np.zeros(size), np.full(size, -1), by_role.sum(axis=0))
