"""Parsing the log files that need it, into the step's scratch folder."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb
import polars as pl

from attention_assets.engine.step import Build
from attention_assets.folder import literal_path
from attention_assets.stages.ingest.log_file import FORGOTTEN, Parse, parse_log
from attention_assets.stages.ingest.settings import Input
from attention_assets.stages.ingest.source import Source
from attention_assets.stages.ingest.store import load_forgotten
from attention_assets.stages.ingest.tables import PARSED_FILES


@dataclass(frozen=True)
class ParsedFile:
    """A row of `parsed_files`."""

    file: str
    content: str | None
    rules: str | None
    layout: str | None
    notes: list[str]


class Stage:
    """The files that are in logs/ now, beside those that were parsed before."""

    def __init__(self, build: Build) -> None:
        self._build = build
        folder, settings = build.folder, build.settings
        paths = folder.log_files()
        self._sources = {folder.name_of(path): Source(path, folder.name_of(path), settings[Input]) for path in paths}
        self._stamps = {name: source.stamp() for name, source in self._sources.items()}
        self._contents = folder.digests(paths)
        self._forgotten = load_forgotten(folder)
        self._rules = build.version
        # The list of forgotten users matters only to the files that hold one.
        self._rules_with_list = _digest(self._rules, str(self._forgotten))

        self.before = {row[0]: ParsedFile(*row) for row in build.db.execute("FROM parsed_files").fetchall()}
        self.known_as = self._match()
        """For each file that need not be parsed again, the name under which it was."""
        self.now = {name: replace(self.before[was], file=name) for name, was in self.known_as.items()}
        self.parsed: dict[str, Path] = {}
        self.parse(sorted(self._sources.keys() - self.now.keys()))

    def parse(self, names: list[str]) -> None:
        build, names = self._build, [name for name in names if name not in self.parsed]
        if not names:
            return
        self.parsed |= {name: build.scratch / f"{_digest(name)}.parquet" for name in names}
        zone, has_spare_threads = build.settings.timezone, len(names) < build.threads
        tasks = [Parse(self._sources[n], zone, self._forgotten, self.parsed[n], has_spare_threads) for n in names]
        build.progress(f"reading {len(names)} of the log files")
        for name, source in zip(names, build.map(parse_log, tasks), strict=True):
            source.require_stamp(self._stamps[name])
            reasons = pl.scan_parquet(self.parsed[name], glob=False, hive_partitioning=False).select("reason")
            holds_one = self._forgotten.entries and reasons.filter(reason=FORGOTTEN).head(1).collect().height
            rules = self._rules_with_list if holds_one else self._rules
            self.now[name] = ParsedFile(name, self._contents[name], rules, source.layout, sorted(source.notes))

    def view(self, names: list[str]) -> str:
        return parsed_view(self._build.db, {name: self.parsed[name] for name in names})

    def save(self, gone: set[str]) -> dict[str, ParsedFile]:
        """Record the files of now, and those of `gone` that were parsed under that name."""
        kept = {name: replace(self.before[name], content=None, notes=[]) for name in gone & self.before.keys()}
        files = dict(sorted((kept | self.now).items()))
        self._build.db.execute("DELETE FROM parsed_files")
        schema = {name: pl.List(pl.String) if name == "notes" else pl.String() for name in PARSED_FILES.column_names}
        self._build.insert(PARSED_FILES, pl.DataFrame([vars(file) for file in files.values()], schema))
        return files

    def _match(self) -> dict[str, str]:
        valid = {
            n: file.content for n, file in self.before.items() if file.rules in (self._rules, self._rules_with_list)
        }
        matched = {name: name for name, content in self._contents.items() if valid.get(name) == content}
        renamed = {content: name for name, content in valid.items() if name not in matched}
        for name, content in self._contents.items():
            if name not in matched and content in renamed:
                matched[name] = renamed.pop(content)
        return matched


def parsed_view(db: duckdb.DuckDBPyConnection, paths: dict[str, Path]) -> str:
    """Point the view `parsed_rows` at these parsed files, each under its name in `file`. Returns the view's name."""
    db.execute("SET VARIABLE parsed_names = ?", [[*paths]])
    db.execute("SET VARIABLE parsed_paths = ?", [[literal_path(path) for path in paths.values()]])
    db.execute(
        """CREATE OR REPLACE TEMP VIEW parsed_rows AS
        SELECT *, getvariable('parsed_names')[file_index::BIGINT + 1] AS file
        FROM read_parquet(getvariable('parsed_paths'), hive_partitioning = false)"""
    )
    return "parsed_rows"


def _digest(*parts: str) -> str:
    return hashlib.sha256("\n".join(parts).encode(errors="replace")).hexdigest()[:24]
