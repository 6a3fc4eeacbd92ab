"""Searches without a user. Each gets a stand-in id of its own, so that no rule and no model takes two for one person.

A report's row is shared out among several stand-ins. Whatever counts users then counts its searches, damped.
"""

import polars as pl

from attention_assets.engine.database import among, key_of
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
_MARKS = "is_event, id_key, query_key"


def check_reports(build: Build) -> None:
    too_large = build.frame(
        f"""SELECT log_date, max_by(file, (size, file)) AS file FROM (
            SELECT log_date, file, sum({SIZE}) AS size FROM raw_log
            WHERE searches NOTNULL AND {among(build.days)} GROUP BY ALL
        ) GROUP BY 1 HAVING sum(size) > {MOST_FOR_A_DAY} ORDER BY 1"""
    )
    for day, file in too_large.head(1).rows():
        raise UserError(
            f"{file} has too many counted queries for one day: {day} would take over {MOST_FOR_A_DAY:,} rows. "
            "Keep only its top queries, or remove the file and run `attention prune`."
        )


def with_stand_ins(build: Build, rows: str) -> str:
    """A subquery for these rows of `raw_log`, each with a `user_id`. It holds until the next call."""
    if not build.value(f"SELECT count(*) FROM {rows} WHERE user_id ISNULL"):
        return rows
    # Each statement is small, and works on hashes where it can, so that it fits in little memory.
    build.db.execute(
        f"""CREATE OR REPLACE TEMP VIEW marked AS
        SELECT *, coalesce(follows, false) OR query ISNULL AND click NOTNULL AND query_id NOTNULL AS is_event,
            if(query_id NOTNULL, hash(log_date, {key_of("query_id")}), NULL) AS id_key,
            if(query NOTNULL, hash(log_date, {key_of("lower(query)")}), NULL) AS query_key
        FROM {rows};
        CREATE OR REPLACE TEMP TABLE users_of_ids AS
        SELECT id_key, min(user_id) FILTER (NOT is_event) AS searcher, min(user_id) FILTER (is_event) AS clicker
        FROM marked SEMI JOIN (FROM marked WHERE user_id ISNULL) USING (id_key) WHERE user_id NOTNULL GROUP BY 1"""
    )
    _name_searches(build)
    _name_events(build)
    return f"(FROM {rows} WHERE user_id NOTNULL UNION ALL BY NAME SELECT * EXCLUDE ({_MARKS}) FROM without_user)"


def _name_searches(build: Build) -> None:
    """Make the table `without_user`, of the rows of `marked` that lack a user. So far only searches have an id.

    A stand-in follows from the search and not from its place, so that an export that is saved twice counts once.
    Equal searches of one file are told apart by their number, in an order that their content decides.
    """
    build.db.execute(
        f"""CREATE OR REPLACE TEMP TABLE lines AS
        SELECT file, line, searched_at, min(id_key) AS id_key, max(searches) AS searches, count(click) > 0 AS has_click,
            bit_xor(hash(click, clicks, revenue, results)) AS content,
            min(md5_number_lower(if(query_id NOTNULL AND searches ISNULL, json_array(log_date, query_id, query),
                json_array(searched_at, query, segments, if(searches NOTNULL, click, NULL))))) AS search
        FROM marked WHERE user_id ISNULL AND NOT is_event GROUP BY ALL;
        CREATE OR REPLACE TEMP TABLE lines AS
        SELECT *, if(id_key NOTNULL AND searches ISNULL, 1,
            row_number() OVER (PARTITION BY search, file ORDER BY searches DESC, content, line)) AS number
        FROM lines;
        CREATE OR REPLACE TEMP TABLE lines AS
        SELECT file, line, searched_at, coalesce(
            CASE WHEN searcher ISNULL THEN clicker WHEN has_click THEN searcher END,
            if(searches ISNULL, '{NO_USER}', '{REPORTED}') || left(md5(search || ' ' || number), 16)) AS owner
        FROM lines LEFT JOIN users_of_ids USING (id_key);
        CREATE OR REPLACE TEMP TABLE without_user AS
        SELECT * EXCLUDE (owner) REPLACE (owner AS user_id)
        FROM (FROM marked WHERE user_id ISNULL) LEFT JOIN lines USING (file, line, searched_at);
        DROP TABLE lines"""
    )


def _name_events(build: Build) -> None:
    """Give each click or purchase of `without_user` the id of its search. Without a search, it loses its query."""
    build.db.execute(
        f"""CREATE OR REPLACE TEMP TABLE events AS FROM without_user WHERE user_id ISNULL;
        DELETE FROM without_user WHERE user_id ISNULL;
        CREATE OR REPLACE TEMP TABLE by_id AS
        SELECT id_key, min(user_id) AS by_id FROM without_user SEMI JOIN events USING (id_key) GROUP BY 1;
        CREATE OR REPLACE TEMP TABLE by_query AS
        SELECT query_key AS its_query, searched_at AS its_time, min(user_id) AS by_query
        FROM without_user SEMI JOIN (FROM events WHERE id_key ISNULL) USING (query_key)
        WHERE starts_with(user_id, '{NO_USER}') GROUP BY ALL;
        INSERT INTO without_user BY NAME
        SELECT * EXCLUDE (owner)
            REPLACE (coalesce(owner, '{NO_USER}' || line) AS user_id, if(owner NOTNULL, query, NULL) AS query)
        FROM (
            SELECT events.*, CASE WHEN id_key NOTNULL THEN coalesce(searcher, by_id, clicker)
                WHEN searched_at - its_time <= to_minutes({build.settings[Cleaning].session_minutes}) THEN by_query
                END AS owner
            FROM events LEFT JOIN users_of_ids USING (id_key) LEFT JOIN by_id USING (id_key)
            ASOF LEFT JOIN by_query ON its_query = query_key AND its_time <= searched_at)"""
    )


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
