"""The data folder: where each thing about one data set lives."""

import hashlib
import json
import os
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

from attention_assets.errors import UserError
from attention_assets.files import write_text

DATA_VARIABLE = "ATTENTION_DATA"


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
        self.published = self.root / "attention.duckdb"
        self.report = self.root / "report.html"
        self.state = self.root / ".attention"
        self.working = self.state / "working.duckdb"
        self.staged = self.state / "staged"
        self.scratch = self.state / "scratch"
        self.dagster_home = self.state / "dagster"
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
        return _files_under(self.logs)

    def profile_files(self) -> list[Path]:
        return _files_under(self.profiles)

    def name_of(self, path: Path) -> str:
        """How tables and messages name an input file: `logs/march.tsv`."""
        return (path.relative_to(self.root) if path.is_relative_to(self.root) else path).as_posix()

    def digests(self, paths: list[Path]) -> dict[str, str]:
        """The SHA-256 of each file, by name. A file is read again only when the file system says it was touched."""
        known = json.loads(self._digests.read_text(encoding="utf-8")) if self._digests.exists() else {}
        found = {}
        for path in paths:
            name, stamp = self.name_of(path), file_stamp(path)
            found[name] = known[name] if known.get(name, [None])[0] == stamp else [stamp, _sha256(path)]
        if not found.items() <= known.items():
            still_there = {name: entry for name, entry in known.items() if (self.root / name).exists()}
            write_text(self._digests, json.dumps(still_there | found))
        return {name: digest for name, (_, digest) in found.items()}

    def calendar(self) -> Calendar | None:
        """The calendar as last staged. Reading it touches no log and no database."""
        days = json.loads(self._calendar.read_text(encoding="utf-8")) if self._calendar.exists() else None
        return Calendar(*map(date.fromisoformat, days)) if days else None

    def save_calendar(self, calendar: Calendar | None) -> None:
        if calendar != self.calendar():
            write_text(self._calendar, json.dumps(calendar and [str(calendar.first), str(calendar.last)]))


def file_stamp(path: Path) -> str:
    """Changes whenever the file is written or replaced, even by a tool that restores its date."""
    stat = path.stat()
    return f"{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}:{stat.st_ino}"


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _files_under(directory: Path) -> list[Path]:
    """Hidden files, Office lock files, job markers and unfinished downloads are not data."""
    return sorted(
        path
        for path in directory.rglob("*")
        if path.is_file()
        and not any(part.startswith((".", "~$")) for part in path.relative_to(directory).parts)
        and path.name not in {"_SUCCESS", "Thumbs.db", "desktop.ini"}
        and path.suffix not in {".part", ".partial", ".tmp", ".crdownload"}
    )
