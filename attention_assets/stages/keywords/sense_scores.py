"""How well each sense fits the way that its word is used in the log, measured in the log's vectors.

A word's use is the mean vector of its queries, which their clicks and sessions have moved. A sense is the sum of the
words of its signature, without the word itself. The fit is the cosine of the two.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from attention_assets.engine.step import Build
from attention_assets.language.tokens import Tokens, tokenise
from attention_assets.language.word_vectors import WordVectors
from attention_assets.numerics.sparse_rows import Matrix, incidence, scale
from attention_assets.numerics.vectors import DIMENSIONS, lengths, unit, unpack
from attention_assets.stages.keywords.senses import load_signatures
from attention_assets.stages.keywords.spans import Terms
from attention_assets.stages.vectors.stored import load_word_vectors
from attention_assets.wordnet.lexicon import load_lexicon

SENSES_AT_ONCE = 20_000


class Usage(NamedTuple):
    fit: np.ndarray
    """For each of `terms.senses`; 0 without evidence."""
    terms: pl.DataFrame
    """For each term, over the queries that have a vector:

        users       their users, added up
        focus       the length of their mean vector: near 1 if they are alike
        leads       those in which another word follows it
        ends        those that it ends, after another word
        numbered    the users of those that open with it and a small number
    """


def no_usage(terms: Terms) -> Usage:
    columns = dict.fromkeys(["users", "focus", "leads", "ends", "numbered"], np.zeros(len(terms.forms)))
    return Usage(np.zeros(terms.senses.height), pl.DataFrame(columns))


def measure_usage(build: Build, terms: Terms, cut: Callable[[Tokens], pl.DataFrame]) -> Usage:
    queries = build.frame("SELECT text, users, vector FROM text_vectors WHERE NOT supplied ORDER BY text")
    if queries.is_empty():
        return no_usage(terms)
    tokens, users = tokenise(queries["text"]), queries["users"].to_numpy()
    spans = cut(tokens)
    first, length, term = (spans[name].to_numpy() for name in ("first", "length", "term"))
    query = tokens.query[first]
    having = incidence(term, query, (len(terms.forms), queries.height))
    weights = scale(having, columns=np.sqrt(users))
    use = scale(weights, rows=1 / np.maximum(weights.sum(axis=1), 1)) @ unpack(queries["vector"])
    fit = _cosines(terms, unit(use), load_word_vectors(build.frame))
    # A word's forms pool their evidence, so that `review` and `reviews` end in one sense.
    lemma = terms.senses.select(pl.struct("lemma_id", "synset").rank("dense")).to_series().to_numpy().astype(np.int64)
    count = having.sum(axis=1)[terms.term]
    pooled = np.bincount(lemma, fit * count) / np.maximum(np.bincount(lemma, count), 1)
    leads = first + length < tokens.starts[query + 1]
    places = {"leads": leads, "ends": ~leads & (first > tokens.starts[query])}
    counts = {name: np.bincount(term[where], minlength=len(use)) for name, where in places.items()}
    is_number = tokens.words.texts.str.contains(r"^\d\d?$").to_numpy()[tokens.word]
    numbered = (first == tokens.starts[query]) & tokens.before(is_number)[first + length - 1]
    counts["numbered"] = np.bincount(term[numbered], users[query[numbered]], len(use))
    return Usage(pooled[lemma], pl.DataFrame({"users": having @ users, "focus": lengths(use), **counts}))


def _cosines(terms: Terms, use: np.ndarray, vectors: WordVectors) -> np.ndarray:
    synset, lemma = (terms.senses[name].to_numpy() for name in ("synset", "lemma_id"))
    fit, used = np.zeros(len(synset)), np.flatnonzero(lengths(use)[terms.term])
    lemmas = lemma_vectors(vectors, synset[used])
    for rows in np.array_split(used, 1 + len(used) // SENSES_AT_ONCE):
        signatures = load_signatures()[synset[rows]]
        itself = incidence(np.arange(len(rows)), lemma[rows], signatures.shape)
        senses = unit(Matrix(signatures - signatures.multiply(itself)) @ lemmas)
        fit[rows] = (senses * use[terms.term[rows]]).sum(axis=1)
    return fit


def lemma_vectors(vectors: WordVectors, synsets: np.ndarray) -> np.ndarray:
    """A row for each of WordNet's lemmas. It is 0 unless these synsets' signatures have it, and it has a vector."""
    lemmas = np.unique(load_signatures()[np.unique(synsets)].indices)
    texts = pl.Series([load_lexicon().words[lemma] for lemma in lemmas.tolist()], dtype=pl.String)
    known = texts.is_in(vectors.vocabulary.words.implode()).to_numpy()
    found = np.zeros((len(load_lexicon().words), DIMENSIONS), np.float32)
    found[lemmas[known]] = vectors.embed(texts.filter(known))
    return found
