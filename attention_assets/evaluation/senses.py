"""Precision and recall of the first sense, the spanning tree and the default, against labelled words.

Both functions return a frame with method, length, words, precision, recall and f1. `length` is the number of words in
the query or sentence, as text; each method also has a row for `all`.
"""

import gzip
from pathlib import Path
from xml.etree import ElementTree

import duckdb
import numpy as np
import polars as pl

from attention_assets.errors import UserError
from attention_assets.stages.keywords.senses import HEAD, context_senses, tag
from attention_assets.stages.keywords.settings import Senses
from attention_assets.stages.keywords.spanning_tree import spanning_tree_senses
from attention_assets.stages.keywords.word_forms import ADJECTIVE, ADVERB, NOUN, SMOOTHED_USES, VERB, Terms, sense_table
from attention_assets.text import normalise
from attention_assets.wordnet.lexicon import load_lexicon
from attention_assets.wordnet.locate import nltk_wordnet

LONG = 5
"""Queries of so many words or more are reported together."""
_POS = {"NOUN": NOUN, "VERB": VERB, "ADJ": ADJECTIVE, "ADV": ADVERB}


def score_queries(db: duckdb.DuckDBPyConnection, labels: Path) -> pl.DataFrame:
    """Score noun senses word by word, from a CSV file of query, position (from 0) and noun_senses (split by `|`).

    A noun sense for a word whose label is empty is an error. `default` is the warehouse's `query_keywords`, and for a
    query that the log lacks, what the query alone says.
    """
    gold = _read_labels(labels)
    queries = gold["query"].unique().sort()
    built = db.sql(
        "SELECT query, first_word, last_word, synset FROM query_keywords WHERE query IN (SELECT unnest(?::TEXT[]))",
        params=[queries.to_list()],
    ).pl()
    unseen = queries.filter(~queries.is_in(built["query"].implode()))
    spans = {
        "first sense": _tagged(queries, Senses(method="first", word_forms="stems")),
        "spanning tree": _tagged(queries, Senses(method="tree", word_forms="stems")),
        "default": pl.concat([built, _tagged(unseen, Senses())]),
    }
    return pl.concat(_figures(method, _by_word(gold, found)) for method, found in spans.items())


def score_running_text(corpus: Path, keys: Path) -> pl.DataFrame:
    """Score Senseval's XML against its key file, either gzipped or not. Lemmas and parts of speech are as given there.

    A sentence is read as one query. There is no log, so `default` is what the query alone says.
    """
    words = _read_corpus(corpus).join(_read_keys(keys), on="id", maintain_order="left")
    form = pl.format("{}/{}", "lemma", "pos")
    words = words.with_columns(form=form, length=pl.len().over("sentence"))
    senses = sense_table().with_columns(form=form, prior=SMOOTHED_USES)
    terms = Terms(senses.filter(pl.col("form").is_in(words["form"].implode())))
    term = terms.numbers(words["form"])
    known = term >= 0
    sentence, term = words["sentence"].to_numpy(), term[known]
    starts = np.searchsorted(sentence[known], np.arange(sentence.max(initial=0) + 2))
    synsets = terms.senses["synset"].to_numpy()
    choices = {
        "first sense": terms.starts[term],
        "spanning tree": spanning_tree_senses(terms, starts, term),
        "default": context_senses(terms, starts, term, np.full(len(term), HEAD, np.int8))[0],
    }
    names, unanswered = pl.Series(load_lexicon().names), pl.repeat(None, words.height, dtype=pl.String, eager=True)
    answers = {
        method: unanswered.clone().scatter(np.flatnonzero(known), names.gather(synsets[rows]))
        for method, rows in choices.items()
    }
    return pl.concat(_figures(method, words.with_columns(synset=given)) for method, given in answers.items())


def _figures(method: str, words: pl.DataFrame) -> pl.DataFrame:
    """`words` has length, the `right` synsets and the `synset` given."""
    length = pl.when(pl.col("length") < LONG).then(pl.col("length").cast(pl.String)).otherwise(pl.lit(f"{LONG}+"))
    groups = pl.concat([words.with_columns(length=length), words.with_columns(length=pl.lit("all"))])
    right = pl.col("right").list.contains(pl.col("synset")).sum()
    given, wanted = pl.col("synset").count(), (pl.col("right").list.len() > 0).sum()
    figures = groups.group_by("length").agg(
        words=pl.len(), precision=right / given, recall=right / wanted, f1=2 * right / (given + wanted)
    )
    return figures.sort("length").select(pl.lit(method).alias("method"), pl.all()).fill_nan(None)


def _tagged(queries: pl.Series, settings: Senses) -> pl.DataFrame:
    found = tag(queries, settings).drop("support")
    return found.with_columns(
        query=queries.gather(found["query"]), synset=pl.Series(load_lexicon().names).gather(found["synset"])
    )


def _by_word(gold: pl.DataFrame, spans: pl.DataFrame) -> pl.DataFrame:
    nouns = spans.filter(pl.col("synset").str.contains(r"\.n\.\d\d$"))
    given = nouns.with_columns(position=pl.int_ranges("first_word", pl.col("last_word") + 1)).explode("position")
    given = given.sort("synset").unique(["query", "position"], keep="first")
    return gold.join(given, on=["query", "position"], how="left")


def _read_labels(path: Path) -> pl.DataFrame:
    try:
        rows = pl.read_csv(_contents(path), infer_schema=False)
        return rows.select(
            pl.Series("query", [normalise(query or "") for query in rows["query"]], pl.String),
            pl.col("position").cast(pl.Int64),
            right=pl.col("noun_senses").fill_null("").str.extract_all(r"[^|\s]+"),
        ).with_columns(length=pl.col("query").str.count_matches(" ") + 1)
    except pl.exceptions.PolarsError:
        raise UserError(f"{path.name} must be a CSV file with query, position (a number) and noun_senses.") from None


def _read_corpus(path: Path) -> pl.DataFrame:
    try:
        sentences = ElementTree.fromstring(_contents(path)).iter("sentence")
        rows = [
            (number, word.attrib["id"], word.attrib["lemma"].lower().replace("_", " "), _POS[word.attrib["pos"]])
            for number, sentence in enumerate(sentences)
            for word in sentence.iter("instance")
        ]
    except (ElementTree.ParseError, KeyError):
        raise UserError(f"{path.name} must be XML of sentences whose instances have an id, lemma and pos.") from None
    return pl.DataFrame(rows, {"sentence": pl.Int64, "id": pl.String, "lemma": pl.String, "pos": pl.Int8}, orient="row")


def _read_keys(path: Path) -> pl.DataFrame:
    wordnet = nltk_wordnet()
    places = wordnet.index_sense()
    try:
        lines = [line.split() for line in _contents(path).decode().splitlines() if line.strip()]
        rows = [(word, [wordnet.of2ss(places[key]).name() for key in keys]) for word, *keys in lines]
    except (KeyError, UnicodeDecodeError):
        raise UserError(f"Each line of {path.name} must be an instance's id and its WordNet 3.0 sense keys.") from None
    return pl.DataFrame(rows, {"id": pl.String, "right": pl.List(pl.String)}, orient="row")


def _contents(path: Path) -> bytes:
    try:
        return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    except (OSError, EOFError):
        raise UserError(f"Cannot read {path}; check that it is there and whole.") from None
