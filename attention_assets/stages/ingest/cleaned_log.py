"""The `cleaned_log` step: rows go through the cleaning rules in batches that fit in memory."""

from collections.abc import Iterator
from datetime import date
from functools import partial
from typing import Any

import polars as pl

from attention_assets.engine.shards import Shards
from attention_assets.engine.step import Build
from attention_assets.stages.ingest.cleaning import IDS_PER_DAY, clean
from attention_assets.stages.ingest.notes import rejection_notes, unmatched_notes
from attention_assets.stages.ingest.settings import Cleaning
from attention_assets.stages.ingest.sites import blocked_clicks, site_rule_sql
from attention_assets.stages.ingest.tables import CLEANED_LOG, REJECTED_ROWS

BYTES_PER_ROW = 600

_DAYS = """(SELECT * EXCLUDE (account_id, utc_offset) FROM raw_log
    WHERE log_date BETWEEN $first AND $last AND log_date IN (FROM build_days))"""
# A click that names no user belongs to the user of its search.
_OWNED = f"""(SELECT * EXCLUDE (owner) REPLACE (coalesce(user_id, owner, '') AS user_id) FROM {_DAYS}
    LEFT JOIN (SELECT log_date, query_id, min(user_id) AS owner FROM {_DAYS} WHERE query_id IS NOT NULL GROUP BY ALL)
    USING (log_date, query_id))"""


def build_cleaned_log(build: Build) -> None:
    users = [user.strip() for user in build.overrides.blocked_users]
    blocked = blocked_clicks(build.db, "raw_log", build.overrides.blocked_sites)
    read = (_with_sites(build, rows, blocked["click"]) for rows in _batches(build))
    last_ids = dict.fromkeys(["session_id", "search_id"], 0)
    for kept, rejected in build.each(partial(clean, rules=build.settings[Cleaning], blocked_users=users), read):
        # The later shards of a day go on counting where the shard before stopped.
        if kept.height and kept["search_id"][0] // IDS_PER_DAY == last_ids["search_id"] // IDS_PER_DAY:
            kept = kept.with_columns(pl.col(name) + last % IDS_PER_DAY for name, last in last_ids.items())
        last_ids = {name: kept[name][-1] for name in last_ids} if kept.height else last_ids
        build.insert(CLEANED_LOG, kept)
        build.insert(REJECTED_ROWS, rejected)

    # The notes are of the whole log, so they don't depend on which days were built last.
    empty = not build.value("SELECT count(*) FROM cleaned_log")
    if empty:
        build.notes.append("No search is left after cleaning.")
    build.notes += rejection_notes(build.db, "(FROM rejected_rows WHERE log_date IS NOT NULL)", routine_too=empty)
    if users:
        seen = build.frame("SELECT DISTINCT user_id FROM raw_log WHERE user_id IN $users", users=users)["user_id"]
        build.notes += unmatched_notes("blocked_users", [user in seen for user in users], "logs/")
    entries = range(1, len(build.overrides.blocked_sites) + 1)
    build.notes += unmatched_notes("blocked_sites", [entry in blocked["entry"] for entry in entries], "logs/")


def _batches(build: Build) -> Iterator[pl.DataFrame]:
    """Whole days, or a range of the users of one day that is too large."""
    sizes = "SELECT log_date, sum(rows) FROM source_days WHERE log_date IN (FROM build_days) GROUP BY 1 ORDER BY 1"
    counted = dict(build.db.execute(sizes).fetchall())
    most, total = build.rows_that_fit(BYTES_PER_ROW), 0
    runs: list[list[date]] = []
    for day, rows in counted.items():
        if not runs or total + rows > most:
            runs.append([])
            total = 0
        runs[-1].append(day)
        total += rows
    for days in runs:
        span: dict[str, Any] = {"first": days[0], "last": days[-1]}
        table = _OWNED if build.value(f"SELECT count(*) FROM {_DAYS} WHERE user_id IS NULL", **span) else _DAYS
        sql = f"FROM {table}"
        if counted[days[0]] <= most:
            yield build.frame(sql, **span)
            continue
        shards = Shards(build, -(-counted[days[0]] // most))
        share = f"(sum(count(*)) OVER (ORDER BY user_id) - 1) * {len(shards)} // {counted[days[0]]}"
        users = f"SELECT user_id, ({share})::INTEGER AS shard FROM {table} GROUP BY user_id"
        rows = shards.send(f"FROM ({sql}) JOIN ({users}) USING (user_id)", **span)
        for shard in shards:
            yield rows[shard]
            rows.drop(shard)


def _with_sites(build: Build, rows: pl.DataFrame, blocked: pl.Series) -> pl.DataFrame:
    rules, one_host = build.settings[Cleaning], build.value("SELECT bool_or(one_host) FROM source_days")
    build.db.register("clicks", rows.select(pl.col("click").drop_nulls().unique()).to_arrow())
    site = site_rule_sql("click", rules.site, rules.path_depth, one_host)
    sites = build.frame(f"SELECT click, {site} AS site FROM clicks").with_columns(
        blocked_site=pl.col("click").is_in(blocked.implode())
    )
    build.db.unregister("clicks")
    sites = sites.with_columns(site=pl.when(~pl.col("blocked_site")).then("site"))
    return rows.join(sites, on="click", how="left").drop("click").with_columns(pl.col("blocked_site").fill_null(False))
