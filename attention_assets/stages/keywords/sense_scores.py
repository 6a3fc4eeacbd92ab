"""Sense scores: how likely each sense of a word is in this log, and what sort of word that makes it.

    score = ln prior + ROLE_WEIGHT · (mean role score of the word's occurrences) + FIT_WEIGHT · fit

The fit is the cosine similarity of two vectors. One is the mean vector of the word's queries, which their clicks and
sessions have shaped. The other is the sum of the words in the sense's signature, without the word itself.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from attention_assets.engine.step import Build
from attention_assets.language.tokens import bounds, tokenise
from attention_assets.language.word_vectors import WordVectors
from attention_assets.numerics.sparse_rows import Matrix, incidence, scale
from attention_assets.numerics.vectors import lengths, unit, unpack
from attention_assets.stages.keywords.senses import load_signatures, prior_scores, role_scores
from attention_assets.stages.keywords.word_forms import Segmenter, Terms
from attention_assets.stages.keywords.wordnet_forms import NOUN, VERB, lemma_texts, synset_names, synset_numbers
from attention_assets.stages.vectors.stored import load_word_vectors
from attention_assets.wordnet.lexicon import load_lexicon

FIT_WEIGHT = 12
"""With this factor, a fit that is higher by 0.2 makes a sense about ten times as likely."""
ROLE_WEIGHT = 3
"""All the occurrences of a word count as at most so many independent observations of its role."""
GOOD_FIT = 0.45
"""A sense with at least this fit is taken to be what the log means by the word."""
SENSES_AT_ONCE = 20_000
"""The senses whose vectors are held at one time."""


class Traits(NamedTuple):
    """What sort of word each term is, going by its usual sense. Index -1 stands for any word outside WordNet."""

    synset: np.ndarray
    lemma: pl.Series
    fit: np.ndarray
    all_uses: np.ndarray
    """SemCor's count over all the term's senses."""
    fits: np.ndarray
    noun: np.ndarray
    verb: np.ndarray
    common: np.ndarray
    """It is an ordinary word, and no proper noun."""
    plural: np.ndarray
    place: np.ndarray
    brand: np.ndarray
    """It is the proper name of a group, a publication or the like."""


@dataclass(frozen=True)
class SenseScores:
    terms: Terms
    evidence: np.ndarray
    """For each of `terms.senses`, what the log adds to its log prior."""
    fit: np.ndarray
    """For each of `terms.senses`, how well it fits the word's use; 0 without evidence."""

    @classmethod
    def learn(cls, terms: Terms, by_role: np.ndarray, fit: np.ndarray) -> "SenseScores":
        """`by_role` has a row for each role, with each term's occurrences in that role."""
        count = by_role.sum(axis=0)[terms.term]
        mean_role = (by_role[:, terms.term] * role_scores(terms)).sum(axis=0) / (count + ROLE_WEIGHT)
        evidence = ROLE_WEIGHT * mean_role + FIT_WEIGHT * fit
        return cls(terms, *(np.where(count > 0, values, 0).round(3) for values in (evidence, fit)))

    @classmethod
    def from_rows(cls, terms: Terms, word_senses: pl.DataFrame) -> "SenseScores":
        """From rows of `word_senses`. A word that the rows lack has no evidence."""
        row = terms.rows(terms.numbers(word_senses["word"]), synset_numbers(word_senses["synset"]))
        found = np.zeros((2, terms.senses.height))
        found[:, row[row >= 0]] = word_senses.filter(row >= 0).select("evidence", "fit").to_numpy().T
        return cls(terms, *found)

    def evidence_rows(self) -> pl.DataFrame:
        """The columns of `word_senses` that `from_rows` reads, where there is any evidence."""
        rows = self.terms.senses.select("synset", word="form").with_columns(fit=self.fit, evidence=self.evidence)
        rows = rows.filter((self.fit != 0) | (self.evidence != 0))
        return rows.with_columns(synset=synset_names(rows["synset"]))

    def to_rows(self) -> pl.DataFrame:
        """The rows of `word_senses` for every term, without the column `queries`."""
        terms, synset, lexicon = self.terms, self.terms.senses["synset"], load_lexicon()
        return terms.senses.select(word="form", keyword="lemma").with_columns(
            synset=synset_names(synset),
            gloss=pl.Series(lexicon.glosses).gather(synset),
            prior=terms.softmax(prior_scores(terms)).round(4),
            fit=self.fit,
            evidence=self.evidence,
            score=terms.softmax(self.log_odds).round(4),
        )

    @cached_property
    def log_odds(self) -> np.ndarray:
        return prior_scores(self.terms) + self.evidence

    @cached_property
    def usual(self) -> np.ndarray:
        """Each term's usual sense in this log, as a row of `terms.senses`."""
        return self.terms.best(self.log_odds)

    @cached_property
    def traits(self) -> Traits:
        senses = self.terms.senses
        all_uses = np.bincount(self.terms.term, senses["uses"].to_numpy())
        rows = senses[self.usual].with_columns(fit=self.fit[self.usual], all_uses=all_uses)
        noun, lexname, fits = pl.col("pos") == NOUN, pl.col("lexname"), pl.col("fit") >= GOOD_FIT
        proper = noun & pl.col("proper")
        known = rows.select(
            *("synset", "lemma", "fit", "all_uses"),
            fits=fits,
            noun=noun,
            verb=pl.col("pos") == VERB,
            common=~proper | ~pl.col("instance") & (pl.col("uses") > 0),
            plural=noun & (pl.col("form") != pl.col("base")) & pl.col("form").str.ends_with("s"),
            place=pl.col("instance") & (lexname == "noun.location") & fits,
            brand=proper & lexname.is_in(["noun.group", "noun.communication"]),
        )
        padded = pl.concat([known, known.clear(1)]).fill_null(False).fill_null(0)
        arrays = {column.name: column.to_numpy() for column in padded.drop("lemma")}
        return Traits(lemma=padded["lemma"].fill_null(""), **arrays)


