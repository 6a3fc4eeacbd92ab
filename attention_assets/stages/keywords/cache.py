"""Keeping what this package makes from WordNet alone in the user's cache, under a digest of the code that makes it."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import polars as pl

from attention_assets.engine.code import digest, logic_of
from attention_assets.wordnet.cache import cached_bytes
from attention_assets.wordnet.lexicon import CACHE_NAME


def versioned(make: Callable[[], Any]) -> str:
    """The name in the cache of what this function returns."""
    return f"{make.__name__.lstrip('_')}-{digest([logic_of(make), CACHE_NAME])}"


def cached_frame(make: Callable[[], pl.DataFrame]) -> Callable[[], pl.DataFrame]:
    @cache
    @wraps(make)
    def load() -> pl.DataFrame:
        stored = cached_bytes(versioned(make), lambda: make().write_ipc(None).getvalue())
        return pl.read_ipc(stored).rechunk()

    return load
