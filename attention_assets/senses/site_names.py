"""Names from clicks: words that spell the site their searchers go to."""

import numpy as np
import polars as pl
from numba import njit

from attention_assets.senses.hashing import hash_texts
from attention_assets.senses.scene import Scene, bounds

_SITE_NAME = r"^[^/]*?([^./]+)\.(?:(?:co|com|org|net|ac|gov|edu)\.[a-z]{2}|[a-z]+)(?:/|$)"


def site_names(scene: Scene) -> pl.DataFrame:
    """The runs that are such names. A generic query that happens to spell a site spreads its clicks over others."""
    log, tokens = scene.log, scene.tokens
    site_keys = hash_texts(log.sites.str.extract(_SITE_NAME).str.replace_all("-", "").fill_null("")).value
    query, site, users = (log.clicks[name].to_numpy(writable=True) for name in ("query", "site", "users"))
    spelt = _spells(*tokens.joined, tokens.word, tokens.room, tokens.starts, query, site_keys[site])
    keys, row = np.unique(site_keys[site[spelt]], return_inverse=True)
    runs = scene.find(keys)
    first = runs["first"].to_numpy()
    clicks = np.bincount(query, users, minlength=len(log.query_users))[tokens.query[first]]
    key, term = runs["row"].to_numpy(), scene.whole_term(runs)
    hits = np.bincount(row, users[spelt], minlength=len(keys))
    # Two clicks elsewhere are assumed, so that one click proves little.
    share = hits / (np.bincount(key, clicks, minlength=len(keys)) + 2)
    runs = runs.with_columns(hits=hits.astype(np.int32)[key], share=share.astype(np.float32)[key], term=term)
    runs = runs.filter(pl.col("share") >= 0.2)
    unknown = runs.filter(pl.col("term") < 0, pl.col("length") == 1)
    found = [unknown, _phrases(scene, runs.filter(pl.col("term") < 0, pl.col("length") > 1)), _terms(scene, runs)]
    return pl.concat(part.select("first", "length") for part in found)


def destinations(scene: Scene) -> pl.DataFrame:
    """The runs that, as a whole query, take nearly everyone to one site: a company's, under another name."""
    tokens, users = scene.tokens, pl.col("users")
    query, site, clicked = (scene.log.clicks[name].to_numpy() for name in ("query", "site", "users"))
    # A shop or an encyclopedia is where all sorts of queries lead. A site's name brings a good part of its visits.
    clicks = scene.log.clicks.with_columns(own=clicked >= 0.2 * np.bincount(site, clicked)[site])
    clicks = clicks.filter((scene.log.query_users >= 3)[query])
    spread = clicks.group_by("query").agg(top=(users * pl.col("own")).max(), clicks=users.sum())
    query = spread.filter(pl.col("top") >= 3, pl.col("top") >= 0.6 * (pl.col("clicks") + 1))["query"].to_numpy()
    runs = pl.DataFrame({"first": tokens.starts[query], "length": tokens.starts[query + 1] - tokens.starts[query]})
    runs = scene.shapes(runs.filter(pl.col("length").is_between(2, 3)))
    first, length = bounds(runs)
    edges = np.array([tokens.word[first], tokens.word[first + length - 1]])
    # A name with a word after it, like a site's mail or maps, is that name still.
    words = tokens.is_content & (scene.word_term >= 0) & ~scene.word_trait("brand")
    runs = runs.filter(words[edges].all(axis=0)).filter(
        ~pl.col("placed"), ~pl.col("plural"), ~(pl.col("plain") & pl.col("topical"))
    )
    return scene.find_phrases(scene.keys(runs))


def _phrases(scene: Scene, runs: pl.DataFrame) -> pl.DataFrame:
    """The more a phrase reads as ordinary words, the more of its clicks the site must have."""
    ordinary = pl.col("placed") | pl.col("plain") & (pl.col("plural") | pl.col("topical"))
    return scene.shapes(runs).filter(pl.col("share") >= pl.when(ordinary).then(0.4).otherwise(0.2))


def _terms(scene: Scene, runs: pl.DataFrame) -> pl.DataFrame:
    """A WordNet word is a name unless WordNet means the same thing, or its sense fits the log too well."""
    runs = runs.filter(pl.col("term") >= 0, pl.col("hits") >= 2)
    traits = scene.beliefs.traits[runs["term"].to_numpy()]
    same = traits["brand"] | traits["place"] | ~traits["common"] & traits["lemma"].str.contains(" ")
    return runs.filter(~same & (runs["share"] >= 0.2 + 0.15 * traits["fit"]))


@njit(cache=True, nogil=True)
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
