"""How a table is declared, and the tables about the build itself.

One declaration gives a table's DDL, its Dagster metadata, its reference page, and what erasure and sharing do with it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

from attention_assets.stages import modules_named


class Column(NamedTuple):
    name: str
    type: str
    description: str
    compression: Literal["fsst", "dictionary", "bitpacking", "rle"] | None = None
    """For a large table, through `repeating` or `varied`. It spares DuckDB trying every method."""
    holds: Literal["text", "user", "query", "title", "fixed"] = "text"
    """What erasing a user does with a text column. A row goes if it has that `user`, or a `text` or `query` that only
    they typed. A `title` with such a word is replaced. A `fixed` word, such as a reason, is ours and never matches."""
    if_missing: str = "NULL"
    """SQL for its value in the rows of an earlier format, which lack it."""

    @property
    def definition(self) -> str:
        return f'"{self.name}" {self.type}' + (f" USING COMPRESSION {self.compression}" if self.compression else "")

    @property
    def repeating(self) -> "Column":
        return self._replace(compression="dictionary" if self.type == "VARCHAR" else "rle")

    @property
    def varied(self) -> "Column":
        return self._replace(compression="fsst" if self.type == "VARCHAR" else "bitpacking")


@dataclass(frozen=True)
class Table:
    name: str
    description: str
    columns: list[Column]
    remembered: bool = False
    """The next build can read its last published rows as `previous.<name>`."""
    accumulates: bool = False
    """It is not emptied before its step runs: a history or a cache, which the step keeps itself."""
    keeps_input: bool = False
    """It may be the only copy of rows whose file is gone, or of what a correction means: a fresh build leaves it."""
    outlasts_fresh: bool = False
    """It holds what cannot be worked out again, such as a server's answers, so a fresh build leaves it alone."""
    sets_aside: bool = False
    """It lists rows that are left out. No later step reads it, so a change here rebuilds nothing."""
    is_patched: bool = False
    """An update leaves most rows of a stale key as they are, so they are not deleted first: see `Owners.write`."""
    is_result: bool = False
    """One of the few tables that an analyst starts from. The schema `results` shows these."""
    shared: str | None = None
    """An SQL condition on the rows that are fit to share, over the sets of `api/exports.py`. None keeps all private."""
    shared_columns: str = "*"
    erased: str | None = None
    """An SQL condition on further rows that go when `$users` are erased, beyond those that its columns give away."""

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def is_extended(self) -> bool:
        """A fit writes it, and the applied days add rows to it."""
        return APPLIED in self.columns

    @property
    def definition(self) -> str:
        return ", ".join(column.definition for column in self.columns)


class Macro(NamedTuple):
    """A query with arguments. Those in a stage's `macros.py` are published in the schema `results`."""

    name: str
    arguments: Mapping[str, str | None]
    """Each with SQL for its default, which has to be a constant, or None if it is required."""
    query: str

    def definition(self, schema: Literal["results", "temp"]) -> str:
        arguments = (name if default is None else f"{name} := {default}" for name, default in self.arguments.items())
        made = f"TEMP MACRO {self.name}" if schema == "temp" else f"MACRO {schema}.{self.name}"
        return f"CREATE OR REPLACE {made}({', '.join(arguments)}) AS TABLE {self.query}"


ERASED_TITLE = "unnamed"
"""What a `title` becomes if it has a word that only erased users typed."""
ALL_ROWS = "true"
FITTED_ON_EVERYONE = ALL_ROWS
"""For `erased`: every row of the table was learnt from the erased users' searches too."""
MAY_BE_THEIRS_ALONE = "users <= len($users)"
"""For `erased`: a part of a query that no more users typed than are now erased."""

