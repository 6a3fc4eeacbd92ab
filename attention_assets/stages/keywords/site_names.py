"""Names from clicks: words that spell the site their searchers go to."""

from functools import partial

import numpy as np
import polars as pl
import pyarrow as pa

from attention_assets.engine.shards import add_up
from attention_assets.numerics.hashing import Keys, as_numbers, hash_texts
from attention_assets.numerics.kernels import kernel
from attention_assets.stages.keywords.corpus import Corpus, Finder, Shard
from attention_assets.stages.keywords.vocabulary import bounds

_SITES_AT_ONCE = 100_000
_SITE_NAME = r"^[^/]*?([^./]+)\.(?:(?:co|com|org|net|ac|gov|edu)\.[a-z]{2}|[a-z]+)(?:/|$)"


def site_names(corpus: Corpus) -> Finder:
    """The runs that are such names. A generic query that happens to spell a site spreads its clicks over others."""
    with corpus.build.db.sql("SELECT site FROM clicked_sites").to_arrow_reader(_SITES_AT_ONCE) as names:
        site_keys = np.concatenate([np.empty(0, np.uint64), *corpus.build.each(_keys_of_sites, names)])
    corpus.collect("part_hits", partial(_hits, site_keys))
    spelt = corpus.build.frame("SELECT key, sum(users)::INTEGER AS hits FROM part_hits GROUP BY 1")
    keys, hits = Keys(spelt["key"].to_numpy()), spelt["hits"].to_numpy()

    def count_clicks(shard: Shard) -> tuple[np.ndarray, np.ndarray]:
        shard.part["site_names"] = runs = shard.find(keys)
        clicks = shard.part["clicks"]
        by_query = np.bincount(clicks["query"].to_numpy(), clicks["users"].to_numpy(), minlength=len(shard.own))
        return runs["row"].to_numpy(), by_query[shard.tokens.query[runs["first"].to_numpy()]]

    # Two clicks elsewhere are assumed, so that one click proves little.
    share = (hits / (add_up(corpus.map(count_clicks), len(keys)) + 2)).astype(np.float32)

    def find(shard: Shard) -> pl.DataFrame:
        runs = shard.part["site_names"]
        key = runs["row"].to_numpy()
        runs = runs.with_columns(hits=hits[key], share=share[key], term=shard.whole_term(runs))
        runs = runs.filter(pl.col("share") >= 0.2)
        unknown = runs.filter(pl.col("term") < 0, pl.col("length") == 1)
        found = [unknown, _phrases(shard, runs.filter(pl.col("term") < 0, pl.col("length") > 1)), _terms(shard, runs)]
        return pl.concat(part.select("first", "length") for part in found)

    return find


def destinations(corpus: Corpus) -> Finder:
    """The runs that, as a whole query, take nearly everyone to one site: a company's, under another name."""
    corpus.collect("part_clicks", _clicks)
    # A shop or an encyclopedia is where all sorts of queries lead. A site's name brings a good part of its visits.
    found = corpus.build.frame(
        """WITH sites AS (SELECT site_id, sum(users) AS visits FROM part_clicks GROUP BY 1),
        clicks AS (SELECT query, key, site_id, sum(users) AS users FROM part_clicks WHERE key NOTNULL GROUP BY ALL)
        SELECT key, max(users) FILTER (users >= 0.2::DOUBLE * visits) AS top FROM clicks JOIN sites USING (site_id)
        GROUP BY query, key HAVING top >= 3 AND top >= 0.6::DOUBLE * (sum(users) + 1)"""
    )
    return partial(Shard.find_phrases, keys=Keys(found["key"].to_numpy()))


def _keys_of_sites(batch: pa.RecordBatch) -> np.ndarray:
    return hash_texts(pl.Series(batch["site"]).str.extract(_SITE_NAME).str.replace_all("-", "").fill_null("")).value


def _hits(site_keys: np.ndarray, shard: Shard) -> pl.DataFrame:
    """The clicks whose query spells their site, with its key."""
    tokens, clicks = shard.tokens, shard.part["clicks"]
    key, query = site_keys[clicks["site_id"].to_numpy()], as_numbers(clicks["query"].to_numpy())
    arrays = as_numbers(tokens.word), as_numbers(tokens.room, np.uint8), as_numbers(tokens.starts)
    return clicks.select("users", key=key).filter(_spells(*tokens.words.joined, *arrays, query, key))


def _clicks(shard: Shard) -> pl.DataFrame:
    """The clicks with the hash of their query, and its key if as a whole it could be a name."""
    corpus, tokens, clicks = shard.corpus, shard.tokens, shard.part["clicks"]
    runs = pl.DataFrame({"first": tokens.starts[:-1], "length": np.diff(tokens.starts)}).with_row_index("query")
    runs = shard.shapes(runs.filter(pl.col("length").is_between(2, 3)))
    first, length = bounds(runs)
    edges = tokens.word[[first, first + length - 1]]
    # A name with a word after it, like a site's mail or maps, is that name still.
    words = (
        tokens.words.is_content[edges]
        & (corpus.vocabulary.word_term[edges] >= 0)
        & ~corpus.vocabulary.word_trait("brand")[edges]
    )
    runs = runs.filter(words.all(axis=0), ~pl.col("placed"), ~pl.col("plural"), ~(pl.col("plain") & pl.col("topical")))
    keys = runs.select(pl.col("query").cast(pl.Int32), key=shard.keys(runs))
    clicks = clicks.join(keys, on="query", how="left")
    return clicks.with_columns(query=shard.part["queries"].to_series().hash().gather(clicks["query"]))


def _phrases(shard: Shard, runs: pl.DataFrame) -> pl.DataFrame:
    """The more a phrase reads as ordinary words, the more of its clicks the site must have."""
    ordinary = pl.col("placed") | pl.col("plain") & (pl.col("plural") | pl.col("topical"))
    return shard.shapes(runs).filter(pl.col("share") >= pl.when(ordinary).then(0.4).otherwise(0.2))


def _terms(shard: Shard, runs: pl.DataFrame) -> pl.DataFrame:
    """A WordNet word is a name unless WordNet means the same thing, or its sense fits the log too well."""
    runs = runs.filter(pl.col("term") >= 0, pl.col("hits") >= 2)
    traits = shard.vocabulary.scores.traits[runs["term"].to_numpy()]
    same = traits["brand"] | traits["place"] | ~traits["common"] & traits["lemma"].str.contains(" ")
    return runs.filter(~same & (runs["share"] >= 0.2 + 0.5 * traits["fit"]))


@kernel()
def _spells(
    value: np.ndarray,
    shift: np.ndarray,
    word: np.ndarray,
    room: np.ndarray,
    starts: np.ndarray,
    query: np.ndarray,
    key: np.ndarray,
) -> np.ndarray:
    """For each click, whether some run of its query hashes to its key."""
    found = np.zeros(len(query), np.bool_)
    for click in range(len(query)):
        for first in range(starts[query[click]], starts[query[click] + 1]):
            total = np.uint64(0)
            for at in range(first, first + room[first]):
                total = total * shift[word[at]] + value[word[at]]
                found[click] |= total == key[click]
    return found
