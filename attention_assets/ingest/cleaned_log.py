"""The `cleaned_log` step: rows go through the cleaning rules in batches that fit in memory."""

from collections.abc import Iterator
from datetime import date
from functools import partial
from typing import NamedTuple

import polars as pl

from attention_assets.ingest.cleaning import IDS_PER_DAY, clean
from attention_assets.ingest.notes import rejection_notes, unmatched_notes
from attention_assets.ingest.sites import blocked_clicks, site_rule_sql
from attention_assets.step import Build
from attention_assets.tables.ingest import CLEANED_LOG, REJECTED_ROWS
from attention_assets.text import normalise_sql

BYTES_PER_ROW = 800

_DAYS = "(FROM raw_log WHERE log_date BETWEEN $first AND $last AND log_date IN (FROM build_days))"
# A click that names no user belongs to the user of its search.
_OWNED = f"""(SELECT * EXCLUDE (owner) REPLACE (coalesce(user_id, owner, '') AS user_id) FROM {_DAYS}
    LEFT JOIN (SELECT log_date, query_id, min(user_id) AS owner FROM {_DAYS} WHERE query_id IS NOT NULL GROUP BY ALL)
    USING (log_date, query_id))"""


class Batch(NamedTuple):
    """Whole days, or a range of the users of one day that is too large."""

    first: date
    last: date
    from_user: str = ""
    until_user: str | None = None


def build_cleaned_log(build: Build) -> None:
    users = [user.strip() for user in build.overrides.blocked_users]
    blocked = blocked_clicks(build.db, "raw_log", build.overrides.blocked_sites)
    taken = dict.fromkeys(["session_id", "search_id"], 0)
    batches = [*_batches(build)]
    read = (_rows(build, batch, blocked["click"]) for batch in batches)
    cleaned = build.each(partial(clean, rules=build.settings.cleaning, blocked_users=users), read)
    for batch, (kept, rejected) in zip(batches, cleaned, strict=True):
        # The later parts of a day go on counting where the part before stopped.
        taken = taken if batch.from_user else dict.fromkeys(taken, 0)
        kept = kept.with_columns(pl.col(name) + count for name, count in taken.items())
        taken = {name: kept[name][-1] % IDS_PER_DAY for name in taken} if kept.height else taken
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


def _batches(build: Build) -> Iterator[Batch]:
    sizes = "SELECT log_date, sum(rows) FROM source_days WHERE log_date IN (FROM build_days) GROUP BY 1 ORDER BY 1"
    counted = dict(build.db.execute(sizes).fetchall())
    most, total = build.rows_at_once(sum(counted.values()), BYTES_PER_ROW), 0
    days: list[date] = []
    for day, rows in counted.items():
        if days and total + rows > most:
            yield Batch(days[0], days[-1])
            days, total = [], 0
        if rows > most:
            yield from _parts(build, day, most)
        else:
            days.append(day)
            total += rows
    if days:
        yield Batch(days[0], days[-1])


def _parts(build: Build, day: date, most: int) -> list[Batch]:
    cuts = build.frame(
        f"""SELECT min(user_id) AS user_id FROM (
            SELECT user_id, sum(count(*)) OVER (ORDER BY user_id) // $most AS part FROM {_OWNED} GROUP BY user_id)
        GROUP BY part ORDER BY 1 OFFSET 1""",
        first=day,
        last=day,
        most=most,
    )["user_id"].to_list()
    return [Batch(day, day, *users) for users in zip(["", *cuts], [*cuts, None], strict=True)]


def _rows(build: Build, batch: Batch, blocked: pl.Series) -> pl.DataFrame:
    unowned = build.value(f"SELECT count(*) FROM {_DAYS} WHERE user_id IS NULL", first=batch.first, last=batch.last)
    rows = build.frame(
        f"""SELECT * REPLACE ({normalise_sql("query")} AS query) FROM {_OWNED if unowned else _DAYS}
        WHERE user_id >= $from_user AND ($until_user::VARCHAR IS NULL OR user_id < $until_user)""",
        **batch._asdict(),
    )
    rules, one_host = build.settings.cleaning, build.value("SELECT bool_or(one_host) FROM source_days")
    build.db.register("clicks", rows.select(pl.col("click").drop_nulls().unique()).to_arrow())
    site = site_rule_sql("click", rules.site, rules.path_depth, one_host)
    sites = build.frame(f"SELECT click, {site} AS site FROM clicks").with_columns(
        blocked_site=pl.col("click").is_in(blocked.implode())
    )
    build.db.unregister("clicks")
    sites = sites.with_columns(site=pl.when(~pl.col("blocked_site")).then("site"))
    return rows.join(sites, on="click", how="left").drop("click").with_columns(pl.col("blocked_site").fill_null(False))
