"""What is up to date: the fingerprint each step should have, beside the one it has."""

import hashlib
import json
from datetime import date, timedelta
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

import attention_assets
from attention_assets.folder import Calendar, DataFolder
from attention_assets.overrides import Overrides
from attention_assets.pipeline.steps import DAILY_STEPS, STEPS, upstream
from attention_assets.settings import Settings
from attention_assets.step import Step

_PACKAGE = Path(attention_assets.__file__).parent
_SHARED_CODE = ["text.py", "identity.py", "forgotten.py", "wordnet", "language", "numerics"]


class Fingerprint(NamedTuple):
    inputs: str
    settings: str
    code: str


class Plan:
    """A reading of the database at one moment; make a new one after a write."""

    def __init__(
        self, db: duckdb.DuckDBPyConnection, folder: DataFolder, settings: Settings, overrides: Overrides
    ) -> None:
        self._folder, self._settings, self._overrides = folder, settings, overrides
        built = db.execute("SELECT step, log_date, inputs, settings, code FROM build_steps").fetchall()
        self._built = {(step, day): Fingerprint(*parts) for step, day, *parts in built}
        self._day_digests = dict(
            db.execute(
                "SELECT log_date, md5(string_agg(digest, '/' ORDER BY file)) FROM source_days GROUP BY 1"
            ).fetchall()
        )
        self.calendar = Calendar(min(self._day_digests), max(self._day_digests)) if self._day_digests else None
        self.days = self.calendar.days if self.calendar else []
        self._wanted: dict[tuple[str, date | None], Fingerprint] = {}
        self._settings_digests: dict[str, str] = {}

    @cached_property
    def model_days(self) -> list[date]:
        """The days of the window that every daily step has taken in."""
        window = self._settings.window
        days = [day for day in self.days if day <= (window.as_of or date.max)]
        if window.days and days:
            days = [day for day in days if (window.as_of or days[-1]) - day < timedelta(window.days)]
        return [day for day in days if not any(self.why_stale(step, day) for step in DAILY_STEPS)]

    def wanted(self, step: Step, day: date | None = None) -> Fingerprint:
        if (step.name, day) not in self._wanted:
            inputs = [self._input(step, parent, day) for parent in upstream(step)]
            files = self._folder.digests(paths) if (paths := step.files(self._folder)) else {}
            self._wanted[step.name, day] = Fingerprint(digest([inputs, files]), self._configuration(step), _code(step))
        return self._wanted[step.name, day]

    def why_stale(self, step: Step, day: date | None = None) -> str | None:
        built, wanted = self._built.get((step.name, day)), self.wanted(step, day)
        if built is None:
            return "never built"
        return next((f"its {part} changed" for part in reversed(wanted._fields) if _differ(built, wanted, part)), None)

    def stale_days(self, step: Step) -> list[date]:
        return [day for day in self.days if self.why_stale(step, day)]

    def stale(self) -> dict[str, str]:
        """Each step that a run would build, and why."""
        found: dict[str, str] = {}
        for step in STEPS:
            if step.kind == "daily":
                days = self.stale_days(step)
                reason = f"{describe_days(days)}: {self.why_stale(step, days[0])}" if days else None
            else:
                reason = self.why_stale(step)
            waiting = next((f"waits for {parent.name}" for parent in upstream(step) if parent.name in found), None)
            if told := reason or waiting:
                found[step.name] = told
        return found

    @property
    def build_id(self) -> str:
        return digest(sorted((step, str(day), parts) for (step, day), parts in self._built.items()))

    def _input(self, step: Step, parent: Step, day: date | None) -> Any:
        if parent.kind == "source":
            return self._day_digests.get(day)
        if parent.kind == "daily" and step.kind == "model":
            return [(str(covered), self.wanted(parent, covered)) for covered in self.model_days]
        return self.wanted(parent, day)

    def _configuration(self, step: Step) -> str:
        if step.name not in self._settings_digests:
            settings = self._settings.model_dump(mode="json", include=set(step.settings))
            overrides = self._overrides.model_dump(mode="json", include=set(step.overrides))
            self._settings_digests[step.name] = digest([settings, overrides])
        return self._settings_digests[step.name]


def describe_days(days: list[date]) -> str:
    return str(days[0]) if len(days) == 1 else f"{len(days)} days from {days[0]} to {days[-1]}"


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


def _differ(built: Fingerprint, wanted: Fingerprint, part: str) -> bool:
    return getattr(built, part) != getattr(wanted, part)


def _code(step: Step) -> str:
    """The step's package and what all steps share. Packages upstream count through the inputs."""
    package = "/".join(step.build.__module__.split(".")[1:-1])
    return digest([_source(package), *map(_source, _SHARED_CODE), [table.definition for table in step.tables]])


@cache
def _source(name: str) -> str:
    path = _PACKAGE / name
    files = [path] if path.is_file() else sorted([*path.rglob("*.py"), *path.rglob("*.toml")])
    return digest([file.read_text(encoding="utf-8") for file in files])