class Usage(NamedTuple):
    """How the terms are used in the queries that have a vector."""

    fit: np.ndarray
    """For each of `terms.senses`; 0 without evidence."""
    terms: pl.DataFrame
    """A row for each term, about the queries that have it:

        users       their users, added up
        focus       the length of their mean vector, which is near 1 if they are alike
        leads       the number in which another word follows the term
        ends        the number that the term ends, after another word
        numbered    the users of those that open with the term and a small number
    """


def no_usage(terms: Terms) -> Usage:
    columns = dict.fromkeys(["users", "focus", "leads", "ends", "numbered"], np.zeros(len(terms)))
    return Usage(np.zeros(terms.senses.height), pl.DataFrame(columns))


def measure_usage(build: Build, segmenter: Segmenter) -> Usage:
    terms = segmenter.terms
    queries = build.frame("SELECT text, users, vector FROM text_vectors WHERE NOT supplied ORDER BY text")
    if queries.is_empty():
        return no_usage(terms)
    tokens, users = tokenise(queries["text"]), queries["users"].to_numpy()
    spans = segmenter.segment(tokens)
    (first, length), term = bounds(spans), spans["term"].to_numpy()
    query = tokens.query[first]

    occurs = incidence(term, query, (len(terms), queries.height))
    weights = scale(occurs, columns=np.sqrt(users))
    mean_vectors = scale(weights, rows=1 / np.maximum(weights.sum(axis=1), 1)) @ unpack(queries["vector"])
    fit = _cosines(terms, unit(mean_vectors), load_word_vectors(build.frame))
    # A word's forms pool their evidence, so that `review` and `reviews` end in one sense.
    sense = terms.senses.select(pl.struct("lemma_id", "synset").rank("dense")).to_series().to_numpy().astype(np.int64)
    count = occurs.sum(axis=1)[terms.term]
    pooled = np.bincount(sense, fit * count) / np.maximum(np.bincount(sense, count), 1)

    opens, leads = first == tokens.starts[query], first + length < tokens.starts[query + 1]
    is_small_number = tokens.words.texts.str.contains(r"^\d\d?$").to_numpy()[tokens.word]
    numbered = opens & tokens.before(is_small_number)[first + length - 1]
    by_term = {
        "users": occurs @ users,
        "focus": lengths(mean_vectors),
        "leads": np.bincount(term[leads], minlength=len(terms)),
        "ends": np.bincount(term[~leads & ~opens], minlength=len(terms)),
        "numbered": np.bincount(term[numbered], users[query[numbered]], len(terms)),
    }
    return Usage(pooled[sense], pl.DataFrame(by_term))


def _cosines(terms: Terms, term_vectors: np.ndarray, vectors: WordVectors) -> np.ndarray:
    """The cosine similarity between each of `terms.senses` and the vector of its term."""
    synset, lemma = (terms.senses[name].to_numpy() for name in ("synset", "lemma_id"))
    fit, used = np.zeros(len(synset)), np.flatnonzero(lengths(term_vectors)[terms.term])
    lemmas, their_vectors = lemma_vectors(vectors, synset[used])
    for rows in np.array_split(used, 1 + len(used) // SENSES_AT_ONCE):
        signatures = load_signatures()[synset[rows]]
        itself = incidence(np.arange(len(rows)), lemma[rows], signatures.shape)
        senses = unit(Matrix(signatures - signatures.multiply(itself))[:, lemmas] @ their_vectors)
        fit[rows] = (senses * term_vectors[terms.term[rows]]).sum(axis=1)
    return fit


def lemma_vectors(vectors: WordVectors, synsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of the lemmas in these synsets' signatures, the numbers of those that have a vector, and their vectors."""
    lemmas = np.flatnonzero(np.bincount(load_signatures()[np.flatnonzero(np.bincount(synsets))].indices))
    texts = lemma_texts().gather(lemmas)
    known = texts.is_in(vectors.vocabulary.words.implode()).to_numpy()
    return lemmas[known], vectors.embed(texts.filter(known))
