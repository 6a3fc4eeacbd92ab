"""What changed between two kept builds of the hierarchy. It only reads, and is light to import."""

from dataclasses import dataclass
from datetime import date

import duckdb
import polars as pl

from attention_assets.errors import UserError

# Each topic that `$own` has and `$other` lacks, and the topic there, at its depth or a leaf above, that has most of it.
_UNMATCHED = """
    WITH own AS (FROM topic_history WHERE log_date = $own),
    other AS (FROM topic_history WHERE log_date = $other),
    unmatched AS (FROM own ANTI JOIN other USING (topic_id)),
    flows AS (
        SELECT own.path AS own_path, other.path AS other_path, count(*) AS members
        FROM member_history AS here
        JOIN member_history AS there USING (attention)
        JOIN own ON own.topic_id = here.topic_id
        JOIN other ON other.topic_id = there.topic_id
        WHERE here.log_date = $own AND there.log_date = $other
        GROUP BY ALL
    ),
    majorities AS (
        SELECT topic_id, other_path[least(depth + 1, len(other_path))] AS other_id
        FROM (SELECT unnest(own_path) AS topic_id, other_path, members FROM flows) JOIN unmatched USING (topic_id)
        GROUP BY topic_id, other_id, size HAVING 2 * sum(members) > size
    )
    SELECT if(other_id IS NULL, $alone, $related) AS event,
        unmatched.topic_id, unmatched.name, unmatched.size, other_id, other.name AS other_name
    FROM unmatched LEFT JOIN majorities USING (topic_id) LEFT JOIN other ON other.topic_id = other_id
"""


@dataclass(frozen=True)
class Changes:
    before: date
    after: date
    """The dates of the two builds compared."""
    events: pl.DataFrame
    """event, topic_id, name, size, other_id and other_name, as in `topic_events`; largest first."""
    topics: pl.DataFrame
    """Topics in both whose name, size or parent differs: topic_id and each of those, `_before` and `_after`."""
    attentions: pl.DataFrame
    """Those whose leaf differs: attention, topic_before and topic_after, which is NULL where it was not placed."""
    same_leaf: float | None
    """Of the attentions that both builds placed, the share in the same leaf."""


def kept_dates(db: duckdb.DuckDBPyConnection) -> list[date]:
    return [day for (day,) in db.execute("SELECT log_date FROM hierarchy_builds ORDER BY 1").fetchall()]


def changes(db: duckdb.DuckDBPyConnection, before: date | None = None, after: date | None = None) -> Changes:
    """Compare the builds in force on two dates. By default `after` is the latest, and `before` the one before it."""
    dates = kept_dates(db)
    if len(dates) < 2:
        raise UserError("There is nothing to compare yet: the hierarchy must have been built for two different dates.")
    after = _in_force(dates, after or dates[-1])
    before = _in_force(dates, before or dates[max(dates.index(after) - 1, 0)])
    both = {"before": before, "after": after}
    topics = db.sql(
        """
        SELECT topic_id, was.name AS name_before, now.name AS name_after, was.size AS size_before,
            now.size AS size_after, was.parent_id AS parent_before, now.parent_id AS parent_after
        FROM topic_history AS was JOIN topic_history AS now USING (topic_id)
        WHERE was.log_date = $before AND now.log_date = $after
            AND (was.name != now.name OR was.size != now.size OR was.parent_id IS DISTINCT FROM now.parent_id)
        ORDER BY abs(now.size - was.size) DESC, topic_id
        """,
        params=both,
    ).pl()
    leaves = db.sql(
        """
        SELECT attention, max(topic_id) FILTER (log_date = $before) AS topic_before,
            max(topic_id) FILTER (log_date = $after) AS topic_after
        FROM member_history WHERE log_date IN ($before, $after) GROUP BY attention ORDER BY attention
        """,
        params=both,
    ).pl()
    was, now = pl.col("topic_before"), pl.col("topic_after")
    same_leaf = leaves.select((was == now).mean()).item()
    return Changes(before, after, events(db, before, after), topics, leaves.filter(was.ne_missing(now)), same_leaf)


def events(db: duckdb.DuckDBPyConnection, before: date, after: date) -> pl.DataFrame:
    """Births, splits, deaths and merges from one kept build to another."""
    came = db.sql(_UNMATCHED, params={"own": after, "other": before, "alone": "birth", "related": "split"}).pl()
    went = db.sql(_UNMATCHED, params={"own": before, "other": after, "alone": "death", "related": "merge"}).pl()
    return pl.concat([came, went]).sort("size", "topic_id", descending=[True, False])


def _in_force(dates: list[date], day: date) -> date:
    if day < dates[0]:
        raise UserError(f"No hierarchy is kept for {day} or earlier; the kept ones run from {dates[0]} to {dates[-1]}.")
    return max(kept for kept in dates if kept <= day)
