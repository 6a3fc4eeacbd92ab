"""Each topic's users, searches and no-click rate by day."""

import polars as pl

from attention_assets.engine.shards import Shard, shards_for
from attention_assets.engine.step import Build
from attention_assets.stages.topics.counting import BYTES_PER_ROW, Tree
from attention_assets.stages.topics.tables import TOPIC_TRENDS


def fill_trends(build: Build, tree: Tree) -> None:
    # A user is in one shard, so counts of users add up over the shards.
    shards = shards_for(build, build.value("SELECT count(*) FROM search_topics"), BYTES_PER_ROW)
    searches = shards.send(
        f"""SELECT searcher_id % {len(shards)} AS shard, (log_date - DATE '1970-01-01')::INTEGER AS day,
            searcher_id, topic_id
        FROM search_topics JOIN searchers USING (user_id) WHERE topic_id NOTNULL""",
    )

    def count(shard: Shard) -> pl.DataFrame:
        return tree.count_distinct(searches[shard].sort("day", "searcher_id"), "searcher_id", per="day")

    users = shards.collect(count)
    build.insert(
        TOPIC_TRENDS,
        f"""WITH leaves AS (
            SELECT topic_id, log_date, count(*) AS searches, count(*) FILTER (NOT clicked) AS unclicked
            FROM search_topics GROUP BY ALL
        ), searched AS (
            SELECT ancestor_id AS topic_id, log_date, sum(searches) AS searches,
                CASE WHEN EXISTS (FROM clicked_sites) THEN sum(unclicked) / sum(searches) END AS no_click_rate
            FROM leaves JOIN topic_paths USING (topic_id) GROUP BY 1, 2
        )
        FROM searched JOIN (
            SELECT topic_id, DATE '1970-01-01' + day::INTEGER AS log_date, sum(count) AS users
            FROM {users} GROUP BY ALL
        ) USING (topic_id, log_date)""",
    )
