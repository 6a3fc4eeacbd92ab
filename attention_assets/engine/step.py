"""What a step of the pipeline declares, and what it is given to work with."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

import duckdb
import polars as pl
import pyarrow as pa

from attention_assets.engine.database import among
from attention_assets.engine.settings import LEAST_MEMORY, Overrides, Section, Settings
from attention_assets.engine.table import APPLIED, Table
from attention_assets.folder import DataFolder

Task = TypeVar("Task")
Result = TypeVar("Result")
Spread = Callable[..., Iterator[Any]]
"""A function that applies work to each task: the built-in `map`, or `Build.each` to use threads."""

LEAST_ROWS, MOST_ROWS = 50_000, 1_000_000
"""In one task. With fewer, tasks cost more than their work; with more, they are no faster."""


class Workers(NamedTuple):
    """Local threads, or a Dask cluster."""

    executor: Executor
    slots: int
    """The tasks that they run at once."""


@dataclass
class Build:
    """One step's turn at the database, inside one transaction. Its tables, or their stale days, are already empty.

    A daily step finds its days in the table `build_days`. A model reads the log through the view `window_log`.
    To a fit, that view and every table show the fitted days alone.
    Temporary tables and files under `scratch` vanish afterwards.
    """

    db: duckdb.DuckDBPyConnection
    read: Callable[[str], pl.DataFrame]
    """The result of a query, for any thread. It sees only the tables of earlier steps."""
    folder: DataFolder
    scratch: Path
    settings: Settings
    """Holds only what the step declares, so that nothing it reads can change unnoticed. `compute` is always there."""
    overrides: Overrides
    days: list[date]
    """The days to build, or the days that the model covers. For a fit, the fitted days."""
    version: str
    """Digest of the step's code and settings: the key for a cache that outlives this build."""
    threads: int
    workers: Callable[[], Workers]
    progress: Callable[[str], None]
    """Says what is going on. It reaches Dagster's log, so it carries no query and no user id."""
    notes: list[str] = field(default_factory=list)
    """Sentences for the user, shown after the run and in Dagster. They too carry no query and no user id."""
    is_unfinished: bool = False
    """A model sets this if it had to do without something, such as a server's answer. The next run builds it again."""
    applied_days: list[date] = field(default_factory=list)
    """Those of a model's `days` that are not fitted. A small log has none."""
    changed_days: list[date] | None = None
    """In an update, the applied days that are new, changed or gone. None if the step starts from empty tables."""
    is_fit: bool = False

    @property
    def fit_days(self) -> list[date]:
        return sorted({*self.days} - {*self.applied_days})

    @property
    def last_day(self) -> date:
        """What a row's age is counted from: the last fitted day, so that a new day ages no row. Ages may be below 0."""
        return max(self.fit_days, default=date.max)

    @property
    def is_update(self) -> bool:
        """Only applied days have changed since a step with `by` last ran, and only its stale rows are gone."""
        return self.changed_days is not None

    def stale(self, column: str) -> str:
        """An SQL condition on the step's `by` column, under this name: the rows to write. It works only on `db`."""
        if self.changed_days is None:
            return "true"
        return among(self.changed_days) if column == "log_date" else f"hash({column}) IN (FROM stale_keys)"

    def frame(self, sql: str, **parameters: Any) -> pl.DataFrame:
        return self.db.sql(sql, params=parameters).pl()

    def value(self, sql: str, **parameters: Any) -> Any:
        return self.db.execute(sql, parameters).fetchall()[0][0]

    def insert(self, table: Table, rows: str | pl.DataFrame, **parameters: Any) -> None:
        """Add a frame, or the result of a query, matching columns by name."""
        flag = f", {not self.is_fit} AS {APPLIED.name}" if table.is_extended else ""
        if isinstance(rows, str):
            self.db.execute(f"INSERT INTO {table.name} BY NAME SELECT *{flag} FROM ({rows})", parameters)
        elif rows.height:
            # As a stream, which is empty once read: the transaction keeps whatever was registered until it ends.
            # DuckDB reads polars' own layout of text, which spares a copy.
            arrow = rows.to_arrow(compat_level=pl.CompatLevel.newest())
            stream = pa.RecordBatchReader.from_batches(arrow.schema, iter(arrow.to_batches()))
            self.db.register("inserted_rows", stream)
            self.db.execute(f"INSERT INTO {table.name} BY NAME SELECT *{flag} FROM inserted_rows")
            self.db.unregister("inserted_rows")

    def map(self, work: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
        """Results in order, from local threads or Dask workers.

        So `work` is a module-level function that releases the GIL and may be run twice, and tasks are small and
        picklable: large arrays go through `scratch`.
        """
        return self.workers().executor.map(work, tasks)

    def stream(self, work: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
        """As `map`, for tasks or results that must not pile up: two for each slot are in hand at a time."""
        executor, slots = self.workers()
        return _run_ahead(executor, 2 * slots - 1, work, tasks)

    def each(self, work: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
        """Results in order, from local threads that stay one task each ahead of the caller. `work` may not use `db`."""
        with ThreadPoolExecutor(self.threads) as pool:
            yield from _run_ahead(pool, self.threads, work, tasks)

    @contextmanager
    def joins_as_written(self, unless: bool = False) -> Iterator[None]:
        """The right side of each join is hashed. DuckDB takes a filtered log for small, and would hash all of that."""
        self.db.execute(f"SET disabled_optimizers = '{'' if unless else 'join_order, build_side_probe_side'}'")
        yield
        self.db.execute("RESET disabled_optimizers")

    def make_room(self) -> None:
        """Before a large model is held. The database keeps whatever it has read, up to its limit; here it lets go."""
        limits = LEAST_MEMORY, self.settings.compute.database_memory
        self.db.execute("".join(f"SET memory_limit = '{limit}B';" for limit in limits))

    def rows_at_once(self, rows: int, bytes_per_row: int, most: int | None = None) -> int:
        """Of so many rows, those for one task of `each`: every thread has work, and all in hand fit the memory."""
        return min(self.rows_that_fit(bytes_per_row, most), max(-(-rows // self.threads), LEAST_ROWS))

    def rows_that_fit(self, bytes_per_row: int, most: int | None = None) -> int:
        """The rows for one task of `each`, such that all in hand fit the memory."""
        affordable = self.settings.compute.batch_memory // (self.threads + 1) // bytes_per_row
        return min(max(affordable, LEAST_ROWS), most or MOST_ROWS)


def _run_ahead(pool: Executor, lead: int, work: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
    started: deque[Future[Result]] = deque()
    for task in tasks:
        started.append(pool.submit(work, task))
        if len(started) > lead:
            yield started.popleft().result()
    while started:
        yield started.popleft().result()


class Check(NamedTuple):
    """What must hold of a step's tables. The function's name and docstring are shown in Dagster."""

    find_faults: Callable[[duckdb.DuckDBPyConnection], list[str]]
    """What is wrong, in sentences that are safe to show. The table `stale_days` lists days that are not built."""
    blocking: bool = True


class Fit(NamedTuple):
    """The part of a step that learns. It runs before `Step.build`, which applies what it learnt to the whole window."""

    build: Callable[[Build], None]
    writes: list[Table]
    """Some of the step's tables. To those with the column `APPLIED`, `Step.build` adds the rows of the applied days."""
    needs: list[Table]


@dataclass(frozen=True)
class Step:
    assets: list[Table]
    """The tables that are Dagster assets. The first names the step."""
    build: Callable[[Build], None]
    group: str
    kind: Literal["source", "daily", "model"] = "model"
    needs: list[Table] = field(default_factory=list)
    """The tables that it reads, which are its lineage. It runs again only if one of them comes out different."""
    companions: list[Table] = field(default_factory=list)
    """Further tables written with the assets."""
    settings: list[type[Section] | str] = field(default_factory=list)
    """The sections and top-level keys of attention.toml that it reads."""
    overrides: list[str] = field(default_factory=list)
    files: Callable[[DataFolder], list[Path]] = lambda _: []
    """The files of the data folder that it reads."""
    around: Callable[[duckdb.DuckDBPyConnection, DataFolder, Settings], AbstractContextManager[None]] | None = None
    """For the source: what is done to its files before it reads them, and once their rows are committed."""
    checks: list[Check] = field(default_factory=list)
    needs_a_log: bool = False
    """Its tables are empty without a search log. The run then says so once, in place of these steps' own notes."""
    only_fits: bool = False
    """`build` is a fit, and nothing is applied: the step's tables stay as they are until the next fit."""
    fit: Fit | None = None
    """For a step that learns and then applies."""
    by: Literal["log_date", "user_id", "site", "query"] | None = None
    """A row of its tables depends only on what was fitted and on the log's rows with its value in this column. So when
    only applied days change, `build` writes just the rows that `Build.stale` selects. A table without the column is
    left as it is, for the step to keep or write again."""
    part_of: str | None = None
    """In the engine's own step for a `Fit`, the name of the step that declares it."""

    def __post_init__(self) -> None:
        if self.fit:
            self.needs.extend(table for table in self.fit.needs if table not in self.needs)

    @cached_property
    def parts(self) -> list["Step"]:
        """What the engine runs for it, each with a fingerprint of its own: its fit if it has one, and then itself."""
        if not self.fit:
            return [self]
        build, writes, needs = self.fit
        fit = replace(
            self, assets=writes, companions=[], build=build, needs=needs, only_fits=True, fit=None, part_of=self.name
        )
        return [fit, self]

    @property
    def setting_keys(self) -> list[str]:
        return [each if isinstance(each, str) else each.key() for each in self.settings]

    @property
    def name(self) -> str:
        return f"{self.part_of} (fit)" if self.part_of else self.assets[0].name

    @property
    def tables(self) -> list[Table]:
        return [*self.assets, *self.companions]
