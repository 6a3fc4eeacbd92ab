"""Keeping what this package makes from WordNet alone in the user's cache, under a digest of the code that makes it."""

import hashlib
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path

import polars as pl

from attention_assets.wordnet.cache import cached_bytes
from attention_assets.wordnet.lexicon import CACHE_NAME

_MADE_BY = [
    *("senses/signatures", "senses/spans", "senses/forms"),
    *("numerics/sparse_rows", "language/tokens", "language/stopwords"),
]


@cache
def versioned(name: str) -> str:
    code = b"".join((Path(__file__).parents[1] / f"{module}.py").read_bytes() for module in _MADE_BY)
    return f"{name}-{hashlib.sha256(code + CACHE_NAME.encode()).hexdigest()[:12]}"


def cached_frame(make: Callable[[], pl.DataFrame]) -> Callable[[], pl.DataFrame]:
    @cache
    @wraps(make)
    def load() -> pl.DataFrame:
        stored = cached_bytes(versioned(make.__name__.lstrip("_")), lambda: make().write_ipc(None).getvalue())
        return pl.read_ipc(stored).rechunk()

    return load
