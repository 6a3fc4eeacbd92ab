"""The rival senses of each word and their scores, so that a choice can be explained without WordNet at hand."""

from functools import reduce

import numpy as np
import polars as pl

from attention_assets.parts import add_up
from attention_assets.senses.context import prior_scores
from attention_assets.senses.scene import Scene, Survey
from attention_assets.wordnet.lexicon import load_lexicon


def rival_senses(survey: Survey) -> pl.DataFrame:
    """The rows of `word_senses`. Only the `context` method has scores and clues."""
    beliefs, terms, settings, lexicon = survey.beliefs, survey.beliefs.terms, survey.build.settings, load_lexicon()

    def count_chosen(scene: Scene) -> np.ndarray:
        senses = scene.part["senses"]
        return np.bincount(senses["row"].to_numpy()[scene.is_own(senses)] + 1, minlength=terms.senses.height + 1)[1:]

    def count_users(scene: Scene) -> tuple[np.ndarray, np.ndarray]:
        return scene.users_of(scene.spans["first"].to_numpy(), terms.lemma[scene.spans["term"].to_numpy()])

    chosen, synset = reduce(np.add, survey.map(count_chosen)), terms.senses["synset"]
    occurs = beliefs.occurrences + np.bincount(terms.term, chosen) > 0
    lemma_users = add_up(survey.map(count_users), len(lexicon.words))
    shown = (beliefs.clue >= 0) & (lemma_users[beliefs.clue] >= settings.min_users)
    prior, score = (terms.shares(np.exp(scores)).round(4) for scores in (prior_scores(terms), beliefs.scores))
    rows = terms.senses.select(word="form", keyword="lemma").with_columns(
        synset=pl.Series(lexicon.names).gather(synset),
        gloss=pl.Series(lexicon.glosses).gather(synset),
        prior=prior,
        score=score,
        clue=pl.when(pl.Series(shown)).then(pl.Series(lexicon.words).gather(beliefs.clue)),
        queries=chosen,
    )
    return rows.filter(occurs[terms.term]).drop([] if settings.senses.method == "context" else ["score", "clue"])
