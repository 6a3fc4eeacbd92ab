"""Each topic's users, searches and no-click rate by day."""

import polars as pl

from attention_assets.step import Build
from attention_assets.tables.topics import TOPIC_TRENDS
from attention_assets.topics.batches import sorted_parts
from attention_assets.topics.counting import Tree


def fill_trends(build: Build, tree: Tree) -> None:
    """Reads the view `search_topics`."""
    build.db.execute(
        """CREATE TEMP TABLE demand AS
        SELECT log_date - DATE '1970-01-01' AS day, user_number, search_id, topic_id,
            search_id IN (SELECT search_id FROM window_log WHERE site IS NULL) AS unclicked
        FROM search_topics"""
    )
    has_clicks = build.value("SELECT EXISTS (FROM window_log WHERE site IS NOT NULL)")
    for rows in sorted_parts(build, "demand", "day", "user_number", "search_id"):
        users = tree.count_distinct(rows, "user_number", per="day").rename({"count": "users"})
        searches = tree.count_distinct(rows, "search_id", per="day").rename({"count": "searches"})
        unclicked = tree.count_distinct(rows.filter("unclicked"), "search_id", per="day")
        trends = users.join(searches, on=["day", "topic_id"]).join(unclicked, on=["day", "topic_id"], how="left")
        rate = pl.when(has_clicks).then(pl.col("count").fill_null(0) / pl.col("searches"))
        build.insert(
            TOPIC_TRENDS,
            trends.select("topic_id", "users", "searches", log_date=pl.col("day").cast(pl.Date), no_click_rate=rate),
        )
    build.db.execute("DROP TABLE demand")
