"""Keeping each build's hierarchy under its date, and dropping those that should no longer be kept."""

from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from typing import Any

import polars as pl

from attention_assets.engine.step import Build
from attention_assets.stages.topics.history import events, kept_dates
from attention_assets.stages.topics.tables import HIERARCHY_BUILDS, MEMBER_HISTORY, TOPIC_EVENTS, TOPIC_HISTORY


def last_published(build: Build) -> dict[str, Any]:
    """Its row of `hierarchy_builds`; empty if there is none."""
    rows = build.frame("FROM previous.hierarchy_builds ORDER BY build_number DESC LIMIT 1").to_dicts()
    return rows[0] if rows else {}


def keep_build(build: Build, facts: dict[str, Any]) -> None:
    """Add the hierarchy that the step has just written, with these columns of `hierarchy_builds`."""
    day, last = build.days[-1] if build.days else today(), last_published(build)
    build.db.execute("DELETE FROM hierarchy_builds WHERE build_number > ?", [last.get("build_number", 0)])
    if last and last["log_date"] not in [day, *kept_dates(build.db)]:
        # A build that was never published took its place.
        _store(build, "previous", last)
    number = last.get("build_number", 0) + 1
    _store(build, "main", facts | {"log_date": day, "from_log": bool(build.days), "build_number": number})
    _drop_expired(build, day)
    _update_events(build)


def today() -> date:
    return datetime.now(UTC).date()


def _store(build: Build, schema: str, row: dict[str, Any]) -> None:
    day = row["log_date"]
    for table in (HIERARCHY_BUILDS, TOPIC_HISTORY, MEMBER_HISTORY):
        build.db.execute(f"DELETE FROM {table.name} WHERE log_date = ?", [day])
    build.db.execute("DELETE FROM topic_events WHERE ? IN (log_date, since)", [day])
    build.insert(HIERARCHY_BUILDS, pl.DataFrame([row]))
    build.insert(
        TOPIC_HISTORY,
        f"""
        SELECT $day AS log_date, topic_id, parent_id, depth, size, name, path FROM {schema}.louvain_hierarchy JOIN (
            SELECT paths.topic_id, list(ancestor_id ORDER BY depth) AS path
            FROM {schema}.topic_paths AS paths JOIN {schema}.louvain_hierarchy AS up ON up.topic_id = ancestor_id
            GROUP BY ALL
        ) USING (topic_id) ORDER BY topic_id
        """,
        day=day,
    )
    build.insert(MEMBER_HISTORY, f"SELECT $day AS log_date, topic_id, attention FROM {schema}.topic_members", day=day)


def _drop_expired(build: Build, day: date) -> None:
    """The calendar has already lost the days that vanished or passed retention. Without logs, count from today."""
    retention = build.settings.retention_days
    build.db.execute(
        """
        DELETE FROM hierarchy_builds WHERE log_date != $day
            AND if(from_log, log_date NOT IN (SELECT log_date FROM source_days), $from_log OR log_date <= $expired)
        """,
        {"day": day, "from_log": bool(build.days), "expired": day - timedelta(retention) if retention else date.min},
    )
    for table in (TOPIC_HISTORY, MEMBER_HISTORY):
        build.db.execute(f"DELETE FROM {table.name} WHERE log_date NOT IN (SELECT log_date FROM hierarchy_builds)")


def _update_events(build: Build) -> None:
    """Events lie between neighbouring builds, so they follow when one is added or dropped."""
    wanted = set(pairwise(kept_dates(build.db)))
    present = set(build.db.execute("SELECT DISTINCT since, log_date FROM topic_events").fetchall())
    for since, day in present - wanted:
        build.db.execute("DELETE FROM topic_events WHERE since = ? AND log_date = ?", [since, day])
    for since, day in sorted(wanted - present):
        build.insert(TOPIC_EVENTS, events(build.db, since, day).with_columns(since=since, log_date=day))
