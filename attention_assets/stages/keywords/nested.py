"""Keywords that overlap others, added once the names and senses are settled."""

import numpy as np
import polars as pl

from attention_assets.language.stopwords import UNITS
from attention_assets.language.tokens import UNSPACED, Tokens, expand
from attention_assets.numerics.hashing import hash_runs
from attention_assets.stages.keywords.layout import Reason
from attention_assets.stages.keywords.vocabulary import bounds

# Longer numbers identify orders, phones and people.
_SHORT_NUMBER = r"^(?:\d{1,4}|\d{0,3}[./]\d{1,3})$"


def nested_names(tokens: Tokens, names: pl.DataFrame, senses: pl.DataFrame) -> pl.DataFrame:
    """first, length, reason and key of the further names, given first, length and key of the keywords so far."""
    found = {
        Reason.MODEL_NUMBER_OR_SIZE: _numbered(tokens, pl.concat([names, senses])),
        Reason.PART_OF_A_NAME: _unspaced_words(tokens, names),
    }
    runs = (runs.select("first", "length", reason=pl.lit(why, pl.UInt8), key="key") for why, runs in found.items())
    return pl.concat(runs).unique().sort("first", "length")


def series_names(names: pl.DataFrame, listed: pl.DataFrame) -> pl.DataFrame:
    """The listed names that open a longer one and have more users: `star wars` in `star wars republic commando`."""
    whole = names.filter(~pl.col("reason").is_in([Reason.READS_AS_A_PERSON, Reason.OVERRIDE]))
    found = listed.filter(pl.col("synset") < 0).join(whole.select("first", whole="length", fewer="users"), on="first")
    found = found.filter(pl.col("length") < pl.col("whole"), pl.col("users") > pl.col("fewer")).sort("first", "length")
    return found.select("first", "length", reason=pl.lit(Reason.PART_OF_A_NAME, pl.UInt8), key="key")


def _numbered(tokens: Tokens, keywords: pl.DataFrame) -> pl.DataFrame:
    """A free number joins its unit, or else the keyword before it, or else the one after it.

    That keyword stays too, so `pixel 7` and `pixel 8` differ and still have `pixel` in common.
    """
    first, length = bounds(keywords)
    covered = np.bincount(expand(first, length)[1], minlength=len(tokens.word)) > 0
    is_number = tokens.words.texts.str.contains(_SHORT_NUMBER).to_numpy()[tokens.word]
    # Numbers in a row are a date or a phone number; in `gizmo 3 360` the first is still a model's.
    same_word = tokens.position == np.roll(tokens.position, -1)
    free = is_number & ~covered & ~tokens.after(is_number) & ~(tokens.before(is_number) & same_word)
    ending, starting = np.zeros((2, len(tokens.word)), np.int32)
    np.maximum.at(ending, first + length - 1, length)
    np.maximum.at(starting, first, length)

    at = np.flatnonzero(free).astype(np.int32)
    has_unit = tokens.before(tokens.among(UNITS))[at]
    back = np.where(tokens.after(ending > 0)[at] & ~has_unit, ending[at - 1], 0)
    ahead = np.where(tokens.before(starting > 0)[at] & (back == 0), np.roll(starting, -1)[at], 0)
    runs = pl.DataFrame({"first": at - back, "length": back + np.where(has_unit, 1, ahead) + 1})
    runs = runs.with_columns(back=back, number=tokens.word[at]).cast(pl.Int32).filter(pl.col("length") > 1)
    runs = runs.join(keywords.rename({"length": "back"}), on=["first", "back"], how="left")
    # After a keyword, the key follows from that one's, so that it is the same however a name was spelt.
    value, shift = (column[runs["number"].to_numpy()] for column in tokens.words.joined)
    as_typed = hash_runs(tokens.words.joined, tokens.word, *bounds(runs))
    continued = runs["key"].fill_null(0).to_numpy() * shift + value
    return runs.with_columns(key=np.where(runs["back"].to_numpy() > 0, continued, as_typed))


def _unspaced_words(tokens: Tokens, names: pl.DataFrame) -> pl.DataFrame:
    """Without spaces, words that keep together are mostly a plain compound, whose parts other queries share."""
    _, token = expand(*bounds(names.filter(pl.col("length") > 1)))
    unspaced = tokens.words.texts.str.contains(UNSPACED).to_numpy() & tokens.words.is_content
    first = token[unspaced[tokens.word[token]]]
    return pl.DataFrame(
        {"first": first, "length": np.ones_like(first), "key": tokens.words.joined.value[tokens.word[first]]}
    )
