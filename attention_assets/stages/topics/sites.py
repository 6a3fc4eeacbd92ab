"""Where each topic's searches lead, and which topics lead to each site."""

import polars as pl

from attention_assets.engine.shards import Shard, shards_for
from attention_assets.engine.step import Build
from attention_assets.stages.profiles.searches import site_bounds
from attention_assets.stages.topics.counting import BYTES_PER_ROW, Tree
from attention_assets.stages.topics.tables import SITE_TOPICS, TOPIC_SITES

LISTED_SITES = 10


def fill_sites(build: Build, tree: Tree) -> None:
    """A user counts once for a site and a topic, however often they came."""
    shards = shards_for(build, build.value("SELECT count(*) FROM search_clicks"), BYTES_PER_ROW)
    arrivals = shards.send(
        """SELECT site_id, searcher_id, topic_id FROM search_clicks JOIN search_topics USING (search_id)
        WHERE topic_id NOTNULL""",
        "site_id",
        site_bounds(shards),
    )

    def weights(shard: Shard) -> pl.DataFrame:
        users = arrivals[shard].unique().group_by("site_id", "topic_id").len()
        return users.select("site_id", "topic_id", weight=pl.col("len") / pl.sum("len").over("site_id"))

    def reached(shard: Shard) -> pl.DataFrame:
        rows = arrivals[shard].sort("site_id", "searcher_id")
        return tree.count_distinct(rows, "searcher_id", per="site_id", least=build.settings.min_users)

    weighted = shards.collect(weights)
    build.insert(SITE_TOPICS, f"SELECT site, topic_id, weight FROM {weighted} JOIN clicked_sites USING (site_id)")
    counts = shards.collect(reached)
    # Users times share: a site that every topic leads to tells little about any.
    build.insert(
        TOPIC_SITES,
        f"""SELECT topic_id, site, count AS users, count / clicked_sites.users AS share,
            row_number() OVER (PARTITION BY topic_id ORDER BY count * count / clicked_sites.users DESC, site_id) AS rank
        FROM {counts} JOIN clicked_sites USING (site_id) QUALIFY rank <= {LISTED_SITES}""",
    )
