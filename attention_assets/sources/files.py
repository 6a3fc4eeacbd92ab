"""A URL of files, in any file system that fsspec knows."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import fsspec
from fsspec.core import split_protocol, url_to_fs

from attention_assets.engine.code import digest
from attention_assets.engine.settings import RemoteSource
from attention_assets.errors import UserError
from attention_assets.folder import DataFolder, may_be_data_at
from attention_assets.sources.failures import each_within, from_environment, missing_driver, within
from attention_assets.sources.ledger import Entry

BLOCK_BYTES = 8_000_000
"""A larger file is fetched so many bytes at a time."""

_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs", "az": "azure", "abfs": "azure", "abfss": "azure"}
_STAMPS = ("ETag", "etag", "generation", "mtime", "LastModified", "last_modified", "Last-Modified", "created")
"""What file systems call the mark of a file's version, the most exact first."""


class RemoteFiles:
    unit = "file"

    def __init__(self, source: RemoteSource, folder: DataFolder) -> None:
        self._source, self._folder = source, folder
        self._found: dict[str, tuple[str, dict[str, Any]]] = {}

    def versions(self) -> dict[str, str | None]:
        """Each file's name below the fixed start of the URL, and a digest that changes when the file does."""
        self._found = within(self._source.timeout_seconds, self._list)
        if not self._found:
            raise UserError("no file matches its `url`; check the address and the pattern")
        return {name: _version(info) for name, (_, info) in self._found.items()}

    def may_have_changed(self, name: str, entry: Entry) -> bool:
        """A file's version tells."""
        return False

    def label(self, name: str) -> str:
        return name

    def download(self, name: str, target: Path) -> int:
        """Returns the number of bytes."""
        path, info = self._found[name]
        with target.open("wb") as file:
            size = sum(map(file.write, each_within(self._source.timeout_seconds, self._blocks(path, info))))
        if size < (info.get("size") or 0):
            raise UserError("it sent less than it had listed")
        return size

    def close(self) -> None:
        """fsspec closes its own connections."""

    def _blocks(self, path: str, info: dict[str, Any]) -> Iterator[bytes]:
        if info.get("size") is not None and info["size"] <= BLOCK_BYTES:
            yield self._system.cat_file(path)
            return
        before = _version(self._system.info(path))
        with self._system.open(path, "rb", cache_type="none") as file:
            while block := file.read(BLOCK_BYTES):
                yield block
        if _version(self._system.info(path)) != before:
            raise UserError("it changed while it was being fetched")

    def _list(self) -> dict[str, tuple[str, dict[str, Any]]]:
        self._system, pattern = self._open()
        is_web = pattern.startswith(("http://", "https://"))
        if not re.search(r"[*[]" if is_web else r"[*?[]", pattern):
            # Unlike a search, this tells a server that is down from a file that is not there.
            if (info := self._system.info(pattern))["type"] != "directory":
                return {_name(pattern, _fixed_start(pattern), is_web): (pattern, info)}
            pattern = f"{pattern.rstrip('/')}/**"
        start, found = _fixed_start(pattern), {}
        if not (matches := self._system.glob(pattern, detail=True)):
            self._system.ls(start)  # For its error, which a search keeps to itself.
        for path, info in sorted(matches.items()):
            name = _name(path, start, is_web)
            if info["type"] != "directory" and not path.endswith("/") and may_be_data_at(PurePosixPath(name)):
                found[name] = path, self._system.info(path) if info.get("islink") else info
        return {name: (path, info) for name, (path, info) in found.items() if info["type"] != "directory"}

    def _open(self) -> tuple[fsspec.AbstractFileSystem, str]:
        url = from_environment(self._source.url or "")
        if (protocol := split_protocol(url)[0]) is None:
            url = str(self._folder.root / Path(url).expanduser())
        elif protocol not in fsspec.available_protocols():
            raise UserError("its `url` is of no known kind; start it with s3://, gs://, az:// or file://")
        try:
            # A cached listing would hide new files from a process that fetches twice.
            return url_to_fs(url, skip_instance_cache=True, use_listings_cache=False, **self._source.options)
        except ImportError:
            raise missing_driver(_EXTRAS.get(protocol or ""), f"what fsspec needs for {protocol}://") from None


def _fixed_start(pattern: str) -> str:
    """The folder above the first wildcard. A folder like `dt=2026-03-01` stays in the name, as it may date the rows.

    >>> _fixed_start("bucket/logs/2026-*/part-?.csv"), _fixed_start("bucket/logs/dt=2026-03-01/a.csv")
    ('bucket/logs/', 'bucket/logs/')
    """
    fixed = re.split(r"[*?[=]", pattern)[0]
    return fixed[: fixed.rfind("/") + 1]


def _name(path: str, start: str, is_web: bool) -> str:
    """It stays inside the source's folder, and is without a web address's parameters, which may be a signature."""
    name = path.removeprefix(start)
    parts = (name.partition("?")[0] if is_web else name).split("/")
    return "/".join(part for part in parts if part not in ("", ".", ".."))


def _version(info: dict[str, Any]) -> str | None:
    """None if the file system gives no stamp. The file is then fetched by every run."""
    stamp = next((str(info[key]) for key in _STAMPS if info.get(key)), None)
    return digest([stamp, info.get("size")]) if stamp else None
