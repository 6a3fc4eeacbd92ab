"""The `cleaned_log` step: days go through the cleaning rules in batches that fit in memory."""

from collections.abc import Iterator
from datetime import date

import polars as pl

from attention_assets.ingest.cleaning import clean
from attention_assets.ingest.reasons import rejection_notes
from attention_assets.ingest.sites import blocked_clicks, site_rule_sql
from attention_assets.step import Build
from attention_assets.tables.ingest import CLEANED_LOG, REJECTED_ROWS
from attention_assets.text import normalise_sql

BYTES_PER_ROW = 2000
MOST_BATCH_ROWS = 1_000_000


def build_cleaned_log(build: Build) -> None:
    users = [user.strip() for user in build.overrides.blocked_users]
    blocked = pl.DataFrame(schema={"click": pl.String, "entry": pl.Int64})
    if build.overrides.blocked_sites:
        blocked = blocked_clicks(build.db, "raw_log", build.overrides.blocked_sites)
    for days in _batches(build):
        kept, rejected = clean(_rows(build, days, blocked["click"]), build.settings.cleaning, users)
        build.insert(CLEANED_LOG, kept)
        build.insert(REJECTED_ROWS, rejected)

    # The notes are of the whole log, so they don't depend on which days were built last.
    empty = not build.value("SELECT count(*) FROM cleaned_log")
    if empty:
        build.notes.append("No search is left after cleaning.")
    build.notes += rejection_notes(build.db, "(FROM rejected_rows WHERE log_date IS NOT NULL)", routine_too=empty)
    seen = build.frame("SELECT DISTINCT user_id FROM raw_log WHERE user_id IN $users", users=users) if users else {}
    build.notes += unmatched_notes("blocked_users", [user in seen["user_id"] for user in users], "logs/")
    sites = range(1, len(build.overrides.blocked_sites) + 1)
    build.notes += unmatched_notes("blocked_sites", [entry in blocked["entry"] for entry in sites], "logs/")


def unmatched_notes(override: str, matched: list[bool], place: str) -> list[str]:
    return [
        f"overrides.toml: entry {number} of {override} matches nothing in {place}."
        for number, found in enumerate(matched, start=1)
        if not found
    ]


def _batches(build: Build) -> Iterator[list[date]]:
    most = min(int(build.settings.compute.memory) // BYTES_PER_ROW, MOST_BATCH_ROWS)
    sizes = "SELECT log_date, sum(rows) FROM source_days WHERE log_date IN (FROM build_days) GROUP BY 1 ORDER BY 1"
    days: list[date] = []
    total = 0
    for day, rows in build.db.execute(sizes).fetchall():
        if days and total + rows > most:
            yield days
            days, total = [], 0
        days.append(day)
        total += rows
    if days:
        yield days


def _rows(build: Build, days: list[date], blocked: pl.Series) -> pl.DataFrame:
    rules = build.settings.cleaning
    rows = build.frame(
        f"""SELECT * REPLACE ({normalise_sql("query")} AS query) FROM raw_log
        WHERE log_date BETWEEN $first AND $last AND log_date IN (FROM build_days)""",
        first=days[0],
        last=days[-1],
    )
    site = site_rule_sql(
        "click", rules.site, rules.path_depth, build.value("SELECT bool_or(one_host) FROM source_days")
    )
    build.db.register("clicks", rows.select(pl.col("click").drop_nulls().unique()).to_arrow())
    sites = build.frame(f"SELECT click, {site} AS site FROM clicks")
    build.db.unregister("clicks")
    is_blocked = pl.col("click").is_in(blocked.implode()).fill_null(False)
    return (
        rows.join(sites, on="click", how="left")
        .with_columns(site=pl.when(~is_blocked).then("site"), blocked_site=is_blocked)
        .drop("click")
    )
