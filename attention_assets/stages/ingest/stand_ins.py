"""Searches without a user. Each gets a stand-in id of its own, so that no rule and no model takes two for one person.

A report's row is shared out among several stand-ins. Whatever counts users then counts its searches, damped.
"""

import polars as pl

from attention_assets.engine.step import Build
from attention_assets.errors import UserError
from attention_assets.stages.ingest.settings import Cleaning
from attention_assets.stages.ingest.tables import NO_USER, REPORTED

UNDAMPED = 100
"""Up to so many searches of a report's row get a stand-in each. Beyond that, n searches get sqrt(UNDAMPED * n)."""
MOST_FOR_A_COUNT = 1000
"""No count gets more stand-ins."""
MOST_FOR_A_DAY = 20_000_000
"""The reports of one day may need so many."""
HIGHEST_COUNT = 10**12

SIZE = f"""CASE WHEN searches > 1 THEN least(searches, ceil(sqrt({UNDAMPED}.0 * searches)), {MOST_FOR_A_COUNT})::BIGINT
    ELSE 1 END"""
"""SQL for about how many rows a row of `raw_log` becomes."""


def check_reports(build: Build) -> None:
    too_large = build.frame(
        f"""SELECT log_date, max_by(file, (size, file)) AS file FROM (
            SELECT log_date, file, sum({SIZE}) AS size FROM raw_log
            WHERE searches NOTNULL AND log_date IN (FROM build_days) GROUP BY ALL
        ) GROUP BY 1 HAVING sum(size) > {MOST_FOR_A_DAY} ORDER BY 1"""
    )
    for day, file in too_large.head(1).rows():
        raise UserError(
            f"{file} has too many counted queries for one day: {day} would take over {MOST_FOR_A_DAY:,} rows. "
            "Keep only its top queries, or remove the file and run `attention prune`."
        )


def with_stand_ins(build: Build, rows: str) -> str:
    """A subquery for these rows of `raw_log`, each with a `user_id`. It holds until the next call.

    A stand-in follows from the search and not from its place, so that an export that is saved twice counts once.
    Equal searches of one file are told apart by their number, in an order that their content decides.
    A click or purchase without a user gets that of its search, and loses its query if it has no search.
    """
    if not build.value(f"SELECT count(*) FROM {rows} WHERE user_id ISNULL"):
        return rows
    build.db.execute(
        f"""CREATE OR REPLACE TEMP TABLE without_user AS
        WITH marked AS NOT MATERIALIZED (
            SELECT *, coalesce(follows, false) OR query ISNULL AND click NOTNULL AND query_id NOTNULL AS is_event
            FROM {rows}
        ), owners AS (
            SELECT log_date, query_id, min(user_id) FILTER (NOT is_event) AS searcher,
                min(user_id) FILTER (is_event) AS clicker
            FROM marked WHERE query_id NOTNULL AND user_id NOTNULL GROUP BY ALL
        ), lines AS (
            SELECT log_date, file, line, searched_at, min(query) AS query, min(query_id) AS query_id,
                min(segments) AS segments, min(click) AS click, max(searches) AS searches,
                (max(clicks), max(revenue), max(results), bit_xor(hash(click))) AS content
            FROM marked WHERE user_id ISNULL AND NOT is_event GROUP BY ALL
        ), described AS (
            SELECT *, query_id NOTNULL AND searches ISNULL AS has_id,
                if(has_id, json_array(log_date, query_id, query),
                    json_array(searched_at, query, segments, if(searches NOTNULL, click, NULL))) AS search
            FROM lines
        ), numbered AS (
            SELECT *, row_number() OVER (PARTITION BY file, search ORDER BY searches DESC, content DESC, line) AS number
            FROM described
        ), searched AS MATERIALIZED (
            SELECT log_date, file, line, searched_at, query, query_id, coalesce(
                CASE WHEN searcher ISNULL THEN clicker WHEN click NOTNULL THEN searcher END,
                if(searches ISNULL, '{NO_USER}', '{REPORTED}') || left(md5(search || if(has_id, 1, number)), 16)
            ) AS owner
            FROM numbered LEFT JOIN owners USING (log_date, query_id)
        ), by_id AS (
            SELECT log_date, query_id, min(owner) AS by_id FROM searched WHERE query_id NOTNULL GROUP BY ALL
        ), by_query AS (
            SELECT log_date AS its_day, lower(query) AS its_query, searched_at AS its_time, min(owner) AS by_query
            FROM searched WHERE starts_with(owner, '{NO_USER}') GROUP BY ALL
        ), placed AS (
            FROM (FROM marked WHERE user_id ISNULL)
            LEFT JOIN (SELECT file, line, searched_at, owner FROM searched) USING (file, line, searched_at)
        ), events AS (
            SELECT e.* REPLACE (if(e.query_id NOTNULL, coalesce(searcher, by_id, clicker),
                if(searched_at - its_time <= to_minutes($gap), by_query, NULL)) AS owner)
            FROM (FROM placed WHERE owner ISNULL) e
            LEFT JOIN owners USING (log_date, query_id) LEFT JOIN by_id USING (log_date, query_id)
            ASOF LEFT JOIN by_query ON its_day = e.log_date AND its_query = lower(query) AND its_time <= searched_at
        )
        SELECT * EXCLUDE (is_event, owner)
            REPLACE (coalesce(owner, '{NO_USER}' || line) AS user_id, if(owner NOTNULL, query, NULL) AS query)
        FROM (FROM placed WHERE owner NOTNULL UNION ALL FROM events)""",
        {"gap": build.settings[Cleaning].session_minutes},
    )
    return f"(FROM {rows} WHERE user_id NOTNULL UNION ALL FROM without_user)"


