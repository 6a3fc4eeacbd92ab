"""The company that each word keeps in the log, and how well each of its senses fits that company.

A word's company is the words searched in the same sessions, those that lead to the same sites, and those that stand
between the same neighbours. A sense fits if its signature is nearer that company than to the company of any word.
"""

from functools import partial, reduce
from operator import add, call
from typing import NamedTuple

import numpy as np
import polars as pl
from numba import njit
from scipy import sparse

from attention_assets.language.tokens import Tokens
from attention_assets.numerics.sparse_rows import Matrix, add_product, incidence, parts, scale, strongest, unit_rows
from attention_assets.senses.signatures import load_signatures
from attention_assets.senses.spans import Terms
from attention_assets.step import Spread

KEPT = 64
"""Words in a company, and places consulted for a word."""
FLOOR = 0.01
"""A likeness this small is noise."""
BLOCKS = 16
"""Of terms, for the threads. Fixed, so that sums have one order."""


class Sample(NamedTuple):
    """Some or all users' searches."""

    tokens: Tokens
    spans: pl.DataFrame
    searches: pl.DataFrame
    """query, session and site. Sessions and sites are numbered in order."""


def fit_to_company(sample: Sample, terms: Terms, shares: np.ndarray, spread: Spread) -> tuple[np.ndarray, np.ndarray]:
    """For each row of `terms.senses`: its fit as a log ratio, 0 without evidence, and its best clue as a lemma or -1.

    `shares` is what is believed so far of each sense, which says what the words of a company mean.
    """
    signatures = load_signatures()
    synsets, lemmas = terms.senses["synset"].to_numpy(), signatures.shape[1]
    company = _company(sample, terms, lemmas, spread)
    meanings = Matrix((shares.astype(np.float32), (terms.lemma[terms.term], synsets)), (lemmas, signatures.shape[0]))
    widened = unit_rows(strongest(strongest(meanings, 3), KEPT // 2, signatures)) + 0.5 * sparse.eye_array(lemmas)
    compare = partial(_likeness, parts(company), parts(widened), parts(signatures), terms.starts, synsets.copy())
    blocks = np.array_split(np.arange(len(terms.lemma)), BLOCKS)
    likeness, clues, totals = zip(*spread(lambda block: compare(terms.lemma, block), blocks), strict=True)
    has_company = np.diff(company.indptr) > 0
    usual = (signatures @ sum(totals))[synsets] / max(has_company.sum(), 1)
    return np.log((sum(likeness) + FLOOR) / (usual + FLOOR)) * has_company[terms.term], np.maximum.reduce(clues)


def _company(sample: Sample, terms: Terms, lemmas: int, spread: Spread) -> Matrix:
    """A row for each term, over lemmas."""
    queries, count = len(sample.tokens.starts) - 1, len(terms.lemma)
    first, length, term = (sample.spans[name].to_numpy() for name in ("first", "length", "term"))
    query, lemma = sample.tokens.query[first], terms.lemma[term]
    queries_of, lemmas_in = incidence(term, query, (count, queries)), incidence(query, lemma, (queries, lemmas))
    rarity = np.log((1 + queries) / (1 + lemmas_in.sum(axis=0, dtype=float))) + 1e-3
    itself = incidence(np.arange(count), terms.lemma, (count, lemmas))

    def others(found: Matrix) -> Matrix:
        return unit_rows(found - found.multiply(itself))

    def by_way_of(column: str) -> Matrix:
        visits = sample.searches.select("query", place=column).drop_nulls()
        place = visits["place"].to_numpy()
        places_of = incidence(visits["query"].to_numpy(), place, (queries, place.max(initial=0) + 1))
        said_at = scale(
            Matrix(places_of.T @ lemmas_in), rows=1 / np.maximum(places_of.sum(axis=0), 1), columns=rarity**2
        )
        return others(
            strongest(strongest(queries_of @ places_of, 2 * KEPT), KEPT, strongest(said_at, KEPT // 2)).sqrt()
        )

    def by_neighbours() -> Matrix:
        pairs = np.flatnonzero((first[1:] == first[:-1] + length[:-1]) & (query[1:] == query[:-1]))
        follows = incidence(lemma[pairs], lemma[pairs + 1], (lemmas, lemmas))
        neighbours = Matrix(sparse.hstack([follows, follows.T]))
        neighbours = unit_rows(scale(neighbours, columns=np.log(lemmas / (1 + neighbours.sum(axis=0)))))
        alike = strongest(itself @ strongest(neighbours, 2 * KEPT), KEPT, strongest(Matrix(neighbours.T), KEPT))
        return 0.5 * others(alike)

    return reduce(add, spread(call, [by_neighbours, partial(by_way_of, "session"), partial(by_way_of, "site")]))


@njit(cache=True, nogil=True)
def _likeness(
    company: tuple,
    widened: tuple,
    signatures: tuple,
    starts: np.ndarray,
    synsets: np.ndarray,
    lemma: np.ndarray,
    block: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For some terms: each sense's cosine with the widened company, its best clue, and the sum of those companies."""
    width = len(widened[0]) - 1
    likeness, clues, total = np.zeros(len(synsets)), np.full(len(synsets), -1, np.int32), np.zeros(width)
    sums, direct, touched = np.zeros(width, np.float32), np.zeros(width, np.float32), np.empty(width + 1, np.int32)
    for term in block:
        count = add_product(term, company, widened, sums, touched)
        sums[lemma[term]], length = 0, 1e-9
        for column in touched[:count]:
            length += sums[column] ** 2
        length **= 0.5
        for at in range(company[0][term], company[0][term + 1]):
            direct[company[1][at]] = company[2][at]
        for sense in range(starts[term], starts[term + 1]):
            best = 0.0
            for at in range(signatures[0][synsets[sense]], signatures[0][synsets[sense] + 1]):
                column, weight = signatures[1][at], signatures[2][at]
                likeness[sense] += weight * sums[column] / length
                if weight * direct[column] > best:
                    best, clues[sense] = weight * direct[column], column
        for column in touched[:count]:
            total[column] += sums[column] / length
            sums[column] = direct[column] = 0
    return likeness, clues, total
