"""The rival senses of each word and their scores, so that a choice can be explained without WordNet at hand."""

import numpy as np
import polars as pl

from attention_assets.senses.context import prior_scores
from attention_assets.senses.deciding import Decided
from attention_assets.wordnet.lexicon import load_lexicon


def rival_senses(decided: Decided, method: str, min_users: int) -> pl.DataFrame:
    """The rows of `word_senses`. Only the `context` method has scores and clues."""
    scene, lexicon = decided.scene, load_lexicon()
    beliefs, terms = scene.beliefs, scene.beliefs.terms
    term, synset = scene.spans["term"].to_numpy(), terms.senses["synset"]
    chosen = np.bincount(decided.senses["row"].to_numpy() + 1, minlength=terms.senses.height + 1)[1:]
    occurs = np.bincount(term, minlength=len(terms.forms)) + np.bincount(terms.term, chosen) > 0
    lemma_users = scene.log.users(scene.spans["first"].to_numpy(), terms.lemma[term], len(lexicon.words))
    shown = (beliefs.clue >= 0) & (lemma_users[beliefs.clue] >= min_users)
    prior, score = (terms.shares(np.exp(scores)).round(4) for scores in (prior_scores(terms), beliefs.scores))
    rows = terms.senses.select(word="form", keyword="lemma").with_columns(
        synset=pl.Series(lexicon.names).gather(synset),
        gloss=pl.Series(lexicon.glosses).gather(synset),
        prior=prior,
        score=score,
        clue=pl.when(pl.Series(shown)).then(pl.Series(lexicon.words).gather(beliefs.clue)),
        queries=chosen,
    )
    return rows.filter(occurs[terms.term]).drop([] if method == "context" else ["score", "clue"])
