"""Reading the vectors back from their tables."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from attention_assets.language.word_vectors import Subjects, WordVectors
from attention_assets.numerics.sparse_rows import Matrix, incidence

if TYPE_CHECKING:
    from attention_assets.engine.step import Build

Read = Callable[[str], pl.DataFrame]
"""The result of a query."""

BY_WORDS = 1.5
"""A query's words carry what all their queries taught, so they count for more than its own text and clicks."""


def word_rows(read: Read, least_users: int = 0) -> pl.DataFrame:
    return read(
        f"""SELECT word, users, length, vector FROM word_vectors WHERE users >= {least_users:d}
        UNION ALL SELECT word, 0, length, vector FROM general_word_vectors ORDER BY word, users"""
    )


def load_word_vectors(read: Read) -> WordVectors:
    return WordVectors(word_rows(read))


def load_subjects(read: Read) -> Subjects:
    return Subjects(read("FROM subject_vectors"))


def texts_of_attentions(build: "Build", attentions: pl.Series) -> tuple[pl.DataFrame, Matrix]:
    """The rows of `text_vectors`, and a matrix with 1 where a text has one of these attentions, or is one."""
    texts = build.frame("FROM text_vectors ORDER BY supplied, text")
    having = build.frame(
        """SELECT text, supplied, attention FROM text_vectors JOIN query_keywords ON query = text AND NOT supplied
        JOIN keywords USING (keyword_id) UNION SELECT text, supplied, text FROM text_vectors WHERE supplied"""
    )
    cells = having.join(texts.select("text", "supplied").with_row_index("row"), on=["text", "supplied"]).join(
        attentions.to_frame("attention").with_row_index("column"), on="attention"
    )
    row, column = (cells[name].to_numpy().astype(np.int32) for name in ("row", "column"))
    return texts, incidence(row, column, (texts.height, len(attentions)))
