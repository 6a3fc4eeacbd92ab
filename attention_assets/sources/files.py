"""A URL of files, in any file system that fsspec knows."""

import os
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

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
        """Each file's name, and a digest that changes when the file does."""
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
        if changed_at := _changed_at(info):
            # A report without dates is taken to be of the day on which its file was last changed.
            os.utime(target, (changed_at, changed_at))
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
        if not re.search(r"[*?[]", _bare(pattern)):
            # Unlike a search, this tells a server that is down from a file that is not there.
            if (info := self._system.info(pattern))["type"] != "directory":
                return {_name(pattern, pattern): (pattern, info)}
            pattern = f"{pattern.rstrip('/')}/**"
        if not (matches := self._system.glob(pattern, detail=True)):
            # For its error, which a search keeps to itself.
            self._system.ls(re.split(r"[*?[]", pattern)[0].rpartition("/")[0])
        found = {}
        for path, listed in sorted(matches.items()):
            if not path.endswith("/") and may_be_data_at(PurePosixPath(name := _name(path, pattern))):
                info = self._system.info(path) if listed.get("islink") else listed
                if info["type"] != "directory":
                    found[name] = path, info
        return found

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


def _name(path: str, pattern: str) -> str:
    """The path below the pattern's fixed folders, but with any folder that may date the rows.

    >>> _name("bucket/logs/eu/a.csv", "bucket/logs/*/a.csv"), _name("bucket/2026/03/01/a.csv", "bucket/2026/03/**")
    ('eu/a.csv', '2026/03/01/a.csv')
    >>> _name(*2 * ["https://ann:2026=@files.example/logs/dt=2026-03-01/a.csv?sig=x/y"])
    'dt=2026-03-01/a.csv'
    """
    fixed = re.split(r"[*?[=]|(?<=/)20\d\d", _bare(pattern))[0]
    below = _bare(path).removeprefix(fixed[: fixed.rfind("/") + 1])
    return "/".join(part for part in below.split("/") if part not in ("", ".", ".."))


def _bare(path: str) -> str:
    """A web address without its login and parameters, which may be secret. Other file systems drop these themselves."""
    return urlsplit(path).path if path.startswith(("http://", "https://")) else path


def _changed_at(info: dict[str, Any]) -> float | None:
    moment = info.get("mtime") or info.get("LastModified") or info.get("last_modified")
    return moment.timestamp() if isinstance(moment, datetime) else moment if isinstance(moment, int | float) else None


def _version(info: dict[str, Any]) -> str | None:
    """None if the file system gives no stamp. The file is then fetched by every run."""
    stamp = next((str(info[key]) for key in _STAMPS if info.get(key)), None)
    return digest([stamp, info.get("size")]) if stamp else None
