"""Deciding, from the whole log, which words of each query are names and which sense the others have.

Each part is left with two frames, sorted by first:

    names   first, length, reason and key
    senses  first, length, reason, synset, and row (of `terms.senses`; -1 for a sense that only a correction gives)
"""

from functools import partial, reduce

import numpy as np
import polars as pl

from attention_assets.senses.choosing import Chooser
from attention_assets.senses.corrections import Declared
from attention_assets.senses.kinds import count_name_users, find_kinds, literal_words
from attention_assets.senses.layout import Layout, Reason
from attention_assets.senses.names import learn_names, offer_learnt_names, single_tokens
from attention_assets.senses.nested import add_nested_names
from attention_assets.senses.scene import Finder, Scene, Survey


def decide(survey: Survey) -> list[str]:
    """Returns the notes on corrections that matched nothing."""
    build = survey.build
    declared = Declared(survey.beliefs.terms, build.overrides)
    learnt = learn_names(survey) if build.settings.names.learn else {}
    matched = reduce(np.union1d, survey.map(partial(_find_names, declared, learnt)))
    count_name_users(survey)
    literal = literal_words(survey)
    find_kinds(survey, literal)
    survey.visit(partial(_find_senses, Chooser(survey.beliefs, build.settings.senses.method), literal))
    if learnt:
        survey.visit(add_nested_names)
    return declared.unmatched(matched)


def _find_names(declared: Declared, learnt: dict[Reason, Finder], scene: Scene) -> np.ndarray:
    """Returns the entries of the corrections that applied."""
    places = declared.places(scene.tokens)
    runs, by_override = _lay_out(scene, places, learnt), pl.col("reason") == Reason.OVERRIDE
    corrected = declared.apply(scene, runs.filter(by_override), places)
    named = runs.filter(~by_override, pl.col("term") < 0).drop("term")
    named = named.with_columns(key=scene.keys(named))
    scene.part["names"] = named.merge_sorted(corrected.filter(pl.col("synset") < 0).select(named.columns), "first")
    scene.part["terms"] = runs.filter(~by_override, pl.col("term") >= 0)
    scene.part["pinned"] = corrected.filter(pl.col("synset") >= 0)
    return corrected["entry"].unique().to_numpy()


def _find_senses(chooser: Chooser, literal: Finder, scene: Scene) -> None:
    within = literal(scene).select("first", "length", "term", reason=pl.lit(Reason.PART_OF_A_NAME, pl.UInt8))
    chosen = chooser.choose(scene, scene.part["terms"].merge_sorted(within, "first"))
    scene.part["senses"] = chosen.merge_sorted(scene.part["pinned"].select(chosen.columns), "first")


def _lay_out(scene: Scene, declared: pl.DataFrame, learnt: dict[Reason, Finder]) -> pl.DataFrame:
    """The runs that stand, once every rule has made its offers."""
    tokens, spans, survey = scene.tokens, scene.spans, scene.survey
    layout = Layout(len(tokens.word))
    layout.reserve(declared.filter(pl.col("length") > 1), Reason.OVERRIDE)
    if survey.build.settings.senses.keep_unknown_words or not survey.usable:
        reason = Reason.NOT_IN_WORDNET if survey.usable else Reason.LOG_NOT_UNDERSTOOD
        layout.offer(single_tokens(tokens.is_content), reason)
        # Where a name takes part of a phrase, the phrase's other words stand alone.
        alone = single_tokens((scene.inside_phrase[:-1] | scene.inside_phrase[1:]) & tokens.is_content)
        layout.offer(alone, reason, survey.word_term[tokens.word[alone["first"].to_numpy()]])
    layout.offer(spans, Reason.USUAL_SENSE, spans["term"].to_numpy())
    if learnt:
        offer_learnt_names(layout, scene, learnt)
    layout.offer(declared.filter(pl.col("length") == 1), Reason.OVERRIDE)
    return layout.settle()
