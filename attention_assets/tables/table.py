"""How a table is declared. One declaration gives its DDL, its Dagster metadata and its reference page."""

from dataclasses import dataclass
from typing import Literal, NamedTuple


class Column(NamedTuple):
    name: str
    type: str
    description: str
    compression: Literal["fsst", "dictionary"] | None = None
    """For text in a large table: `dictionary` where nearby rows repeat. It spares DuckDB trying every method."""

    @property
    def definition(self) -> str:
        return f'"{self.name}" {self.type}' + (f" USING COMPRESSION {self.compression}" if self.compression else "")

    @property
    def repeating(self) -> "Column":
        return self._replace(compression="dictionary")

    @property
    def varied(self) -> "Column":
        return self._replace(compression="fsst")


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
    """It may be the only copy of rows whose file is gone, so even a fresh build leaves it alone."""

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def definition(self) -> str:
        return ", ".join(column.definition for column in self.columns)


LOG_DATE = Column("log_date", "DATE", "The day, in the data folder's time zone")
FILE = Column("file", "VARCHAR", "The input file, relative to the data folder")
LINE = Column("line", "BIGINT", "The line of that file where the row starts, from 1")
USER_ID = Column("user_id", "VARCHAR", "The user, as the input names them")
SESSION_ID = Column("session_id", "BIGINT", "The search session; unique across days")
SEARCH_ID = Column("search_id", "BIGINT", "The search; unique across days, and rising with time within a session")
QUERY = Column("query", "VARCHAR", "The query, in lower case with single spaces")
SITE = Column("site", "VARCHAR", "The clicked site")
SYNSET = Column("synset", "VARCHAR", "A WordNet sense, written like `dog.n.01`")
ATTENTION = Column("attention", "VARCHAR", "An interest, as unique readable text")
CLUSTER_ID = Column("cluster_id", "INTEGER", "The cluster")
TOPIC_ID = Column("topic_id", "INTEGER", "The topic")
VECTOR = Column(
    "vector", "TINYINT[]", "A direction, its largest part ±127; compare by `list_cosine_similarity` within one build"
)
USERS = Column("users", "INTEGER", "Distinct users")
SEARCHES = Column("searches", "BIGINT", "Searches")
