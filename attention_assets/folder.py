"""The data folder: where each thing about one data set lives, and writing files so that nobody meets half of one."""

import hashlib
import json
import mmap
import os
import re
import shutil
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path, PurePath
from stat import S_ISDIR, S_ISREG
from typing import Any
from uuid import uuid4

from attention_assets.errors import UserError

DATA_VARIABLE = "ATTENTION_DATA"
_COPIED_AT_ONCE, _COPIERS = 2**24, 4
_FICLONE = 0x40049409


@dataclass(frozen=True)
class Calendar:
    """The log's first and last day, and so the partitions."""

    first: date
    last: date

    @property
    def days(self) -> list[date]:
        return [self.first + timedelta(offset) for offset in range((self.last - self.first).days + 1)]


class DataFolder:
    def __init__(self, root: Path | str) -> None:
        self.root = Path(root).expanduser().resolve()
        self.logs = self.root / "logs"
        self.profiles = self.root / "profiles"
        self.knowledge_base = self.root / "knowledge-base.csv"
        self.settings = self.root / "attention.toml"
        self.overrides = self.root / "overrides.toml"
        self.forgotten = self.root / "forgotten-users.txt"
        self.address_salt = self.root / "address-salt.txt"
        self.published = self.root / "attention.duckdb"
        self.report = self.root / "report.html"
        self.state = self.root / ".attention"
        self.working = self.state / "working.duckdb"
        self.spare = self.state / "spare"
        """In place of a large working database between runs: a copy of what cannot be built again."""
        self.scratch = self.state / "scratch"
        self.sources = self.state / "sources"
        """What has been fetched, in a folder for each source."""
        self.fetching = self.state / "fetching"
        self.dagster_home = self.state / "dagster"
        self.needs_compaction = self.state / "compact-before-publishing"
        """There while the working database's freed blocks hold rows that must not be published."""
        self.unfinished = self.state / "unfinished"
        """Has an empty file for each step that the next run builds again."""
        self.encodings = self.state / "encodings.npz"
        """The encoder's vectors of the last fit's texts, so that the next fit need not encode them again."""
        self._calendar = self.state / "calendar.json"
        self._digests = self.state / "digests.json"

    @classmethod
    def find(cls, given: Path | str | None = None) -> "DataFolder":
        """The folder given, else the one in ATTENTION_DATA, else the current directory if it is one."""
        named = given or os.environ.get(DATA_VARIABLE)
        folder = cls(named or Path.cwd())
        if named and not folder.root.is_dir():
            raise UserError(f"There is no data folder at {folder.root}; make one with `attention init {named}`.")
        if not named and not any(path.exists() for path in (folder.settings, folder.logs, folder.profiles)):
            raise UserError(f"Name a data folder with --data DIR or {DATA_VARIABLE}, or run this inside one.")
        return folder

    def log_files(self) -> list[Path]:
        return [*self._files_under(self.logs), *self.fetched_files()]

    def fetched_files(self) -> list[Path]:
        return self._files_under(self.sources)

    def profile_files(self) -> list[Path]:
        return self._files_under(self.profiles)

    def report_is_stale(self) -> bool:
        if not self.published.exists():
            return False
        return not self.report.exists() or self.report.stat().st_mtime_ns < self.published.stat().st_mtime_ns

    def name_of(self, path: Path) -> str:
        """How tables and messages name an input file: `logs/march.tsv`, or `sources/shop/march.tsv` if fetched."""
        start = self.state if path.is_relative_to(self.sources) else self.root
        return (path.relative_to(start) if path.is_relative_to(start) else path).as_posix()

    def digests(self, paths: list[Path]) -> dict[str, str]:
        """The SHA-256 of each file, by name. A file is read again only when the file system says it was touched."""
        known = _cached(self._digests) or {}
        found, touched = {}, {}
        for path in paths:
            with self._reading(path):
                name, stamp = self.name_of(path), file_stamp(path)
            found[name] = known.get(name, [None])
            if found[name][0] != stamp:
                touched[name] = path, stamp

        def entry(path: Path, stamp: str) -> list[str]:
            with self._reading(path):
                return [stamp, sha256_of(path)]

        with ThreadPoolExecutor() as pool:
            found |= zip(touched, pool.map(lambda file: entry(*file), touched.values()), strict=True)
        if not found.items() <= known.items():
            still_there = {
                name: entry
                for name, entry in known.items()
                if os.path.lexists(self.root / name) or os.path.lexists(self.state / name)
            }
            write_text(self._digests, json.dumps(still_there | found))
        return {name: digest for name, (_, digest) in found.items()}

    def calendar(self) -> Calendar | None:
        """The calendar as the last run left it. Reading it touches no log and no database."""
        days = _cached(self._calendar)
        return Calendar(*map(date.fromisoformat, days)) if days else None

    def save_calendar(self, calendar: Calendar | None) -> None:
        if calendar != self.calendar():
            write_text(self._calendar, json.dumps(calendar and [str(calendar.first), str(calendar.last)]))

    def _files_under(self, directory: Path, above: frozenset[Path] = frozenset()) -> list[Path]:
        """Links are followed. What cannot be read is an error, as it would otherwise pass for removed."""
        files = []
        with self._reading(directory):
            if (not directory.is_symlink() and not directory.exists()) or directory.resolve() in above:
                return []
            paths = sorted(filter(_may_be_data, directory.iterdir()))
        for path in paths:
            with self._reading(path):
                mode = path.stat().st_mode
            if S_ISDIR(mode):
                files += self._files_under(path, above | {directory.resolve()})
            elif S_ISREG(mode):
                files.append(path)
        return files

    @contextmanager
    def _reading(self, path: Path) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            name, is_missing = self.name_of(path), isinstance(error, FileNotFoundError)
            if is_missing and not path.is_symlink():
                raise UserError(f"{name} changed while it was being read; run again.") from None
            cause = "it links to a place that is not there" if is_missing else (error.strerror or "").lower()
            raise UserError(f"{name} cannot be read ({cause}); mend or remove it. The results stay.") from None


