"""The rival senses of each word and their scores: what is applied to queries, and what explains a choice."""

import numpy as np
import polars as pl

from attention_assets.stages.keywords.context import prior_scores
from attention_assets.stages.keywords.corpus import Corpus
from attention_assets.stages.keywords.settings import Senses
from attention_assets.wordnet.lexicon import load_lexicon


def rival_senses(corpus: Corpus) -> pl.DataFrame:
    """The rows of `word_senses` for every term, without `queries`. Only the `context` method has a `score`."""
    scores, lexicon = corpus.vocabulary.scores, load_lexicon()
    terms, synset = scores.terms, scores.terms.senses["synset"]
    prior, score = (terms.shares(np.exp(odds)).round(4) for odds in (prior_scores(terms), scores.log_odds))
    rows = terms.senses.select(word="form", keyword="lemma").with_columns(
        synset=pl.Series(lexicon.names).gather(synset),
        gloss=pl.Series(lexicon.glosses).gather(synset),
        prior=prior,
        fit=scores.fit,
        evidence=scores.evidence,
        score=score,
    )
    return rows.drop([] if corpus.build.settings[Senses].method == "context" else ["score"])
