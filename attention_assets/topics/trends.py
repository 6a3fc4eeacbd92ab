"""Each topic's users, searches and no-click rate by day."""

import numpy as np
import polars as pl

from attention_assets.parts import Part
from attention_assets.senses.searches import Searches, translated
from attention_assets.tables.topics import TOPIC_TRENDS
from attention_assets.topics.counting import Tree


def fill_trends(searches: Searches, topic_of: np.ndarray, tree: Tree) -> None:
    """`topic_of` has each keyword's leaf. A user is in one part, so the parts' counts add up."""

    def count(part: Part) -> pl.DataFrame:
        rows = searches.keywords(part, "log_date - DATE '1970-01-01' AS day, searcher_id, search_id, keyword_id")
        rows = translated(rows, "keyword_id", topic_of, "topic_id").sort("day", maintain_order=True)
        clicked = searches.clicks(part, "search_id").to_series()
        unclicked = rows.filter(~pl.col("search_id").is_in(clicked.implode()))
        units = {"users": (rows, "searcher_id"), "searches": (rows, "search_id"), "unclicked": (unclicked, "search_id")}
        counts = (tree.count_distinct(*unit, per="day").rename({"count": name}) for name, unit in units.items())
        return pl.concat(counts, how="diagonal")

    searches.parts.collect("part_trends", count)
    searches.parts.build.insert(
        TOPIC_TRENDS,
        """SELECT topic_id, DATE '1970-01-01' + day::INTEGER AS log_date,
            sum(users) AS users, sum(searches) AS searches,
            CASE WHEN EXISTS (FROM clicked_sites) THEN coalesce(sum(unclicked), 0) / sum(searches) END AS no_click_rate
        FROM part_trends GROUP BY topic_id, day""",
    )
