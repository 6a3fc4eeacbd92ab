"""Words that WordNet has, but in no sense that fits their use in the log: a car maker called like a river crossing."""

import numpy as np
import polars as pl

from attention_assets.stages.keywords.corpus import Corpus, Finder
from attention_assets.stages.keywords.forms import NOUN

LEAST_FIT_OF_A_PERSON, LEAST_FIT_OF_A_PROPER_NOUN, LEAST_FIT = 0.5, 0.25, 0.2
"""WordNet knows one bearer of a surname, a place name or an abbreviation, and the log may well mean another."""
LEAST_FIT_OF_A_SERIES, SERIES_USERS = 0.6, 10
"""A word that most of its users, and so many, follow with a number is likely a title with sequels."""
LEAST_LEADS = 5
"""A name leads its queries, as in `dodge ram`. A noun mostly ends them, and one searched alone shows no other use."""
FOCUS = 0.75
"""A word that goes with any subject fits none of its senses closely, and is no name for that."""
EVERYDAY_USES = 15
"""With so many uses in SemCor, a word is first of all a word."""
OTHER_FORMS = 0.15
"""A word that is also typed in other forms by this share of its users inflects, as a name does not."""


def misfits(corpus: Corpus) -> Finder:
    scores, usage = corpus.vocabulary.scores, corpus.usage
    terms, fit, users = scores.terms, pl.col("fit"), pl.col("users")
    usual = terms.best(scores.log_odds)
    rows = terms.senses[usual].hstack(usage.terms)
    expected_fit = np.bincount(terms.term, terms.shares(np.exp(scores.log_odds)) * scores.fit, len(usual))
    rows = rows.with_columns(fit=expected_fit, all_uses=scores.trait("all_uses")[:-1])
    has_many_bearers = pl.col("instance") | (pl.col("base").str.len_bytes() <= 3)
    is_proper = (pl.col("part") == NOUN) & pl.col("proper") & has_many_bearers
    is_proper &= (pl.col("uses") == 0) & ~pl.col("base").str.contains(" ")
    is_person = pl.col("instance") & (pl.col("lexname") == "noun.person")
    like_a_name = (pl.col("leads") >= LEAST_LEADS) & (pl.col("leads") > pl.col("ends")) & (pl.col("focus") >= FOCUS)
    like_a_name &= (pl.col("all_uses") < EVERYDAY_USES) & (users > (1 - OTHER_FORMS) * users.sum().over("lemma_id"))
    misfit = is_proper & is_person & (fit < LEAST_FIT_OF_A_PERSON)
    # Without an encoder the vectors know too few of the words in WordNet's definitions.
    if corpus.build.value("SELECT count(*) FROM general_word_vectors"):
        misfit |= is_proper & (users > 0) & (fit < LEAST_FIT_OF_A_PROPER_NOUN) | like_a_name & (fit < LEAST_FIT)
        is_series = pl.col("numbered") >= pl.max_horizontal(users / 2, SERIES_USERS)
        misfit |= is_series & (fit < LEAST_FIT_OF_A_SERIES)
    # The rare plural of a name is no more a word than the name is.
    rows, misfit = rows.with_columns(misfit=misfit), pl.col("misfit")
    misfit |= (users * misfit).sum().over("lemma_id") > (1 - OTHER_FORMS) * users.sum().over("lemma_id")
    is_name = np.asarray(rows.select(misfit).to_series(), bool)
    return lambda shard: shard.spans.filter(is_name[shard.spans["term"].to_numpy()])
