"""The user's cache of what is made from WordNet or the encoder alone. It never holds anything from a log."""

from collections.abc import Callable
from pathlib import Path
from typing import IO

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from attention_assets.errors import UserError
from attention_assets.files import replacing


def cache_folder() -> Path:
    return user_cache_path("attention-assets", appauthor=False)


def cache_lock(name: str) -> FileLock:
    """Held while something in the cache is made, so that one process does the work and the others wait."""
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
    except OSError:
        raise UserError(f"Cannot create the cache {cache_folder()}; set XDG_CACHE_HOME to a writable folder.") from None
    return FileLock(cache_folder() / f"{name}.lock")


def cached_file(name: str, write: Callable[[IO[bytes]], object]) -> Path:
    path = cache_folder() / name
    if not path.exists():
        with cache_lock(path.stem):
            if not path.exists():
                with replacing(path) as partial, partial.open("wb") as file:
                    write(file)
    return path


def cached_arrays(name: str, make: Callable[[], dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    with np.load(cached_file(f"{name}.npz", lambda file: np.savez(file, allow_pickle=False, **make()))) as stored:
        return dict(stored)