def file_stamp(path: Path) -> str:
    """Changes whenever the file is written or replaced, even by a tool that restores its date."""
    stat = path.stat()
    return f"{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}:{stat.st_ino}"


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _cached(path: Path) -> Any:
    """None if the file is missing or damaged: the next run writes it again."""
    with suppress(FileNotFoundError, ValueError):
        return json.loads(path.read_bytes())
    return None


_SIDE_FILE = re.compile(
    r"""(?:\.|~\$).* | Thumbs\.db | desktop\.ini | lost\+found | __MACOSX | README(?:\.md|\.txt)?
    | _(?:SUCCESS|temporary|delta_log|change_data|(?:common_|spark_)?metadata|(?:started|committed)_.*)
    | (?:.*[-_.])?manifest(?:\.json|\.csv)? | .*_\$folder\$
    | .*\.(?:part|partial|tmp|crdownload|metadata|metadata\.json|crc|md5|sha256)""",
    re.VERBOSE | re.DOTALL,
)


def _may_be_data(path: Path) -> bool:
    """Hidden files, lock files, unfinished downloads, and what Spark, Delta or Athena keep beside data are not data."""
    return not _SIDE_FILE.fullmatch(path.name)


def may_be_data_at(relative: PurePath) -> bool:
    """Whether a file at that place below logs/ would be read."""
    return all(_may_be_data(Path(part)) for part in relative.parts)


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


def copy_file(source: Path, target: Path) -> None:
    """In the quickest way that the system and the file system offer."""
    if sys.platform == "linux" and source.stat().st_size > _COPIED_AT_ONCE:
        for copy in (_share_blocks, _copy_past_the_cache):
            with suppress(OSError):
                return copy(source, target)
    shutil.copyfile(source, target)
    return None


def _share_blocks(source: Path, target: Path) -> None:
    """On XFS or Btrfs, two files can share their blocks until one is changed."""
    import fcntl

    with source.open("rb") as read, target.open("wb") as written:
        fcntl.ioctl(written, _FICLONE, read.fileno())


def _copy_past_the_cache(source: Path, target: Path) -> None:
    """Filling the system's cache with both files takes several times as long as the disk does."""

    def direct(path: str, flags: int) -> int:
        return os.open(path, flags | os.O_DIRECT, 0o666)

    with open(source, "rb", 0, opener=direct) as read, open(target, "wb", 0, opener=direct) as written:
        os.truncate(written.fileno(), size := source.stat().st_size)

        def copy(first: int) -> None:
            with mmap.mmap(-1, _COPIED_AT_ONCE) as buffer:
                for at in range(first, size, _COPIERS * _COPIED_AT_ONCE):
                    count = os.preadv(read.fileno(), [buffer], at)
                    if os.pwrite(written.fileno(), memoryview(buffer)[:count], at) != min(len(buffer), size - at):
                        raise OSError("a short read or write")

        with ThreadPoolExecutor(_COPIERS) as pool:
            list(pool.map(copy, range(0, _COPIERS * _COPIED_AT_ONCE, _COPIED_AT_ONCE)))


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
