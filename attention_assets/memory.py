"""Sharing the memory setting between the database and a step's arrays."""

from collections.abc import Iterator
from contextlib import contextmanager

from attention_assets.step import Build

LEAST_MEMORY = 256_000_000


@contextmanager
def database_held_to(build: Build, share: float) -> Iterator[None]:
    """The database keeps all it has read up to its limit. Here it spills or drops all but this share."""
    memory = int(build.settings.compute.memory)
    build.db.execute(f"SET memory_limit = '{max(int(share * memory), LEAST_MEMORY)}B'")
    yield
    # Not on an error: the transaction may take no more statements, and the connection ends with it.
    build.db.execute(f"SET memory_limit = '{memory}B'")
