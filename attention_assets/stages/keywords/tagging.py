"""The senses of queries, from what each query alone says."""

import numpy as np
import polars as pl

from attention_assets.language.tokens import Tokens, Words, tokenise
from attention_assets.stages.keywords.context import senses_in_context
from attention_assets.stages.keywords.settings import Senses
from attention_assets.stages.keywords.spans import Cutter, phrase_cutter, roles
from attention_assets.stages.keywords.stems import stem_cutter
from attention_assets.stages.keywords.tree import tree_senses


def tag(queries: pl.Series, settings: Senses, cutter: Cutter | None = None) -> pl.DataFrame:
    """A row for each keyword: query (its index), first_word, last_word, synset (its number) and support.

    A `cutter` that is at hand for their words saves making one.
    """
    tokens = tokenise(queries)
    terms, cut = cutter or cutter_for(tokens.words, settings)
    spans = kept_spans(tokens, cut(tokens), settings)
    first, length, term = (spans[name].to_numpy() for name in ("first", "length", "term"))
    synsets, support = terms.senses["synset"].to_numpy(), np.zeros(len(first), np.float32)
    query_starts = np.searchsorted(first, tokens.starts)
    if settings.method == "context":
        chosen, support = senses_in_context(terms, query_starts, term, roles(tokens, spans))
    elif settings.method == "tree":
        chosen = tree_senses(query_starts, terms.starts[term], terms.starts[term + 1], synsets)
    else:
        chosen = terms.starts[term]
    return pl.DataFrame(
        {
            "query": tokens.query[first],
            "first_word": tokens.position[first],
            "last_word": tokens.position[first + length - 1],
            "synset": synsets[chosen],
            "support": support,
        }
    )


def cutter_for(words: Words, settings: Senses) -> Cutter:
    return phrase_cutter(words) if settings.word_forms == "phrases" else stem_cutter(words)


def kept_spans(tokens: Tokens, spans: pl.DataFrame, settings: Senses) -> pl.DataFrame:
    if settings.keep_unknown_words:
        return spans
    return spans.filter(understood(tokens, spans, settings)[tokens.query[spans["first"].to_numpy()]])


def understood(tokens: Tokens, spans: pl.DataFrame, settings: Senses) -> np.ndarray:
    """For each query, whether enough of its words are in keywords: the published T_local."""
    words = np.diff(tokens.starts)
    kept = np.bincount(tokens.query[spans["first"].to_numpy()], spans["length"].to_numpy(), minlength=len(words))
    return kept > settings.known_words * words
