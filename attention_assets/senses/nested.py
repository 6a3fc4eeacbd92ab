"""Keywords that overlap others, added once the names and senses are settled."""

import numpy as np
import polars as pl

from attention_assets.language.stopwords import UNITS
from attention_assets.language.tokens import expand
from attention_assets.language.word_breaks import UNSPACED
from attention_assets.senses.layout import Reason
from attention_assets.senses.scene import Scene, bounds

# Longer numbers identify orders, phones and people.
_SHORT_NUMBER = r"^(?:\d{1,4}|\d{0,3}[./]\d{1,3})$"


def add_nested_names(scene: Scene) -> None:
    names = scene.part["names"]
    found = {Reason.MODEL_NUMBER_OR_SIZE: _numbered(scene), Reason.PART_OF_A_NAME: _unspaced_words(scene)}
    for reason, runs in found.items():
        runs = runs.cast(pl.Int32).unique().sort("first", "length")
        runs = runs.with_columns(reason=pl.lit(reason, pl.UInt8), key=scene.keys(runs))
        names = names.merge_sorted(runs.select(names.columns), "first")
    scene.part["names"] = names


def _numbered(scene: Scene) -> pl.DataFrame:
    """A free number joins its unit, or else the keyword before it, or else the one after it.

    That keyword stays too, so `pixel 7` and `pixel 8` differ and still have `pixel` in common.
    """
    tokens, names = scene.tokens, scene.part["names"]
    first, length = bounds(pl.concat(runs.select("first", "length") for runs in (names, scene.part["senses"])))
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
    return runs.filter(pl.col("length") > 1)


def _unspaced_words(scene: Scene) -> pl.DataFrame:
    """Without spaces, words that keep together are mostly a plain compound, whose parts other queries share."""
    tokens = scene.tokens
    _, token = expand(*bounds(scene.part["names"].filter(pl.col("length") > 1)))
    unspaced = tokens.words.texts.str.contains(UNSPACED).to_numpy() & tokens.words.is_content
    first = token[unspaced[tokens.word[token]]]
    return pl.DataFrame({"first": first, "length": np.ones_like(first)})
