"""The first look at the whole log: WordNet's reading of each query, and from that what is believed of each word."""

from functools import partial, reduce

import numpy as np

from attention_assets.language.tokens import tokenise
from attention_assets.parts import Part, add_up
from attention_assets.senses.beliefs import unweighed, weigh
from attention_assets.senses.company import Sample
from attention_assets.senses.log import Log
from attention_assets.senses.reading import Window, read_sample
from attention_assets.senses.scene import Survey, store_spans
from attention_assets.senses.spans import ROLES, Terms, roles
from attention_assets.senses.tagging import cutter_for, kept_spans, understood


def survey_log(window: Window) -> Survey:
    parts, words, settings = window.parts, window.words, window.parts.build.settings
    terms, cut = cutter_for(words, settings.senses)

    def read(part: Part) -> tuple[int, int]:
        log = Log(part, words)
        spans = cut(log.tokens)
        store_spans(log, kept_spans(log.tokens, spans, settings.senses))
        return int(log.own.sum()), int(understood(log.tokens, spans, settings.senses)[log.own].sum())

    queries, known = map(sum, zip(*parts.map(read), strict=True))
    parts.build.progress(f"weighing senses and names in {queries:,} distinct queries")
    usable = known > settings.names.understood_queries * queries
    if not usable:
        terms = Terms(terms.senses.clear())
        parts.visit(lambda part: store_spans(Log(part, words), part["spans"].clear()))
    by_role = reduce(np.add, parts.map(partial(_count_roles, window, len(terms.forms))))
    if usable and (settings.names.learn or settings.senses.method == "context"):
        texts, searches = read_sample(parts.build, window.searches)
        tokens = tokenise(texts).over(words)
        sample = Sample(tokens, kept_spans(tokens, cut(tokens), settings.senses), searches)
        beliefs = weigh(terms, by_role, sample, parts.build.each)
    else:
        beliefs = unweighed(terms, by_role)
    word_users = add_up(parts.map(partial(_count_word_users, window)), len(words)).astype(np.int32)
    return Survey(window, beliefs, terms.numbers(words.texts), word_users, queries, known, usable)


def _count_roles(window: Window, terms: int, part: Part) -> np.ndarray:
    """For each role and term, its spans."""
    log, spans = Log(part, window.words), part["spans"]
    spans = spans.filter(log.is_own(spans))
    cells = roles(log.tokens, spans) * np.int32(terms) + spans["term"].to_numpy()
    return np.bincount(cells, minlength=len(ROLES) * terms).reshape(len(ROLES), terms)


def _count_word_users(window: Window, part: Part) -> tuple[np.ndarray, np.ndarray]:
    log = Log(part, window.words)
    return log.users_of(np.arange(len(log.tokens.word), dtype=np.int32), log.tokens.word)
