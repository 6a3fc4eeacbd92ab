"""The kind of thing that a name is, where the name says so: an airline, a museum, a person."""

import numpy as np
import polars as pl

from attention_assets.language.tokens import Tokens, Words, room_for
from attention_assets.numerics.hashing import LONGEST_PHRASE, hash_texts
from attention_assets.stages.keywords.corpus import Corpus
from attention_assets.stages.keywords.layout import Reason
from attention_assets.stages.keywords.vocabulary import CutQueries, bounds
from attention_assets.wordnet.lexicon import load_lexicon

KIND_NAMES = 3
"""A word says what kind of thing a name is only if it heads so many names."""
ORGANISATION = "organization.n.01"
NAMED_THINGS = (
    *(ORGANISATION, "body.n.02", "region.n.03", "building.n.01", "establishment.n.04", "facility.n.01"),
    *("geological_formation.n.01", "body_of_water.n.01", "print_media.n.01"),
)
"""The things whose names tend to say what they are."""


def with_kinds(corpus: Corpus, names: pl.DataFrame) -> pl.DataFrame:
    """Adds `kind_synset`."""
    lexicon, trait = load_lexicon(), corpus.vocabulary.scores.trait
    names = names.with_row_index("number").with_columns(letters=pl.col("phrase").str.replace_all(" ", ""))
    is_person = pl.col("reason") == Reason.READS_AS_A_PERSON
    inner = _inner_spans(corpus, names.filter(~is_person, pl.col("reason") != Reason.OVERRIDE))
    term, head, after_a_name = (inner[name].to_numpy() for name in ("term", "head", "after_a_name"))
    terms = len(corpus.occurrences)
    free = (2 * np.bincount(term, inner["queries"].to_numpy(), terms) < corpus.occurrences)[term]
    heads = np.bincount(inner.filter("head").unique(["term", "letters"])["term"].to_numpy(), minlength=terms)
    is_organisation = lexicon.under(ORGANISATION)[trait("synset")]
    is_named_thing = lexicon.under(*NAMED_THINGS)[trait("synset")] & ~trait("plural")
    kind = head & free & (heads[term] >= KIND_NAMES) & (is_organisation[term] | is_named_thing[term] & after_a_name)
    inner = inner.with_columns(kind=kind, synset=pl.Series(lexicon.names).gather(trait("synset")[term]))
    found = inner.filter("kind").group_by("number").agg(kind_synset=pl.max("synset"))
    names = names.join(found, on="number", how="left", maintain_order="left").drop("number", "letters")
    return names.with_columns(kind_synset=pl.when(is_person).then(pl.lit("person.n.01")).otherwise("kind_synset"))


def _inner_spans(corpus: Corpus, names: pl.DataFrame) -> pl.DataFrame:
    """WordNet's spans inside each name, and whether each is the `head` or `after_a_name`."""
    names = names.filter(pl.col("phrase").str.contains(" "))
    tokens = _tokens_of(names["phrase"], corpus.vocabulary.words)
    queries = CutQueries(corpus.vocabulary, tokens, corpus.cut(tokens))
    first, length = bounds(queries.spans)
    name, term, trait, of = tokens.query[first], queries.spans["term"].to_numpy(), queries.trait, tokens.among({"of"})
    before_of, ends_it = tokens.before(of)[first + length - 1], first + length == tokens.starts[name + 1]
    inner = names.select("number", "letters", "queries")[name].with_columns(
        term=term,
        head=(before_of | ends_it & ~tokens.after(of)[first]) & trait("common")[term] & trait("noun")[term],
        after_a_name=tokens.after(~trait("common")[queries.term] & tokens.is_content)[first] & ~before_of,
    )
    return inner.filter(length < np.diff(tokens.starts)[name])


def _tokens_of(phrases: pl.Series, words: Words) -> Tokens:
    split = phrases.str.split(" ")
    sizes = split.list.len().to_numpy()
    starts = np.concatenate([[0], np.cumsum(sizes)]).astype(np.int32)
    query = np.repeat(np.arange(len(phrases), dtype=np.int32), sizes)
    word = words.keys.rows(hash_texts(split.explode().drop_nulls()).value)
    position = (np.arange(len(word)) - starts[query]).astype(np.int16)
    return Tokens(words, starts, word, query, position, room_for(starts, query, LONGEST_PHRASE))
