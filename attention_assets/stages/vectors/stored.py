"""Reading the vectors back from their tables."""

from collections.abc import Callable

import polars as pl

from attention_assets.language.subjects import Subjects
from attention_assets.language.word_vectors import WordVectors

Read = Callable[[str], pl.DataFrame]
"""The result of a query."""

BY_WORDS = 2
"""A query's words carry what all their queries taught, so they count for more than its own text and clicks."""


def word_rows(read: Read, least_users: int = 0) -> pl.DataFrame:
    return read(
        f"""SELECT word, users, length, vector FROM word_vectors WHERE users >= {least_users:d}
        UNION ALL SELECT word, 0, length, vector FROM general_word_vectors"""
    )


def load_word_vectors(read: Read) -> WordVectors:
    return WordVectors(word_rows(read))


def load_subjects(read: Read) -> Subjects:
    return Subjects(read("FROM subject_vectors"))