LOG_DATE = Column("log_date", "DATE", "The day, in the data folder's time zone")
FILE = Column("file", "VARCHAR", "The input file, relative to the data folder", holds="fixed")
LINE = Column("line", "BIGINT", "The line of that file where the row starts, from 1")
USER_ID = Column("user_id", "VARCHAR", "The user, as the input names them", holds="user")
SESSION_ID = Column("session_id", "BIGINT", "The search session; unique across days")
SEARCH_ID = Column("search_id", "BIGINT", "The search; unique across days, and rising with time within a session")
QUERY = Column("query", "VARCHAR", "The query, in lower case with single spaces", holds="query")
SITE = Column("site", "VARCHAR", "The clicked site")
SYNSET = Column("synset", "VARCHAR", "A WordNet sense, written like `dog.n.01`")
ATTENTION = Column("attention", "VARCHAR", "An interest, as unique readable text")
CLUSTER_ID = Column("cluster_id", "INTEGER", "The cluster")
TOPIC_ID = Column("topic_id", "INTEGER", "The topic")
VECTOR = Column(
    "vector", "TINYINT[]", "A direction, its largest part ±127; compare by `list_cosine_similarity` within one build"
)
USERS = Column("users", "INTEGER", "Distinct users, and one for each stand-in of a search without a user")
SEARCHES = Column("searches", "BIGINT", "Searches")
RESULTS = Column("results", "INTEGER", "How many results the search found; NULL if the log does not say")
REVENUE = Column("revenue", "DOUBLE", "The revenue or conversions that the log credits to it; NULL if it gives none")
SEGMENTS = Column(
    "segments", "VARCHAR", "Its values of `input.segments` as a JSON object: `segments ->> 'device'`", holds="fixed"
).repeating
APPLIED = Column(
    "applied", "BOOLEAN", "Whether the row comes from a day that the models were not fitted on", if_missing="false"
)

STEP = Column("step", "VARCHAR", "The step, named after its first asset", holds="fixed")

BUILD_STEPS = Table(
    "build_steps",
    "What each table was built from. A step, or one day of a daily step, runs again when that has changed.",
    [
        STEP,
        Column("log_date", "DATE", "The day of a daily step; NULL for a model"),
        Column("inputs", "VARCHAR", "Digest of the files and tables read"),
        Column("settings", "VARCHAR", "Digest of the settings and corrections used"),
        Column("code", "VARCHAR", "Digest of the logic"),
        Column("built_at", "TIMESTAMP", "When, in UTC"),
        Column("output", "VARCHAR", "Digest of the rows that later steps read; for a model, of each table"),
        Column("content", "VARCHAR", "Digest of all the rows written, with their files and lines"),
        Column("applied", "VARCHAR", "Digest of the days that it took in without a fit", if_missing="''"),
    ],
    shared=ALL_ROWS,
)
BUILD_NOTES = Table(
    "build_notes",
    "What a step has to tell you: why a table is empty, or that a correction matched nothing.",
    [
        STEP,
        Column("note", "VARCHAR", "One sentence"),
        Column("from_fit", "BOOLEAN", "Whether it stands until the step's next fit"),
    ],
    shared=ALL_ROWS,
)
MODEL_DAYS = Table("model_days", "The days that the models cover.", [LOG_DATE], shared=ALL_ROWS)
FIT_DAYS = Table(
    "fit_days",
    "Those of `model_days` that the models learnt from.",
    [LOG_DATE],
    shared=ALL_ROWS,
)
APPLIED_DAYS = Table(
    "applied_days",
    "The applied days that each step has taken in, so that it can redo just the rows that a change touches.",
    [
        STEP,
        LOG_DATE,
        Column("digest", "VARCHAR", "Of the day's cleaned rows", holds="fixed"),
        Column("keys", "UBIGINT[]", "Hashes of the day's users, sites or queries, whichever the step goes by"),
    ],
    accumulates=True,
    erased=ALL_ROWS,
)
ISSUED_IDS = Table(
    "issued_ids",
    "The highest id given out so far, so that none is used twice.",
    [Column("kind", "VARCHAR", "The id column", holds="fixed"), Column("last_id", "INTEGER", "Its highest value")],
    remembered=True,
    accumulates=True,
    shared=ALL_ROWS,
)
BOOKKEEPING = [BUILD_STEPS, BUILD_NOTES, MODEL_DAYS, FIT_DAYS, APPLIED_DAYS, ISSUED_IDS]


@cache
def all_tables() -> list[Table]:
    """Of every stage, in the order of the data, and then those of the build."""
    found = [value for module in modules_named("tables") for value in vars(module).values() if isinstance(value, Table)]
    return list({id(table): table for table in [*found, *BOOKKEEPING]}.values())
