"""What the whole log says of each word or phrase: the scores of its senses, and what sort of word it is."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from attention_assets.senses.company import fit_to_company
from attention_assets.senses.context import PART_WEIGHTS
from attention_assets.senses.forms import NOUN
from attention_assets.senses.log import Log
from attention_assets.senses.spans import HEAD, Terms

FIT_WEIGHT = 2.5
"""Against the log of the prior. Words of one sense, asked to tell it from random senses, give about this weight."""
GOOD_FIT = 1.0


@dataclass(frozen=True)
class Beliefs:
    terms: Terms
    fit: np.ndarray
    """For each of `terms.senses`, how well it fits the word's company; 0 without evidence."""
    clue: np.ndarray
    """For each, the lemma in that company that speaks most for it, or -1."""

    @cached_property
    def scores(self) -> np.ndarray:
        return np.log(self.terms.senses["prior"].to_numpy()) + FIT_WEIGHT * self.fit

    @cached_property
    def traits(self) -> pl.DataFrame:
        """A row for each term, from its usual sense. A last row, which -1 finds, stands for words outside WordNet."""
        terms, senses = self.terms, self.terms.senses
        usual = terms.best(self.scores + PART_WEIGHTS[HEAD][senses["part"].to_numpy()])
        noun, proper, lexname = pl.col("part") == NOUN, pl.col("proper") & (pl.col("part") == NOUN), pl.col("lexname")
        known = (
            senses[usual]
            .with_columns(fit=self.fit[usual], all_uses=np.bincount(terms.term, senses["uses"].to_numpy()))
            .select(
                "synset",
                "lemma",
                "lemma_id",
                "lexname",
                "fit",
                "all_uses",
                noun=noun,
                common=~proper | ~pl.col("instance") & (pl.col("uses") > 0),
                plural=noun & (pl.col("form") != pl.col("base")) & pl.col("form").str.ends_with("s"),
                place=pl.col("instance") & (lexname == "noun.location") & (pl.col("fit") >= GOOD_FIT),
                brand=proper & lexname.is_in(["noun.group", "noun.communication"]),
                doubtful=proper
                & (pl.col("uses") == 0)
                & ~pl.col("base").str.contains(" ")
                & (pl.col("fit") < pl.when(lexname == "noun.person").then(1.5).otherwise(0.3) * GOOD_FIT)
                & (pl.col("instance") | (pl.col("base").str.len_bytes() <= 3)),
            )
        )
        return pl.concat([known, known.clear(1)]).fill_null(False).fill_null(0)

    def trait(self, name: str) -> np.ndarray:
        return self.traits[name].to_numpy()


def weigh(log: Log, terms: Terms, spans: pl.DataFrame) -> Beliefs:
    senses = terms.senses
    shares = terms.shares(senses["prior"].to_numpy() * np.exp(PART_WEIGHTS[HEAD])[senses["part"].to_numpy()])
    fit, clue = fit_to_company(log, terms, spans, shares)
    # A word's forms pool their evidence, so that `review` and `reviews` end in one sense. Few queries count less.
    weight = np.bincount(spans["term"].to_numpy(), minlength=len(terms.forms))[terms.term]
    pool = senses.select(pl.struct("lemma_id", "synset").rank("dense")).to_series().to_numpy().astype(np.int64)
    pooled = np.bincount(pool, fit * weight) / (np.bincount(pool, weight) + 1)
    return Beliefs(terms, pooled[pool].round(6), clue)


def unweighed(terms: Terms) -> Beliefs:
    return Beliefs(terms, np.zeros(terms.senses.height), np.full(terms.senses.height, -1))
