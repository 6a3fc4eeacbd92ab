"""Bringing a search's rows together: the clicks and purchases that follow it, and the figures that they all give.

Every frame here is a batch of `cleaning.clean`. `logged_at` is a row's own time, and `searched_at` that of its search.
"""

from datetime import timedelta
from typing import Literal

import polars as pl

MOST_REVENUE = 1e15
"""A larger figure is no amount of money, and is ignored."""
REVENUE_UNITS = 10**6
"""Revenue is summed in whole millionths, which add up the same in any order."""

_QUERY, _TIME, _FOLLOWS = pl.col("query"), pl.col("searched_at"), pl.col("follows")
_SEARCHES, _REVENUE = pl.col("searches"), pl.col("revenue")


def join_events(rows: pl.DataFrame, session_gap: timedelta) -> pl.DataFrame:
    """Give each click or purchase that is logged apart the query and time of its search, if its user has one that day.

    That is the search with its `query_id`, else the last with the query that it names, else simply the last.
    """
    has_id, has_query = pl.col("query_id").is_not_null(), _QUERY.is_not_null()
    is_event = _FOLLOWS | pl.col("site").is_not_null() | pl.col("blocked_site")
    rows = _join(rows, has_id & is_event, has_id & ~is_event & has_query, ["query_id"], "nearest")
    # Where a search shares its row with a click, it is found only now.
    rows = _join(rows, has_id & _FOLLOWS & ~has_query, has_id & has_query, ["query_id"], "nearest")
    rows = _join(rows, _FOLLOWS & has_query, ~_FOLLOWS, ["query"], "backward")
    return _join(rows, _FOLLOWS & ~has_id & ~has_query, ~_FOLLOWS, [], "backward", session_gap)


def _join(
    rows: pl.DataFrame,
    is_event: pl.Expr,
    is_search: pl.Expr,
    shared: list[str],
    strategy: Literal["nearest", "backward"],
    within: timedelta | None = None,
) -> pl.DataFrame:
    events = rows.filter(is_event).sort("searched_at")
    if events.is_empty():
        return rows
    keys = ["log_date", "user_id", *shared]
    searches = rows.filter(is_search).select(*keys, its_time=_TIME, its_query=_QUERY).sort("its_time", "its_query")
    joined = events.join_asof(
        searches,
        left_on="searched_at",
        right_on="its_time",
        by=keys,
        strategy=strategy,
        tolerance=within,
        check_sortedness=False,
    ).with_columns(_QUERY.fill_null(pl.col("its_query")))
    # Some logs use an id for more than one query.
    joined = joined.with_columns(searched_at=pl.when(pl.col("its_query") == _QUERY).then("its_time").otherwise(_TIME))
    return pl.concat([rows.filter(~is_event), joined.select(rows.columns)])


def restated(rows: pl.DataFrame) -> dict[str, pl.Expr]:
    """Rules for a count that several files give. The largest holds, since a later export has seen more of the day."""
    if rows["searches"].null_count() == rows.height:
        return {}
    same, figures = ["user_id", "logged_at", "query", "segments", "site"], ["searches", "clicks", "revenue"]
    reports = rows.with_row_index().filter(_SEARCHES.is_not_null())
    ranked = reports.sort(*figures, "file", descending=[True, True, True, False], nulls_last=True)
    others = ranked.select(
        "index",
        elsewhere=pl.col("file") != pl.col("file").first().over(same),
        differs=_SEARCHES.first().over(same) != _SEARCHES,
    ).filter("elsewhere")
    place = pl.int_range(pl.len(), dtype=pl.UInt32)
    return {
        "counted higher in another report": place.is_in(others.filter("differs")["index"].implode()),
        "duplicate": place.is_in(others["index"].implode()),
    }


def figures_of_searches(rows: pl.DataFrame) -> pl.DataFrame:
    """`searches`, `clicks`, `results`, `revenue` and `segments` for each `search_id` whose rows give any.

    A figure counts once though it is repeated on the row of each clicked site, or by a second export.
    """
    given = rows.filter(pl.any_horizontal(pl.col("searches", "results", "revenue", "segments").is_not_null()))
    described = (
        given.sort("follows", "logged_at", "segments")
        .group_by("search_id")
        .agg(pl.when(~_FOLLOWS).then("results").max(), pl.col("segments").drop_nulls().first())
    )
    lines = given.group_by("search_id", "file", "line", "logged_at", "follows", "searches", "clicks", "revenue")
    amounts = lines.agg(pl.min("site")).select(
        "search_id",
        "logged_at",
        "searches",
        "revenue",
        clicks=pl.when(_SEARCHES.is_not_null()).then("clicks"),
        # Two items that are bought together may cost the same, and two rows of a report may count the same.
        item=pl.when(_FOLLOWS).then("site"),
        line=pl.when(_SEARCHES.is_not_null()).then("line"),
    )
    units = pl.when(_REVENUE.abs() <= MOST_REVENUE).then((_REVENUE * REVENUE_UNITS).round()).cast(pl.Int128)
    sums = (
        amounts.unique()
        .with_columns(revenue=units)
        .group_by("search_id")
        .agg(pl.when(pl.col(name).count() > 0).then(pl.sum(name)) for name in ("searches", "clicks", "revenue"))
    )
    return described.join(sums.with_columns(_REVENUE.cast(pl.Float64) / REVENUE_UNITS), on="search_id")
