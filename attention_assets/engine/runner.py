"""A run: which steps to build, in which order, and when to publish the result."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from datetime import date

import duckdb

from attention_assets.engine.building import build_step
from attention_assets.engine.database import Damaged, InUse, build_of, open_published
from attention_assets.engine.plan import Plan, describe_days
from attention_assets.engine.previous import remember
from attention_assets.engine.registry import PARTS, STEP_OF, STEPS, TABLES, with_ancestors, write_guide
from attention_assets.engine.session import Session
from attention_assets.engine.settings import load_overrides, load_settings
from attention_assets.engine.step import Check, Step
from attention_assets.engine.warehouse import Warehouse
from attention_assets.errors import UserError
from attention_assets.folder import DataFolder


@dataclass(frozen=True)
class Outcome:
    built: bool
    days: list[date]
    """The days that a daily step built, or that a model covers."""


class Pipeline:
    """Reads the settings once, so one run works to one configuration."""

    def __init__(
        self, folder: DataFolder, as_of: date | None = None, progress: Callable[[str], None] = lambda _: None
    ) -> None:
        self.folder = folder
        self.progress = progress
        self.settings = load_settings(folder, as_of)
        self.overrides = load_overrides(folder)
        self.warehouse = Warehouse(folder, TABLES, self.settings.compute)
        self._rebuilt: dict[str, bool] = {}
        self._session: Session | None = None

    @contextmanager
    def session(self) -> Iterator[None]:
        """For a run of many steps: from its first connection on, it keeps its turn, the database and its plan."""
        with shortages_explained(self.folder), closing(Session(self.warehouse)) as self._session:
            try:
                yield
            finally:
                self._session = None

    def run(self) -> list[str]:
        """Bring everything up to date and publish it. Returns the steps that had work to do."""
        with self.connect() as db:
            self.reopen_unfinished(db)
            built = [step.name for step in STEPS if self.update(db, step).built]
        self.publish()
        return built

    def unfinished(self) -> list[str]:
        """The steps that did without something. They count as built, so that their run could publish."""
        return [step.name for step in PARTS if (self.folder.unfinished / step.name).exists()]

    def reopen_unfinished(self, db: duckdb.DuckDBPyConnection) -> None:
        """At the start of a run."""
        if steps := self.unfinished():
            self.warehouse.make_writable(db)
            db.execute("UPDATE build_steps SET inputs = '' WHERE step IN ?", [steps])
            self._forget_plan()

    def build(self, step: Step, days: list[date] | None = None) -> Outcome:
        """Bring one step up to date: a daily one for these days, by default all."""
        with self.connect() as db:
            return self.update(db, step, days)

    def build_up_to(self, *assets: str) -> list[str]:
        """These assets and what they need, without publishing. Returns the steps that had work to do."""
        needed = with_ancestors(*(STEP_OF[asset] for asset in ("source_files", *assets)))
        with self.connect() as db:
            return [step.name for step in needed if self.update(db, step).built]

    def stage(self) -> Plan:
        """Read new and changed log files, which sets the calendar, and say what is left to do."""
        with self.connect() as db:
            self.update(db, STEP_OF["source_files"])
            return self.read_plan(db)

    def publish(self) -> dict[str, str]:
        """Replace attention.duckdb if every table is up to date. Otherwise return what is stale, and why."""
        with self.warehouse.lock, shortages_explained(self.folder):
            with self.connect() as db:
                # A file may have changed during the run.
                self._forget_plan()
                plan = self.read_plan(db)
                if stale := plan.stale():
                    return stale
                if build_of(db) != plan.build_id:
                    with self.warehouse.writing(db):
                        _remember(db, plan.build_id)
            self.disconnect()
            if not self.is_published(plan) or self.warehouse.has_large_working_copy():
                self.progress("publishing")
                self.warehouse.publish()
        return {}

    def is_published(self, plan: Plan) -> bool:
        if not self.folder.published.exists():
            return False
        with suppress(Damaged, InUse), open_published(self.folder) as db:
            return build_of(db) == plan.build_id
        return False

    @contextmanager
    def connect(self) -> Iterator[duckdb.DuckDBPyConnection]:
        with shortages_explained(self.folder), (self._session or self.warehouse).connect() as db:
            yield db

    def disconnect(self) -> None:
        """Before the warehouse opens or copies its files by itself."""
        if self._session:
            self._session.disconnect()

    def check(self, step: Step, check: Check) -> list[str] | None:
        """Its faults, or None for a model whose inputs have changed since it was built: the two need not agree."""
        with self.connect() as db:
            plan = self.read_plan(db)
            if step.kind == "model" and plan.why_stale(step):
                return None
            stale = plan.stale_days(step) if step.kind == "daily" else []
            db.execute("CREATE OR REPLACE TEMP TABLE stale_days AS SELECT unnest(?::DATE[]) AS log_date", [stale])
            return check.find_faults(db)

    def summary(self) -> str | None:
        """One line on the steps that this pipeline was asked for. It names the smaller part."""
        rebuilt = [name for name, built in self._rebuilt.items() if built]
        skipped = [name for name, built in self._rebuilt.items() if not built]
        if not self._rebuilt:
            return None
        counts = f"Rebuilt {len(rebuilt)} of {len(self._rebuilt)} steps"
        if not rebuilt or not skipped:
            return f"{counts}; {'all were up to date' if skipped else 'none was skipped'}."
        if len(rebuilt) <= len(skipped):
            return f"{counts}: {', '.join(rebuilt)}. Skipped the others, which were up to date."
        return f"{counts}. Skipped, as up to date: {', '.join(skipped)}."

    def plan(self) -> Plan:
        if self._session and self._session.plan:
            return self._session.plan
        with self.connect() as db:
            return self.read_plan(db)

    def read_plan(self, db: duckdb.DuckDBPyConnection) -> Plan:
        plan = (self._session and self._session.plan) or Plan(db, self.folder, self.settings, self.overrides)
        if self._session:
            self._session.plan = plan
        return plan

    def _forget_plan(self) -> None:
        if self._session:
            self._session.plan = None

    def update(self, db: duckdb.DuckDBPyConnection, step: Step, days: list[date] | None = None) -> Outcome:
        """As `build`, for a caller that is connected."""
        if step.kind == "source":
            return self._update_source(db, step)
        plan = self.read_plan(db)
        # What it reads comes first, so that it never builds on a mix of two states, and a model never lacks a day.
        for above in with_ancestors(step)[:-1]:
            if above.kind != "source" and self._update(db, plan, above, days if step.kind == "daily" else None).built:
                plan = self.read_plan(db)
        return self._update(db, plan, step, days)

    def _update_source(self, db: duckdb.DuckDBPyConnection, step: Step) -> Outcome:
        with step.around(db, self.folder, self.settings) if step.around else nullcontext():
            self._forget_plan()
            if stale := bool((plan := self.read_plan(db)).why_stale(step)):
                self.progress(step.name)
                self._write(db, plan, step, [])
            fetched = self.folder.fetched_files()
        self._forget_plan()
        if self.folder.fetched_files() != fetched:
            self._write(db, self.read_plan(db), step, [])
        self.folder.save_calendar(self.read_plan(db).calendar)
        self._rebuilt.setdefault(step.name, False)
        return Outcome(stale, [])

    def has_rebuilt(self, step: Step) -> bool:
        return self._rebuilt.get(step.name, False)

    def _update(self, db: duckdb.DuckDBPyConnection, plan: Plan, step: Step, days: list[date] | None) -> Outcome:
        if step.kind == "daily":
            days = sorted(set(plan.stale_days(step)).intersection(plan.days if days is None else days))
            outcome = Outcome(bool(days), days)
            if days:
                self.progress(f"{step.name}: {describe_days(days)}")
                self._write(db, plan, step, days)
        else:
            outcome = Outcome(bool(plan.why_stale(step)), plan.model_days)
            if outcome.built:
                self.progress(step.name)
            for part in step.parts if outcome.built else []:
                if plan.why_stale(part):
                    self._write(db, plan, part, plan.fit_days if part.only_fits else plan.model_days)
                    plan = self.read_plan(db) if part.part_of else plan
        self._rebuilt.setdefault(step.name, False)
        return outcome

    def _write(self, db: duckdb.DuckDBPyConnection, plan: Plan, step: Step, days: list[date]) -> None:
        name = step.part_of or step.name
        self._forget_plan()
        self.warehouse.make_writable(db)
        build_step(db, self.warehouse, plan, step, days, lambda text: self.progress(f"{name}: {text}"))
        self._rebuilt[name] = True


def _remember(db: duckdb.DuckDBPyConnection, build_id: str) -> None:
    """The build about to be published is the one that the next starts from."""
    remember(db, TABLES)
    write_guide(db)
    db.execute("DELETE FROM state.published")
    db.execute("INSERT INTO state.published VALUES (?)", [build_id])


@contextmanager
def shortages_explained(folder: DataFolder) -> Iterator[None]:
    try:
        yield
    except duckdb.OutOfMemoryException:
        raise UserError("The database needs more memory for this input; raise `memory` under [compute].") from None
    except Exception as error:
        # DuckDB, polars and Dagster's SQLite each wrap it in an error of their own.
        if any(sign in str(error) for sign in ("No space left", "disk is full", "File too large", "quota exceeded")):
            raise UserError(f"The disk of {folder.root} is full; free some space and run again.") from None
        raise
