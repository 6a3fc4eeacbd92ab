"""Keeping what this package makes from WordNet alone in the user's cache, under a digest of the code that makes it."""

import hashlib
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path

import polars as pl

from attention_assets.wordnet.cache import cached_file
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
        name = f"{versioned(make.__name__.lstrip('_'))}.arrow"
        return pl.read_ipc(cached_file(name, lambda file: make().write_ipc(file)).read_bytes()).rechunk()

    return load
