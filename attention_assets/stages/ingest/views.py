"""What every reader of the log shares: how to count its rows and its users, and what to call that count.

The models count a stand-in for a search without a user as they count a user. So their `users` columns are shown under
that name only if the log has no stand-ins.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from attention_assets.stages.ingest.tables import HAS_USER, STAND_IN

if TYPE_CHECKING:
    import duckdb

LINES_PER_BITMAP = 4096
"""Distinct lines are counted in bitmaps of this size, which take far less memory than a hash table."""
LINE_BITMAP = f"bitstring_agg(line % {LINES_PER_BITMAP}, 0, {LINES_PER_BITMAP - 1})"

REAL_USERS = f"count(DISTINCT user_id) FILTER ({HAS_USER})"
"""An SQL aggregate over rows of `cleaned_log`."""
SEARCHERS = f"(count(DISTINCT user_id) + coalesce(sum(searches - 1) FILTER (NOT ({HAS_USER})), 0))::BIGINT"
"""The same, with each search without a user counted as one more. This is what `min_users` is held against."""
NO_USERS = "The log has only searches without a user, as in a report, so there is nothing to say about users."


@dataclass(frozen=True)
class Unit:
    """What popularity is counted in: users, searches if the log has no users, and searchers if it has both kinds."""

    noun: Literal["users", "searchers", "searches"]

    @property
    def has_users(self) -> bool:
        return self.noun != "searches"

    @property
    def column(self) -> str:
        """The column to rank by, in a table that has both."""
        return "users" if self.has_users else "searches"

    def amount(self, users: str = "users", searches: str = "searches") -> str:
        """SQL that selects the one of these two counts that is the unit, under the unit's name."""
        return f"{users if self.has_users else searches} AS {self.noun}"

    def users(self, users: str = "users", prefix: str = "") -> str:
        """SQL that selects a model's count of users under its true name, or NULL if the log has none."""
        return f'{users} AS "{prefix}{self.noun}"' if self.has_users else f'NULL AS "{prefix}users"'


def unit_of(db: "duckdb.DuckDBPyConnection") -> Unit:
    def has(rows: str) -> bool:
        return bool(db.execute(f"SELECT 1 FROM {rows} LIMIT 1").fetchall())

    # In this form DuckDB answers from each block's least and greatest id. It would read every row for a double NOT.
    if not has(f"cleaned_log WHERE starts_with(user_id, '{STAND_IN}')"):
        return Unit("users")
    return Unit("searchers" if has("supplied_profiles") or has(f"cleaned_log WHERE {HAS_USER}") else "searches")


def each_search_once(rows: str) -> str:
    """SQL for rows of `cleaned_log` with one for each search, where they have one for each clicked site."""
    return f"(SELECT DISTINCT search_id, log_date, user_id, query, searches, clicked FROM {rows})"


KEPT_LINES = f"""SELECT coalesce(sum(bit_count(lines)), 0)::BIGINT FROM (
    SELECT {LINE_BITMAP} AS lines FROM cleaned_log
    GROUP BY log_date, file, line // {LINES_PER_BITMAP})"""
"""The number of input rows of which something was kept. One may have become several, as a list of clicks does."""


# One day stands for the log in previews, so that they cost the same however long it is.
TOP_QUERIES_OF_A_DAY = f"""
    SELECT query, {SEARCHERS} AS users FROM cleaned_log WHERE {{last_day}}
    GROUP BY 1 HAVING users >= $min_users ORDER BY users DESC, query LIMIT 15"""
