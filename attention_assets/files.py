"""Writing a file so that a reader, or a crash, never meets half of it."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4


def literal_path(path: Path) -> str:
    """DuckDB takes every path as a pattern."""
    return re.sub(r"[*?[]", r"[\g<0>]", str(path))


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the target's place only if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name}.{uuid4().hex[:8]}.partial")
    try:
        yield partial
        with partial.open("r+b") as written:
            os.fsync(written.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def copy_access(source: Path, target: Path) -> None:
    """Who may read it: the mode and access list, and the group and owner as far as this user may set them."""
    stat = source.stat()
    shutil.copystat(source, target)
    os.utime(target)
    for owner, group in ((-1, stat.st_gid), (stat.st_uid, -1)) if hasattr(os, "chown") else ():
        with suppress(PermissionError):
            os.chown(target, owner, group)


def write_text(target: Path, text: str) -> None:
    with replacing(target) as partial:
        partial.write_text(text, encoding="utf-8")
