"""The first look at the whole log: its misspellings, WordNet's reading of each query, and each word's sense scores."""

from functools import partial, reduce

import numpy as np
import polars as pl

from attention_assets.engine.shards import add_up
from attention_assets.language.stopwords import STOP_WORDS, UNITS
from attention_assets.language.tokens import Tokens
from attention_assets.stages.keywords.corpus import Corpus
from attention_assets.stages.keywords.corrections import declared_words
from attention_assets.stages.keywords.forms import dictionary_words
from attention_assets.stages.keywords.log import Log, load_typed, store_typed
from attention_assets.stages.keywords.misspellings import learn_misspellings
from attention_assets.stages.keywords.named_frames import Part
from attention_assets.stages.keywords.reading import Window
from attention_assets.stages.keywords.scores import weigh
from attention_assets.stages.keywords.sense_scores import measure_usage, no_usage
from attention_assets.stages.keywords.settings import Names, Senses
from attention_assets.stages.keywords.spans import ROLES, Terms, roles
from attention_assets.stages.keywords.tables import MISSPELLINGS
from attention_assets.stages.keywords.tagging import cutter_for, kept_spans, understood
from attention_assets.stages.keywords.typed import Respeller
from attention_assets.stages.keywords.vocabulary import Vocabulary


def survey_log(window: Window) -> Corpus:
    """Also writes `misspellings`."""
    parts, settings = window.parts, window.parts.build.settings
    terms, cut = cutter_for(window.words, settings[Senses])
    if settings[Names].join_misspellings:
        window = _respelt(window, terms)
        # A number that was split off a word may be a new word.
        terms, cut = cutter_for(window.words, settings[Senses])
    words = window.words

    def read(part: Part) -> tuple[int, int]:
        log = Log(part, words)
        spans = cut(log.tokens)
        part["spans"] = kept_spans(log.tokens, spans, settings[Senses])
        return int(log.own.sum()), int(understood(log.tokens, spans, settings[Senses])[log.own].sum())

    queries, known = map(sum, zip(*parts.map(read), strict=True))
    parts.build.progress(f"weighing senses and names in {queries:,} distinct queries")
    usable = known > settings[Names].understood_queries * queries

    def usable_spans(tokens: Tokens) -> pl.DataFrame:
        return cut(tokens) if usable else cut(tokens).clear()

    if not usable:
        terms = Terms(terms.senses.clear())
        for part in parts:
            part["spans"] = part["spans"].clear()
    by_role = reduce(np.add, parts.map(partial(_count_roles, window, len(terms.forms))))
    is_weighed = usable and (settings[Names].learn or settings[Senses].method == "context")
    usage = measure_usage(parts.build, terms, cut) if is_weighed else no_usage(terms)
    vocabulary = Vocabulary(words, weigh(terms, by_role * is_weighed, usage.fit), usable)
    return Corpus(window, vocabulary, usable_spans, usage, _word_users(window), by_role.sum(axis=0), queries, known)


def _respelt(window: Window, terms: Terms) -> Window:
    """Puts the misspellings right in every part, so that all else is learnt from the words that were meant."""
    build, words = window.parts.build, window.words
    is_known = (terms.numbers(words.texts) >= 0) | words.among(STOP_WORDS | UNITS | declared_words(build.overrides))
    is_known |= words.texts.is_in(dictionary_words()["word"].implode()).to_numpy()
    misspellings = learn_misspellings(window, _word_users(window), is_known)
    build.insert(MISSPELLINGS, misspellings)
    respeller = Respeller(words, misspellings)
    window.parts.visit(lambda part: store_typed(part, respeller.respell(load_typed(part, words))))
    return window._replace(words=respeller.words)


def _count_roles(window: Window, terms: int, part: Part) -> np.ndarray:
    """For each role and term, its spans."""
    log, spans = Log(part, window.words), part["spans"]
    spans = spans.filter(log.is_own(spans))
    cells = roles(log.tokens, spans) * np.int32(terms) + spans["term"].to_numpy()
    return np.bincount(cells, minlength=len(ROLES) * terms).reshape(len(ROLES), terms)


def _word_users(window: Window) -> np.ndarray:
    def count(part: Part) -> tuple[np.ndarray, np.ndarray]:
        log = Log(part, window.words)
        return log.users_of(np.arange(len(log.tokens.word), dtype=np.int32), log.tokens.word)

    return add_up(window.parts.map(count), len(window.words)).astype(np.int32)
