"""Placing text among vectors without the encoder: by stored word vectors, and by general subjects."""

import tomllib
from functools import cached_property
from importlib.resources import files

import numpy as np
import polars as pl

from attention_assets.language.spelling import Vocabulary
from attention_assets.language.tokens import Tokens
from attention_assets.numerics.vectors import (
    DIMENSIONS,
    Directions,
    as_bytes,
    blocks,
    lengths,
    softmax,
    sums_of_rows,
    unit,
    unpack,
)

TEMPERATURE = 0.065
"""The temperature of the softmax over a text's cosine similarities to the subjects."""
UNDESCRIBED = 0.35
"""A text whose cosine similarity to every title is below this is mostly described by none."""
INFLATION, MOST_INFLATING_WEIGHT = 0.1, 2
"""Each unit of the subjects' weight, up to so many, adds about this much to the cosine within one subject."""
_STEPS, _DIRECTION_STEPS = 4096, 1000
"""Shares of subjects, and the subjects' directions, are whole numbers out of these, so that sums are exact."""


class WordVectors:
    """A table of word vectors. A text's vector is the sum of its words' vectors."""

    def __init__(self, rows: pl.DataFrame) -> None:
        """`rows` has word, users, length and vector. Of two rows for a word, the one with more users counts."""
        order = rows.select("word", "users").with_row_index().sort("users", "word", descending=[True, False])
        order = order.unique("word", keep="first", maintain_order=True)
        self.vocabulary, row = Vocabulary(order["word"]), order["index"].to_numpy()
        self._bytes, self._lengths = as_bytes(rows["vector"])[row], rows["length"].to_numpy()[row]

    def embed(self, texts: pl.Series | Tokens) -> np.ndarray:
        """A unit vector for each text, which is in lower case. It is 0 if none of the text's words is known."""
        words = self.vocabulary.words_in(texts)
        return sums_of_rows(words.indptr, words.indices, self._bytes, self._lengths)


class Subjects:
    """The general subjects of subjects.toml, which give titles to topics and group a log that is about everything.

    An encoder finds `tent` and `canoe` only a little alike, but both are nearest to outdoor subjects.
    """

    def __init__(self, rows: pl.DataFrame) -> None:
        """`rows` are those of `subject_vectors`; there are none without an encoder."""
        self.rows = rows.sort("title")
        self._weight = float(self.rows["weight"].to_numpy().max(initial=0))
        self.inflation = INFLATION * min(self._weight, MOST_INFLATING_WEIGHT)
        """About how much leaning adds to the cosine of two vectors of one subject."""
        directions = unpack(self.rows["direction"])
        self._nearness, self._whole = Directions(directions), np.rint(directions * _DIRECTION_STEPS)
        self._titles, self._priors = Directions(unpack(self.rows["vector"])), self.rows["prior"].to_numpy()
        self._usual = self.rows["share"].to_numpy().astype(np.float32) @ directions

    def shares(self, vectors: np.ndarray) -> np.ndarray:
        """For each vector, how far it is about each subject."""
        return softmax(self._nearness.cosines(vectors), TEMPERATURE)

    def describing(self, vectors: np.ndarray) -> np.ndarray:
        """For each vector, how well each title describes it in this log, from 0 to 1.

        Near synonyms do not take from each other, and a broad subject describes what its narrower ones do.
        """
        cosines = self._titles.cosines(vectors) + self._priors
        chances = softmax(np.pad(cosines, [(0, 0), (0, 1)], constant_values=UNDESCRIBED), TEMPERATURE)
        found = chances[:, :-1] / chances.max(axis=1, keepdims=True)
        broad, family = self._families
        found[:, broad] = chances[:, :-1] @ family
        return found

    @cached_property
    def _families(self) -> tuple[np.ndarray, np.ndarray]:
        titles, broad = (self.rows[name].to_numpy() for name in ("title", "broad"))
        return titles == broad, (broad[:, None] == titles[titles == broad]).astype(np.float32)

    def lean(self, vectors: np.ndarray, strength: float = 1) -> np.ndarray:
        """Each unit vector moved toward the subjects that it is about."""
        if not self._weight:
            return vectors
        moved = np.empty((len(vectors), DIMENSIONS), np.float32)
        for block in blocks(len(vectors)):
            about = np.rint(self.shares(vectors[block]) * _STEPS) @ self._whole / (_DIRECTION_STEPS * _STEPS)
            moved[block] = unit(vectors[block] + strength * self._weight * (about - self._usual))
        return moved * (lengths(vectors) > 0)[:, None]


def subject_titles() -> pl.DataFrame:
    """Each `title` and the `broad` subject that it belongs to, or is."""
    listed = tomllib.loads(files(__package__).joinpath("subjects.toml").read_text(encoding="utf-8"))
    rows = [(title, broad) for broad, narrower in listed.items() for title in [broad, *narrower.split(", ")]]
    return pl.DataFrame(rows, ["title", "broad"], orient="row")
