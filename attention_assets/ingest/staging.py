"""The parsed copies of the log files. They are only a cache: whichever is missing is parsed again."""

import hashlib
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import polars as pl

from attention_assets.files import replacing, write_text
from attention_assets.forgotten import load_forgotten
from attention_assets.ingest.log_file import Parse, Summary, parse_log
from attention_assets.ingest.source import Source
from attention_assets.step import Build


@dataclass(frozen=True)
class LogFile:
    source: Source
    stamp: str
    key: str
    """Stands for the content and for all that decides how it is parsed. Copies of a file share it."""


class Stage:
    def __init__(self, build: Build, version: str) -> None:
        self._build, self._version = build, version
        self._forgotten = load_forgotten(build.folder)

    def identify(self, paths: list[Path]) -> list[LogFile]:
        folder, settings = self._build.folder, self._build.settings
        sources = [Source(path, folder.name_of(path), settings.input) for path in paths]
        stamps = [source.stamp() for source in sources]
        digests = folder.digests(paths)
        rules = f"{settings.input.model_dump_json()}{settings.timezone}{self._forgotten}"
        keys = [hashlib.sha256((digests[source.name] + rules).encode()).hexdigest()[:24] for source in sources]
        return [
            LogFile(s, stamp, f"{self._version}-{key}") for s, stamp, key in zip(sources, stamps, keys, strict=True)
        ]

    def summaries(self, files: list[LogFile]) -> list[Summary]:
        self._parse([file for file in files if not self._summary_path(file).exists()])
        return [Summary.model_validate_json(self._summary_path(file).read_bytes()) for file in files]

    def provide(self, wanted: list[tuple[LogFile, date | None]]) -> None:
        """See that each file's rows are staged, without those up to its date."""
        missing = [(file, day) for file, day in wanted if not self.rows_path(file.key, day).exists()]
        self._parse([file for file, day in missing if not self._fuller_copy(file, day)])
        for file, expired_through in missing:
            target, fuller = self.rows_path(file.key, expired_through), self._fuller_copy(file, expired_through)
            if target.exists() or fuller is None:
                continue
            if expired_through is None:
                fuller.replace(target)
                continue
            with replacing(target) as partial:
                retained = (pl.col("log_date") > expired_through).fill_null(True)
                pl.scan_parquet(fuller, glob=False, hive_partitioning=False).filter(retained).sink_parquet(partial)

    def keep_only(self, wanted: list[tuple[LogFile, date | None]]) -> None:
        keep = {path for file, day in wanted for path in (self._summary_path(file), self.rows_path(file.key, day))}
        for path in set(self._build.folder.staged.glob("*")) - keep:
            path.unlink()

    def rows_path(self, key: str, expired_through: date | None) -> Path:
        return self._build.folder.staged / f"{key}.{expired_through or date.min}.parquet"

    def _fuller_copy(self, file: LogFile, expired_through: date | None) -> Path | None:
        staged = self._build.folder.staged.glob(f"{file.key}.*.parquet")
        copies = [self._fresh_path(file), *(p for p in staged if p < self.rows_path(file.key, expired_through))]
        return next((path for path in copies if path.exists()), None)

    def _parse(self, files: list[LogFile]) -> None:
        """Into the scratch folder: nothing is staged before it is known to be whole and within retention."""
        files = list({file.key: file for file in files}.values())
        if not files:
            return
        zone, has_spare_threads = self._build.settings.timezone, len(files) < self._build.threads
        tasks = [Parse(f.source, zone, self._forgotten, self._fresh_path(f), has_spare_threads) for f in files]
        self._build.progress(f"reading {len(files)} of the log files")
        for file, summary in zip(files, self._build.map(parse_log, tasks), strict=True):
            file.source.require_stamp(file.stamp)
            write_text(self._summary_path(file), summary.model_dump_json())

    def _summary_path(self, file: LogFile) -> Path:
        return self._build.folder.staged / f"{file.key}.json"

    def _fresh_path(self, file: LogFile) -> Path:
        return self._build.scratch / f"{file.key}.parquet"
