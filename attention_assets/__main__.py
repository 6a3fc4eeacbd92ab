"""The `attention` command, which `python -m attention_assets` runs too."""

import ctypes
import os
import platform

_KEPT_MILLISECONDS = 5000
_GLIBC = {-1: 200 * 2**20, -2: 64 * 2**20, -3: 32 * 2**20}
"""For `mallopt`: the free bytes that a heap may keep, those that it grows by, and the size of a block of its own."""


def main() -> None:
    _keep_freed_memory()
    from attention_assets import cli

    cli.main()


def _keep_freed_memory() -> None:
    """Each shard of a build needs what the last one freed, and new pages from the system are slow to get.

    The allocators of polars, DuckDB and Arrow read their variables when the library is imported.
    """
    for name in ("_RJEM_MALLOC_CONF", "DUCKDB_JE_MALLOC_CONF"):
        os.environ.setdefault(name, f"dirty_decay_ms:{_KEPT_MILLISECONDS}")
    os.environ.setdefault("MIMALLOC_PURGE_DELAY", str(_KEPT_MILLISECONDS))
    if platform.libc_ver()[0] == "glibc":
        for option, value in _GLIBC.items():
            ctypes.CDLL(None).mallopt(option, value)


if __name__ == "__main__":
    main()