def shared_out(searches: pl.DataFrame, keep_unclicked: bool) -> pl.DataFrame:
    """Cleaned rows, in order, with each row of a report as several searches by as many stand-ins.

    Their `searches` add up to the row's count, and those of the `clicked` ones to its clicks. One has the revenue.
    """
    is_report = pl.col("user_id").str.starts_with(REPORTED)
    if not searches.select(is_report.any()).item():
        return searches
    count, number = pl.col("searches"), pl.col("number")
    clicks = pl.coalesce("clicks", pl.when("clicked").then(count))
    with_click = clicks.fill_null(0).clip(0, count)
    rows = (
        searches.filter(~is_report | pl.col("search_id").is_first_distinct())
        .with_columns(is_report=is_report, with_click=with_click, without=(count - with_click) * keep_unclicked)
        .with_columns(first=_stand_ins(pl.col("with_click")), rest=_stand_ins(pl.col("without")))
        .with_columns(number=pl.int_ranges(pl.when("is_report").then(pl.col("first") + pl.col("rest")).otherwise(1)))
        .explode("number", empty_as_null=False)
    )
    clicked = number < pl.col("first")
    total, shares = (pl.when(clicked).then(a).otherwise(b) for a, b in [("with_click", "without"), ("first", "rest")])
    share = {
        "user_id": pl.format("{}.{}", "user_id", number),
        "searches": total // shares + (number % shares < total % shares),
        "clicked": pl.when(clicks.is_not_null()).then(clicked),
        "site": pl.when(clicked).then("site"),
        "revenue": pl.when(number == 0).then("revenue"),
    }
    ids = pl.col("session_id", "search_id").cast(pl.Int64) * 2 * MOST_FOR_A_COUNT + number
    changed = {name: pl.when("is_report").then(value).otherwise(name) for name, value in share.items()}
    return rows.with_columns(ids, **changed).select(searches.columns)


def _stand_ins(count: pl.Expr) -> pl.Expr:
    return pl.min_horizontal(count, (UNDAMPED * count).sqrt().ceil().cast(pl.Int64), MOST_FOR_A_COUNT)
