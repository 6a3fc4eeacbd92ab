"""Each topic's users, searches and no-click rate by day."""

from datetime import date

import numpy as np
import polars as pl

from attention_assets.numerics.hashing import Keys
from attention_assets.parts import Part
from attention_assets.senses.searches import Searches, translated
from attention_assets.tables.topics import TOPIC_TRENDS
from attention_assets.topics.counting import Tree


def fill_trends(searches: Searches, topic_of: np.ndarray, tree: Tree) -> None:
    """`topic_of` has each keyword's leaf."""
    parts, build = searches.parts, searches.parts.build
    first_day = min(build.days, default=date.min)
    day_sql = f"(log_date - DATE '{first_day}')::INTEGER AS day"
    sizes = build.frame(f"SELECT {day_sql}, rows FROM source_days SEMI JOIN model_days USING (log_date)")
    share = np.bincount(sizes["day"].to_numpy(), sizes["rows"].to_numpy() / max(sizes["rows"].sum(), 1))
    before = np.cumsum(share) - share

    def demand(part: Part) -> pl.DataFrame:
        rows = searches.keywords(part, f"{day_sql}, searcher_id, search_id, keyword_id")
        rows = translated(rows, "keyword_id", topic_of, "topic_id")
        clicked = (
            Keys(searches.clicks(part, "search_id").to_series().to_numpy()).rows(rows["search_id"].to_numpy()) >= 0
        )
        # Parts follow the days, and cut a day only between users, so that their counts add up.
        day = rows["day"].to_numpy()
        place = before[day] + share[day] * rows["searcher_id"].to_numpy() / searches.bounds[-1]
        return rows.with_columns(clicked=clicked, part=np.minimum(place * len(parts), len(parts) - 1).astype(np.int32))

    def count(part: Part) -> pl.DataFrame:
        rows = part["demand"].sort("day", maintain_order=True)
        unclicked = rows.filter(~pl.col("clicked"))
        units = {"users": (rows, "searcher_id"), "searches": (rows, "search_id"), "unclicked": (unclicked, "search_id")}
        counts = (tree.count_distinct(*unit, per="day").rename({"count": name}) for name, unit in units.items())
        return pl.concat(counts, how="diagonal")

    parts.regroup("demand", demand)
    parts.collect("part_trends", count)
    build.insert(
        TOPIC_TRENDS,
        """SELECT topic_id, $first_day::DATE + day::INTEGER AS log_date,
            sum(users) AS users, sum(searches) AS searches,
            CASE WHEN EXISTS (FROM clicked_sites) THEN coalesce(sum(unclicked), 0) / sum(searches) END AS no_click_rate
        FROM part_trends GROUP BY topic_id, day""",
        first_day=first_day,
    )
