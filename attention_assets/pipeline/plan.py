"""What is up to date: the fingerprint each step should have, beside the one it has."""

from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple

import duckdb

from attention_assets.folder import Calendar, DataFolder
from attention_assets.overrides import Overrides
from attention_assets.pipeline.code import code_digest, digest
from attention_assets.pipeline.content import Written
from attention_assets.pipeline.steps import DAILY_STEPS, STEPS, upstream
from attention_assets.settings import Settings
from attention_assets.step import Step
from attention_assets.warehouse.formats import FORMAT_VERSION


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
        built = db.execute("SELECT step, log_date, inputs, settings, code, output, content FROM build_steps").fetchall()
        self._built = {(step, day): Fingerprint(*parts[:3]) for step, day, *parts in built}
        self._written = {(step, day): Written(*parts[3:]) for step, day, *parts in built if parts[3]}
        self._built_at = db.execute(
            "SELECT step, log_date, built_at FROM build_steps WHERE log_date NOTNULL"
        ).fetchall()
        self._notes = db.execute("SELECT step, note FROM build_notes ORDER BY ALL").fetchall()
        self._day_digests = dict(
            db.execute("SELECT log_date, list(digest ORDER BY file) FROM source_days GROUP BY 1").fetchall()
        )
        self.calendar = Calendar(min(self._day_digests), max(self._day_digests)) if self._day_digests else None
        self.days = self.calendar.days if self.calendar else []
        self._versions: dict[str, tuple[str, str]] = {}
        self._wanted: dict[tuple[str, date | None], Fingerprint] = {}

    @cached_property
    def model_days(self) -> list[date]:
        """The days of the window."""
        window = self._settings.window
        days = [day for day in self.days if day <= (window.as_of or date.max)]
        if window.days and days:
            days = [day for day in days if (window.as_of or days[-1]) - day < timedelta(window.days)]
        return days

    def wanted(self, step: Step, day: date | None = None) -> Fingerprint:
        """Given the steps above it as they are now."""
        if (step.name, day) not in self._wanted:
            inputs = {parent.name: self._input(step, parent, day) for parent in upstream(step)}
            window = [*map(str, self.model_days)] if step.kind == "model" and step.needs else []
            files = self._folder.digests(paths) if (paths := step.files(self._folder)) else {}
            self._wanted[step.name, day] = Fingerprint(digest([inputs, window, files]), *self._version(step))
        return self._wanted[step.name, day]

    def output(self, step: Step, day: date | None = None) -> str | None:
        """The digest of what later steps read of it; None if it is not built."""
        written = self._written.get((step.name, day))
        return written.output if written else None

    def data_version(self, step: Step) -> str:
        """The digest of what later steps read of it, over all its days."""
        if step.kind == "source":
            return digest([[str(day), digests] for day, digests in sorted(self._day_digests.items())])
        return digest([self.output(step, day) for day in (self.days if step.kind == "daily" else [None])])

    def days_changed_since(self, step: Step, moment: float) -> list[date]:
        """Of a daily step, the days built since then. Of the source, those whose rows are not cleaned yet."""
        if step.kind == "source":
            cleaning = DAILY_STEPS[0]
            built = {day: self._built.get((cleaning.name, day)) for day in self.days}
            return [day for day, was in built.items() if not was or was.inputs != self.wanted(cleaning, day).inputs]
        since = datetime.fromtimestamp(moment, UTC).replace(tzinfo=None)
        return [day for name, day, built_at in self._built_at if name == step.name and built_at > since]

    def why_stale(self, step: Step, day: date | None = None) -> str | None:
        if (built := self._built.get((step.name, day))) is None:
            return "never built"
        if self.output(step, day) is None:
            return "built by an earlier version"
        wanted = self.wanted(step, day)
        return next((f"its {part} changed" for part in reversed(wanted._fields) if _differ(built, wanted, part)), None)

    def stale_days(self, step: Step) -> list[date]:
        return [day for day in self.days if self.why_stale(step, day)]

    def stale(self) -> dict[str, str]:
        """Each step that a run may build, and why. One that waits is skipped if its inputs come out the same."""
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

    @cached_property
    def build_id(self) -> str:
        """Of all that a reader gets. The report is made with the published file, and holds to `min_users`."""
        content = sorted((step, str(day), written.content) for (step, day), written in self._written.items())
        return digest([content, self._notes, [*map(str, self.model_days)], self._settings.min_users, FORMAT_VERSION])

    def _input(self, step: Step, parent: Step, day: date | None) -> Any:
        if parent.kind == "source":
            # Of the source, a model may read only which days have rows.
            return self._day_digests.get(day) if step.kind == "daily" else sorted(map(str, self._day_digests))
        if parent.kind == "daily" and step.kind == "model":
            return [self.output(parent, covered) for covered in self.model_days]
        return self.output(parent, day)

    def _version(self, step: Step) -> tuple[str, str]:
        if step.name not in self._versions:
            settings = self._settings.model_dump(mode="json", include=set(step.settings))
            overrides = self._overrides.model_dump(mode="json", include=set(step.overrides))
            self._versions[step.name] = digest([settings, overrides]), code_digest(step)
        return self._versions[step.name]


def describe_days(days: list[date]) -> str:
    return str(days[0]) if len(days) == 1 else f"{len(days)} days from {days[0]} to {days[-1]}"


def _differ(built: Fingerprint, wanted: Fingerprint, part: str) -> bool:
    return getattr(built, part) != getattr(wanted, part)
