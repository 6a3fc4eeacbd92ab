"""How this and later stages read the searches back: with keywords as numbers, and weighed by age."""

import numpy as np
import polars as pl

from attention_assets.engine.database import age_sql
from attention_assets.engine.shards import Shards
from attention_assets.engine.step import Build
from attention_assets.engine.table import Table
from attention_assets.stages.ingest.tables import HAS_USER
from attention_assets.stages.profiles.settings import Profiles

MOST_DOUBLINGS = 16
"""A search after the last fitted day has an age below 0, and so counts over 1. The cap keeps sums from overflowing."""
BYTES_PER_CLICK = 300
"""The database's memory that is allowed for a click while it is joined to its search."""


def joins_for(build: Build, clicks: int) -> int:
    """The pieces in which to join so many clicks. DuckDB may run out of memory on a query with several large joins."""
    return 1 + clicks * BYTES_PER_CLICK // build.settings.compute.database_memory


def lacks_users(build: Build, table: Table) -> bool:
    """Whether there are searches and none has a user. If so, it notes that this is why the table is empty."""
    if lacks := bool(build.value(f"SELECT NOT bool_or({HAS_USER}) FROM searchers")):
        build.notes.append(f"`{table.name}` is empty because no search names its user.")
    return lacks


def site_bounds(shards: Shards) -> np.ndarray:
    """The first site_id of each shard and the end of the last, such that the shards have about as many clicks."""
    clicks = shards.build.frame("SELECT clicks FROM clicked_sites ORDER BY site_id").to_series()
    return shards.bounds(clicks.to_numpy())


def by_keyword(build: Build, sql: str) -> np.ndarray:
    """From a query for `keyword_id` and a number, an array of each keyword's number, or -1 where it has none."""
    found = np.full(build.value("SELECT count(*) FROM keywords"), -1, np.int32)
    keyword, number = (column.to_numpy() for column in build.frame(sql))
    found[keyword] = number
    return found


def renumbered(rows: pl.DataFrame, column: str, numbers: np.ndarray, name: str) -> pl.DataFrame:
    """The rows with `numbers[column]` in place of that column, under a new name. Rows that get -1 are left out.

    >>> renumbered(pl.DataFrame({"keyword_id": [1, 0, 1]}), "keyword_id", np.array([-1, 7]), "topic").rows()
    [(7,), (7,)]
    """
    found = numbers.take(rows[column].to_numpy())
    rows = pl.DataFrame([pl.Series(name, found) if each.name == column else each for each in rows])
    return rows.filter(found >= 0) if found.min(initial=0) < 0 else rows


def decay(ages: np.ndarray, half_life: float | None, *, floor: float) -> np.ndarray | float:
    """The weight of rows that are so many days old: max(0.5 ^ (age / half_life), floor), or 1 without a half-life.

    The floor keeps an owner whose rows are all very old. Each caller sets it to suit the precision of its sums.

    >>> decay(np.array([0, 30, 300]), 30, floor=0.01).tolist()
    [1.0, 0.5, 0.01]
    """
    return np.maximum(0.5 ** np.maximum(ages / half_life, -MOST_DOUBLINGS), floor) if half_life else 1.0


def decay_sql(build: Build, *, floor: float) -> str:
    """`decay` as SQL over a row's `log_date`, with the build's last day and half-life."""
    half_life = build.settings[Profiles].half_life_days
    halvings = f"greatest({age_sql(build.last_day)} / '{half_life}'::DOUBLE, -{MOST_DOUBLINGS})"
    return f"greatest(pow(0.5, {halvings}), {floor})" if half_life else "1"
